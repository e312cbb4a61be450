package sim

import (
	"slices"
	"time"

	"github.com/sparkyard/sparkyard/scheduler/internal/sim/trace"
)

// Spark's defaults for dynamic allocation.
const (
	backlogTimeout = time.Second
	idleTimeout    = time.Minute
)

// progress is how far a job is.
type progress struct {
	// stage is the furthest that has been reached, and paused is set until its pause is over.
	stage  int
	paused bool
	stages []stageProgress
	// step is how many executors dynamic allocation next adds. ramping is set while it is due to.
	step    int
	ramping bool
}

// stageProgress counts tasks. Those whose output was lost are to do again.
type stageProgress struct {
	todo, running, started int
	// finished tasks took finishedTime in all. began is when the first task started.
	finished            int
	finishedTime, began time.Duration
}

func (a *app) start() {
	a.step, a.stages = 1, make([]stageProgress, len(a.job.Stages))
	a.enter(0)
}

func (a *app) enter(stage int) {
	if stage == len(a.stages) {
		a.finish()
		return
	}
	a.stage, a.paused = stage, true
	resume := func() {
		a.paused, a.stages[stage].todo = false, a.job.Stages[stage].Tasks
		a.dispatch()
	}
	if pause := a.job.Stages[stage].Pause; pause > 0 {
		a.after(pause, resume)
		// Until its first stage Spark keeps the executors that it started with.
		if stage > 0 {
			a.want(0)
		}
		return
	}
	resume()
}

// runnable is the stage whose tasks are next: the present one, unless it needs output that was lost.
func (a *app) runnable() int {
	stage := a.stage
	for stage > 0 && a.stages[stage].todo > 0 && a.stages[stage-1].todo+a.stages[stage-1].running > 0 {
		stage--
	}
	return stage
}

// dispatch gives tasks to free cores, or moves on if the stage is done.
func (a *app) dispatch() {
	if !a.up || a.paused {
		return
	}
	if now := a.stages[a.stage]; now.todo+now.running == 0 {
		a.enter(a.stage + 1)
		return
	}
	stage := a.runnable()
	for i := 0; i < len(a.executors) && a.stages[stage].todo > 0; i++ {
		if x := a.executors[i]; x.registered && !x.leaving && x.busy < a.job.ExecutorCU {
			a.run(x, stage, min(a.stages[stage].todo, a.job.ExecutorCU-x.busy))
		}
	}
	a.want(a.stages[stage].todo + a.stages[stage].running)
}

// run starts some tasks on an executor. They end together.
func (a *app) run(x *executor, index, tasks int) {
	p, stage := &a.stages[index], &a.job.Stages[index]
	took := time.Duration(float64(stage.TaskTime) * (1 + a.timings.Spread*(2*a.random.Float64()-1)))
	if p.started+tasks <= len(stage.Times) {
		took = slices.Max(stage.Times[p.started:][:tasks])
	}
	again := min(tasks, max(0, p.started+tasks-stage.Tasks))
	a.worked(tasks-again, again, took)
	if p.started == 0 {
		p.began = a.now
	}
	p.todo, p.running, p.started = p.todo-tasks, p.running+tasks, p.started+tasks
	x.busy += tasks
	x.running[index] += tasks
	a.publish(x)
	a.after(took, func() {
		if !x.registered || !a.up {
			return
		}
		x.running[index] -= tasks
		p.running, x.busy = p.running-tasks, x.busy-tasks
		p.finished, p.finishedTime = p.finished+tasks, p.finishedTime+time.Duration(tasks)*took
		if stage.ShuffleBytes > 0 {
			x.outputs[index] += tasks
			x.bytes += int64(tasks) * outputSize(stage)
		}
		a.publish(x)
		a.dispatch()
		a.checkIdle(x)
	})
}

// outputSize is the bytes of shuffle output that each task of a stage writes.
func outputSize(stage *trace.Stage) int64 {
	return max(1, stage.ShuffleBytes/int64(max(1, stage.Tasks)))
}

// backlog is the estimate that a driver reports. Like the driver, it knows only how long the stage's tasks have taken so far.
func (a *app) backlog() (all, each time.Duration) {
	if !a.job.Dynamic || a.paused || a.stages == nil {
		return 0, 0
	}
	p := &a.stages[a.runnable()]
	if p.todo == 0 {
		return 0, 0
	}
	if p.finished > 0 {
		each = p.finishedTime / time.Duration(p.finished)
	} else if p.started > 0 {
		each = a.now - p.began
	}
	return max(time.Millisecond, each*time.Duration(p.todo)/time.Duration(a.job.ExecutorCU)), each
}

// want follows Spark's dynamic allocation: the demand falls at once, and rises by 1, 2, 4 and so on each second.
func (a *app) want(tasks int) {
	if !a.job.Dynamic {
		return
	}
	switch needed := a.needed(tasks); {
	case needed < a.report.Wanted:
		a.report.Wanted, a.step = needed, 1
		// The planner has something to do only if the run has fewer than it asked for.
		if len(a.executors) <= needed {
			a.markDirty()
		}
	case needed > a.report.Wanted && !a.ramping:
		a.ramping = true
		a.after(backlogTimeout, a.ramp)
	}
}

func (a *app) needed(tasks int) int {
	return max(a.job.MinExecutors, min(a.job.MaxExecutors, (tasks+a.job.ExecutorCU-1)/a.job.ExecutorCU))
}

func (a *app) ramp() {
	a.ramping = false
	if !a.up || a.paused {
		return
	}
	p := a.stages[a.runnable()]
	if needed := a.needed(p.todo + p.running); needed > a.report.Wanted {
		a.report.Wanted = min(needed, max(a.report.Wanted, len(a.report.Executors))+a.step)
		a.step *= 2
		a.planner.Reconsider(a.id)
		a.markDirty()
		a.want(p.todo + p.running)
	}
}

// checkIdle migrates the data of an idle executor that is leaving, or starts the idle timeout of any other.
func (a *app) checkIdle(x *executor) {
	switch {
	case !a.up || x.busy > 0 || x.migrating || a.byID[x.id] == nil:
	case x.leaving:
		x.migrating = true
		a.after(time.Duration(float64(x.bytes)/a.timings.MigrationRate*float64(time.Second)), func() { a.handOver(x) })
	case a.job.Dynamic && x.bytes == 0:
		// One with shuffle output stays until its job ends.
		x.idleSince = a.now
		a.after(idleTimeout, func() {
			if a.up && x.registered && !x.leaving && x.busy == 0 && x.bytes == 0 && a.now-x.idleSince >= idleTimeout {
				if len(a.report.Executors) > a.report.Wanted {
					a.release(x)
				} else {
					a.checkIdle(x)
				}
			}
		})
	}
}

// handOver spreads a decommissioned executor's output over its peers, to all of which Spark sends at once.
// With no peer, Spark gives the output up.
func (a *app) handOver(x *executor) {
	if !a.up || a.byID[x.id] == nil {
		return
	}
	peers := slices.DeleteFunc(slices.Clone(a.executors), func(other *executor) bool { return !other.registered || other.leaving })
	for i, peer := range peers {
		for stage, held := range x.outputs {
			// Rounding up leaves the last peer the rest.
			n := (held + len(peers) - i - 1) / (len(peers) - i)
			bytes := int64(n) * outputSize(&a.job.Stages[stage])
			x.outputs[stage], peer.outputs[stage] = held-n, peer.outputs[stage]+n
			peer.bytes, a.migrated = peer.bytes+bytes, a.migrated+bytes
		}
		a.publish(peer)
	}
	a.release(x)
}

// lose puts back the tasks that an executor was running, and those whose output it held.
func (a *app) lose(x *executor) {
	x.registered = false
	if !a.up {
		return
	}
	for stage, running := range x.running {
		a.stages[stage].running -= running
		a.stages[stage].todo += running + x.outputs[stage]
	}
}
