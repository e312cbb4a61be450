package fsm_test

import (
	"bytes"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/sparkyard/sparkyard/fsm"
	"github.com/sparkyard/sparkyard/fsm/fsmtest"
	"github.com/sparkyard/sparkyard/fsm/model"
)

func TestAKeyMakesARepeatChangeNothing(t *testing.T) {
	y := newYard(t)
	submit := func(group string) fsm.Result {
		return y.Execute(fsm.Entry{At: y.Now, Key: "request", Command: &fsm.Submit{Run: fsmtest.NewRun(group, 1, 1)}})
	}
	if submit("none").Err == nil {
		t.Fatal("an unknown group was accepted")
	}
	same(t, submit("etl").ID, "run-1") // a refusal leaves no receipt

	y.FSM = restored(t, saved(t, y.FSM))
	y.Now = y.Now.Add(59 * time.Minute)
	y.Must(&fsm.Expire{})
	entries := y.State().Entries()
	same(t, submit("etl").ID, "run-1")
	same(t, y.State().Entries(), entries)

	y.Now = y.Now.Add(2 * time.Minute)
	y.Must(&fsm.Expire{})
	same(t, submit("etl").ID, "run-2")
}

func TestTimeNeverGoesBack(t *testing.T) {
	y := newYard(t)
	latest := y.Now
	y.Now = y.Now.Add(-time.Hour)
	same(t, y.run(y.Submit(fsmtest.NewRun("etl", 1, 1))).SubmittedAt, latest)
}

func TestAStateStaysAsItWasAndSaysWhatChanged(t *testing.T) {
	y := newYard(t)
	id, other := y.admit(fsmtest.NewRun("etl", 1, 1)), y.admit(fsmtest.NewRun("etl", 1, 1))
	before := y.State()
	_, run := before.WatchRun(id)
	_, otherRun := before.WatchRun(other)
	watches := func() []bool {
		return []bool{fsm.Closed(before.Changed()), fsm.Closed(before.TasksChanged()), fsm.Closed(run), fsm.Closed(otherRun)}
	}
	claim := &fsm.ClaimTask{Task: executorOf(id, 1), Nonce: "n"}

	trial, err := y.Try(y.Now, claim)
	same(t, err, nil)
	same(t, trial.Task(claim.Task).State, model.TaskRunning)
	same(t, watches(), []bool{false, false, false, false})

	y.Must(claim)
	same(t, watches(), []bool{true, true, true, false})
	same(t, before.Task(claim.Task).State, model.TaskStarting)
	same(t, before.Run(id).ExecutorsStarted, 0)
}

func ids(runs func(func(*model.Run) bool)) (all []string) {
	for run := range runs {
		all = append(all, run.ID)
	}
	return all
}

func TestRunsAreListedInOrder(t *testing.T) {
	y := newYard(t)
	y.PutGroups(fsmtest.NewGroup("etl2", 0, 8))
	for i, priority := range []int{0, -5, 1 << 40, 0, 7} {
		run := fsmtest.NewRun("etl", 1, 1)
		run.Priority, run.Attached, run.QueueTimeout = priority, i < 2, time.Duration(4-i)*time.Minute
		y.Submit(run)
	}
	y.Submit(fsmtest.NewRun("etl2", 1, 1))
	same(t, ids(y.State().Queue("etl")), []string{"run-3", "run-5", "run-1", "run-4", "run-2"})
	y.Must(planOf(y.admission("run-3")))
	y.cancel("run-1")

	s := y.State()
	same(t, ids(s.Queue("etl")), []string{"run-5", "run-4", "run-2"})
	same(t, ids(s.LiveRuns(fsmtest.Engine)), []string{"run-3"})
	same(t, ids(s.AttachedRuns()), []string{"run-2"})
	same(t, ids(s.RunsByQueueTimeout()), []string{"run-4", "run-2"})
	same(t, ids(s.ReleasedRuns()), []string{"run-1"})
	same(t, ids(s.RunsBefore(3)), []string{"run-2", "run-1"})
	same(t, len(ids(s.RunsBefore(0))), 6)
	same(t, s.TaskByJob("sparkyard-test-one-run-3-driver-1").ID, "run-3-driver-1")
	same(t, s.TaskByJob("sparkyard-test-other-run-3-driver-1"), nil)
	for _, id := range []string{"run-03", "3", "run-", "run-0", "run-3 "} {
		same(t, s.Run(id), nil)
	}
}

func TestViolationsFindTotalsThatAreOff(t *testing.T) {
	y := newYard(t)
	y.start(fsmtest.NewRun("etl", 2, 2))
	snapshot := saved(t, y.FSM)
	for _, c := range []struct{ old, tampered, want string }{
		{`"max_cu":8`, `"max_cu":2`, "group etl has 3 CU booked of 2"},
		{`"max_cu":16`, `"max_cu":2`, "engine default has 3 CU booked of 2"},
		{`"cu":10`, `"cu":2`, "worker w1 has 3 CU booked of 2"},
		{`"worker":"w1"`, `"worker":"w2"`, "worker w2 keeps 0 CU but its tasks give 1"},
		{`"worker":"w1"`, `"worker":"w9"`, "has no run or no worker"},
		{`"name":"etl","booked_cu":3`, `"name":"etl","booked_cu":4`, "group etl keeps {BookedCU:4"},
		{`"committed_cu":3`, `"committed_cu":2`, "keeps 2 CU committed but its groups give 3"},
		{`"started":1`, `"started":2`, "started 2 times"},
		{`"state":"running","cause"`, `"state":"failed","cause"`, "is running though its run is failed"},
	} {
		found := restored(t, bytes.Replace(snapshot, []byte(c.old), []byte(c.tampered), 1)).State().Violations()
		if !strings.Contains(strings.Join(found, "\n"), c.want) {
			t.Errorf("with %s: found %q, want %q", c.tampered, found, c.want)
		}
	}
}

func TestChurningExecutorsLeavesTheStateNoLarger(t *testing.T) {
	const batch, total = 4, 50_000
	y := newYard(t)
	id := y.start(fsmtest.NewRun("etl", 1, 1+batch))
	var early []byte
	for done := 0; done < total; done += batch {
		if done == 1000 {
			early = saved(t, y.FSM)
		}
		// One transaction for each round keeps the test quick. Had the growth been left out, its claims would be refused.
		round := []fsm.Entry{{At: y.Now, Command: planOf(growth(id, slices.Repeat([]string{"w2"}, batch)...))}}
		for n := range batch {
			task := executorOf(id, done+n+2)
			round = append(round,
				fsm.Entry{At: y.Now, Command: &fsm.ClaimTask{Task: task, Nonce: "n"}},
				fsm.Entry{At: y.Now, Command: &fsm.EndTask{Task: task, Outcome: failure(model.CauseLost)}})
		}
		if err := executeAll(y.FSM, round); err != nil {
			t.Fatal(err)
		}
		y.Now = y.Now.Add(time.Second)
	}
	// Counters may gain digits; nothing else may grow.
	size := func(snapshot []byte) int {
		return len(bytes.Join(bytes.FieldsFunc(snapshot, func(r rune) bool { return r >= '0' && r <= '9' }), nil))
	}
	same(t, size(saved(t, y.FSM)), size(early))
	same(t, y.run(id).ExecutorsStarted, total+1)
	same(t, y.State().GroupLedger("etl").CoresLaunched, total+1)
	same(t, y.State().Violations(), nil)
}
