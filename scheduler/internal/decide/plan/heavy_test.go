package plan_test

import (
	"testing"
	"time"

	"github.com/sparkyard/sparkyard/fsm/fsmtest"
	"github.com/sparkyard/sparkyard/fsm/model"
	"github.com/sparkyard/sparkyard/scheduler/internal/decide/plan"
)

func TestOnAGrowingEngineAShareCostsNoShuffleOutputForAMinute(t *testing.T) {
	w := newWorld(t, 5)
	w.addWorkers(1, 5)
	w.editEngine(func(e *model.Engine) {
		e.Autoscale = new(model.DefaultAutoscale())
		e.Autoscale.Provider, e.Autoscale.WorkerCU, e.Autoscale.MaxWorkers = "test", 5, 2
	})
	w.PutGroups(fsmtest.NewGroup("a", 0, 0), fsmtest.NewGroup("b", 0, 0))
	wide := fsmtest.NewRun("a", 1, 4)
	wide.InitialExecutors = 4
	giver := w.Submit(wide)
	w.settle()
	for number := range w.reports[giver].Executors {
		w.reports[giver].Executors[number] = plan.Load{Tasks: 1, ShuffleBytes: 2 * movable}
	}
	w.Submit(fsmtest.NewRun("b", 1, 1))
	wake := w.plan()
	if taken := w.tasksIn(model.TaskDraining); len(taken) > 0 || wake.Sub(w.Now) != time.Minute {
		t.Fatalf("%d executors were taken at once, and the planner wakes in %s", len(taken), wake.Sub(w.Now))
	}
	w.Now = wake
	if w.plan(); len(w.tasksIn(model.TaskDraining)) != 2 {
		t.Error("the run that has waited got no room")
	}
}
