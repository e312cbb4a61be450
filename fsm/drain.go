package fsm

import (
	"fmt"
	"slices"
	"time"

	"github.com/sparkyard/sparkyard/fsm/model"
)

// DrainWorker records that Nomad or the cloud wants a worker emptied. A Drain with
// no cause says that this is over.
type DrainWorker struct {
	Worker string      `json:"worker"`
	Drain  model.Drain `json:"drain,omitzero"`
}

func (c *DrainWorker) apply(tx *txn) error {
	worker := tx.worker(c.Worker)
	if worker == nil {
		return Refuse(ErrNotFound, "there is no worker %q", c.Worker)
	}
	old, next := worker.Drain, c.Drain
	switch {
	case next.Cause == "":
		if old.Cause != model.DrainScaleDown {
			tx.endDrain(worker)
		}
		return nil
	// The cloud's notice that it reclaims the machine wins over any other drain, and its deadline only moves closer.
	case old.Cause == model.DrainReclaim && (next.Cause != model.DrainReclaim || !next.Deadline.Before(old.Deadline)):
		return nil
	}
	worker.Drain = next
	by := "with no deadline"
	if !next.Deadline.IsZero() {
		by = "within " + max(0, next.Deadline.Sub(tx.now)).Round(time.Second).String()
	}
	tx.logScaleEvent(worker.Engine, model.ScaleEvent{
		Action: model.ScaleDrain, Workers: []string{worker.Name},
		Text: fmt.Sprintf("Moving executors away %s, because %s.", by, worker.DrainReason()),
	})
	return nil
}

// decommissionTimeout bounds the decommissioning of an executor whose worker's drain was called off.
const decommissionTimeout = time.Hour

// endDrain puts a worker back in service. Spark cannot call off a decommissioning,
// so only the executors that it has not been told of go back to work.
func (tx *txn) endDrain(worker *model.Worker) {
	worker.Drain = model.Drain{}
	for _, task := range slices.Collect(tx.Tasks()) {
		if task.Worker != worker.ID || task.State != model.TaskDraining || !task.Deadline.IsZero() {
			continue
		}
		if run := tx.run(task.Run); task.AwaitsPeer && run.Executors < run.MaxExecutors {
			tx.moveTask(task, model.TaskRunning, func(t *model.Task) { t.Reason, t.AwaitsPeer = "", false })
			tx.note(run, fmt.Sprintf("executor %d stays: its worker is no longer draining", task.Number))
			continue
		}
		tx.moveTask(task, model.TaskDraining, func(t *model.Task) { t.Deadline = tx.now.Add(decommissionTimeout) })
	}
}

// Evacuate takes executors off draining workers, by the deadline of their worker's drain. An executor that no longer
// qualifies is skipped.
type Evacuate struct {
	// The executors in Now are decommissioned at once. Those in AfterPeer stop counting toward their run, so that the
	// planner replaces them, but keep working until a later command names them in Now.
	Now       []string `json:"now,omitempty"`
	AfterPeer []string `json:"after_peer,omitempty"`
}

func (c *Evacuate) apply(tx *txn) error {
	for i, id := range slices.Concat(c.Now, c.AfterPeer) {
		task, waits := tx.Task(id), i >= len(c.Now)
		if task == nil || task.Role != model.RoleExecutor || task.Idle() {
			continue
		}
		worker, reason := tx.worker(task.Worker), task.Reason
		switch {
		case task.State == model.TaskDraining && task.AwaitsPeer && !waits:
		case !worker.Draining() || !task.State.Serving():
			continue
		case task.State != model.TaskRunning:
			tx.stopTask(task, worker.DrainReason())
			continue
		default:
			reason = worker.DrainReason()
		}
		tx.moveTask(task, model.TaskDraining, func(t *model.Task) { t.Reason, t.AwaitsPeer = reason, waits })
		doing := "is decommissioning"
		if waits {
			doing = "waits for another to take its data"
		}
		tx.note(tx.run(task.Run), fmt.Sprintf("executor %d %s: %s", task.Number, doing, reason))
	}
	return nil
}

// endedByDrain reports whether a task was killed or lost on a worker that Nomad or the cloud was taking away.
func (tx *txn) endedByDrain(task *model.Task, outcome model.Outcome) bool {
	worker := tx.worker(task.Worker)
	return (outcome.Kind == model.CauseLost || outcome.Kind == model.CauseStopped) && worker.Draining() && worker.Drain.Cause != model.DrainScaleDown
}

// explainByDrain gives the drain as the cause of a task that it ended.
func (tx *txn) explainByDrain(task *model.Task, outcome model.Outcome) model.Outcome {
	if tx.endedByDrain(task, outcome) {
		// It is not the run's doing, so it counts as a loss.
		outcome.Kind = model.CauseLost
		outcome.Cause = fmt.Sprintf("%s, and the %s was still running there at the deadline", tx.worker(task.Worker).DrainReason(), task.Role)
	}
	return outcome
}
