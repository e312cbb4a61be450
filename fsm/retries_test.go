package fsm_test

import (
	"encoding/json"
	"strings"
	"testing"
	"time"

	"github.com/sparkyard/sparkyard/fsm"
	"github.com/sparkyard/sparkyard/fsm/fsmtest"
	"github.com/sparkyard/sparkyard/fsm/model"
)

func upgradedYard(t *testing.T) yard {
	y := newYard(t)
	y.Must(&fsm.RaiseLevel{Level: 2})
	return y
}

func retrying(retry model.Retry) model.Run {
	run := fsmtest.NewRun("etl", 1, 1)
	run.Retry = retry
	return run
}

// attempt starts a queued run as soon as it may start, and ends its driver after a time. It returns the wait for the next attempt.
func (y yard) attempt(id string, lasts time.Duration, end func(driver string)) time.Duration {
	y.t.Helper()
	if due := y.run(id).NotBefore; due.After(y.Now) {
		y.Now = due
	}
	y.Must(planOf(y.admission(id)))
	y.claimAll(id)
	y.Now = y.Now.Add(lasts)
	end(y.State().DriverTask(id).ID)
	y.release(id)
	return max(0, y.run(id).NotBefore.Sub(y.Now))
}

func (y yard) exits(driver string) {
	y.Must(&fsm.EndTask{Task: driver, Outcome: failure(model.CauseExit)})
}

func (y yard) isDrained(driver string) {
	y.Must(&fsm.DrainWorker{Worker: "w1", Drain: model.Drain{Cause: model.DrainNomad, Deadline: y.Now}})
	y.Must(&fsm.EndTask{Task: driver, Outcome: failure(model.CauseStopped)})
	y.Must(&fsm.DrainWorker{Worker: "w1"})
}

func TestOnlyFailuresWithinTheWindowEndARun(t *testing.T) {
	y := upgradedYard(t)
	id := y.Submit(retrying(model.Retry{MaxAttempts: 3, Window: time.Hour}))
	first := y.Now
	for range 10 {
		y.attempt(id, 30*time.Minute, y.exits)
	}
	same(t, []any{y.run(id).State, y.run(id).FirstAdmittedAt}, []any{model.RunQueued, first})
	y.attempt(id, 29*time.Minute, y.exits)
	same(t, y.run(id).Cause, "3 attempts failed within 1h0m0s; the last: because of exit")
}

func TestTheBackoffStartsOverAfterAHealthySpell(t *testing.T) {
	y := upgradedYard(t)
	id := y.Submit(retrying(model.Retry{Unlimited: true, Backoff: time.Second}))
	for i, c := range []struct {
		lasts, wait time.Duration
		looping     bool
	}{
		{0, time.Second, false}, {0, 2 * time.Second, false}, {9 * time.Minute, 4 * time.Second, true},
		{10 * time.Minute, time.Second, false}, {0, 2 * time.Second, false}, {0, 4 * time.Second, true},
	} {
		wait := y.attempt(id, c.lasts, y.exits)
		same(t, []any{i, wait, len(y.State().CrashLoops(y.Now)) == 1}, []any{i, c.wait, c.looping})
	}
	y.attempt(id, 10*time.Minute, func(string) { same(t, len(y.State().CrashLoops(y.Now)), 0) })
}

func TestADrainCostsNoAttempt(t *testing.T) {
	y := upgradedYard(t)
	id := y.Submit(retrying(model.Retry{MaxAttempts: 2, Backoff: time.Minute}))
	y.attempt(id, 0, y.exits)
	for range 6 {
		same(t, y.attempt(id, 0, y.isDrained), time.Duration(0))
	}
	same(t, y.run(id).State, model.RunQueued)
	y.attempt(id, 0, y.exits)
	same(t, []any{y.run(id).State, y.run(id).Started}, []any{model.RunFailed, 8})

	once := y.Submit(retrying(model.Retry{}))
	y.attempt(once, 0, y.isDrained)
	same(t, y.run(once).State, model.RunFailed)
}

func TestALogOfTheFirstReleaseCountsAsItDid(t *testing.T) {
	y := newYard(t)
	id := y.Submit(retrying(model.Retry{MaxAttempts: 3, Backoff: time.Second}))
	same(t, y.attempt(id, time.Hour, y.isDrained), time.Second)
	same(t, y.attempt(id, time.Hour, y.exits), 2*time.Second)
	y.attempt(id, time.Hour, y.isDrained)
	run := y.run(id)
	same(t, []any{run.State, run.Restarts, run.FirstAdmittedAt}, []any{model.RunFailed, model.Restarts{}, time.Time{}})
}

func TestASupervisedRunOutlivesPreemptionsAndDriversThatNeverStart(t *testing.T) {
	y := upgradedYard(t)
	run := retrying(model.Retry{MaxAttempts: 2, Window: time.Hour})
	run.Preemptible = true
	id := y.Submit(run)
	neverStarts := func() {
		y.Must(planOf(y.admission(id)))
		y.Must(&fsm.EndTask{Task: y.State().DriverTask(id).ID, Unclaimed: true})
		y.release(id)
	}
	for range 5 {
		neverStarts()
		neverStarts()
		y.attempt(id, 0, func(string) { y.Must(planOf(fsm.Step{Op: fsm.OpPreempt, Run: id, Reason: "for another group"})) })
	}
	same(t, y.run(id).Restarts.Streak, 0)
	// Three in a row are one failure.
	for range 5 {
		neverStarts()
	}
	same(t, y.run(id).State, model.RunQueued)
	neverStarts()
	same(t, y.run(id).State, model.RunFailed)
}

func TestARunsRecordDoesNotGrowWithItsAttempts(t *testing.T) {
	y := upgradedYard(t)
	id := y.Submit(retrying(model.Retry{MaxAttempts: 5, Window: time.Hour}))
	sizeAfter := func(attempts int) int {
		for range attempts {
			y.attempt(id, 20*time.Minute, func(driver string) {
				y.Must(&fsm.ExpectLog{Run: id, Log: strings.TrimPrefix(driver, id+"-") + "/stdout", Bytes: 1})
				y.exits(driver)
			})
		}
		record, err := json.Marshal(y.run(id))
		if err != nil {
			t.Fatal(err)
		}
		return len(record)
	}
	if early, late := sizeAfter(300), sizeAfter(500); late > early+100 {
		t.Errorf("the record grew from %d to %d bytes", early, late)
	}
	dropped := y.run(id).Restarts.Dropped
	same(t, []bool{dropped.Covers("driver-600"), dropped.Covers("driver-601"), dropped.Covers("executor-600"), dropped.Covers("executor-601")},
		[]bool{true, false, true, false})
}
