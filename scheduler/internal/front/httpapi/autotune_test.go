package httpapi_test

import (
	"fmt"
	"net/http"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/sparkyard/sparkyard/fsm"
	"github.com/sparkyard/sparkyard/fsm/model"
	"github.com/sparkyard/sparkyard/jobspecs/settings"
	"github.com/sparkyard/sparkyard/plugins/spark"
	"github.com/sparkyard/sparkyard/scheduler/api"
	"github.com/sparkyard/sparkyard/scheduler/internal/declare"
	"github.com/sparkyard/sparkyard/scheduler/internal/front/apitest"
	"github.com/sparkyard/sparkyard/scheduler/internal/node/protocol"
)

var liveContext = model.Driver{URL: "spark://driver", AppID: "app"}

func filledHeap(role model.Role) model.Outcome {
	return model.Outcome{ExitCode: new(52), Kind: model.CauseOutOfMemory, Cause: fmt.Sprintf("out of memory: the %s filled its heap; raise spark.%[1]s.memory", role)}
}

// timelineSays returns a run's status, and checks that each text is in a line of its timeline.
func timelineSays(t *testing.T, s *apitest.Server, id string, texts ...string) api.Run {
	t.Helper()
	run, err := s.Admin.Run(t.Context(), id)
	s.Check(err)
	for _, text := range texts {
		if !slices.ContainsFunc(run.Events, func(e model.Event) bool { return strings.Contains(e.Text, text) }) {
			t.Errorf("%q is not in %v", text, run.Events)
		}
	}
	return run
}

func TestFewerTasksAtOnceExcuseTheExecutorsBeforeAndOutlastTheAttempt(t *testing.T) {
	s, ctx := apitest.Start(t), t.Context()
	id := s.Queue(s.Admin, "spark.executor.instances", "1", "spark.executor.cores", "4", api.ConfMaxAttempts, "2", api.ConfRetryBackoff, "1ms")
	driver, _ := s.Launch(id, "driver-1")
	report := spark.DriverReport{Driver: liveContext, Wanted: 1, Tasks: &model.SparkTasks{CPUs: 1}}
	// Without the limits, the fourth of these failures would end the attempt.
	for i, limit := range []int{0, 0, 2, 2, 1, 1} {
		report.Tasks.AtOnce = limit
		s.Check(errorOf(protocol.SyncDriver(ctx, driver, report)))
		executor, _ := s.Launch(id, model.TaskName(model.RoleExecutor, i+1))
		s.Check(protocol.ReportExit(ctx, executor, filledHeap(model.RoleExecutor)))
	}
	run := timelineSays(t, s, id, "each executor now runs 2 tasks at a time, in the same 4 CU", "1 task at a time")
	if run.State != model.RunRunning || run.Attempt != 1 || run.TasksAtOnce != 1 || run.ExecutorFailures != 1 || run.Sizes != nil {
		t.Fatalf("got %+v", run)
	}

	s.Elect()
	s.Check(protocol.ReportExit(ctx, driver, model.Outcome{ExitCode: new(1), Kind: model.CauseExit}))
	driver, _ = s.Launch(id, "driver-2")
	if orders, err := protocol.SyncDriver(ctx, driver, spark.DriverReport{}); err != nil || orders.Tasks != (spark.TaskOrders{ExecutorCores: 4, AtOnce: 1}) {
		t.Errorf("got %+v, %v", orders.Tasks, err)
	}
}

func TestFewerTasksAtOnceCanBeSwitchedOff(t *testing.T) {
	s := apitest.Start(t)
	driver, _ := s.Launch(s.Queue(s.Admin, settings.ConfFewerTasks, "false"), "driver-1")
	if orders, err := protocol.SyncDriver(t.Context(), driver, spark.DriverReport{}); err != nil || !orders.Tasks.NoLimit {
		t.Errorf("got %+v, %v", orders.Tasks, err)
	}
}

func TestBadSizingSettingsAreRefusedByName(t *testing.T) {
	s := apitest.Start(t)
	for _, key := range []string{settings.ConfFewerTasks, api.ConfAutotune} {
		refused(t, submitTo(t, s.Admin, key, "maybe"), http.StatusBadRequest, key, "want true or false")
	}
	for _, text := range []string{
		`group "g" { autotune = "maybe" }`,
		"group \"g\" {\n type = \"sql\"\n autotune = true\n}",
		"application \"a\" {\n group = \"g\"\n autotune = 2\n}",
	} {
		path := filepath.Join(t.TempDir(), "bad.hcl")
		s.Check(os.WriteFile(path, []byte(text), 0o600))
		if _, err := declare.Read(path); err == nil || !strings.Contains(err.Error(), "autotune") {
			t.Errorf("%s: got %v", text, err)
		}
	}
}

func TestARetryGetsMoreOfTheMemoryThatItLackedWithinItsGroup(t *testing.T) {
	s, ctx := apitest.Start(t), t.Context()
	s.Check(applyHCL(t, s.Admin, `group "small" { max_cu = 4 }`))
	id := s.Queue(s.Admin, api.ConfGroup, "small", "spark.executor.instances", "1", api.ConfMaxAttempts, "5", api.ConfRetryBackoff, "1ms")
	driver, first := s.Launch(id, "driver-1")
	s.Check(protocol.ReportExit(ctx, driver, filledHeap(model.RoleExecutor)))

	s.Elect()
	s.Launch(id, "driver-2")
	// This is how the reconciler ends a task whose launcher was killed with it.
	s.Check(errorOf(s.Apply(ctx, &fsm.EndTask{Task: id + "-driver-2", Outcome: filledHeap(model.RoleDriver)})))
	driver, third := s.Launch(id, "driver-3")
	orders, err := protocol.SyncDriver(ctx, driver, spark.DriverReport{})
	s.Check(err)
	if spec := third.Spec; spec.DriverSize.HeapMB < 2*first.Spec.DriverSize.HeapMB || spec.ExecutorSize.CU != 2 || spec.ExecutorSize.Cores != 1 ||
		orders.Conf["spark.executor.memory"] != fmt.Sprint(spec.ExecutorSize.HeapMB, "m") {
		t.Errorf("got %+v and %v", spec, orders.Conf)
	}
	s.Check(protocol.ReportExit(ctx, driver, filledHeap(model.RoleDriver)))
	s.Launch(id, "driver-4")
	run := timelineSays(t, s, id, "the next attempt gets more memory: executors of 2 CU", "the next attempt gets more memory: a driver of 2 CU",
		"the next attempt cannot have more memory for its driver: the run needs 5 CU")
	if run.BookedCU != 4 || run.Conf["spark.driver.memory"] != fmt.Sprint(third.Spec.DriverSize.HeapMB, "m") {
		t.Errorf("got %+v", run)
	}
}

func TestALocalMasterGetsMoreMemoryForItsDriverAndNotForItsExecutors(t *testing.T) {
	s, ctx := apitest.Start(t), t.Context()
	asked := []string{"spark.executor.instances", "1", api.ConfAutotune, "true", api.ConfMaxAttempts, "2", api.ConfRetryBackoff, "1ms"}
	runOut := func(id, task string, driverCU int) {
		t.Helper()
		driver, got := s.Launch(id, task)
		if got.Spec.DriverSize.CU != driverCU || got.Spec.ExecutorSize.CU != 1 {
			t.Fatalf("%s of %s has a driver of %+v and executors of %+v", task, id, got.Spec.DriverSize, got.Spec.ExecutorSize)
		}
		s.Check(errorOf(protocol.SyncDriver(ctx, driver, spark.DriverReport{Driver: model.Driver{AppID: "local-1"}})))
		s.Check(protocol.ReportExit(ctx, driver, filledHeap(model.RoleExecutor)))
	}
	id := s.Queue(s.Admin, asked...)
	runOut(id, "driver-1", 1)
	runOut(id, "driver-2", 2)
	timelineSays(t, s, id, "released")
	runOut(s.Queue(s.Admin, asked...), "driver-1", 4)
}

func TestAutotuneSizesARunFromItsOwnEarlierOnesAndKeepsItsParallelism(t *testing.T) {
	s, ctx := apitest.Start(t), t.Context()
	s.Check(applyHCL(t, s.Admin, `group "tuned" { autotune = true }`))
	asked := []string{api.ConfGroup, "tuned", "spark.driver.memory", "12g", "spark.executor.instances", "2", "spark.executor.cores", "4"}
	id := s.Queue(s.Admin, asked...)
	driver, _ := s.Launch(id, "driver-1")
	work := &model.SparkWork{MostSlots: 8, Busy: []model.BusyTime{{Millis: 9000, TaskMillis: 9000}}}
	s.Check(errorOf(protocol.SyncDriver(ctx, driver, spark.DriverReport{Driver: liveContext, Wanted: 2, Tasks: &model.SparkTasks{CPUs: 1}, Work: work})))
	one, _ := s.Launch(id, "executor-1")
	two, _ := s.Launch(id, "executor-2")
	work.Final = true
	s.Check(errorOf(protocol.SyncDriver(ctx, driver, spark.DriverReport{Stopped: true, Work: work})))
	used := &model.TaskUse{Final: true, ProcessUse: model.ProcessUse{PeakMemoryMB: 900, LiveHeapMB: 300, OutsideHeapMB: 300, CPUMillis: 4000, Millis: 10_000}}
	for _, task := range []*api.Client{driver, one, two} {
		s.Check(protocol.ReportEnding(ctx, task, protocol.Ending{Outcome: model.Outcome{ExitCode: new(0)}, Used: used}))
	}
	timelineSays(t, s, id, "autotune: the size asked for, since no earlier run", "released")

	s.Elect()
	ana := s.User("ana", model.Grant{Privilege: model.PrivilegeUsage, Group: "tuned"})
	for client, others := range map[*api.Client][][]string{
		ana:     {nil},
		s.Admin: {{"spark.app.name", "other"}, {"spark.executor.memory", "2g"}, {api.ConfAutotune, "false"}},
	} {
		for _, other := range others {
			if preview, err := client.Preview(ctx, api.Submission{Program: apitest.Program(slices.Concat(asked, other)...)}); err != nil || preview.Shape.MinCU() != 12 {
				t.Errorf("with %q: got %+v, %v", other, preview.Shape, err)
			}
		}
	}

	id = s.Queue(s.Admin, asked...)
	driver, assigned := s.Launch(id, "driver-1")
	orders, err := protocol.SyncDriver(ctx, driver, spark.DriverReport{})
	s.Check(err)
	run := timelineSays(t, s, id, "autotune: a driver of 2 CU", "1 executor of 4 CU")
	if run.BookedCU != 6 || run.MaxExecutors != 1 || assigned.Spec.DriverSize.LimitMB != 8192 || !strings.Contains(run.Autotune, "in run-1") {
		t.Errorf("got %+v", run)
	}
	if conf := assigned.Spec.Conf; conf["spark.executor.instances"] != "2" || orders.Conf["spark.executor.cores"] != "4" || conf["spark.default.parallelism"] != "" {
		t.Errorf("Spark would split its work in another way: %v and %v", conf, orders.Conf)
	}
}
