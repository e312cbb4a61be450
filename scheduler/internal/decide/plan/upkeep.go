package plan

import (
	"slices"

	"github.com/sparkyard/sparkyard/fsm"
	"github.com/sparkyard/sparkyard/fsm/model"
)

// upkeep makes the decisions about each live run that affect no other run. Runs in pools are left to planPools.
func (c *cycle) upkeep() {
	for _, g := range c.groups {
		c.countSettled(g)
	}
	runs := make([]run, len(c.live))
	for i, record := range c.live {
		if record.Pool != "" {
			continue
		}
		r := &runs[i]
		*r = run{Run: record, group: c.byName[record.Group], executors: record.Executors}
		if r.State.Active() {
			c.endOverrun(r)
		}
		if r.State.Active() && !r.gone {
			c.upkeepRun(r)
		} else {
			c.noteInactive(r)
		}
	}
}

// noteInactive accounts for the tasks of a run that is not, or no longer, admitted.
func (c *cycle) noteInactive(r *run) {
	for task := range c.State.RunTasks(r.ID) {
		if task.State != model.TaskWaiting {
			c.markLeaving(r, task, 1)
		} else if !c.timedOut(r.Run) {
			c.withDriver[r.ID] = r
		}
	}
}

func (c *cycle) upkeepRun(r *run) {
	c.readDemand(r)
	leaving := r.BookedCU > r.cuWith(r.Executors)
	// Most runs have nothing to start, stop or withdraw, and their tasks need not be read.
	if leaving || r.Reserved > 0 || r.wanted < r.Executors && r.spare() > 0 {
		tasks := slices.Collect(c.State.RunTasks(r.ID))
		c.stopLate(tasks)
		c.useReserved(r, tasks)
		c.withdraw(r, tasks)
		c.countLeaving(r, tasks)
		r.keep = max(r.keep, r.inUse(tasks))
	}
	g := r.group
	g.addRuns(0, r.MinCU())
	g.admitted = append(g.admitted, r)
	g.demand += r.cuWith(r.keep)
	g.addUserDemand(r)
	r.minBooked = min(r.MinCU(), r.bookedSoon())
	g.minBooked += r.minBooked
	c.minBooked += r.minBooked
	if r.spare() > 0 || r.Preemptible {
		c.reclaimable, g.reclaimable = append(c.reclaimable, r), append(g.reclaimable, r)
	}
	if r.missing() > 0 {
		g.growing = append(g.growing, r)
	}
}

// demand is how many executors a run asks for, with the report that says so, if any.
func (in Input) demand(r *model.Run) (wanted int, report Report) {
	switch {
	case r.Driver.URL != "":
		if report, reported := in.Report(r.ID); reported {
			return report.Wanted, report
		}
		wanted = r.Executors - r.Reserved
	case r.State != model.RunRunning && r.Mode != model.ModeClient:
		// Executors start beside the driver. A driver outside the engine may never come.
		wanted = r.InitialExecutors
	}
	return wanted, Report{}
}

// readDemand works out how many executors Spark wants.
func (c *cycle) readDemand(r *run) {
	r.wanted, r.report = c.demand(r.Run)
	r.wanted = max(0, min(r.wanted, r.MaxExecutors, r.group.limit/max(1, r.ExecutorCU)+r.Executors))
	r.keep = max(r.wanted, r.MinExecutors)
}

// useReserved starts the reserved executors that Spark wants, and gives up those
// on workers that can no longer start them. Those are then restored elsewhere.
func (c *cycle) useReserved(r *run, tasks []*model.Task) {
	var start, stranded []string
	for _, task := range tasks {
		switch {
		case task.State != model.TaskReserved:
		case r.report.excludes(task.Worker):
			c.dropExcluded(r, task)
			c.markLeaving(r, task, 1)
		case !c.canReturn(r, task):
			stranded = append(stranded, task.ID)
			r.executors--
			c.markLeaving(r, task, 1)
		case r.Executors-r.Reserved+len(start) < r.wanted:
			start = append(start, task.ID)
		}
	}
	if len(start) > 0 {
		c.step(fsm.Step{Op: fsm.OpActivate, Run: r.ID, Tasks: start})
	}
	c.takeBack(r, stranded, "its worker takes no new tasks")
}

// dropExcluded gives up a reservation on a worker that Spark excludes. It stops the task, because the
// state machine refuses to reclaim part of a run's minimum from a usable worker.
func (c *cycle) dropExcluded(r *run, task *model.Task) {
	c.command(&fsm.StopTasks{Tasks: []string{task.ID}, Reason: "Spark has excluded its host", Noted: true})
	r.executors--
}

// withdraw takes back the newest executors that have not started and are no longer wanted.
func (c *cycle) withdraw(r *run, tasks []*model.Task) {
	var unwanted []string
	for _, task := range slices.Backward(tasks) {
		if r.executors > r.keep && task.Role == model.RoleExecutor && task.State == model.TaskStarting {
			unwanted = append(unwanted, task.ID)
			r.executors--
			r.shrunk = true
			c.markLeaving(r, task, 1)
		}
	}
	c.takeBack(r, unwanted, "Spark no longer wants it")
}

// countLeaving counts the room of stopping and draining tasks as free soon. Room that the run needs for its minimum is
// reserved for it again on the same worker, so that is not counted.
func (c *cycle) countLeaving(r *run, tasks []*model.Task) {
	for _, task := range tasks {
		switch {
		case task.State != model.TaskStopping && !drainsSoon(task):
		case task.State == model.TaskStopping && r.executors+r.awaited < r.MinExecutors && c.canReturn(r, task):
			r.awaited++
		default:
			c.markLeaving(r, task, 1)
		}
	}
}

// drainsSoon leaves out the executors of a worker that is being emptied, which may take hours.
func drainsSoon(task *model.Task) bool {
	return task.State == model.TaskDraining && !task.Deadline.IsZero()
}

func (c *cycle) canReturn(r *run, task *model.Task) bool {
	w := c.State.Worker(task.Worker)
	return w.Usable() && w.Suits(r.Run)
}

// inUse counts the running executors that are not known to be idle.
func (r *run) inUse(tasks []*model.Task) int {
	n := 0
	for _, task := range tasks {
		if task.Role == model.RoleExecutor && task.State == model.TaskRunning && r.costOf(task) >= busy {
			n++
		}
	}
	return n
}

func (c *cycle) takeBack(r *run, tasks []string, reason string) {
	if len(tasks) == 0 {
		return
	}
	if n := len(c.steps); n > 0 {
		if last := c.steps[n-1]; last.Op == fsm.OpReclaim && last.Run == r.ID && last.Reason == reason {
			last.Tasks = append(last.Tasks, tasks...)
			return
		}
	}
	c.step(fsm.Step{Op: fsm.OpReclaim, Run: r.ID, Tasks: tasks, Deadline: c.Now.Add(c.ReclaimTimeout), Reason: reason})
}

// markLeaving notes that a task's room will be free soon, or with a sign of -1 that it will not after all.
func (c *cycle) markLeaving(r *run, task *model.Task, sign int) {
	if task.State != model.TaskWaiting {
		r.use(-sign*task.CU, soon)
		c.quota.soon += sign * task.CU
	}
	if c.placer == nil {
		c.leavingTasks[task.ID] = task
	} else if w := c.placer.byID(task.Worker); w != nil {
		c.placer.take(w, taskSize(task).times(-sign), soon)
	}
}
