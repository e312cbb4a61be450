package fsm

import (
	"fmt"
	"slices"
	"time"

	"github.com/sparkyard/sparkyard/fsm/model"
)

// A start that fails before the run's code may be the fault of the worker or of the run. So the run avoids that worker
// and tries others. The fault is taken to be its own once it has no other worker to try, or has reached these limits.
const (
	maxFailedWorkers = 5
	maxFailedTries   = 8
	// forgetFailedStarts is how long after its last avoidance a run begins to count anew.
	forgetFailedStarts = 20 * time.Minute

	// While other workers remain, a run avoids those that failed for long enough to get room elsewhere. With none
	// left, it only pauses. Both times double with each try.
	firstAvoidance, firstStartPause = 30 * time.Second, 500 * time.Millisecond
	longestAvoidance                = 5 * time.Minute

	// suspectEvery is the least time between two changes of a worker's StartFailedAt, each of which leads to a probe.
	suspectEvery = 30 * time.Second
)

// suspect notes that a start failed on a worker. It reports false if one was noted there only just now.
func (tx *txn) suspect(id string) bool {
	worker := tx.worker(id)
	if tx.now.Sub(worker.StartFailedAt) < suspectEvery {
		return false
	}
	worker.StartFailedAt = tx.now
	return true
}

// noteFailedStart makes a run avoid the worker of a task that did not start. It reports whether there are other
// workers that are worth a try.
func (tx *txn) noteFailedStart(run *model.Run, task *model.Task) (others bool) {
	tx.suspect(task.Worker)
	failed := &run.FailedStarts
	if tx.now.Sub(failed.AvoidUntil) > forgetFailedStarts {
		*failed = model.FailedStarts{}
	}
	repeat := slices.Contains(failed.Avoided(tx.now), task.Worker)
	if !slices.Contains(failed.Workers, task.Worker) {
		failed.Workers = slices.Concat(failed.Workers[max(0, len(failed.Workers)-maxFailedWorkers+1):], []string{task.Worker})
	}
	others = len(failed.Workers) < maxFailedWorkers && tx.hasUntriedWorker(run, task)
	if !repeat {
		wait := firstStartPause
		if others {
			wait = firstAvoidance
		}
		failed.AvoidUntil = tx.now.Add(min(wait<<min(failed.Tries, maxFailedTries), longestAvoidance))
		failed.Tries++
	}
	return others
}

// hasUntriedWorker reports whether a task could go to a worker on which none of its run's starts has failed. One
// worker that the autoscaler could add counts too.
func (tx *txn) hasUntriedWorker(run *model.Run, task *model.Task) bool {
	count := 0
	for worker := range tx.Workers() {
		if worker.Engine == run.Engine {
			count++
		}
		if worker.Usable() && worker.Suits(run) && worker.CU-worker.ForeignCU >= task.CU && worker.GPUs >= task.GPUs &&
			!slices.Contains(run.FailedStarts.Workers, worker.ID) {
			return true
		}
	}
	engine := tx.Engine(run.Engine)
	return len(run.FailedStarts.Workers) == 1 && engine.Grows() && count < engine.Autoscale.MaxWorkers
}

// endUnstartedDriver queues a run again whose driver failed before the run's code. That uses none of its attempts.
func (tx *txn) endUnstartedDriver(run *model.Run, task *model.Task, outcome model.Outcome) {
	if task.Nonce != "" {
		run.Started--
	}
	limit := maxLaunches
	if tx.noteFailedStart(run, task) {
		limit = maxFailedTries
	}
	if run.FailedStarts.Tries >= limit && run.Retry.Supervised() {
		// All these tries count as one failed attempt, after which the run tries anew.
		run.FailedStarts.Tries = 0
		tx.endAttempt(run, endFailed, outcome)
		return
	}
	if run.FailedStarts.Tries >= limit {
		tx.finish(run, model.RunFailed, outcome)
		return
	}
	tx.moveRun(run, model.RunQueued)
	run.Driver, run.ExecutorFailures, run.FailuresAmong = model.Driver{}, 0, 0
	text := fmt.Sprintf("the start on %s failed, queued again: %s", tx.worker(task.Worker).Name, outcome.Cause)
	tx.note(run, text)
	tx.stopAll(run, text)
}

// excuseUnstartedExecutor notes an executor's failed start, and reports whether it is not to count against the run.
func (tx *txn) excuseUnstartedExecutor(run *model.Run, task *model.Task) bool {
	return tx.noteFailedStart(run, task) && (run.FailedStarts.Tries < maxFailedTries || tx.hasRunningExecutor(run))
}

// excuseUnstartedSlot notes a slot's failed start, and reports whether it is not to count against the pool. While the
// pool has other workers, slots that fail together on one count once.
func (tx *txn) excuseUnstartedSlot(slot *model.Task) bool {
	pool := tx.pool(slot.Pool)
	if tx.suspect(slot.Worker) || pool.Failures == 0 {
		return false
	}
	for worker := range tx.Workers() {
		if worker.ID != slot.Worker && worker.Hosts(pool) {
			pool.FailedAt = tx.now
			return true
		}
	}
	return false
}
