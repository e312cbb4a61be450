package plan

import (
	"cmp"
	"fmt"
	"iter"
	"math"
	"slices"
	"strings"

	"github.com/sparkyard/sparkyard/fsm"
	"github.com/sparkyard/sparkyard/fsm/model"
)

// servePool hands out idle slots: for lost minimums, then to the queue, then for growth.
func (pp *poolPlanner) servePool(p *pool, live []*model.Run) {
	for _, record := range live {
		r := &run{Run: record, group: pp.byName[record.Group], executors: record.Executors}
		if pp.endOverrun(r); !r.gone {
			pp.upkeepPooled(r)
			p.runs = append(p.runs, r)
		}
	}
	for _, r := range p.runs {
		pp.growPooled(p, r, r.MinExecutors)
	}
	for record := range poolQueue(pp.State, p.Name) {
		r := &run{Run: record, group: pp.byName[record.Group]}
		if !pp.admitPooled(p, r) {
			pp.countQueued(p, r)
		}
	}
	// The runs take turns, one executor each.
	growing := slices.Clone(p.runs)
	for slices.SortStableFunc(growing, neediest); len(growing) > 0; {
		growing = slices.DeleteFunc(growing, func(r *run) bool {
			return p.slotsOf(model.RoleExecutor, r.ExecutorCU).awaited || r.missing() <= 0 || !pp.growPooled(p, r, r.executors+r.awaited+1)
		})
	}
}

// countQueued has slots warmed for a run that stays in the queue. A pool that is starting warms its minimum first.
// With reuse, the run gets the slots of one ahead of it, or warms its own by running.
func (pp *poolPlanner) countQueued(p *pool, r *run) {
	if p.State == model.PoolCreating || p.Reuse && r.NoReuse == "" || r.Runtime != p.runtime || pp.State.Stamp(p.Pool, r.Group) != p.stamp {
		return
	}
	for _, need := range pooledNeeds(r.Run) {
		if r.Cold[need.Role] == "" {
			p.slotsOf(need.Role, need.CU).queued += need.Min
		}
	}
}

// poolQueue yields as much of a pool's queue as a cycle reads.
func poolQueue(state *fsm.State, pool string) iter.Seq[*model.Run] {
	return func(yield func(*model.Run) bool) {
		read := 0
		for r := range state.PoolQueue(pool) {
			if read++; read > maxRead || !yield(r) {
				return
			}
		}
	}
}

// upkeepPooled is the upkeep of a run whose room goes back to its pool, and not to the engine.
func (pp *poolPlanner) upkeepPooled(r *run) {
	pp.readDemand(r)
	tasks := slices.Collect(pp.State.RunTasks(r.ID))
	pp.stopLate(tasks)
	var start, stranded, unwanted []string
	for _, task := range slices.Backward(tasks) {
		switch {
		case task.Role != model.RoleExecutor:
		case onlyReserved(task) && r.report.excludes(task.Worker):
			pp.dropExcluded(r, task)
		case onlyReserved(task) && !pp.canReturn(r, task):
			stranded = append(stranded, task.ID)
			r.executors--
		case onlyReserved(task) && r.Executors-r.Reserved+len(start) < r.wanted:
			start = append(start, task.ID)
		case task.State == model.TaskStarting && r.executors > r.keep:
			unwanted = append(unwanted, task.ID)
			r.executors--
		case task.State == model.TaskStopping && r.executors+r.awaited < r.MinExecutors && pp.canReturn(r, task):
			r.awaited++
		}
	}
	if len(start) > 0 {
		pp.step(fsm.Step{Op: fsm.OpActivate, Run: r.ID, Tasks: start})
	}
	pp.takeBack(r, stranded, "its worker takes no new tasks")
	pp.takeBack(r, unwanted, "Spark no longer wants it")
}

// growPooled brings a run up to a number of executors, and reports whether it could.
func (pp *poolPlanner) growPooled(p *pool, r *run, executors int) bool {
	for r.executors+r.awaited < executors {
		set := p.slotsOf(model.RoleExecutor, r.ExecutorCU)
		if r.ExecutorCU > r.ownerLeft().free() {
			pp.explainer.overOwner(r, r.ExecutorCU, asks(oneExecutor(r)))
			return false
		}
		if r.ExecutorCU > r.group.left().free() {
			pp.explainer.overGroup(r, asks(oneExecutor(r)))
			return false
		}
		slots := pp.choose(p, set, r, 1)
		if slots == nil {
			set.awaited = set.awaited || r.executors < r.MinExecutors
			pp.explainer.about(r, RulePool, "the run has %d of the %s that it wants, and pool %s has no free slot of %d CU",
				r.executors, model.Plural(r.keep, "executor"), p.Name, r.ExecutorCU)
			return false
		}
		if r.growth == nil {
			r.growth = pp.step(fsm.Step{Op: fsm.OpGrow, Run: r.ID})
		}
		r.growth.Tasks = append(r.growth.Tasks, set.give(slots)...)
		r.executors++
		r.bookInPool(r.ExecutorCU)
	}
	return true
}

// admitPooled admits a queued run if it can, and reports whether it did. If the run has to wait for slots, later runs
// may not take them.
func (pp *poolPlanner) admitPooled(p *pool, r *run) bool {
	g, ex := r.group, pp.explainer
	switch unfit := overPool(r.Run, p.Pool); {
	case r.Held || pp.timedOut(r.Run):
		return false
	case unfit != "":
		pp.step(fsm.Step{Op: fsm.OpEvict, Run: r.ID, Reason: unfit})
		return false
	case g.State != model.GroupRunning:
		ex.about(r, RuleGroupState, "group %s is %s", g.Name, g.State)
		return false
	case r.BookedCU > 0 || !pp.due(r.NotBefore):
		ex.about(r, RuleRetry, "attempt %d may start in %s, once the last has stopped", r.Attempt+1, pp.until(r.NotBefore))
		return false
	case g.concurrencyReached() != nil:
		ex.about(r, RuleConcurrency, "%s", overConcurrency(g.concurrencyReached()))
		return false
	case pp.spentBudget(g, r.Run) != nil:
		ex.about(r, RuleBudget, "%s", pp.spentBudget(g, r.Run).Reason())
		return false
	case r.ownerAtConcurrency(0) != nil || r.MinCU() > r.ownerLeft().free():
		ex.overOwner(r, r.MinCU(), needs(r.Run))
		return false
	case slices.Contains(p.stalled, g):
		ex.about(r, RuleGroupMax, "a run ahead of it waits for room under the maximum of group %s", g.Name)
		return false
	case r.Mode == model.ModeJob && (r.DriverCU > pp.quota.free() || g.onGuarantees(r.FirmCU())):
		ex.about(r, RuleEngineMax, "its driver is in its own job, outside the pool, and engine %s has no %d CU left for it", pp.engine.Name, r.DriverCU)
		return false
	}
	// Room under the group's maximum is reclaimed and set aside only for a run whose slots are free.
	free := pp.slotsFree(p, r)
	if r.MinCU() > g.left().soon && (!free || !pp.reclaimInGroup(r)) {
		p.stalled = append(p.stalled, g)
		ex.overGroup(r, needs(r.Run))
		return false
	}
	var tasks []string
	if r.MinCU() > g.left().now {
		ex.about(r, RuleReclaim, "%s, and the room is being freed for it in group %s", needs(r.Run), g.Name)
	} else {
		tasks = pp.takeSlots(p, r)
	}
	if tasks == nil {
		pp.awaitSlots(p, r)
		if free {
			r.use(r.MinCU(), soon)
		}
		return false
	}
	pp.step(fsm.Step{Op: fsm.OpAdmit, Run: r.ID, Tasks: tasks})
	ex.about(r, "", "the run is about to be admitted")
	g.addRuns(1, 0)
	r.addToOwner()
	r.bookInPool(r.MinCU())
	if r.Mode == model.ModeJob {
		g.node.AddFirm(r.FirmCU())
		pp.quota.book(r.DriverCU)
	}
	return true
}

// slotsFree reports whether the slots of a run's minimum are, or are about to be, free for it.
func (pp *poolPlanner) slotsFree(p *pool, r *run) bool {
	return !slices.ContainsFunc(pooledNeeds(r.Run), func(need model.PoolShape) bool {
		set := p.slotsOf(need.Role, need.CU)
		return set.awaited || countOf(set.idle, pp.suits(r))+set.leaving+set.coming < need.Min
	})
}

func (pp *poolPlanner) suits(r *run) func(*model.Task) bool {
	pp.readAvoided(r)
	return func(slot *model.Task) bool { return r.suits(pp.State.Worker(slot.Worker)) }
}

// awaitSlots keeps the shapes that a run needs from the runs behind it.
func (pp *poolPlanner) awaitSlots(p *pool, r *run) {
	for _, need := range pooledNeeds(r.Run) {
		set := p.slotsOf(need.Role, need.CU)
		set.needsCold = set.needsCold || !set.awaited && pp.State.Stamp(p.Pool, r.Group) != p.stamp
		set.awaited = true
	}
}

// reclaimInGroup has the group's other runs give up executors above their minimums, so
// that a run's minimum fits under the group's maximum. Under an ancestor's, the groups above their guarantees give some up too.
func (pp *poolPlanner) reclaimInGroup(r *run) bool {
	engine := pp.quota
	// A lowered maximum takes nothing back.
	if r.group.left().soon < 0 || len(r.group.reclaimable) == 0 && r.group.parent == nil {
		return false
	}
	pp.quota = unlimited
	req := &request{run: r, cu: r.MinCU(), reach: overGuarantee, fromSibling: func(*run) bool { return true }, siblingsFirst: true}
	freed := pp.reclaim(req) == reclaimed
	if freed {
		// The caller books the group's quota. The engine's needs no booking, since the pool has reserved it.
		r.use(-r.MinCU(), soon)
		engine.soon += pp.quota.soon + r.MinCU() - unlimited.soon
	}
	pp.quota = engine
	return freed
}

// takeSlots takes the slots of a run's minimum, all or none.
func (pp *poolPlanner) takeSlots(p *pool, r *run) (tasks []string) {
	var sets []*shapeSlots
	var chosen [][]*model.Task
	ok := true
	for _, need := range pooledNeeds(r.Run) {
		set := p.slotsOf(need.Role, need.CU)
		var slots []*model.Task
		if !set.awaited {
			slots = pp.choose(p, set, r, need.Min)
		}
		if slots == nil {
			if ok && !set.awaited && need.Role == model.RoleExecutor {
				pp.reclaimInPool(p, set, need.Min)
			}
			ok = false
			why := fmt.Sprintf("%d of its %d are in use", set.busy, set.Max)
			if set.awaited {
				why = "runs ahead of it are served first"
			} else if p.State == model.PoolCreating {
				why = "the pool is starting: " + p.progress()
			}
			pp.explainer.about(r, RulePool, "the run needs %s of %d CU from pool %s, and %s", model.Plural(need.Min, string(need.Role)), need.CU, p.Name, why)
		}
		sets, chosen = append(sets, set), append(chosen, slots)
	}
	if !ok {
		return nil
	}
	for i, set := range sets {
		tasks = append(tasks, set.give(chosen[i])...)
	}
	return tasks
}

// reclaimInPool frees slots for a minimum of n, from the runs that have more than
// theirs. It takes nothing unless that is enough.
func (pp *poolPlanner) reclaimInPool(p *pool, set *shapeSlots, n int) {
	n -= len(set.idle) + set.leaving + set.coming + set.returning
	var offered []*victim
	for _, r := range p.runs {
		if n > 0 && r.ExecutorCU == set.CU && r.spare() > 0 && r.growth == nil && r.executors == r.Executors {
			executors := slices.DeleteFunc(pp.tasksOf(r), func(v *victim) bool { return v.Role != model.RoleExecutor })
			offered = append(offered, slices.DeleteFunc(executors[:r.spare()], func(v *victim) bool { return v.cost == inBarrier })...)
		}
	}
	if n <= 0 || len(offered) < n {
		return
	}
	slices.SortStableFunc(offered, func(a, b *victim) int { return cmp.Or(cmp.Compare(a.cost, b.cost), b.depth-a.depth) })
	for _, v := range offered[:n] {
		v.run.executors--
		pp.takeBack(v.run, []string{v.ID}, fmt.Sprintf("another run of pool %s needs its slot", p.Name))
	}
}

// pooledNeeds lists the slots of a run's minimum, with their number in Min.
func pooledNeeds(r *model.Run) (all []model.PoolShape) {
	if r.Mode == model.ModeCluster {
		all = append(all, model.PoolShape{Role: model.RoleDriver, CU: r.DriverCU, Min: 1})
	}
	if r.MinExecutors > 0 {
		all = append(all, model.PoolShape{Role: model.RoleExecutor, CU: r.ExecutorCU, Min: r.MinExecutors})
	}
	return all
}

// choose picks n idle slots for a run, or none. It prefers the warmest slots that the run can use, and then those with
// the least warm-up to lose. If the run cannot use the slots' processes at all, it retires some to make room.
func (pp *poolPlanner) choose(p *pool, set *shapeSlots, r *run, n int) []*model.Task {
	stamp := pp.State.Stamp(p.Pool, r.Group)
	suits := pp.suits(r)
	usable := slices.DeleteFunc(slices.Clone(set.idle), func(slot *model.Task) bool {
		return !suits(slot) || !onlyReserved(slot) && slot.Stamp != stamp || slot.Used() && !pp.State.MayReuse(r.Run, slot)
	})
	if pp.awaitsUsed(set, r, usable, n) {
		return nil
	}
	if len(usable) < n {
		if countOf(set.idle, suits)+set.leaving+set.coming >= n {
			set.needsCold = set.needsCold || stamp != p.stamp
			p.retire(set, n-len(usable)-set.leaving-set.coming, func(slot *model.Task) bool { return suits(slot) && !slices.Contains(usable, slot) })
		}
		return nil
	}
	rank := func(slot *model.Task) int {
		if slot.Used() {
			return math.MinInt32
		}
		if !onlyReserved(slot) && slot.Runtime == r.Runtime && r.Cold[set.Role] == "" {
			return -p.warmth(slot)
		}
		return p.warmth(slot)
	}
	slices.SortStableFunc(usable, func(a, b *model.Task) int { return rank(a) - rank(b) })
	return usable[:n]
}

// give marks idle slots as busy, and returns their IDs.
func (r *shapeSlots) give(slots []*model.Task) (ids []string) {
	for _, slot := range slots {
		ids = append(ids, slot.ID)
		if r.busy++; slot.Warm {
			r.fresh++
		}
	}
	r.idle = slices.DeleteFunc(r.idle, func(slot *model.Task) bool { return slices.Contains(slots, slot) })
	return ids
}

// overPool says why a pool could never hold a run's minimum, if it could not.
func overPool(r *model.Run, p *model.Pool) string {
	if r.ExecutorGPUs > 0 || r.DriverGPUs > 0 && r.Mode == model.ModeCluster {
		return fmt.Sprintf("the run asks for GPUs, and the slots of pool %s have none", p.Name)
	}
	if len(pooledNeeds(r)) == 0 {
		return fmt.Sprintf("the run's driver is in its own job and it has no executors, so it has no use for pool %s", p.Name)
	}
	for _, need := range pooledNeeds(r) {
		switch shape := p.Shape(need.Role, need.CU); {
		case shape.Max == 0:
			var shapes []string
			for _, s := range p.Shapes {
				shapes = append(shapes, fmt.Sprintf("%s of %d CU", s.Role, s.CU))
			}
			return fmt.Sprintf("pool %s has no %s of %d CU; its shapes are: %s", p.Name, need.Role, need.CU, strings.Join(shapes, ", "))
		case need.Min > shape.Max:
			return fmt.Sprintf("the run needs %s of %d CU, and pool %s has %d at most", model.Plural(need.Min, string(need.Role)), need.CU, p.Name, shape.Max)
		}
	}
	return ""
}
