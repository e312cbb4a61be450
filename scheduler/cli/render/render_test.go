package render_test

import (
	"strings"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"

	"github.com/sparkyard/sparkyard/fsm/model"
	"github.com/sparkyard/sparkyard/scheduler/api"
	"github.com/sparkyard/sparkyard/scheduler/cli/render"
)

func TestUsersTextCannotBreakATable(t *testing.T) {
	var out strings.Builder
	must(t, render.RunList(&out, []api.Run{{ID: "run-1", Name: "Zürich\n\x1b[2J\t\u202e", State: model.RunQueued}}))
	says(t, out.String(), `run-1 Zürich\n\x1b[2J\t\u202e - - queued 0 - - 0 -`)
}

func TestRunStatus(t *testing.T) {
	at := time.Date(2030, 1, 7, 12, 0, 0, 0, time.UTC)
	var out strings.Builder
	must(t, render.RunStatus(&out, api.Run{
		ID: "run-1", State: model.RunFailed, Cause: "out of memory", ExitCode: new(137),
		Shape:       model.Shape{DriverCU: 1, ExecutorCU: 2, MinExecutors: 1, MaxExecutors: 4},
		SubmittedAt: at, AdmittedAt: at.Add(time.Second), EndedAt: at.Add(time.Minute),
		Events:   []model.Event{{At: at.Add(5 * time.Second), Text: "driver registered"}},
		Progress: model.Progress{Tasks: model.Counts{Succeeded: 200, Failed: 3}},
		Lost:     []model.LostExecutor{{Number: 2, Cause: "worker lost"}},
		TaskList: []api.Task{{Name: "executor-1", State: "running", CU: 2, Worker: "w1", Load: &api.ExecutorLoad{Tasks: 2, ShuffleBytes: 2048}}},
	}))
	says(t, out.String(), "State failed Cause out of memory Exit code 137", "Size driver 1 CU, 1 to 4 executors of 2 CU", "Took 59s",
		"+5s driver registered", "tasks 0 200 3", "executor-2 worker lost", "executor-1 running 2 w1 - 2 2.0 KiB 0 B")
}

func TestRunExplanation(t *testing.T) {
	var out strings.Builder
	must(t, render.RunExplanation(&out, api.Explanation{
		Run: "run-9", Position: 2, QueueLength: 5, Reason: "needs 4 CU, and 1 is free", Holders: []api.Holder{{Group: "etl", CU: 15}},
	}))
	says(t, out.String(), "Place in queue 2 of 5", "Reason needs 4 CU, and 1 is free", "- - etl 15")
}

func TestGroupStatus(t *testing.T) {
	var out strings.Builder
	must(t, render.GroupStatus(&out, api.Group{
		GroupSpec: model.GroupSpec{Name: "etl", MinCU: 4, Parameters: map[string]string{"spark.x.token": "dummy"}},
		State:     model.GroupRunning, RestartDue: true, LimitCU: 16, OccupiedCU: 4, RemainingCU: 12, UsageRate: 0.25, CUSeconds: 5400,
		Runs:      model.RunCounts{Queued: 1, Initializing: 2, Running: 3, Succeeded: 4, Failed: 5, Cancelled: 6},
		QueueTime: api.Durations{AverageSeconds: 1.5, MaxSeconds: 90}, CoresActive: 3, CoresLaunched: 40,
	}))
	says(t, out.String(), "running (restart due)", "Limit 16 CU Occupied 4 CU Remaining 12 CU", "Usage rate 25% Usage 1.50 CU-hours",
		"1 queued, 2 initializing, 3 running, 4 succeeded, 5 failed, 6 cancelled", "Queue time 1.5s average, 1m30s maximum",
		"3 active, 40 launched", "min_cu 4", `parameters["spark.x.token"] *****`)
}

func TestEnginesAndWorkers(t *testing.T) {
	var out strings.Builder
	must(t, render.Engines(&out, []api.Engine{{Engine: model.Engine{Name: "gpu", Policy: "edf"}, Warning: "fair stands in"}}))
	must(t, render.Workers(&out, []api.Worker{{Name: "w1", ID: "0123456789", Engine: "gpu", Healthy: true, CU: 8}}))
	says(t, out.String(), "gpu false edf", "Warning: engine gpu: fair stands in", "w1 01234567 gpu ineligible 8")
}

func TestChanges(t *testing.T) {
	var out strings.Builder
	must(t, render.Changes(&out, api.Applied{Changes: []api.Change{
		{Ref: model.Ref{Kind: model.KindGroup, Name: "new"}, Created: true, Fields: []api.FieldChange{{Name: "max_cu", New: "8"}}},
		{Ref: model.Ref{Kind: model.KindGroup, Name: "etl"}, Note: "restart it", Fields: []api.FieldChange{{Name: "min_cu", Old: "4"}}},
	}}, true))
	must(t, render.Changes(&out, api.Applied{}, false))
	same(t, "output", out.String(), `+ group "new"
    max_cu: 8
~ group "etl"
    min_cu: 4 -> (unset)
    Note: restart it

Dry run: 1 to create, 1 to change. Nothing was applied.
No changes.
`)
}

func same[T any](t *testing.T, what string, got, want T) {
	t.Helper()
	if diff := cmp.Diff(want, got); diff != "" {
		t.Errorf("%s (-want +got):\n%s", what, diff)
	}
}

// says checks that each phrase is in the text once, whatever the width of its columns.
func says(t *testing.T, text string, phrases ...string) {
	t.Helper()
	for _, phrase := range phrases {
		if n := strings.Count(strings.Join(strings.Fields(text), " "), phrase); n != 1 {
			t.Errorf("%q appears %d times in:\n%s", phrase, n, text)
		}
	}
}

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}
