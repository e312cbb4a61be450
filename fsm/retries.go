package fsm

import (
	"fmt"
	"iter"
	"maps"
	"slices"
	"strings"
	"time"

	"github.com/sparkyard/sparkyard/fsm/internal/store"
	"github.com/sparkyard/sparkyard/fsm/model"
)

const (
	// maxLaunches bounds how often a run is admitted without Nomad starting its driver, beside the tries in starts.go.
	maxLaunches = 3
	// maxBackoff bounds the doubling of the wait between attempts.
	maxBackoff = 10 * time.Minute
	// keptAttempts is the least number of attempts whose logs a run keeps. It keeps twice as many at most.
	keptAttempts = 100
)

// attemptEnd says how far an attempt got, and so what its end costs the run.
type attemptEnd int

const (
	// endUnstarted is before the run's code started.
	endUnstarted attemptEnd = iota
	// endFailed uses up an attempt.
	endFailed
	// endDrained is that of a driver whose worker was drained.
	endDrained
)

// tracksRestarts reports whether Run.Restarts may be written. Below level 2 a server of the first release may apply the
// same command, and a log of that release must replay to the state that it gave then.
func (tx *txn) tracksRestarts() bool { return tx.Level() >= 2 }

// presentEnd is how the present attempt of a run would end if it failed now.
func (tx *txn) presentEnd(run *model.Run) attemptEnd {
	if tx.codeStarted(run) {
		return endFailed
	}
	return endUnstarted
}

// codeStarted reports whether the user's code may have run in the present attempt.
func (tx *txn) codeStarted(run *model.Run) bool {
	driver := tx.DriverTask(run.ID)
	return driver == nil || driver.Nonce != ""
}

// endAttempt ends an active run's attempt as a failure. The run is queued again if its code never started or it
// asked for retries, and fails otherwise.
//
// A held run stays held unless its launcher saw the driver exit, because the attempt may have succeeded in the part
// of the log that the restore lost.
func (tx *txn) endAttempt(run *model.Run, end attemptEnd, outcome model.Outcome) {
	again, text := true, fmt.Sprintf("attempt %d ended, queued again: %s", run.Attempt, outcome.Cause)
	preempted := outcome.Kind == model.CausePreempted
	if end == endUnstarted {
		// Preemption before the start does not mean that Nomad cannot launch the run, so maxLaunches does not apply.
		again = run.Attempt-run.Started-run.Restarts.Unlaunched-run.FailedStarts.Tries < maxLaunches || preempted
	}
	failures := 0
	switch {
	case end == endUnstarted && (again || !run.Retry.Supervised()):
	case !run.Retry.Enabled() || !tx.tracksRestarts():
		again, failures = run.Started < run.Retry.MaxAttempts, run.Started
	case end == endDrained || preempted && run.Retry.Supervised():
		tx.closeAttempt(run)
		run.Restarts.Excused++
		text = fmt.Sprintf("attempt %d ended, which is not counted as a failure, queued again: %s", run.Attempt, outcome.Cause)
	default:
		tx.closeAttempt(run)
		again, failures = tx.countFailedAttempt(run), run.Restarts.Streak
		if !again && run.Retry.Supervised() {
			outcome.Cause = fmt.Sprintf("%d attempts failed within %s; the last: %s", run.Retry.MaxAttempts, run.Retry.Window, outcome.Cause)
		}
	}
	tx.setHeld(run, run.Held && outcome.ExitCode == nil)
	if !run.Held && (!again || run.Mode != model.ModeCluster) {
		tx.finish(run, model.RunFailed, outcome)
		return
	}
	tx.moveRun(run, model.RunQueued)
	if failures > 0 {
		run.NotBefore = tx.now.Add(backoff(run.Retry, failures))
	}
	run.Driver, run.ExecutorFailures, run.FailuresAmong = model.Driver{}, 0, 0
	if run.Held {
		text = fmt.Sprintf("held: the restored state does not say how attempt %d ended", run.Attempt)
	}
	tx.note(run, text)
	tx.stopAll(run, text)
}

// closeAttempt forgets the troubles that the attempt which is ending has outlived.
func (tx *txn) closeAttempt(run *model.Run) {
	run.Restarts.Unlaunched = run.Attempt - run.Started
	if tx.now.Sub(run.AdmittedAt) >= run.Retry.HealthyAfter() {
		run.Restarts.Streak = 0
	}
}

// countFailedAttempt counts a failure against a run with retries, and reports whether it may have another attempt.
func (tx *txn) countFailedAttempt(run *model.Run) bool {
	restarts := &run.Restarts
	restarts.Streak++
	switch {
	case run.Retry.Unlimited:
		return true
	case run.Retry.Window == 0:
		return run.Started-restarts.Excused < run.Retry.MaxAttempts
	}
	recent := slices.DeleteFunc(slices.Clone(restarts.FailedAt), func(at time.Time) bool { return tx.now.Sub(at) >= run.Retry.Window })
	restarts.FailedAt = append(recent, tx.now)
	return len(restarts.FailedAt) < run.Retry.MaxAttempts
}

// backoff is the wait after a number of failures in a row.
func backoff(retry model.Retry, failures int) time.Duration {
	wait := retry.Backoff
	for n := 1; n < failures && wait > 0 && wait < maxBackoff; n++ {
		wait = min(2*wait, maxBackoff)
	}
	return wait
}

// dropOldLogs moves a supervised run's marks on once it has had keptAttempts since the last. It is called between
// two attempts, when the run has no task. The leader then deletes the logs before the mark.
func (tx *txn) dropOldLogs(run *model.Run) {
	restarts := &run.Restarts
	if !run.Retry.Supervised() || run.Attempt < restarts.DropsNext.Attempt+keptAttempts {
		return
	}
	restarts.Dropped, restarts.DropsNext = restarts.DropsNext, model.TaskMark{Attempt: run.Attempt, Executor: run.LastExecutor, At: tx.now}
	run.LateLogs = maps.Clone(run.LateLogs)
	maps.DeleteFunc(run.LateLogs, func(log string, _ int64) bool {
		task, _, _ := strings.Cut(log, "/")
		return restarts.Dropped.Covers(task)
	})
}

var (
	supervisedRuns    = runNumbers(func(r *model.Run) bool { return r.Retry.Supervised() }, func(*model.Run) string { return "" })
	runsByApplication = runNumbers(func(r *model.Run) bool { return r.Application != "" }, func(r *model.Run) string { return r.Application })
	failingRuns       = &store.Index[model.Run]{
		Where: func(r *model.Run) bool { return r.Restarts.Streak >= model.CrashLoopStreak && !r.State.Terminal() }, Key: seqKey,
	}
)

// SupervisedRuns yields the supervised runs, finished ones too, newest first.
func (s *State) SupervisedRuns() iter.Seq[*model.Run] { return s.numberedRuns(supervisedRuns, "", 0) }

// ApplicationRuns yields the runs of a saved application, newest first.
func (s *State) ApplicationRuns(name string) iter.Seq[*model.Run] {
	return s.numberedRuns(runsByApplication, name, 0)
}

// CrashLoops returns the runs that are in a crash loop at a time, oldest first.
func (s *State) CrashLoops(now time.Time) []*model.Run {
	return slices.DeleteFunc(slices.Collect(failingRuns.Scan(s.txn, nil)), func(r *model.Run) bool { return !r.InCrashLoop(now) })
}
