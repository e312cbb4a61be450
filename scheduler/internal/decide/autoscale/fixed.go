package autoscale

import (
	"cmp"
	"maps"
	"slices"

	"github.com/sparkyard/sparkyard/fsm"
	"github.com/sparkyard/sparkyard/fsm/model"
)

// A run is fixed while it has the only number of executors that it may have, and all its tasks run on workers that are
// not draining. No report can change its demand, so a Scaler keeps sums of such runs and an evaluation does not visit them.

// engineRuns are an engine's live runs.
type engineRuns struct {
	// varying are those that are not fixed, oldest first.
	varying []*model.Run
	// The fixed ones are kept by their own ID, by their workers' IDs, and by their group and owner.
	fixed    map[string]*fixedRun
	byWorker map[string]*fixedOnWorker
	byOwner  map[userKey]fixedSum
}

type fixedRun struct {
	*model.Run
	tasks []*model.Task
}

type fixedOnWorker struct {
	runs        map[string]*fixedRun
	drivers, cu int
}

type fixedSum struct{ runs, cu int }

// runCache follows the live runs of all engines through the log of changes.
type runCache struct {
	state   *fsm.State
	engines map[string]*engineRuns
}

func (c *runCache) of(engine string) *engineRuns {
	if c.engines[engine] == nil {
		c.engines[engine] = &engineRuns{fixed: map[string]*fixedRun{}, byWorker: map[string]*fixedOnWorker{}, byOwner: map[userKey]fixedSum{}}
	}
	return c.engines[engine]
}

func (c *runCache) catchUp(state *fsm.State) {
	var changes []*fsm.Change
	known := c.state != nil
	if known {
		changes, known = state.ChangesSince(c.state)
	}
	if c.state = state; !known {
		c.engines = map[string]*engineRuns{}
		for run := range state.AllLiveRuns() {
			c.update(run)
		}
	}
	runs, workers := map[string]bool{}, map[string]bool{}
	for _, change := range changes {
		for _, id := range change.Runs {
			runs[id] = true
		}
		for _, id := range change.Workers {
			workers[id] = true
		}
	}
	for id := range workers {
		worker := state.Worker(id)
		if on := c.of(worker.Engine).byWorker[id]; on != nil && worker.Draining() {
			for run := range on.runs {
				runs[run] = true
			}
		}
	}
	for id := range runs {
		c.update(state.Run(id))
	}
}

// update files a run anew.
func (c *runCache) update(run *model.Run) {
	e := c.of(run.Engine)
	i, listed := slices.BinarySearchFunc(e.varying, run, func(a, b *model.Run) int { return cmp.Compare(a.Seq, b.Seq) })
	if listed {
		e.varying = slices.Delete(e.varying, i, i+1)
	} else if old := e.fixed[run.ID]; old != nil {
		e.count(old, -1)
	}
	if fixed := asFixed(c.state, run); fixed != nil {
		e.count(fixed, 1)
	} else if run.Live() {
		e.varying = slices.Insert(e.varying, i, run)
	}
}

// asFixed returns nil for a run that is not fixed.
func asFixed(state *fsm.State, run *model.Run) *fixedRun {
	if !run.State.Active() || run.Pool != "" || run.MinExecutors != run.MaxExecutors || run.Executors != run.MinExecutors {
		return nil
	}
	tasks := slices.Collect(state.RunTasks(run.ID))
	for _, task := range tasks {
		if worker := state.Worker(task.Worker); task.State != model.TaskRunning || worker.Draining() || worker.Engine != run.Engine {
			return nil
		}
	}
	return &fixedRun{run, tasks}
}

// count adds a fixed run, or with a sign of -1 takes it out.
func (e *engineRuns) count(run *fixedRun, sign int) {
	file := func(runs map[string]*fixedRun) {
		if runs[run.ID] = run; sign < 0 {
			delete(runs, run.ID)
		}
	}
	file(e.fixed)
	key := userKey{run.Group, run.Owner}
	sum := fixedSum{e.byOwner[key].runs + sign, e.byOwner[key].cu + sign*bookedBy(run.Run, run.Executors)}
	if e.byOwner[key] = sum; sum.runs == 0 {
		delete(e.byOwner, key)
	}
	for _, task := range run.tasks {
		on := e.byWorker[task.Worker]
		if on == nil {
			on = &fixedOnWorker{runs: map[string]*fixedRun{}}
			e.byWorker[task.Worker] = on
		}
		file(on.runs)
		if on.cu += sign * task.CU; task.Role == model.RoleDriver {
			on.drivers += sign
		}
	}
}

// listFixed adds the executors of fixed runs to a worker's. Only a scale-down needs them.
func (s *Measurement) listFixed(h *host, apps map[string]*app) {
	for _, id := range slices.Sorted(maps.Keys(h.fixed.runs)) {
		run := h.fixed.runs[id]
		report, reported := s.in.Report(id)
		if apps[id] == nil {
			apps[id] = &app{Run: run.Run, reported: reported, wanted: run.Executors, staying: run.Executors}
		}
		for _, task := range run.tasks {
			if task.Worker == h.ID && task.Role == model.RoleExecutor {
				h.executors = append(h.executors, executor{task, apps[id], report.Executors[task.Number]})
			}
		}
	}
}
