package fsm

import "github.com/sparkyard/sparkyard/fsm/model"

// keepUsed adds what an ending task used to its run. The record is replaced, since earlier states share it.
func (c *EndTask) keepUsed(tx *txn, run *model.Run, task *model.Task) {
	if c.Used == nil && c.Spark == nil {
		return
	}
	used := orZero(run.Used)
	if c.Used != nil && task.State != model.TaskWaiting {
		role := used.Of(task.Role)
		role.Add(*c.Used, task.CU, tx.Engine(run.Engine).CU, tx.now.Sub(task.BookedAt).Milliseconds())
		if c.Outcome.Kind == model.CauseOutOfMemory {
			role.OutOfMemory++
		}
	}
	// An earlier attempt's work must not pass for that of an attempt whose report is missing.
	if c.Spark != nil || task.Role == model.RoleDriver {
		used.Spark = c.Spark
	}
	run.Used = &used
}
