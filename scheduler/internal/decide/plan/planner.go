package plan

import (
	"cmp"
	"slices"
	"time"

	"github.com/sparkyard/sparkyard/fsm"
	"github.com/sparkyard/sparkyard/fsm/model"
)

// Planner runs cycles at a cost that follows what has changed since the last. It skips unchanged engines, and dormant
// groups and settled runs, which can neither gain nor lose CUs. The zero value is ready for use, by one goroutine.
type Planner struct {
	// state is the state that the caches reflect.
	state   *fsm.State
	engines map[string]*engineCache
	groups  map[string]*groupCache
	// settled holds the settled runs by ID, as their groups have counted them.
	settled map[string]*model.Run
	// nextTimer is no later than the first timer of any dormant group or settled run, or zero.
	nextTimer time.Time
}

// engineCache is what a Planner remembers of an engine.
type engineCache struct {
	dirty                   []*groupCache
	guaranteedCU, dormantCU int
	// workers are sorted by ID.
	workers []*model.Worker
	// Until skipUntil, a cycle would decide nothing and ask to be woken at wake.
	skipUntil, wake time.Time
}

// maxSkip bounds how long an engine is skipped, since shares drift with time alone.
const maxSkip = time.Second

// groupCache is what a Planner remembers of a leaf.
type groupCache struct {
	engine *engineCache
	spec   *model.Group
	ledger *model.Ledger
	// timeLimit is the run-time limit that it inherits, which spec includes.
	timeLimit time.Duration
	// live are its live runs that are not settled, oldest first.
	live    []*model.Run
	settled settledRuns
	// countsUsers is set if it or an ancestor has limits for each user. Those need every run, so none is settled.
	countsUsers bool
	// ignoresUpTo is group.ignoresUpTo as the last cycle left it.
	ignoresUpTo int
	// stale is set once spec and ledger may be out of date.
	dormant, stale bool
}

// Reconsider tells the planner that the Reports of some runs have changed, as NeedsReplan defines it.
func (p *Planner) Reconsider(runs ...string) {
	for _, id := range runs {
		if r := p.settled[id]; r != nil {
			p.update(r)
		}
	}
	for _, e := range p.engines {
		e.markDirty()
	}
}

// Cycle decides all that can be decided on one state. Its Wake may be early.
func (p *Planner) Cycle(in Input) Output {
	p.catchUp(in)
	out := &output{now: in.Now}
	out.expireQueued(in.State)
	pools := poolsByEngine(in.State)
	for engine := range in.State.Engines() {
		e := p.engines[engine.Name]
		if !in.Now.Before(e.skipUntil) {
			part := p.planEngine(in, engine, pools[engine.Name])
			out.commands, out.steps = append(out.commands, part.commands...), append(out.steps, part.steps...)
		}
		out.wake = sooner(out.wake, e.wake)
	}
	out.wake = sooner(out.wake, p.nextTimer)
	return out.result()
}

func (p *Planner) planEngine(in Input, engine *model.Engine, pools []*model.Pool) *output {
	e, out := p.engines[engine.Name], &output{now: in.Now}
	r := p.participants(in, engine, pools)
	out.planEngine(in, engine, r, pools)
	for _, g := range r.groups {
		p.groups[g.Name].ignoresUpTo = g.ignoresUpTo
	}
	if e.wake = out.wake; len(out.commands)+len(out.steps) == 0 {
		e.skipUntil = sooner(e.wake, in.Now.Add(maxSkip))
	}
	return out
}

// participants lists the groups that are marked dirty, and takes the mark off those that have become dormant.
func (p *Planner) participants(in Input, engine *model.Engine, pools []*model.Pool) *participants {
	e, pooled := p.engines[engine.Name], queuedInPools(in.State, pools)
	for name := range pooled {
		p.groups[name].markDirty()
	}
	e.dirty = slices.DeleteFunc(e.dirty, func(g *groupCache) bool {
		if g.stale {
			g.spec, g.ledger, g.stale = withTimeLimit(in.State.Group(g.spec.Name), g.timeLimit), in.State.GroupLedger(g.spec.Name), false
		}
		p.settle(in, g)
		until, ok := dormancy(engine, g.spec, g.ledger, g.live)
		g.dormant, g.ignoresUpTo = ok && !pooled[g.spec.Name] && (until.IsZero() || in.Now.Before(until)), anyPriority
		if g.dormant {
			e.dormantCU, p.nextTimer = e.dormantCU+g.ledger.BookedCU, sooner(p.nextTimer, until)
		}
		return g.dormant
	})
	slices.SortFunc(e.dirty, func(a, b *groupCache) int { return cmp.Compare(a.spec.Name, b.spec.Name) })
	r := &participants{guaranteedCU: e.guaranteedCU, dormantCU: e.dormantCU, workerRecords: e.workers}
	for _, g := range e.dirty {
		r.add(g.spec, g.ledger, g.settled)
		r.live = append(r.live, g.live...)
	}
	slices.SortFunc(r.live, bySeq)
	return r
}

func bySeq(a, b *model.Run) int { return cmp.Compare(a.Seq, b.Seq) }

// queuedInPools names the groups of the queued runs that servePool reads.
func queuedInPools(state *fsm.State, pools []*model.Pool) map[string]bool {
	groups := map[string]bool{}
	for _, p := range pools {
		for r := range poolQueue(state, p.Name) {
			groups[r.Group] = true
		}
	}
	return groups
}

// dormancy reports whether a group can neither gain nor lose, whatever the drivers of its live runs report
// and other groups do. That lasts until the group changes, or until a time unless that is zero.
func dormancy(engine *model.Engine, spec *model.Group, ledger *model.Ledger, live []*model.Run) (until time.Time, ok bool) {
	if !ledger.Busy() {
		return suspendsAt(spec, ledger), true
	}
	g := group{Group: spec, ledger: ledger, limit: spec.Limit(engine), minimums: ledger.BookedCU, active: ledger.Runs.Active()}
	if g.canAdmit() {
		return until, false
	}
	for _, r := range live {
		mayGrow := r.Executors < r.MaxExecutors && g.minimums+r.ExecutorCU <= g.limit
		if !keepsMinimum(r) || mayGrow {
			return until, false
		}
		if limit := timeLimit(r, spec); limit > 0 {
			until = sooner(until, r.AdmittedAt.Add(limit))
		}
	}
	return until, true
}

// catchUp brings the caches up to date with the input's state.
func (p *Planner) catchUp(in Input) {
	var changes []*fsm.Change
	known := p.state != nil && (p.nextTimer.IsZero() || in.Now.Before(p.nextTimer))
	if known {
		changes, known = in.State.ChangesSince(p.state)
	}
	if p.state = in.State; !known {
		p.readAll()
	}
	for _, change := range changes {
		if change.Queued != "" {
			p.enqueue(p.state.Run(change.Queued))
		}
		for _, id := range change.Runs {
			p.update(p.state.Run(id))
		}
		for _, id := range change.Workers {
			p.updateWorker(p.state.Worker(id))
		}
		for _, name := range change.Engines {
			// A worker may name an engine that does not exist.
			if e := p.engines[name]; e != nil {
				e.markDirty()
			}
		}
	}
}

func (p *Planner) readAll() {
	*p = Planner{
		state: p.state, engines: map[string]*engineCache{}, groups: make(map[string]*groupCache, len(p.groups)),
		settled: make(map[string]*model.Run, len(p.settled)),
	}
	for engine := range p.state.Engines() {
		p.engines[engine.Name] = &engineCache{}
	}
	for w := range p.state.Workers() {
		if e := p.engines[w.Engine]; e != nil {
			e.workers = append(e.workers, w)
		}
	}
	// Groups and their ledgers come in the same order, which saves a look-up for each.
	specs, ledgers := slices.Collect(p.state.Groups()), slices.Collect(p.state.GroupLedgers())
	parents := map[string]*model.Group{}
	for _, spec := range specs {
		if spec.Parent == "" {
			p.engines[spec.Engine].guaranteedCU += spec.MinCU
		} else if parents[spec.Parent] == nil {
			parents[spec.Parent] = p.state.Group(spec.Parent)
		}
	}
	for i, spec := range specs {
		if parents[spec.Name] != nil {
			continue
		}
		e, limit := p.engines[spec.Engine], inheritedTimeLimit(spec, func(name string) *model.Group { return parents[name] })
		g := &groupCache{engine: e, spec: withTimeLimit(spec, limit), ledger: ledgers[i], timeLimit: limit}
		for above := spec; above != nil; above = parents[above.Parent] {
			g.countsUsers = g.countsUsers || above.UserLimits.Counted()
		}
		p.groups[spec.Name], e.dirty = g, append(e.dirty, g)
	}
	for r := range p.state.AllLiveRuns() {
		g := p.groups[r.Group]
		g.live = append(g.live, r)
	}
}

// enqueue notes a new run. It needs no cycle if it joins its queue behind the part that the last cycle read, and is no
// easier to admit than the runs that are there.
func (p *Planner) enqueue(r *model.Run) {
	g := p.groups[r.Group]
	g.stale = true
	easier := g.ledger.QueuedCU == 0 || r.MinCU() < g.ledger.LeastCU || r.FirmCU() < g.ledger.LeastFirmCU
	if easier || r.Priority > g.ignoresUpTo || g.spec.State != model.GroupRunning {
		g.markDirty()
	}
}

// update notes a run that has changed.
func (p *Planner) update(r *model.Run) {
	g := p.groups[r.Group]
	if g == nil {
		return // The run was over before its group was deleted, or became a parent.
	}
	p.unsettle(r.ID)
	switch i, found := slices.BinarySearchFunc(g.live, r, bySeq); {
	case found && r.Live():
		g.live[i] = r
	case found:
		g.live = slices.Delete(g.live, i, i+1)
	case r.Live():
		g.live = slices.Insert(g.live, i, r)
	}
	g.stale = true
	g.markDirty()
}

// updateWorker notes a worker that has changed.
func (p *Planner) updateWorker(w *model.Worker) {
	if e := p.engines[w.Engine]; e != nil {
		i, _ := slices.BinarySearchFunc(e.workers, w, func(a, b *model.Worker) int { return cmp.Compare(a.ID, b.ID) })
		e.workers[i] = w
	}
}

// markDirty makes the group take part in the next cycle.
func (g *groupCache) markDirty() {
	e := g.engine
	if e.markDirty(); g.dormant {
		g.dormant, e.dirty, e.dormantCU = false, append(e.dirty, g), e.dormantCU-g.ledger.BookedCU
	}
}

func (e *engineCache) markDirty() { e.skipUntil = time.Time{} }
