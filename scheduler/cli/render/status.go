package render

import (
	"cmp"
	"fmt"
	"io"
	"maps"
	"slices"
	"strings"

	"github.com/sparkyard/sparkyard/fsm/model"
	"github.com/sparkyard/sparkyard/scheduler/api"
	"github.com/sparkyard/sparkyard/scheduler/internal/text"
)

// RunStatus writes all about a run but its settings.
func RunStatus(w io.Writer, run api.Run) error {
	type work struct {
		name string
		model.Counts
	}
	var progress []work
	if p := run.Progress; p != (model.Progress{}) {
		progress = []work{{"jobs", p.Jobs}, {"stages", p.Stages}, {"tasks", p.Tasks}}
	}
	return cmp.Or(
		runFields(w, run),
		runUsed(w, run),
		text.Section(w, "Timeline", run.Events, nil, func(e model.Event) []any {
			return []any{e.At, "+" + text.Duration(max(0, e.At.Sub(run.SubmittedAt))), e.Text}
		}),
		text.Section(w, "Tasks", run.TaskList, []string{"NAME", "STATE", "CU", "WORKER", "SINCE", "BUSY", "SHUFFLE", "CACHED", "NOTE"}, taskRow),
		text.Section(w, "Spark", progress, []string{"", "ACTIVE", "SUCCEEDED", "FAILED"}, func(p work) []any {
			return []any{p.name, p.Active, p.Succeeded, p.Failed}
		}),
		text.Section(w, "Failed executors", run.Lost, nil, func(l model.LostExecutor) []any {
			return []any{model.TaskName(model.RoleExecutor, l.Number), l.Cause}
		}),
	)
}

func runFields(w io.Writer, run api.Run) error {
	t := text.NewTable(w)
	t.Field("ID", run.ID)
	t.Field("Name", run.Name)
	t.Field("State", run.State)
	t.Field("Cause", run.Cause)
	t.Field("Waiting", run.Waiting)
	if run.ExitCode != nil {
		t.Field("Exit code", *run.ExitCode)
	}
	t.Field("Owner", run.Owner)
	t.Field("Group", run.Group)
	t.Field("Engine", run.Engine)
	t.Field("Application", run.Application)
	t.Field("Pool", run.Pool)
	t.Field("Start", startText(run.Start))
	t.Field("Mode", run.Mode)
	t.Field("Spark", model.SparkLabel(run.Runtime))
	if run.Image != "" {
		t.Field("Image", run.Image)
	}
	t.Field("Size", Shape(run.Shape))
	if run.Autotune != "" {
		t.Field("Autotune", run.Autotune)
	}
	t.Field("Memory", memoryText(run))
	if run.TasksAtOnce > 0 {
		t.Field("Tasks at once", fmt.Sprintf("%d on each executor, since more ran out of memory", run.TasksAtOnce))
	}
	if run.MaxExecutors > 0 {
		t.Field("Executors", fmt.Sprintf("%d now, %d wanted, %d started in all", run.Executors, run.WantedExecutors, run.ExecutorsStarted))
	}
	t.Field("Usage", fmt.Sprintf("%d CU now, %.1f CU-minutes by tasks that have ended", run.BookedCU, float64(run.CUMillis)/60_000))
	if run.Retry.Enabled() {
		t.Field("Attempts", attemptsText(run))
	}
	if run.Priority != 0 {
		t.Field("Priority", run.Priority)
	}
	if run.Preemptible {
		t.Field("Preemptible", "yes")
	}
	if run.MaxRunTime > 0 {
		t.Field("Time limit", run.MaxRunTime)
	}
	t.Field("Deadline", run.Deadline)
	for _, name := range slices.Sorted(maps.Keys(run.Labels)) {
		t.Field("Label", name+"="+run.Labels[name])
	}
	if run.Mode == model.ModeClient {
		t.Field("Spark UI", run.Driver.UI)
	} else if run.Driver.AppID != "" {
		t.Field("Spark UI", "sparkyard run ui "+run.ID)
	}
	t.Field("Submitted", run.SubmittedAt)
	t.Field("Admitted", run.AdmittedAt)
	t.Field("Running", run.RunningAt)
	t.Field("Ended", run.EndedAt)
	t.Field("Released", run.ReleasedAt)
	t.Field("Took", took(run))
	return t.Flush()
}

func startText(start *model.Start) string {
	switch {
	case start == nil:
		return ""
	case start.Warm:
		return "warm: " + start.Reason
	}
	return "cold: " + start.Reason
}

// Shape describes the size of a run's driver and executors.
func Shape(s model.Shape) string {
	driver := "driver " + taskSize(s.DriverCU, s.DriverGPUs)
	if s.DriverCU == 0 {
		driver = "driver on the client"
	}
	each := taskSize(s.ExecutorCU, s.ExecutorGPUs)
	switch {
	case s.MaxExecutors == 0:
		return driver + ", no executors"
	case s.MaxExecutors == 1:
		return driver + ", 1 executor of " + each
	case s.MaxExecutors == s.MinExecutors:
		return fmt.Sprintf("%s, %d executors of %s", driver, s.MinExecutors, each)
	case s.MaxExecutors >= model.Unbounded:
		return fmt.Sprintf("%s, %d or more executors of %s", driver, s.MinExecutors, each)
	}
	return fmt.Sprintf("%s, %d to %d executors of %s", driver, s.MinExecutors, s.MaxExecutors, each)
}

func taskSize(cu, gpus int) string {
	if gpus > 0 {
		return fmt.Sprintf("%d CU and %d GPU", cu, gpus)
	}
	return fmt.Sprintf("%d CU", cu)
}

func memoryText(run api.Run) string {
	var parts []string
	add := func(role string, cu int) {
		if heap := run.Conf["spark."+role+".memory"]; heap != "" && cu > 0 {
			parts = append(parts, fmt.Sprintf("%s %s + %s overhead", role, heap, cmp.Or(run.Conf["spark."+role+".memoryOverhead"], "no")))
		}
	}
	add("driver", run.DriverCU)
	add("executor", run.ExecutorCU)
	return strings.Join(parts, ", ")
}

func taskRow(t api.Task) []any {
	load := []any{"", "", ""}
	if t.Load != nil {
		load = []any{t.Load.Tasks, text.Bytes(t.Load.ShuffleBytes), text.Bytes(t.Load.CachedBytes)}
	}
	return slices.Concat([]any{t.Name, t.State, t.CU, t.Worker, t.Since}, load, []any{t.Note})
}
