package plan_test

import (
	"testing"

	"github.com/sparkyard/sparkyard/fsm/fsmtest"
	"github.com/sparkyard/sparkyard/fsm/model"
)

func TestARunPrefersAHalfWarmSlotToAColdOne(t *testing.T) {
	w := newPoolWorld(t)
	w.startPool()
	first := w.submitPooled("etl", 1, 1)
	w.expectRun(first, model.RunRunning, 1)
	w.finish(first, model.RunSucceeded)
	w.settle()
	w.expectCount("slots that rehearse", len(w.slots(isRehearsing)), 2)

	second := w.submitPooled("etl", 1, 1)
	w.settle()
	kept := 0
	for task := range w.State().RunTasks(second) {
		if task.KeepsJVM() && !task.Warm {
			kept++
		}
	}
	w.expectCount("tasks that keep a half-warm JVM", kept, 2)
}

func TestAPoolWarmsAheadOfItsQueue(t *testing.T) {
	w := newPoolWorld(t)
	w.PutGroups(fsmtest.NewGroup("small", 0, 4))
	w.startPool()
	outside := w.Submit(fsmtest.NewRun("small", 3, 3))
	w.expectRun(outside, model.RunRunning, 3)

	w.expectRun(w.submitPooled("small", 3, 3, func(r *model.Run) { r.Cold = model.Cold{model.RoleDriver: "other options"} }), model.RunQueued, 0)
	w.expectCount("warm slots for a run of three executors", len(w.slots(isWarm)), 1+3)
	last := w.submitPooled("small", 3, 3)
	w.expectRun(last, model.RunQueued, 0)
	w.expectCount("warm slots for two, of which one can use a warm driver", len(w.slots(isWarm)), 1+4)

	w.finish(last, model.RunCancelled)
	w.settlePools()
	w.expectCount("warm slots once one has left", len(w.slots(isWarm)), 1+3)
}
