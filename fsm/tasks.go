package fsm

import (
	"fmt"
	"slices"
	"time"

	"github.com/sparkyard/sparkyard/fsm/model"
)

// ClaimTask gives a task to one launcher. It is what makes user code start at
// most once, however often Nomad starts the job.
type ClaimTask struct {
	Task  string `json:"task"`
	Alloc string `json:"alloc"`
	Nonce string `json:"nonce"`
	TLS   bool   `json:"tls,omitempty" since:"2"`
	// Reuse says that the launcher of a reusable task can serve more than one run.
	Reuse bool `json:"reuse,omitempty" since:"2"`
}

func (c *ClaimTask) apply(tx *txn) error {
	task := tx.Task(c.Task)
	switch {
	case c.Nonce == "":
		return Refuse(ErrInvalid, "a claim needs a nonce")
	case task == nil || task.State == model.TaskStopping || task.State == model.TaskReserved:
		// This also refuses a repeated claim, which is safe: a launcher that missed the reply has started nothing.
		return Refuse(ErrGone, "%s is no longer wanted", c.Task)
	case task.Nonce == c.Nonce && task.Alloc == c.Alloc:
		return nil
	case task.Nonce != "":
		return Refuse(ErrConflict, "%s was already started by allocation %s, and a task starts only once", c.Task, task.Alloc)
	}
	tx.moveTask(task, model.TaskRunning, func(t *model.Task) {
		t.Alloc, t.Nonce, t.TLS, t.Reusable = c.Alloc, c.Nonce, c.TLS, t.Reusable && c.Reuse
	})
	if task.Idle() {
		return nil
	}
	run := tx.run(task.Run)
	tx.note(run, fmt.Sprintf("%s started on %s", task.Name(), tx.worker(task.Worker).Name))
	if task.Role == model.RoleDriver {
		tx.driverStarted(run)
		return nil
	}
	run.ExecutorsStarted++
	for _, ledger := range tx.ledgers(run) {
		ledger.CoresLaunched += int64(task.CU * tx.Engine(run.Engine).CU.Cores)
	}
	return nil
}

// driverStarted counts an attempt whose code may now run. A run with no
// executors need not make a SparkContext, so it is running from here.
func (tx *txn) driverStarted(run *model.Run) {
	run.Started++
	if run.MaxExecutors == 0 && run.State == model.RunInitializing {
		tx.moveRun(run, model.RunRunning)
	}
}

// StopTasks stops executors that Spark no longer uses, or whose time to drain is up.
type StopTasks struct {
	Tasks  []string `json:"tasks"`
	Reason string   `json:"reason"`
	// Noted puts the reason in the run's timeline.
	Noted bool `json:"noted,omitempty"`
}

func (c *StopTasks) apply(tx *txn) error {
	for _, id := range c.Tasks {
		task := tx.Task(id)
		if task == nil || task.Role != model.RoleExecutor || task.State == model.TaskStopping {
			continue
		}
		if c.Noted && !task.Idle() {
			tx.note(tx.run(task.Run), task.Name()+" stopped: "+c.Reason)
		}
		tx.stopTask(task, c.Reason)
	}
	return nil
}

// EndTask releases a task that is gone. A repeat changes nothing.
type EndTask struct {
	Task    string        `json:"task"`
	Outcome model.Outcome `json:"outcome"`
	// Unclaimed revokes a task that Nomad did not start, unless it was claimed meanwhile.
	Unclaimed bool `json:"unclaimed,omitempty"`
	// RetryAfter delays a further attempt. It is set when the driver was not seen to exit, and so may still run until
	// its lease lapses.
	RetryAfter time.Duration  `json:"hold,omitempty"`
	Progress   model.Progress `json:"progress,omitzero"`
	// Used is the launcher's last measure of the task, and Spark the driver's last report of its work.
	Used  *model.TaskUse   `json:"used,omitempty" since:"2"`
	Spark *model.SparkWork `json:"spark,omitempty" since:"2"`
	Slot  SlotEnd          `json:"slot,omitzero" since:"2"`
	// Next takes effect if the task's end has its run queued again.
	Next *NextAttempt `json:"next,omitempty" since:"2"`
}

func (c *EndTask) apply(tx *txn) error {
	task := tx.Task(c.Task)
	if task == nil || (c.Unclaimed && task.Nonce != "") {
		return nil
	}
	if task.Idle() {
		if c.Outcome.Unstarted && task.State != model.TaskStopping && tx.excuseUnstartedSlot(task) {
			tx.removeTask(task)
			return nil
		}
		tx.endSlot(task, c.Outcome)
		return nil
	}
	run := tx.run(task.Run)
	c.keepUsed(tx, run, task)
	c.Outcome = tx.explainByDrain(task, c.Outcome)
	tx.removeTask(task)
	if run.State.Active() {
		defer c.Next.apply(tx, run)
	}
	if task.Role == model.RoleDriver {
		c.endDriver(tx, run, task)
	} else if run.State.Active() {
		c.endExecutor(tx, run, task)
	}
	c.endUse(tx, run, task)
	return nil
}

func (c *EndTask) endDriver(tx *txn, run *model.Run, task *model.Task) {
	keepProgress(run, c.Progress)
	started := task.Nonce != ""
	switch {
	case task.State == model.TaskStopping:
	case task.State == model.TaskWaiting:
		tx.finish(run, model.RunFailed, c.failure(model.CauseStopped, "the driver's job ended before the run was admitted"))
	case started && !c.Outcome.Failed():
		tx.finish(run, model.RunSucceeded, c.Outcome)
	case c.Outcome.Unstarted && run.Mode == model.ModeCluster && !run.Held:
		tx.endUnstartedDriver(run, task, c.Outcome)
	case !started:
		tx.endAttempt(run, endUnstarted, c.failure(model.CauseLaunch, "the driver's job ended before the driver started"))
	case tx.endedByDrain(task, c.Outcome):
		tx.endAttempt(run, endDrained, c.Outcome)
	default:
		tx.endAttempt(run, endFailed, c.Outcome)
	}
	if !started || c.RetryAfter <= 0 {
		return
	}
	safe := tx.now.Add(c.RetryAfter)
	if run.State == model.RunQueued {
		run.NotBefore = later(run.NotBefore, safe)
	}
	if tx.tracksRestarts() {
		run.MayRunUntil = safe
	}
}

// failure is the outcome of a task that cannot have ended well, whatever was reported.
func (c *EndTask) failure(kind model.CauseKind, cause string) model.Outcome {
	if c.Outcome.Failed() {
		return c.Outcome
	}
	return model.Outcome{Kind: kind, Cause: cause}
}

// A run fails once its executors have failed twice each, and at least
// minFailures times, with less than failureGap between one failure and the next.
const (
	minFailures = 4
	failureGap  = 10 * time.Minute
	maxLost     = 8
)

func (c *EndTask) endExecutor(tx *txn, run *model.Run, task *model.Task) {
	// Spark may drop a dead executor, and so have it stopped, before its launcher reports why it died.
	died := task.State.Serving() || c.Outcome.Kind == model.CauseOutOfMemory ||
		c.Outcome.Kind == model.CauseDiskFull || c.Outcome.Kind == model.CauseExit
	if c.Outcome.Failed() && died {
		lost := model.LostExecutor{Number: task.Number, Cause: c.Outcome.Cause, Kind: c.Outcome.Kind, ExitCode: c.Outcome.ExitCode}
		run.Lost = slices.Concat(run.Lost[max(0, len(run.Lost)-maxLost+1):], []model.LostExecutor{lost})
		tx.note(run, task.Name()+" failed: "+lost.Cause)
		excused := c.Outcome.Unstarted && tx.excuseUnstartedExecutor(run, task)
		crowded := c.Outcome.Kind == model.CauseOutOfMemory && task.Number <= run.CrowdedExecutors
		if !excused && !crowded && c.countFailure(tx, run, task) {
			tx.endAttempt(run, tx.presentEnd(run), model.Outcome{
				Kind:  model.CauseExecutors,
				Cause: fmt.Sprintf("%d executors failed; the last, executor %d: %s", run.ExecutorFailures, lost.Number, lost.Cause),
			})
			return
		}
	}
	// A run keeps its minimum for life, so the room is reserved again before another run can take it.
	avoided := slices.Contains(run.FailedStarts.Avoided(tx.now), task.Worker)
	if run.Executors < run.MinExecutors && !avoided && tx.checkWorkers(run, "", []string{task.Worker}) == nil {
		tx.addExecutor(run, task.Worker, model.TaskReserved)
	}
}

// countFailure counts a failed executor against the run, and reports whether the run has had too many. A lost worker
// is not the run's fault, nor is a failed launch while other executors work.
func (c *EndTask) countFailure(tx *txn, run *model.Run, task *model.Task) bool {
	if c.Outcome.Kind == model.CauseLost || (task.Nonce == "" && tx.hasRunningExecutor(run)) {
		return false
	}
	if tx.now.Sub(run.LastFailureAt) > failureGap {
		run.ExecutorFailures, run.FailuresAmong = 0, 0
	}
	run.ExecutorFailures++
	run.FailuresAmong = max(run.FailuresAmong, run.Executors+1)
	run.LastFailureAt = tx.now
	return run.ExecutorFailures >= max(minFailures, 2*max(run.InitialExecutors, run.FailuresAmong))
}

func (tx *txn) hasRunningExecutor(run *model.Run) bool {
	for task := range tx.RunTasks(run.ID) {
		if task.Role == model.RoleExecutor && task.State == model.TaskRunning {
			return true
		}
	}
	return false
}
