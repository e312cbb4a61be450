package plan

import (
	"cmp"
	"iter"
	"maps"
	"slices"
	"time"

	"github.com/sparkyard/sparkyard/fsm/model"
)

// victimClass orders what could be taken for a request. A class is used only if earlier ones free too little.
type victimClass int

const (
	// unwanted executors are idle, and more than their Spark asks for. Any request may take them.
	unwanted victimClass = iota
	// siblingFirst and siblingNext are executors of other runs in the requester's own group.
	siblingFirst
	// overShare executors belong to a group that has booked more than its share.
	overShare
	// ancestorOverShare executors belong to a group within its share, below an ancestor that has booked more than its own.
	ancestorOverShare
	siblingNext
	// overGuarantee executors belong to a group that has booked more than its minimum.
	overGuarantee
	// wholeRun is a preemptible run whose minimum is on borrowed CUs.
	wholeRun
	// waitingDriver belongs to a queued run in job mode.
	waitingDriver
	// untouchable is everything else.
	untouchable
)

// cost is what losing an executor costs its run.
type cost int

const (
	notStarted cost = iota
	idle
	holdsData
	busy
	// unknown is an executor of a run that has no report.
	unknown
	// heavy has too much shuffle output to move in time, or is the last that could take its run's. It would lose finished
	// work. A busy one loses none.
	heavy
	// inBarrier is one without which a whole barrier stage would start again.
	inBarrier
)

func (r *run) costOf(task *model.Task) cost {
	load, reported := r.report.Executors[task.Number]
	switch {
	case task.State != model.TaskRunning:
		return notStarted
	case r.report.Executors == nil:
		return unknown
	case !reported:
		// It had not registered at the last report, so at most it has begun its first tasks.
		return busy
	}
	return load.cost()
}

func (l Load) cost() cost {
	switch {
	case l.Barrier:
		return inBarrier
	case l.Tasks > 0:
		return busy
	case l.ShuffleBytes+l.CachedBytes > 0:
		return holdsData
	}
	return idle
}

// victim is a task that could be taken.
type victim struct {
	*model.Task
	run *run
	// on is nil for a worker that takes no new tasks.
	on   *worker
	cost cost
	// depth is the CUs that its run has left once the run's cheaper executors have gone.
	depth int
	taken bool
}

// migrationRate is a cautious guess at the bytes a second that a decommissioning executor moves.
const migrationRate = 50e6

// Heavy reports whether an executor holds more shuffle output than it is likely to move in a time.
func (l Load) Heavy(within time.Duration) bool {
	return float64(l.ShuffleBytes) > migrationRate*within.Seconds()
}

// victims lists an engine's tasks in the order in which they are taken.
type victims struct {
	executors, preemptible, waiting []*victim
	byRun                           map[*run][]*victim
}

func (c *cycle) listVictims() *victims {
	if c.victims != nil {
		return c.victims
	}
	all := &victims{byRun: map[*run][]*victim{}}
	// The runs that have least to lose come first: low priority, then recent.
	runs := slices.Concat(c.reclaimable, slices.Collect(maps.Values(c.withDriver)))
	slices.SortFunc(runs, func(a, b *run) int {
		return cmp.Or(cmp.Compare(a.Priority, b.Priority), b.AdmittedAt.Compare(a.AdmittedAt), cmp.Compare(b.Seq, a.Seq))
	})
	for _, r := range runs {
		tasks := c.tasksOf(r)
		all.byRun[r] = tasks
		if !r.State.Active() {
			all.waiting = append(all.waiting, tasks...)
			continue
		}
		if r.Preemptible {
			all.preemptible = append(all.preemptible, tasks...)
		}
		for _, v := range tasks {
			if v.Role == model.RoleExecutor && r.spare() > 0 {
				all.executors = append(all.executors, v)
			}
		}
	}
	slices.SortStableFunc(all.executors, func(a, b *victim) int {
		return cmp.Or(cmp.Compare(a.cost, b.cost), cmp.Compare(a.run.Priority, b.run.Priority), b.depth-a.depth)
	})
	c.victims = all
	return all
}

// tasksOf lists a run's tasks that are not leaving, cheapest first.
func (c *cycle) tasksOf(r *run) []*victim {
	var tasks []*victim
	for task := range c.State.RunTasks(r.ID) {
		if (task.State.Serving() || task.State == model.TaskWaiting) && c.leavingTasks[task.ID] == nil {
			v := &victim{Task: task, run: r, on: c.workers().byID(task.Worker), cost: r.costOf(task)}
			if task.Role == model.RoleExecutor && v.cost != inBarrier && r.report.Executors[task.Number].Heavy(c.ReclaimTimeout) {
				v.cost = heavy
			}
			tasks = append(tasks, v)
		}
	}
	slices.SortFunc(tasks, func(a, b *victim) int {
		x, y := r.report.Executors[a.Number], r.report.Executors[b.Number]
		return cmp.Or(cmp.Compare(a.cost, b.cost), cmp.Compare(x.ShuffleBytes+x.CachedBytes, y.ShuffleBytes+y.CachedBytes),
			x.Tasks-y.Tasks, b.Number-a.Number, cmp.Compare(a.Role, b.Role))
	})
	tasks = r.keepPeerLast(tasks)
	depth := r.bookedSoon()
	for _, v := range tasks {
		if v.depth = depth; v.Role == model.RoleExecutor {
			depth -= v.CU
		}
	}
	return tasks
}

// keepPeerLast makes the costliest of a run's registered executors heavy, if the run has shuffle output. The others hand
// their output to it, and an executor that is still starting cannot take its place.
func (r *run) keepPeerLast(tasks []*victim) []*victim {
	peer := -1
	for i, v := range tasks {
		if _, registered := r.report.Executors[v.Number]; registered && v.Role == model.RoleExecutor {
			peer = i
		}
	}
	if peer < 0 || !r.report.holdsShuffle() || tasks[peer].cost >= heavy {
		return tasks
	}
	v := tasks[peer]
	v.cost = heavy
	return append(slices.Delete(tasks, peer, peer+1), v)
}

// mayLose reports whether a run can lose anything to a request.
func (r *run) mayLose(req *request) bool { return r != req.run && !r.gone && r.growth == nil }

// classOf is the class of a run's executors for a request, as things stand.
func (req *request) classOf(r *run) victimClass {
	g := r.group
	switch {
	case !r.mayLose(req) || r.spare() == 0:
	case g == req.run.group:
		if req.fromSibling == nil || !req.fromSibling(r) {
			break
		}
		if req.siblingsFirst {
			return siblingFirst
		}
		return siblingNext
	default:
		return req.classInOtherGroup(r)
	}
	return untouchable
}

// classInOtherGroup compares the two branches of the tree, from the groups up to where they meet. No group on the
// losing branch may fall below its guarantee, and shares count only if the gaining branch stays within its own.
func (req *request) classInOtherGroup(r *run) victimClass {
	guaranteed, reach := req.rightsAgainst(r.group)
	own, top, allOver := req.run.group, r.group, true
	for g := r.group; g != nil && !own.under(g); g = g.parent {
		if g.bookedSoon() <= g.MinCU || !guaranteed && g.bookedSoon()-r.ExecutorCU < g.MinCU {
			return untouchable
		}
		top, allOver = g, allOver && g.bookedSoon() > g.share
	}
	byShare := reach >= overShare && top.bookedSoon() > top.share
	for p := own.parent; byShare && p != top.parent; p = p.parent {
		// An executor that took its branch above the share would be taken back in turn. A run's minimum would not.
		byShare = p.bookedSoon()+req.cu <= p.share || !req.run.State.Active() && p.bookedSoon() < p.share
	}
	switch {
	case byShare && allOver:
		return overShare
	case byShare:
		return ancestorOverShare
	case reach >= overGuarantee:
		return overGuarantee
	}
	return untouchable
}

// restores reports whether a request is for the minimum of a run that is admitted already.
func (req *request) restores() bool {
	return req.run.State.Active() && req.run.executors < req.run.MinExecutors
}

func (req *request) hasUnwanted(r *run) bool { return r.mayLose(req) && r.executors > r.keep }

func (req *request) preempts(r *run) bool {
	_, reach := req.rightsAgainst(r.group)
	if reach < wholeRun || !r.Preemptible || !r.mayLose(req) || r.group == req.run.group || r.group.minBooked <= r.group.MinCU {
		return false
	}
	for p := r.group.parent; p != nil && !req.run.group.under(p); p = p.parent {
		if p.bookedSoon() <= p.MinCU {
			return false
		}
	}
	return true
}

// mayEvict spares a waiting driver whose run came earlier in the order, unless nothing else would help.
func (t *trial) mayEvict(r *run) bool {
	req := t.request
	return req.evicts && r.mayLose(req) && !r.served && (!r.tried || req.guaranteed || t.minBooked == 0)
}

// allows reports whether a task may be taken in a class, as things stand.
func (t *trial) allows(v *victim, class victimClass) bool {
	guaranteed, _ := t.request.rightsAgainst(v.run.group)
	switch req := t.request; {
	case v.taken:
		return false
	// Only another group's right, or a run's minimum, is worth running finished tasks again.
	case v.cost == heavy && (class == unwanted || v.run.group == req.run.group && req.run.executors >= req.run.MinExecutors):
		return false
	// On an engine that can add workers, a share is not worth it either, until a queued run has waited too long.
	case v.cost == heavy && t.engine.Grows() && !guaranteed && !req.restores() && (req.run.State.Active() || t.Now.Before(overdueFrom(req.run.Run))):
		return false
	// A barrier stage gives way only to what was promised: another group's guarantee, or an admitted run's minimum.
	case v.cost == inBarrier && (!guaranteed || v.run.group == req.run.group) && !req.restores():
		return false
	case class == unwanted:
		return v.cost < busy && req.hasUnwanted(v.run)
	case class == wholeRun:
		return req.preempts(v.run)
	case class == waitingDriver:
		return t.mayEvict(v.run)
	}
	return t.request.classOf(v.run) <= class
}

// classes finds the classes in which a request might find victims. It reads only runs, not their tasks.
func (c *cycle) classes(req *request) (found [untouchable + 1]bool) {
	if req.cu > req.run.group.quota.soon && len(req.run.group.reclaimable) == 0 {
		return found
	}
	for _, r := range c.reclaimable {
		r.class = req.classOf(r)
		found[r.class] = true
		found[ancestorOverShare] = found[ancestorOverShare] || r.class == overShare && r.group.parent != nil
		found[unwanted] = found[unwanted] || req.hasUnwanted(r)
		found[wholeRun] = found[wholeRun] || req.preempts(r)
	}
	// A group that is above its share may fall to it while the request is served.
	found[overGuarantee] = found[overGuarantee] || (found[overShare] || found[ancestorOverShare]) && req.reach >= overGuarantee
	found[waitingDriver] = req.evicts && len(c.withDriver) > 0
	found[untouchable] = false
	return found
}

// candidates yields the tasks that a request may take, class by class.
func (t *trial) candidates() iter.Seq2[*victim, victimClass] {
	return func(yield func(*victim, victimClass) bool) {
		all := t.listVictims()
		for class := range untouchable {
			list := all.executors
			switch {
			case !t.open[class]:
				continue
			case class == wholeRun:
				list = all.preemptible
			case class == waitingDriver:
				list = all.waiting
			}
			for _, v := range list {
				if v.taken || class > unwanted && class < wholeRun && v.run.class > class {
					continue
				}
				if t.allows(v, class) && !yield(v, class) {
					return
				}
			}
		}
	}
}
