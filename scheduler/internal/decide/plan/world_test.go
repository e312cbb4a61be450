package plan_test

import (
	"context"
	"maps"
	"reflect"
	"slices"
	"time"

	"github.com/google/go-cmp/cmp"

	"github.com/sparkyard/sparkyard/fsm"
	"github.com/sparkyard/sparkyard/fsm/fsmtest"
	"github.com/sparkyard/sparkyard/fsm/model"
	"github.com/sparkyard/sparkyard/plugins/policy"
	"github.com/sparkyard/sparkyard/plugins/policy/builtin"
	"github.com/sparkyard/sparkyard/scheduler/internal/decide/plan"
)

const reclaimTimeout = 30 * time.Second

// world is the real FSM, planner and policies, with the test in the place of Nomad and Spark.
type world struct {
	*fsmtest.World
	t       fsmtest.T
	reports map[string]plan.Report
	// watch, if set, sees each of the planner's commands before it is applied.
	watch func(fsm.Command)
	// planner lives as long as the world, and told is what it last saw of the reports.
	planner plan.Planner
	told    map[string]plan.Report
}

func newWorld(t fsmtest.T, maxCU int) *world {
	return &world{World: fsmtest.New(t, maxCU), t: t, reports: map[string]plan.Report{}}
}

func (w *world) input() plan.Input {
	return plan.Input{
		State: w.State(), Now: w.Now, ReclaimTimeout: reclaimTimeout,
		Report: func(run string) (plan.Report, bool) {
			report, ok := w.reports[run]
			return report, ok
		},
		Advise: func(engine *model.Engine, s policy.Snapshot) policy.Decision {
			decision, err := builtin.All()[engine.Policy].Decide(context.Background(), s)
			if err == nil {
				err = policy.Check(s, decision)
			}
			if err != nil {
				w.t.Fatalf("policy %s on %+v: %v", engine.Policy, s, err)
			}
			return decision
		},
	}
}

// cycle is plan.Cycle, which the planner that remembers must agree with.
func (w *world) cycle() plan.Output {
	w.t.Helper()
	// As on a leader, the planner hears only of the reports that pass the filter.
	for _, runs := range []map[string]plan.Report{w.told, w.reports} {
		for run := range runs {
			last, was := w.told[run]
			if next, is := w.reports[run]; was != is || last.NeedsReplan(next, reclaimTimeout) {
				w.planner.Reconsider(run)
			}
		}
	}
	w.told = map[string]plan.Report{}
	for run, report := range w.reports {
		w.told[run] = plan.Report{Wanted: report.Wanted, Executors: maps.Clone(report.Executors), Excluded: report.Excluded}
	}
	got, want := w.planner.Cycle(w.input()), plan.Cycle(w.input())
	if !reflect.DeepEqual(want.Commands, got.Commands) {
		w.t.Fatalf("the planner differs from a whole cycle:\n%s", cmp.Diff(want.Commands, got.Commands))
	}
	late := !want.Wake.IsZero() && (got.Wake.IsZero() || got.Wake.After(want.Wake))
	if late || !got.Wake.IsZero() && !got.Wake.After(w.Now) {
		w.t.Fatalf("at %s the planner asks to be woken at %s, and a whole cycle at %s", w.Now, got.Wake, want.Wake)
	}
	return want
}

// maxRounds is far more than any test needs to come to rest.
const maxRounds = 50

// plan runs cycles until one has nothing to say. The FSM must accept every step.
func (w *world) plan() (wake time.Time) {
	w.t.Helper()
	w.checkBudgets()
	for range maxRounds {
		out := w.cycle()
		if len(out.Commands) == 0 {
			return out.Wake
		}
		for _, command := range out.Commands {
			if w.watch != nil {
				w.watch(command)
			}
			w.Must(command)
		}
	}
	w.t.Fatalf("the planner does not come to rest")
	return wake
}

func (w *world) tasksIn(states ...model.TaskState) []*model.Task {
	return slices.DeleteFunc(slices.Collect(w.State().Tasks()), func(t *model.Task) bool { return !slices.Contains(states, t.State) })
}

// start has the starting tasks start, and the drivers register and ask for their initial executors.
func (w *world) start() bool {
	w.t.Helper()
	starting := w.tasksIn(model.TaskStarting)
	for _, task := range starting {
		w.Claim(task.ID)
	}
	changed := len(starting) > 0
	for run := range w.State().AllLiveRuns() {
		if run.State == model.RunInitializing {
			w.Must(&fsm.SetDriver{Run: run.ID, Attempt: run.Attempt, Driver: model.Driver{URL: "spark://driver", AppID: run.ID}})
			w.reports[run.ID] = plan.Report{Wanted: run.InitialExecutors, Executors: map[int]plan.Load{}}
			changed = true
		}
	}
	for _, task := range starting {
		if report, ok := w.reports[task.Run]; ok && task.Role == model.RoleExecutor {
			report.Executors[task.Number] = plan.Load{Tasks: 1}
		}
	}
	return changed
}

// release has the draining and stopping tasks exit.
func (w *world) release() bool {
	w.t.Helper()
	leaving := w.tasksIn(model.TaskDraining, model.TaskStopping)
	for _, task := range leaving {
		w.Must(&fsm.EndTask{Task: task.ID})
	}
	return len(leaving) > 0
}

// settle plans, starts and releases until nothing changes, with the clock standing still.
func (w *world) settle() time.Time {
	w.t.Helper()
	for range maxRounds {
		wake := w.plan()
		if started, released := w.start(), w.release(); !started && !released {
			return wake
		}
	}
	w.t.Fatalf("tasks keep coming and going")
	return time.Time{}
}

// want changes Spark's demand. The newest executors beyond it fall idle.
func (w *world) want(run string, executors int) {
	report := plan.Report{Wanted: executors, Executors: map[int]plan.Load{}}
	for task := range w.State().RunTasks(run) {
		if task.Role == model.RoleExecutor && task.State == model.TaskRunning {
			report.Executors[task.Number] = plan.Load{Tasks: min(1, max(0, executors-len(report.Executors)))}
		}
	}
	w.reports[run] = report
}

func (w *world) finish(run string, state model.RunState) {
	w.t.Helper()
	w.Must(&fsm.EndRun{Run: run, State: state})
}

func (w *world) editEngine(edit func(*model.Engine)) {
	w.t.Helper()
	engine := *w.State().Engine(fsmtest.Engine)
	edit(&engine)
	w.Must(&fsm.Configure{Config: model.Config{Engines: []model.Engine{engine}}})
}

// driverTask is the driver of a user's own Nomad job, up on a worker.
func driverTask(worker string) *model.Task {
	return &model.Task{Worker: worker, Job: model.Job{ID: "job", External: true}, Alloc: "alloc", Nonce: "nonce"}
}
