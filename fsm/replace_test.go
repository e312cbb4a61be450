package fsm_test

import (
	"slices"
	"testing"
	"time"

	"github.com/sparkyard/sparkyard/fsm"
	"github.com/sparkyard/sparkyard/fsm/fsmtest"
	"github.com/sparkyard/sparkyard/fsm/model"
)

func replacement() *fsm.Submit { return &fsm.Submit{Run: fsmtest.NewRun("etl", 1, 1), Replace: true} }

func TestOfTwoReplacementsTheLastStartsOnceTheOldRunHasGone(t *testing.T) {
	y := upgradedYard(t)
	others, otherName := fsmtest.NewRun("etl", 0, 0), fsmtest.NewRun("etl", 0, 0)
	others.Owner, otherName.Name = "bea", "app 2"
	spared := []string{y.start(others), y.start(otherName)}
	old, namedByCode := y.start(fsmtest.NewRun("etl", 1, 1)), y.admit(otherName)
	y.claimAll(namedByCode)
	y.Must(&fsm.SetDriver{Run: namedByCode, Attempt: 1, NoExecutors: true, CodeName: "app"})

	first, second := y.Must(replacement()), y.Must(replacement())
	same(t, []string{y.run(old).Cause, y.run(first).Cause}, []string{"replaced by " + first, "replaced by " + second})
	for _, end := range []string{driverOf(old, 1), driverOf(namedByCode, 1), executorOf(old, 1)} {
		y.leavesOut(y.admission(second), "still stopping")
		same(t, len(slices.Collect(y.State().Queue("etl"))), 0)
		y.Must(&fsm.EndTask{Task: end})
	}
	y.Must(planOf(y.admission(second)))
	for _, id := range spared {
		same(t, y.run(id).State, model.RunRunning)
	}
}

func TestAReplacementWaitsForTheLeaseOfALostDriverAndNotForItsBackoff(t *testing.T) {
	for _, lostFirst := range []bool{false, true} {
		y := upgradedYard(t)
		old := y.start(retrying(model.Retry{Unlimited: true, Backoff: time.Hour}))
		lose := func() {
			y.Must(&fsm.EndTask{Task: driverOf(old, 1), Outcome: failure(model.CauseLost), RetryAfter: time.Minute})
			y.release(old)
		}
		if lostFirst {
			lose()
		}
		next := y.Must(replacement())
		lose()
		y.leavesOut(y.admission(next), "waiting")
		y.Now = y.Now.Add(time.Minute)
		y.Must(planOf(y.admission(next)))
	}
}

func TestARefusedReplacementStopsNothing(t *testing.T) {
	y := upgradedYard(t)
	old := y.start(fsmtest.NewRun("etl", 1, 1))
	elsewhere := replacement()
	elsewhere.Run.Pool = "missing"
	same(t, y.Do(elsewhere).Err != nil, true)
	y.Must(&fsm.NewEpoch{Epoch: "two"})
	y.refuses(replacement(), fsm.ErrConflict, "held since a restore")
	same(t, y.run(old).State, model.RunRunning)
}
