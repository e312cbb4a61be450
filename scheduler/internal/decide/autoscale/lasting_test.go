package autoscale

import (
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
