package autoscale

import (
	"maps"
	"slices"
	"testing"
	"time"

	"github.com/sparkyard/sparkyard/fsm"
	"github.com/sparkyard/sparkyard/fsm/fsmtest"
	"github.com/sparkyard/sparkyard/fsm/model"
	"github.com/sparkyard/sparkyard/scheduler/internal/decide/plan"
)

// withBacklog has seen a machine boot in 100 s. Its run has one executor and wants 23, which takes 6 workers.
func withBacklog(t *testing.T, backlog time.Duration) *world {
	w := newWorld(t)
	run := w.start("primary", "primary")
	w.Must(&fsm.Scale{Engine: fsmtest.Engine, Add: 1})
	w.pass(99 * time.Second)
	w.PutWorkers(fsmtest.NewWorker(w.machines(model.MachineRequested)[0], 4))
	w.pass(time.Second)
	w.reports[run] = plan.Report{Wanted: 23, Executors: w.reports[run].Executors, Backlog: backlog}
	return w
}

func TestAddsNoWorkerForWorkThatEndsBeforeItBoots(t *testing.T) {
	for backlog, want := range map[time.Duration]int{0: 4, 90 * time.Second: 0, 375 * time.Second: 1, time.Hour: 4} {
		w := withBacklog(t, backlog)
		w.pass(20 * time.Second)
		if got := len(w.machines(model.MachineRequested)); got != want {
			t.Errorf("for a backlog of %s it adds %d workers, want %d: %q", backlog, got, want, w.log(""))
		}
		if want == 0 {
			w.said(model.ScaleHold, "need 6 workers, of which 4 would boot too late")
		}
	}
}

// withUsualShortWork has 6 full workers. For 20 boot times its run's short work has needed one and all of them by turns.
func withUsualShortWork(t *testing.T) (w *world, run string) {
	w = withBacklog(t, 10*time.Second)
	run = slices.Collect(maps.Keys(w.reports))[0]
	w.boot(4)
	for _, worker := range slices.Concat(slices.Repeat(w.machines(model.MachineUp), 4), []string{"primary", "primary"}) {
		w.grow(run, worker)
	}
	report := w.reports[run]
	w.configure(func(a *model.Autoscale) { a.ScaleDownFactor = 0 })
	for _, wanted := range slices.Repeat([]int{3, 23}, usualSpan) {
		report.Wanted = wanted
		w.reports[run] = report
		w.pass(50 * time.Second)
	}
	w.configure()
	return w, run
}

func TestLastingWorkWaitsForTheWorkersThatUsualShortWorkWillFree(t *testing.T) {
	for wanted, want := range map[int]int{11: 0, 31: 2} {
		w, _ := withUsualShortWork(t)
		worker := w.boot(1)[0]
		run := w.start(worker, worker)
		w.reports[run] = plan.Report{Wanted: wanted, Executors: w.reports[run].Executors, Backlog: time.Hour}
		w.pass(40 * time.Second)
		if got := len(w.machines(model.MachineRequested)); got != want {
			t.Errorf("for %d executors it adds %d workers, want %d: %q", wanted, got, want, w.log(model.ScaleUp))
		}
	}
}

func TestAQueuedRunDoesNotWaitForUsualShortWork(t *testing.T) {
	w, _ := withUsualShortWork(t)
	w.Submit(fsmtest.NewRun(group, 3, 3))
	w.pass(20 * time.Second)
	w.said(model.ScaleUp, "Adding 1 worker to 6")
}

func TestWorkersOfUsualShortWorkOutlastAPauseButNotItsEnd(t *testing.T) {
	w, run := withUsualShortWork(t)
	w.want(run, 1)
	w.pass(4 * time.Minute)
	w.expect(model.MachineDraining)
	w.expect(model.MachineRemoving)
	w.pass(2 * time.Minute)
	w.expect(model.MachineUp)
}

func TestAFewLongTasksGetWorkers(t *testing.T) {
	w := withBacklog(t, 100*time.Second)
	for run, report := range w.reports {
		report.TaskTime = report.Backlog
		w.reports[run] = report
	}
	w.pass(20 * time.Second)
	w.said(model.ScaleUp, "Adding")
}

func TestShortWorkThatGoesOnGetsWorkers(t *testing.T) {
	w := withBacklog(t, 10*time.Second)
	w.pass(5 * time.Minute)
	w.said(model.ScaleUp, "Adding")
}
