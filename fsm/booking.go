package fsm

import (
	"fmt"

	"github.com/sparkyard/sparkyard/fsm/model"
)

// Every task is added, changed and removed through this file, so the totals on
// runs, workers and ledgers cannot drift from the tasks.

func (tx *txn) addTask(task *model.Task) {
	task.Since = tx.now
	if task.State != model.TaskWaiting && task.BookedAt.IsZero() {
		task.BookedAt = tx.now
	}
	// A task that was a slot keeps the slot's job.
	if task.State == model.TaskStarting && task.Job.ID == "" {
		task.Job = model.Job{Namespace: tx.TaskTemplate(task).Namespace, ID: tx.Installation().JobPrefix() + task.ID}
	}
	tx.count(task, 1)
	tasks.Put(tx.txn, task)
}

// moveTask puts a task in a new state, after edit, if any, has changed the copy.
func (tx *txn) moveTask(old *model.Task, state model.TaskState, edit func(*model.Task)) {
	task := *old
	task.State = state
	if edit != nil {
		edit(&task)
	}
	tx.count(old, -1)
	tx.addTask(&task)
}

func (tx *txn) removeTask(task *model.Task) {
	if task.State != model.TaskWaiting && !task.Idle() {
		tx.run(task.Run).CUMillis += int64(task.CU) * tx.now.Sub(task.BookedAt).Milliseconds()
	}
	tx.charge(tx.State, task, tx.now)
	tx.count(task, -1)
	tasks.Remove(tx.txn, task)
}

// count adds a task to the totals, or with a sign of -1 takes it out.
func (tx *txn) count(task *model.Task, sign int) {
	worker := tx.worker(task.Worker)
	worker.BookedCU += sign * task.CU
	worker.BookedGPUs += sign * task.GPUs
	if task.Pool != "" {
		tx.countInPool(task, sign)
	}
	if task.Idle() {
		return
	}
	run := tx.run(task.Run)
	run.Tasks += sign
	if task.State == model.TaskWaiting {
		return
	}
	run.BookedCU += sign * task.CU
	if task.Role == model.RoleExecutor && task.State.Serving() {
		run.Executors += sign
	}
	if task.State == model.TaskReserved {
		run.Reserved += sign
	}
	for _, ledger := range tx.ledgers(run) {
		ledger.BookedCU += sign * task.CU
	}
}

func (tx *txn) addExecutor(run *model.Run, worker string, state model.TaskState) {
	run.LastExecutor++
	tx.addTask(&model.Task{
		ID: model.TaskID(run.ID, model.RoleExecutor, run.LastExecutor), Run: run.ID,
		Role: model.RoleExecutor, Number: run.LastExecutor,
		Worker: worker, CU: run.ExecutorCU, GPUs: run.ExecutorGPUs, State: state, Pool: run.Pool,
	})
}

// stopTask asks a task to stop. One that has no Nomad job of ours to wait for is removed at once.
func (tx *txn) stopTask(task *model.Task, reason string) {
	switch task.State {
	case model.TaskReserved, model.TaskWaiting:
		tx.removeTask(task)
	case model.TaskStopping:
		if task.Reusable {
			tx.moveTask(task, model.TaskStopping, func(t *model.Task) { t.Reason, t.Reusable = reason, false })
		}
	default:
		tx.moveTask(task, model.TaskStopping, func(t *model.Task) { t.Reason, t.Reusable = reason, false })
	}
}

// need is the room that new tasks take on one worker.
type need struct{ cu, gpus int }

// needs sums, by worker, the room that a run's new tasks take. driver is the driver's worker, or empty for none.
func needs(run *model.Run, driver string, executors []string) map[string]need {
	all := make(map[string]need, len(executors)+1)
	if driver != "" {
		all[driver] = need{run.DriverCU, run.DriverGPUs}
	}
	for _, id := range executors {
		all[id] = need{all[id].cu + run.ExecutorCU, all[id].gpus + run.ExecutorGPUs}
	}
	return all
}

// checkWorkers checks that the workers named can take the new tasks.
func (tx *txn) checkWorkers(run *model.Run, driver string, executors []string) error {
	all := needs(run, driver, executors)
	for _, id := range append([]string{driver}, executors...) {
		need, asked := all[id]
		if !asked {
			continue
		}
		worker := tx.worker(id)
		switch {
		case worker == nil || !worker.Usable() || !worker.Suits(run):
			return fmt.Errorf("worker %s cannot take the run's tasks", id)
		case need.cu > worker.FreeCU():
			return fmt.Errorf("worker %s has %d CU free, not %d", worker.Name, worker.FreeCU(), need.cu)
		case need.gpus > 0 && need.gpus > worker.GPUs-worker.BookedGPUs:
			return fmt.Errorf("worker %s has %d GPUs free, not %d", worker.Name, worker.GPUs-worker.BookedGPUs, need.gpus)
		}
	}
	return nil
}

// commit passes a change in the firm CUs of a run's group up the tree. It comes before the change itself.
func (tx *txn) commit(run *model.Run, firm int) {
	b := tx.branch(run)
	change := b.quota(0).Commitment(firm)
	for i := 1; i < len(b.ledgers) && change != 0; i++ {
		above := b.quota(i).Commitment(change)
		b.ledgers[i].CommittedCU += change
		change = above
	}
}

// canCommit reports whether a queued run's firm CUs fit beside the guarantees of other groups, on every level.
func (tx *txn) canCommit(run *model.Run) bool {
	b := tx.branch(run)
	change := b.quota(0).Commitment(run.FirmCU())
	for i := 1; i < len(b.ledgers) && change > 0; i++ {
		if !b.quota(i).CanCommit(change) {
			return false
		}
		change = b.quota(i).Commitment(change)
	}
	return true
}

// checkConcurrency checks that a run's group and its ancestors may admit another run. A sql group bounds statements, not runs.
func (tx *txn) checkConcurrency(run *model.Run) error {
	b := tx.branch(run)
	for i, group := range b.groups {
		if active := b.ledgers[i].Runs.Active(); b.groups[0].Type != model.GroupSQL && group.MaxConcurrency > 0 && active >= group.MaxConcurrency {
			return fmt.Errorf("group %s already has %s", group.Name, model.Plural(active, "run"))
		}
	}
	return nil
}

func (tx *txn) engineQuota(run *model.Run) model.Quota {
	return tx.Engine(run.Engine).Quota(tx.engineLedger(run.Engine))
}

// checkQuota checks that the run's group, its ancestors and the engine can book more CUs.
func (tx *txn) checkQuota(run *model.Run, cu int) error {
	if err := tx.checkGroupQuota(run, cu); err != nil {
		return err
	}
	if left := tx.engineQuota(run).Left(); cu > left {
		return fmt.Errorf("engine %s has %d CU left, not %d", run.Engine, left, cu)
	}
	return nil
}

func (tx *txn) checkGroupQuota(run *model.Run, cu int) error {
	b := tx.branch(run)
	for i, group := range b.groups {
		if left := b.quota(i).Left(); cu > left {
			return fmt.Errorf("group %s has %d CU left, not %d", group.Name, left, cu)
		}
	}
	return tx.checkOwner(run, cu)
}
