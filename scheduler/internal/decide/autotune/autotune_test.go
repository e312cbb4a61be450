package autotune_test

import (
	"errors"
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"

	"pgregory.net/rapid"

	"github.com/sparkyard/sparkyard/fsm/model"
	"github.com/sparkyard/sparkyard/scheduler/internal/decide/autotune"
)

var unit = model.CUSize{Cores: 1, MemoryMB: 4096}

func size(cores, heapMB int) model.Size {
	overhead := max(384, heapMB/10)
	cu := max(cores, (heapMB+overhead+4095)/4096)
	return model.Size{CU: cu, Cores: cores, HeapMB: heapMB, OverheadMB: overhead, LimitMB: cu * 4096}
}

func anySize(model.Sizes) error { return nil }

// job is a recurring job that spends a minute in its driver, and then runs equal tasks of a minute each.
type job struct {
	autotune.Request
	tasks int
	// cpu is the share of its time in which a task uses a core.
	cpu float64
	// liveMB is in each executor's heap, and cachedMB is spread over all of them.
	liveMB, cachedMB int
	barrier          bool
	// runs has the latest first.
	runs []*model.Run
}

// copied is a job that asks for a driver and executors of 4 cores and 16 GiB.
func copied(executors, tasks int) *job {
	asked := model.Sizes{Driver: size(4, 16384), Executor: size(4, 16384), Executors: executors}
	return &job{tasks: tasks, cpu: 1, liveMB: 500, Request: autotune.Request{
		Asked: asked, Limits: autotune.Limits{Unit: unit, Check: anySize},
		Shape: model.Shape{DriverCU: 5, ExecutorCU: 5, MinExecutors: executors, InitialExecutors: executors, MaxExecutors: executors},
	}}
}

// run plays one run with the sizes that autotune chooses.
func (j *job) run() *model.Run {
	tuning := autotune.Choose(j.Request, slices.Values(j.runs))
	sizes, began := tuning.Chosen, time.Unix(0, 0)
	slots, live := sizes.Executors*sizes.Executor.Cores, j.liveMB+j.cachedMB/sizes.Executors
	work := &model.SparkWork{Final: true, MostSlots: slots, Busy: []model.BusyTime{{Millis: 60_000}}}
	for left := j.tasks; left > 0; left -= slots {
		work.Busy = append(work.Busy, model.BusyTime{Millis: 60_000, TaskMillis: 60_000 * int64(min(left, slots))})
	}
	if j.barrier {
		work.BarrierTasks = j.tasks
	}
	took := time.Duration(len(work.Busy)) * time.Minute
	use := func(tasks, liveMB int, cpuMillis float64) model.RoleUse {
		return model.RoleUse{Measured: tasks, ProcessUse: model.ProcessUse{
			PeakMemoryMB: liveMB + 400, LiveHeapMB: liveMB, OutsideHeapMB: 400, CPUMillis: int64(cpuMillis), Millis: int64(tasks) * took.Milliseconds(),
		}}
	}
	run := &model.Run{
		ID: model.RunID(uint64(len(j.runs) + 1)), State: model.RunSucceeded, Tuning: &tuning, Sizes: &sizes, Shape: j.Shape.With(sizes),
		Started: 1, ExecutorsStarted: sizes.Executors, SparkTasks: model.SparkTasks{CPUs: 1},
		AdmittedAt: began, EndedAt: began.Add(took), ReleasedAt: began.Add(took),
		Used: &model.Used{Driver: use(1, 200, 30_000), Executors: use(sizes.Executors, live, 60_000*j.cpu*float64(j.tasks)), Spark: work},
	}
	if live > sizes.Executor.HeapMB {
		run.State, run.CauseKind, run.Used.Executors.OutOfMemory = model.RunFailed, model.CauseOutOfMemory, 1
		run.Cause = "out of memory: the executor filled its heap; raise spark.executor.memory"
	}
	j.runs = slices.Insert(j.runs, 0, run)
	return run
}

// expect plays a run for each of the wanted shapes, which read "driver's CUs + executors x their CUs".
func (j *job) expect(t *testing.T, shapes ...string) (last *model.Run) {
	t.Helper()
	for _, want := range shapes {
		last = j.run()
		if got := fmt.Sprintf("%d+%dx%d", last.DriverCU, last.InitialExecutors, last.ExecutorCU); got != want {
			t.Fatalf("%s is %s, want %s: %s", last.ID, got, want, last.Tuning.Reason)
		}
	}
	return last
}

func says(t *testing.T, run *model.Run, parts ...string) {
	t.Helper()
	for _, part := range parts {
		if !strings.Contains(run.Tuning.Reason, part) {
			t.Errorf("%q is not in %q", part, run.Tuning.Reason)
		}
	}
}

func TestAnOversizedJobShrinksInStepsAndSettles(t *testing.T) {
	j := copied(4, 3)
	says(t, j.expect(t, "5+4x5"), "the size asked for, since no earlier run")
	says(t, j.expect(t, "2+2x5"), "a driver of 2 CU", "in place of 5 CU (4 cores, 16384 MiB heap)", "2 executors of 5 CU", "in run-1 the driver used")
	if last := j.expect(t, "1+1x5", "1+1x3", "1+1x3", "1+1x3"); last.EndedAt != j.runs[len(j.runs)-1].EndedAt {
		t.Error("the job has become slower")
	}
}

func TestAWellSizedJobKeepsItsSize(t *testing.T) {
	j := copied(2, 64)
	j.Asked.Driver, j.Asked.Executor, j.liveMB = size(1, 2048), size(4, 12288), 5000
	if last := j.expect(t, "1+2x4", "1+2x4", "1+2x4"); *last.Sizes != j.Asked {
		t.Errorf("got %+v", last.Sizes)
	}
}

func TestCachedDataKeepsItsRoom(t *testing.T) {
	j := copied(4, 1)
	j.cachedMB = 24_000
	for range 6 {
		if run := j.run(); run.State != model.RunSucceeded || run.Sizes.Executors*run.Sizes.Executor.HeapMB < 2*j.cachedMB {
			t.Fatalf("%s is %s with %+v", run.ID, run.State, run.Sizes)
		}
	}
}

func TestASlowdownIsUndoneAndNotRepeated(t *testing.T) {
	j := copied(2, 32)
	j.cpu = 0.1 // Its tasks wait for a remote service.
	says(t, j.expect(t, "5+2x5", "2+1x5", "2+2x5"), "goes back a step: run-2 took 9m0s, and the job usually takes 5m0s")
	for range 40 {
		if run := j.run(); run.EndedAt.Sub(run.AdmittedAt) != 5*time.Minute {
			t.Fatalf("%s is slow again: %s", run.ID, run.Tuning.Reason)
		}
	}
	j.expect(t, "1+2x4")
}

func TestMoreInputGetsCoresBack(t *testing.T) {
	j := copied(4, 4)
	j.expect(t, "5+4x5", "2+2x5", "1+1x5", "1+1x4")
	j.tasks = 16
	for range 5 {
		j.run()
	}
	if last := j.expect(t, "1+4x4"); last.EndedAt.Sub(last.AdmittedAt) != 2*time.Minute {
		t.Errorf("%s is still slow", last.ID)
	}
}

func TestAFailureGoesBackAndLackOfMemoryBeyond(t *testing.T) {
	j := copied(1, 1)
	j.expect(t, "5+1x5", "2+1x2", "1+1x1")
	j.liveMB = 20_000
	j.expect(t, "1+1x1")
	says(t, j.expect(t, "5+1x5"), "the size asked for, since it goes back: run-4 failed with less")
	says(t, j.expect(t, "5+1x9"), "the executor of run-5 ran out of memory")
	j.expect(t, "2+1x9")

	j.Check = func(model.Sizes) error { return errors.New("the group has shrunk") }
	says(t, j.expect(t, "5+1x5"), "more does not fit: the group has shrunk")
}

func TestWhatAutotuneMustLeaveAlone(t *testing.T) {
	t.Run("a barrier stage's cores", func(t *testing.T) {
		j := copied(2, 8)
		j.cpu, j.barrier = 0.1, true
		j.expect(t, "5+2x5", "2+2x4", "1+2x4")
	})
	t.Run("the number of executors under dynamic allocation", func(t *testing.T) {
		j := copied(2, 2)
		j.Shape.MaxExecutors = 10
		if last := j.expect(t, "5+2x5", "2+2x3", "1+2x2", "1+2x1"); last.MaxExecutors != 10 {
			t.Errorf("got %+v", last.Shape)
		}
	})
	t.Run("the sizes of a pool's slots", func(t *testing.T) {
		j := copied(4, 2)
		j.Pool = &model.PoolSpec{}
		if last := j.expect(t, "5+4x5", "5+2x5", "5+1x5", "5+1x5"); last.Sizes.Executor != j.Asked.Executor {
			t.Errorf("got %+v", last.Sizes)
		}
	})
	t.Run("the cores of a driver that runs the tasks itself", func(t *testing.T) {
		j := copied(2, 2)
		j.run().Used.Spark = nil
		j.expect(t, "4+2x5")
	})
	t.Run("what was not measured", func(t *testing.T) {
		j := copied(4, 2)
		j.run().Used.Executors.Measured--
		j.expect(t, "2+4x5")
	})
	t.Run("the size after a cancelled run", func(t *testing.T) {
		j := copied(2, 2)
		run := j.run()
		run.State, run.CauseKind = model.RunCancelled, model.CauseCancelled
		j.expect(t, "5+2x5")
	})
}

func TestEveryChoiceIsAValidSize(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		j := copied(rapid.IntRange(1, 12).Draw(t, "executors"), 1)
		j.Asked.Executor = size(rapid.IntRange(1, 8).Draw(t, "cores"), rapid.IntRange(512, 40_000).Draw(t, "heap"))
		for range 12 {
			if rapid.IntRange(0, 3).Draw(t, "change") == 0 {
				j.tasks, j.liveMB, j.cpu = rapid.IntRange(1, 40).Draw(t, "tasks"), rapid.IntRange(100, 9000).Draw(t, "live"), rapid.Float64Range(0, 1).Draw(t, "cpu")
			}
			sizes := j.run().Sizes
			for _, s := range []model.Size{sizes.Driver, sizes.Executor} {
				if s.Cores < 1 || s.Cores > s.CU || s.LimitMB != s.CU*4096 || s.HeapMB < 512 || s.HeapMB+s.OverheadMB > s.LimitMB {
					t.Fatalf("got %+v", s)
				}
			}
			// More cores than were asked for would raise Spark's default parallelism.
			if sizes.Executors < 1 || sizes.Executors > j.Asked.Executors || sizes.Executor.Cores > j.Asked.Executor.Cores {
				t.Fatalf("got %+v", sizes)
			}
		}
	})
}

func TestLargerAddsWhatWasLackingWithinTheLimits(t *testing.T) {
	upTo := func(cu int) func(model.Sizes) error {
		return func(s model.Sizes) error {
			if s.Executor.CU > cu {
				return errors.New("over the maximum")
			}
			return nil
		}
	}
	pool := func(cus ...int) *model.PoolSpec {
		spec := &model.PoolSpec{}
		for _, cu := range cus {
			spec.Shapes = append(spec.Shapes, model.PoolShape{Role: model.RoleExecutor, CU: cu})
		}
		return spec
	}
	for _, test := range []struct {
		heapMB int
		heap   bool
		most   int
		pool   *model.PoolSpec
		want   string
	}{
		{1024, true, 1, nil, "1 CU, 2048+384"},
		{7000, true, 9, nil, "4 CU, 14373+1519"},
		{7000, true, 3, nil, "3 CU, 10687+1109"},
		{7000, true, 2, nil, "over the maximum"},
		{7000, false, 9, nil, "3 CU, 7000+4796"},
		{7000, true, 9, pool(2, 3, 8, 6), "6 CU, 21746+2338"},
		{7000, true, 5, pool(2, 3, 8, 6), "3 CU, 10687+1109"},
		{7000, true, 9, pool(1, 2), "its pool has no larger shape"},
	} {
		had := model.Sizes{Driver: size(1, 1024), Executor: size(1, test.heapMB), Executors: 2}
		sizes, err := autotune.Larger(had, autotune.Shortage{Role: model.RoleExecutor, Heap: test.heap},
			autotune.Limits{Unit: unit, Pool: test.pool, Check: upTo(test.most)})
		got := fmt.Sprintf("%d CU, %d+%d", sizes.Executor.CU, sizes.Executor.HeapMB, sizes.Executor.OverheadMB)
		if err != nil {
			got = err.Error()
		}
		if got != test.want || sizes.Driver != had.Driver || sizes.Executor.Cores != 1 || sizes.Executors != 2 {
			t.Errorf("%+v: got %s in %+v", test, got, sizes)
		}
	}
}

func TestARunWithNoExecutorsGetsMoreMemoryForItsDriver(t *testing.T) {
	for name, driver := range map[string]model.Size{
		"a local master":                   size(1, 3000),
		"a plain script that starts a JVM": {CU: 1, Cores: 1, PythonMB: 4096, LimitMB: 4096},
	} {
		request := autotune.Request{Asked: model.Sizes{Driver: driver}, Shape: model.Shape{DriverCU: 1}, Limits: autotune.Limits{Unit: unit, Check: anySize}}
		failed := &model.Run{
			ID: "run-1", State: model.RunFailed, Started: 1, Tuning: new(autotune.Choose(request, slices.Values([]*model.Run{}))),
			CauseKind: model.CauseOutOfMemory, Cause: "out of memory: the executor filled its heap; raise spark.executor.memory",
		}
		if got := autotune.Choose(request, slices.Values([]*model.Run{failed})).Chosen; got.Driver.CU != 2 || got.Executor != (model.Size{}) {
			t.Errorf("%s gets %+v", name, got)
		}
	}
}
