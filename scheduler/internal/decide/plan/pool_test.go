package plan_test

import (
	"strings"
	"testing"
	"time"

	"github.com/sparkyard/sparkyard/fsm"
	"github.com/sparkyard/sparkyard/fsm/fsmtest"
	"github.com/sparkyard/sparkyard/fsm/model"
	"github.com/sparkyard/sparkyard/scheduler/internal/decide/plan"
)

func TestARunStartsItsPoolAndDoesNotWaitForItsWarmUp(t *testing.T) {
	w := newPoolWorld(t)
	w.expectPool(model.PoolAccepted)
	id := w.submitPooled("etl", 1, 1)
	// No rehearsal ever ends here.
	w.settle()
	if run := w.State().Run(id); run.State != model.RunRunning || run.Start.Warm || w.pool().State != model.PoolActive {
		t.Errorf("the run is %s after the start %+v, and its pool is %s", run.State, run.Start, w.pool().State)
	}
	w.expectCount("the engine's CUs", w.engineCU(), 6)
}

func TestARunWaitsUntilItsStartingPoolHasRoom(t *testing.T) {
	w := newPoolWorld(t)
	w.PutGroups(fsmtest.NewGroup("bulk", 0, 0))
	firm := w.Submit(fsmtest.NewRun("bulk", 15, 15))
	w.settle()
	id := w.submitPooled("etl", 1, 1)
	w.expectPool(model.PoolCreating)
	w.expectWaiting(id, "the pool is starting: 0 of its first 2 slots are warm, and it waits for room for 6 CU")
	w.finish(firm, model.RunSucceeded)
	w.expectRun(id, model.RunRunning, 1)
}

func TestARunTakesWarmSlots(t *testing.T) {
	w := newPoolWorld(t)
	w.startPool()
	id := w.submitPooled("etl", 1, 1)
	if run := w.expectRun(id, model.RunRunning, 1); !run.Start.Warm {
		t.Errorf("the start was %+v", run.Start)
	}
	w.expectCount("the engine's CUs", w.engineCU(), 6)
	w.expectCount("the group's CUs", w.State().GroupLedger("etl").BookedCU, 2)

	w.expectCount("slots warmed beside a run that has just begun", len(w.slots(isWarm)), 0)
	w.Now = w.settlePools()
	w.settlePools()
	w.expectCount("slots warmed after the pause", len(w.slots(isWarm)), 2)

	w.finish(id, model.RunCancelled)
	w.expectPool(model.PoolActive)
	w.expectCount("the engine's CUs", w.engineCU(), 6)
	w.Must(&fsm.MovePool{Pool: "fast", To: model.PoolStopping})
	w.expectPool(model.PoolStopped)
	w.expectCount("the engine's CUs", w.engineCU(), 0)
}

func TestAPoolTakesItsReservationBackAndKeepsIt(t *testing.T) {
	w := newPoolWorld(t)
	greedy := w.Submit(fsmtest.NewRun("etl", 1, 100))
	w.settle()
	w.want(greedy, 100)
	w.expectRun(greedy, model.RunRunning, 15)
	w.startPool()
	w.expectRun(greedy, model.RunRunning, 9)
	id := w.submitPooled("etl", 4, 4)
	w.expectRun(id, model.RunRunning, 4)
	w.finish(id, model.RunSucceeded)
	w.expectRun(greedy, model.RunRunning, 9)
}

func TestAPoolWaitsForRunsThatCannotGive(t *testing.T) {
	w := newPoolWorld(t)
	firm := w.Submit(fsmtest.NewRun("etl", 14, 14))
	w.settle()
	w.Must(&fsm.MovePool{Pool: "fast", To: model.PoolCreating})
	later := w.Submit(fsmtest.NewRun("etl", 10, 10))
	w.expectPool(model.PoolCreating)
	if waiting := plan.PoolOutlook(w.State(), w.pool(), w.Now).Waiting; !strings.Contains(waiting, "5 of its 6 CU are held by runs") {
		t.Errorf("the pool waits for %q", waiting)
	}
	w.finish(firm, model.RunSucceeded)
	w.expectPool(model.PoolActive)
	w.expectRun(later, model.RunQueued, 0)
}

func TestAFullPoolQueuesInOrderUntilTheTimeout(t *testing.T) {
	w := newPoolWorld(t)
	w.startPool()
	first := w.submitPooled("etl", 3, 3)
	big := w.submitPooled("etl", 2, 2)
	small := w.submitPooled("etl", 1, 1, func(r *model.Run) { r.QueueTimeout = time.Minute })
	w.expectWaiting(big, "needs 2 executors of 1 CU from pool fast, and 3 of its 4 are in use")
	w.expectWaiting(small, "runs ahead of it are served first")
	if e := plan.Explain(w.input(), small); e.Position != 2 || e.Rule != plan.RulePool || e.Holders[0].Run != first {
		t.Errorf("the explanation is %+v", e)
	}
	w.Now = w.Now.Add(time.Minute)
	if run := w.expectRun(small, model.RunFailed, 0); run.CauseKind != model.CauseTimeout || !strings.Contains(run.Cause, "pool fast") {
		t.Errorf("the cause is %q", run.Cause)
	}
	w.finish(first, model.RunSucceeded)
	w.expectRun(big, model.RunRunning, 2)
}

func TestRunsGrowInThePoolAndGiveWayToAMinimum(t *testing.T) {
	w := newPoolWorld(t)
	w.startPool()
	elastic := w.submitPooled("etl", 1, 100)
	w.settle()
	w.want(elastic, 100)
	w.expectRun(elastic, model.RunRunning, 4)
	w.expectRun(w.submitPooled("etl", 2, 2), model.RunRunning, 2)
	w.expectRun(elastic, model.RunRunning, 2)
}

func TestAPoolsRunsCountAgainstTheirGroup(t *testing.T) {
	w := newPoolWorld(t)
	w.PutGroups(fsmtest.NewGroup("small", 0, 5))
	w.startPool()
	outside := w.Submit(fsmtest.NewRun("small", 1, 100))
	w.settle()
	w.want(outside, 100)
	w.expectRun(outside, model.RunRunning, 4)
	w.expectRun(w.submitPooled("small", 1, 1), model.RunRunning, 1)
	w.expectRun(outside, model.RunRunning, 2)
	blocked := w.submitPooled("small", 1, 1)
	w.expectWaiting(blocked, "group small has 0 CU left of its maximum of 5")
	w.expectRun(w.submitPooled("etl", 1, 1), model.RunRunning, 1)
}

func TestAColdRunSparesWarmSlotsWhereItCan(t *testing.T) {
	w := newPoolWorld(t)
	w.startPool()
	id := w.submitPooled("etl", 1, 1, func(r *model.Run) { r.Cold = model.Cold{model.RoleDriver: "other options"} })
	if run := w.expectRun(id, model.RunRunning, 1); *run.Start != (model.Start{Reason: "other options"}) {
		t.Errorf("the start was %+v", run.Start)
	}
	if warm := w.slots(isWarm); len(warm) != 1 || warm[0].Role != model.RoleDriver {
		t.Errorf("the warm slots are %+v", warm)
	}
}

func TestAGroupsOwnTemplateGetsNewJobsWithinThePool(t *testing.T) {
	w := newPoolWorld(t)
	own := fsmtest.NewGroup("own", 0, 0)
	own.Template.User = "analyst"
	w.PutGroups(own)
	w.editPool(func(p *model.PoolSpec) { p.Shapes[0].Min, p.Shapes[1].Min = 2, 4 })
	w.startPool()
	id := w.submitPooled("own", 2, 2)
	if run := w.expectRun(id, model.RunRunning, 2); !strings.Contains(run.Start.Reason, "group own has a job template") {
		t.Errorf("the start was %+v", run.Start)
	}
	for task := range w.State().RunTasks(id) {
		if !strings.HasSuffix(task.Job.ID, task.ID) {
			t.Errorf("%s runs in the job %s", task.ID, task.Job.ID)
		}
	}
	w.expectCount("the engine's CUs", w.engineCU(), 6)
	w.expectCount("warm slots left", len(w.slots(isWarm)), 3)
}

func TestStoppingLetsWorkFinish(t *testing.T) {
	w := newPoolWorld(t)
	w.startPool()
	running, queued := w.submitPooled("etl", 3, 3), w.submitPooled("etl", 3, 3)
	w.settle()
	w.Must(&fsm.MovePool{Pool: "fast", To: model.PoolStopping})
	w.expectRun(running, model.RunRunning, 3)
	w.finish(running, model.RunSucceeded)
	w.expectRun(queued, model.RunRunning, 3)
	w.expectPool(model.PoolStopping)
	w.expectCount("warm slots", len(w.slots(isWarm)), 0)
	w.Must(&fsm.Delete{Ref: model.Ref{Kind: model.KindPool, Name: "fast"}})
	w.expectPool(model.PoolDeleting)
	w.finish(queued, model.RunSucceeded)
	w.expectPool(model.PoolDeleted)
	w.expectCount("the engine's CUs", w.engineCU(), 0)
}

func TestAnIdlePoolStops(t *testing.T) {
	w := newPoolWorld(t)
	w.editPool(func(p *model.PoolSpec) { p.IdleTimeout = 30 * time.Minute })
	id := w.submitPooled("etl", 1, 1)
	w.settlePools()
	w.Now = w.Now.Add(time.Hour)
	w.expectPool(model.PoolActive)
	w.finish(id, model.RunSucceeded)
	if wake := w.settlePools(); wake.Sub(w.Now) != 30*time.Minute {
		t.Fatalf("the planner wakes after %s", wake.Sub(w.Now))
	}
	w.Now = w.Now.Add(30 * time.Minute)
	w.expectPool(model.PoolStopped)
	w.expectCount("idle CU-minutes", int(w.pool().IdleUsage(w.Now)/60_000), 4*60+6*30)
}

func TestANewRuntimeReplacesIdleSlotsAFewAtATime(t *testing.T) {
	for _, most := range []int{9, 13} {
		w := newPoolWorld(t)
		workers := []model.Worker{fsmtest.NewWorker("w1", 8), fsmtest.NewWorker("w2", 8)}
		for i := range workers {
			workers[i].Runtimes = append(workers[i].Runtimes, model.Runtime{Version: "3.5.5"})
		}
		w.PutWorkers(workers...)
		w.editPool(func(p *model.PoolSpec) { p.Shapes[1].Min, p.Shapes[1].Max = 8, most })
		w.startPool()
		id := w.submitPooled("etl", 1, 1)
		w.Now = w.settlePools()
		w.expectPool(model.PoolActive)
		tasks := w.State().Run(id).Events

		w.editEngine(func(e *model.Engine) { e.Runtime = "3.5" })
		executors := func(match func(*model.Task) bool) int {
			return len(w.slots(func(t *model.Task) bool { return t.Role == model.RoleExecutor && match(t) }))
		}
		updating := false
		for w.settle(); len(w.slots(isRehearsing)) > 0; w.settle() {
			updating = updating || w.pool().State == model.PoolUpdating
			if rehearsing, warm := executors(isRehearsing), executors(isWarm); rehearsing > 2 || warm < 6 || most == 13 && warm < 8 {
				t.Fatalf("of %d executors, %d are warm and %d rehearsing", most, warm, rehearsing)
			}
			w.rehearse()
		}
		w.expectPool(model.PoolActive)
		w.expectCount("warm slots", len(w.slots(isWarm)), 9)
		w.expectCount("slots on the old runtime", len(w.slots(func(t *model.Task) bool { return t.Runtime == fsmtest.Runtime })), 0)
		if run := w.expectRun(id, model.RunRunning, 1); !updating || len(run.Events) != len(tasks) {
			t.Errorf("updating: %t; the run's timeline is %+v", updating, run.Events)
		}
	}
}

func TestSlotsMoveOffAWorkerThatIsLost(t *testing.T) {
	w := newPoolWorld(t)
	w.startPool()
	sick := *w.State().Worker(w.slots(isWarm)[0].Worker)
	sick.Healthy = false
	w.PutWorkers(sick)
	w.expectPool(model.PoolActive)
	w.expectCount("CUs on the lost worker", w.State().Worker(sick.ID).BookedCU, 0)
	w.expectCount("warm slots", len(w.slots(isWarm)), 2)
}

func TestAPoolWhoseSlotsKeepFailingFailsWithItsQueue(t *testing.T) {
	w := newPoolWorld(t)
	// A run that could start would take the slots, and fail with them.
	full := fsmtest.NewGroup("late", 0, 0)
	full.MaxConcurrency = 1
	w.PutGroups(full)
	w.Submit(fsmtest.NewRun("late", 1, 1))
	w.settle()
	id := w.submitPooled("late", 1, 1)
	for wake := w.settle(); w.pool().State == model.PoolCreating; wake = w.settle() {
		slots := w.slots(isRehearsing)
		for _, slot := range slots {
			w.Must(&fsm.EndTask{Task: slot.ID, Outcome: model.Outcome{Kind: model.CauseLaunch, Cause: "java is missing"}})
		}
		if len(slots) == 0 {
			w.Now = wake
		}
	}
	w.expectPool(model.PoolFailed)
	w.expectCount("the engine's CUs, which only the other run has", w.engineCU(), 2)
	if run := w.expectRun(id, model.RunFailed, 0); !strings.Contains(run.Cause, "java is missing") {
		t.Errorf("the cause is %q", run.Cause)
	}
	w.expectRun(w.submitPooled("etl", 1, 1), model.RunRunning, 1)
}

func TestASlotThatDiedUnseenCostsItsRunNoAttempt(t *testing.T) {
	w := newPoolWorld(t)
	w.startPool()
	id := w.submitPooled("etl", 1, 1)
	w.plan()
	w.Must(&fsm.EndTask{Task: id + "-driver-1", Unclaimed: true})
	if run := w.expectRun(id, model.RunRunning, 1); run.Attempt != 2 || run.Started != 1 {
		t.Errorf("attempt %d, started %d times", run.Attempt, run.Started)
	}
}

func TestAStoppingPoolReplacesAnExecutorThatItsRunLoses(t *testing.T) {
	w := newPoolWorld(t)
	w.startPool()
	id := w.submitPooled("etl", 1, 1)
	w.settlePools()
	w.Must(&fsm.MovePool{Pool: "fast", To: model.PoolStopping})
	w.expectPool(model.PoolStopping)

	executor := w.State().Task(model.TaskID(id, model.RoleExecutor, 1))
	closed := *w.State().Worker(executor.Worker)
	closed.Eligible = false
	w.PutWorkers(closed)
	w.Must(&fsm.EndTask{Task: executor.ID, Outcome: model.Outcome{Kind: model.CauseLost}})
	w.expectRun(id, model.RunRunning, 1)
	w.finish(id, model.RunSucceeded)
	w.expectPool(model.PoolStopped)
	w.expectCount("the engine's CUs", w.engineCU(), 0)
}

func TestAHeldRunDoesNotStartAFailedPoolAgain(t *testing.T) {
	w := newPoolWorld(t)
	id := w.submitPooled("etl", 1, 1)
	w.Must(&fsm.NewEpoch{Epoch: "next"})
	w.Must(&fsm.MovePool{Pool: "fast", To: model.PoolFailed, Planned: true})
	w.expectPool(model.PoolFailed)
	w.expectRun(id, model.RunQueued, 0)
}
