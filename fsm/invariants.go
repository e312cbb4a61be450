package fsm

import (
	"fmt"

	"github.com/sparkyard/sparkyard/fsm/model"
)

// Violations lists the invariants that the state breaks. It adds up the tasks and runs afresh, and compares each sum
// with the stored total and with its limit.
func (s *State) Violations() []string {
	c := checker{
		state: s, runs: map[string]runSums{}, workers: map[string]need{},
		groups: map[string]ledgerSums{}, engines: map[string]ledgerSums{},
	}
	c.sumTasks()
	c.checkRuns()
	c.checkWorkers()
	c.checkPools()
	c.checkLedgers()
	return c.found
}

type checker struct {
	state           *State
	runs            map[string]runSums
	workers         map[string]need
	groups, engines map[string]ledgerSums
	found           []string
}

type runSums struct{ Tasks, BookedCU, Executors, Reserved int }

type ledgerSums struct{ BookedCU, FirmCU, QueuedCU, Queued, Active int }

func (c *checker) require(ok bool, format string, args ...any) {
	if !ok {
		c.found = append(c.found, fmt.Sprintf(format, args...))
	}
}

func (c *checker) sumTasks() {
	drivers := map[string]int{}
	for task := range c.state.Tasks() {
		if task.Idle() && c.state.Pool(task.Pool) != nil && c.state.Worker(task.Worker) != nil {
			c.workers[task.Worker] = need{c.workers[task.Worker].cu + task.CU, c.workers[task.Worker].gpus}
			continue
		}
		run := c.state.Run(task.Run)
		if run == nil || c.state.Worker(task.Worker) == nil {
			c.require(false, "task %s has no run or no worker", task.ID)
			continue
		}
		wanted := run.State.Active() || (run.State == model.RunQueued && task.State == model.TaskWaiting)
		c.require(wanted || task.State == model.TaskStopping, "task %s is %s though its run is %s", task.ID, task.State, run.State)
		if task.Role == model.RoleDriver {
			drivers[run.ID]++
			c.require(drivers[run.ID] == 1, "%s has more than one driver", run.ID)
		}
		c.workers[task.Worker] = need{c.workers[task.Worker].cu + task.CU, c.workers[task.Worker].gpus + task.GPUs}
		sums := c.runs[run.ID]
		sums.Tasks++
		if task.State != model.TaskWaiting {
			sums.BookedCU += task.CU
		}
		if task.Role == model.RoleExecutor && task.State.Serving() {
			sums.Executors++
		}
		if task.State == model.TaskReserved {
			sums.Reserved++
		}
		c.runs[run.ID] = sums
	}
}

func (c *checker) checkRuns() {
	for run := range c.state.Runs() {
		sums := c.runs[run.ID]
		if kept := (runSums{run.Tasks, run.BookedCU, run.Executors, run.Reserved}); kept != sums {
			c.require(false, "%s keeps %+v but its tasks give %+v", run.ID, kept, sums)
		}
		if run.Executors > run.MaxExecutors || !run.Retry.Supervised() && run.Started-run.Restarts.Excused > max(1, run.Retry.MaxAttempts) {
			c.require(false, "%s has %d executors of %d allowed and started %d times", run.ID, run.Executors, run.MaxExecutors, run.Started)
		}
		if run.State.Active() && run.Mode != model.ModeClient && c.state.DriverTask(run.ID) == nil {
			c.require(false, "%s is %s with no driver", run.ID, run.State)
		}
		c.groups[run.Group] = c.groups[run.Group].with(run)
		for _, ancestor := range c.state.Ancestors(run.Group) {
			c.groups[ancestor.Name] = c.groups[ancestor.Name].with(run)
		}
		c.engines[run.Engine] = c.engines[run.Engine].with(run)
	}
}

func (l ledgerSums) with(run *model.Run) ledgerSums {
	l.BookedCU += run.BookedCU
	if run.State == model.RunQueued {
		l.Queued++
		if run.Pool == "" && inQueue(run) {
			l.QueuedCU += run.MinCU()
		}
	} else if run.State.Active() {
		l.Active++
		l.FirmCU += run.FirmCU()
	}
	return l
}

func (c *checker) checkWorkers() {
	for w := range c.state.Workers() {
		sums := c.workers[w.ID]
		c.require(need{w.BookedCU, w.BookedGPUs} == sums, "worker %s keeps %d CU but its tasks give %d", w.Name, w.BookedCU, sums.cu)
		c.require(w.BookedCU <= w.CU, "worker %s has %d CU booked of %d", w.Name, w.BookedCU, w.CU)
	}
}

func (c *checker) checkLedgers() {
	byParent, committed := c.state.commitments(c.state.GroupLedger)
	for group := range c.state.Groups() {
		ledger := c.state.GroupLedger(group.Name)
		quota := group.Quota(c.state.Engine(group.Engine), ledger)
		c.checkLedger(model.KindGroup, ledger, c.groups[group.Name], quota.Max)
		c.require(ledger.CommittedCU == byParent[group.Name],
			"group %s keeps %d CU committed but its children give %d", group.Name, ledger.CommittedCU, byParent[group.Name])
	}
	for engine := range c.state.Engines() {
		ledger := c.state.EngineLedger(engine.Name)
		c.checkLedger(model.KindEngine, ledger, c.engines[engine.Name], engine.MaxCU)
		c.require(ledger.CommittedCU-ledger.ReservedCU == committed[engine.Name],
			"engine %s keeps %d CU committed but its groups give %d", engine.Name, ledger.CommittedCU-ledger.ReservedCU, committed[engine.Name])
	}
}

func (c *checker) checkLedger(kind model.Kind, l *model.Ledger, sums ledgerSums, limit int) {
	kept := ledgerSums{l.BookedCU, l.FirmCU, l.QueuedCU, l.Runs.Queued, l.Runs.Active()}
	c.require(kept == sums, "%s %s keeps %+v but its runs give %+v", kind, l.Name, kept, sums)
	c.require(l.BookedCU <= max(limit, l.ExemptCU), "%s %s has %d CU booked of %d", kind, l.Name, l.BookedCU, limit)
}
