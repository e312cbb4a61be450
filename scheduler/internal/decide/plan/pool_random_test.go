package plan_test

import (
	"fmt"
	"math/rand/v2"
	"slices"
	"testing"
	"time"

	"github.com/sparkyard/sparkyard/fsm"
	"github.com/sparkyard/sparkyard/fsm/fsmtest"
	"github.com/sparkyard/sparkyard/fsm/model"
)

// The world checks the invariants after every command, that the FSM takes every
// step of every plan, and that planning comes to rest.
func TestPoolsUnderRandomEvents(t *testing.T) {
	for seed := range uint64(*seeds / 2) {
		t.Run(fmt.Sprint(seed), func(t *testing.T) {
			w, random := newPoolWorld(t), rand.New(rand.NewPCG(seed, 0))
			own := fsmtest.NewGroup("own", 2, 6)
			own.Template.User = "analyst"
			w.PutGroups(own)
			w.editPool(func(p *model.PoolSpec) { p.IdleTimeout = time.Minute })
			for range 80 {
				w.disturb(random)
				if w.plan(); random.IntN(3) == 0 {
					w.settlePools()
				}
			}
			w.PutWorkers(fsmtest.NewWorker("w1", 8), fsmtest.NewWorker("w2", 8))
			for _, run := range slices.Collect(w.State().Runs()) {
				w.finish(run.ID, model.RunCancelled)
			}
			w.Must(&fsm.Delete{Ref: model.Ref{Kind: model.KindPool, Name: "fast"}})
			w.expectPool(model.PoolDeleted)
			if ledger := w.State().EngineLedger(fsmtest.Engine); ledger.BookedCU+ledger.ReservedCU > 0 {
				t.Errorf("the engine is left with %+v", ledger)
			}
		})
	}
}

func (w *world) disturb(random *rand.Rand) {
	group := []string{"etl", "own"}[random.IntN(2)]
	live, tasks := slices.Collect(w.State().AllLiveRuns()), w.tasksIn(model.TaskRunning, model.TaskStarting)
	switch event := random.IntN(13); {
	case event < 2:
		w.submitPooled(group, 1+random.IntN(2), 2+random.IntN(4), func(r *model.Run) {
			if r.Retry.MaxAttempts = 2; random.IntN(4) == 0 {
				r.Mode, r.DriverCU, r.Retry = model.ModeClient, 0, model.Retry{}
			}
		})
	case event == 2:
		w.Submit(fsmtest.NewRun(group, 1+random.IntN(3), 20))
	case event < 5 && len(live) > 0:
		w.finish(live[random.IntN(len(live))].ID, model.RunCancelled)
	case event < 7 && len(live) > 0:
		w.want(live[random.IntN(len(live))].ID, random.IntN(12))
	case event == 7 && len(tasks) > 0:
		w.Must(&fsm.EndTask{Task: tasks[random.IntN(len(tasks))].ID, Outcome: model.Outcome{Kind: model.CauseExit, Cause: "it died"}})
	case event == 8:
		w.Must(&fsm.MovePool{Pool: "fast", To: []model.PoolState{model.PoolCreating, model.PoolStopping}[random.IntN(2)]})
	case event == 9:
		w.editPool(func(p *model.PoolSpec) {
			shape := &p.Shapes[random.IntN(2)]
			shape.Max = 1 + random.IntN(5)
			shape.Min, p.Template.User = random.IntN(shape.Max+1), []string{"", "spark"}[random.IntN(2)]
		})
	case event == 10:
		worker := fsmtest.NewWorker([]string{"w1", "w2"}[random.IntN(2)], 8)
		worker.Healthy = random.IntN(3) > 0
		w.PutWorkers(worker)
	default:
		w.Now = w.Now.Add(time.Duration(random.IntN(50)) * time.Second)
	}
}
