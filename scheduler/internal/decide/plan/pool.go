package plan

import (
	"fmt"
	"slices"
	"time"

	"github.com/sparkyard/sparkyard/fsm"
	"github.com/sparkyard/sparkyard/fsm/model"
)

// maxSlotFailures is how many slots may fail in a row before a pool that is not warm gives up.
const maxSlotFailures = 4

// pool is a pool as it will be once the steps decided so far are applied.
type pool struct {
	*model.Pool
	// runtime and stamp are what a slot that is warmed now gets.
	runtime, stamp string
	// sets has one entry for each of the pool's shapes, and then for shapes that it no longer has.
	sets []*shapeSlots
	// runs are the admitted ones.
	runs []*run
	// stalled groups have a queued run that waits for room under their maximum. Their later runs must not pass it.
	stalled []*group
	adjust  fsm.AdjustSlots
}

// shapeSlots is a pool's slots of one shape.
type shapeSlots struct {
	model.PoolShape
	// idle slots are free for runs. leaving ones are stopping, and will be booked again.
	idle          []*model.Task
	busy, leaving int
	// returning counts the busy slots whose tasks are on their way out.
	returning int
	// coming counts the slots for which this cycle has found room.
	coming int
	// fresh counts the busy slots whose warm start has only just begun.
	fresh int
	// comingBack are the tasks of finished runs that are about to become idle slots again.
	comingBack []*model.Task
	// queued counts the slots that the runs in the queue need, and could use warm.
	queued int
	// awaited is set if a run waits for this shape, and needsCold if that run cannot use the pool's warm processes.
	awaited, needsCold bool
}

func (r *shapeSlots) booked() int { return len(r.idle) + r.busy + r.leaving }

// least is how many idle slots must be warm for the pool to be ready.
func (r *shapeSlots) least() int { return min(r.Min, r.booked()-r.busy) }

// target is how many idle slots should be warm. For a queue that is more than the minimum, unless the minimum is 0.
func (r *shapeSlots) target() int {
	if r.Min == 0 {
		return 0
	}
	return min(max(r.Min, r.queued), r.booked()-r.busy)
}

func (p *pool) slotsOf(role model.Role, cu int) *shapeSlots {
	i := slices.IndexFunc(p.sets, func(r *shapeSlots) bool { return r.Role == role && r.CU == cu })
	if i < 0 {
		i, p.sets = len(p.sets), append(p.sets, &shapeSlots{PoolShape: p.Shape(role, cu)})
	}
	return p.sets[i]
}

// current reports whether a slot has a process with the pool's present runtime and template.
func (p *pool) current(slot *model.Task) bool {
	return slot.State != model.TaskReserved && slot.Runtime == p.runtime && slot.Stamp == p.stamp
}

func (p *pool) outdated(slot *model.Task) bool {
	return slot.State != model.TaskReserved && !p.current(slot)
}

func (p *pool) ready(slot *model.Task) bool { return slot.Warm && p.current(slot) }

func onlyReserved(slot *model.Task) bool { return slot.State == model.TaskReserved }

func countOf(slots []*model.Task, match func(*model.Task) bool) (n int) {
	for _, slot := range slots {
		if match(slot) {
			n++
		}
	}
	return n
}

// poolsByEngine leaves out the pools that have nothing to do until a user says so.
func poolsByEngine(state *fsm.State) map[string][]*model.Pool {
	var engines map[string][]*model.Pool
	for p := range state.Pools() {
		if p.Reserves() || p.InUse() || p.Tally.BookedCU > 0 || len(p.Schedule.Windows) > 0 {
			if engines == nil {
				engines = map[string][]*model.Pool{}
			}
			engines[p.Engine] = append(engines[p.Engine], p)
		}
	}
	return engines
}

// poolPlanner is the phase of a cycle that starts and stops pools, fills them with slots, and serves their runs.
type poolPlanner struct {
	*cycle
	// foundCU is the room that this cycle has found for new slots.
	foundCU quota
}

// planPools comes before the sharing of the engine, since what pools reserve is not shared.
func planPools(c *cycle, records []*model.Pool) {
	if len(records) == 0 {
		return
	}
	pp := &poolPlanner{cycle: c}
	runtime, _ := ChooseRuntime(pp.State, pp.engine, pp.engine.Runtime) // With none, no worker suits a slot.
	live := map[string][]*model.Run{}
	for _, r := range pp.live {
		if r.Pool != "" && r.State.Active() {
			live[r.Pool] = append(live[r.Pool], r)
		}
	}
	for _, record := range records {
		if pp.switchPool(record) {
			continue
		}
		p := pp.readPool(record, runtime)
		pp.bookSlots(p)
		pp.servePool(p, live[p.Name])
		pp.refill(p)
		if t := &p.adjust; len(t.Book)+len(t.Warm)+len(t.Retire) > 0 {
			pp.command(t)
		} else {
			pp.advance(p)
		}
	}
}

// switchPool starts or stops a pool whose time has come, and reports whether it did.
func (pp *poolPlanner) switchPool(p *model.Pool) bool {
	move := &fsm.MovePool{Pool: p.Name, Planned: true}
	if len(p.Schedule.Windows) > 0 && p.State != model.PoolDeleting {
		now := periodAt(p.Schedule, pp.now)
		if !now.until.IsZero() {
			pp.due(now.until)
		}
		if now.since.After(p.ScheduledAt) {
			move.To, move.Reason, move.ScheduledAt = model.PoolStopping, "it is outside its windows", now.since
			if now.open {
				move.To, move.Reason = model.PoolCreating, "a window opened"
			}
		}
	}
	switch at := idleEnd(p); {
	case move.To != "":
	case !p.Reserves() && pp.hasQueue(p):
		move.To, move.Reason = model.PoolCreating, "a run waits for it"
	case !at.IsZero() && pp.due(at):
		move.To, move.Reason, move.IdleSince = model.PoolStopping, fmt.Sprintf("it was idle for %s", p.IdleTimeout), p.UsedAt
	default:
		return false
	}
	pp.command(move)
	return true
}

// hasQueue leaves out the runs that are held after a restore. They stay queued when the pool fails, and would restart
// it for ever.
func (pp *poolPlanner) hasQueue(p *model.Pool) bool {
	for range pp.State.PoolQueue(p.Name) {
		return true
	}
	return false
}

// idleEnd is when a pool stops if no run comes, or zero.
func idleEnd(p *model.Pool) time.Time {
	if p.IdleTimeout == 0 || p.InUse() || !p.State.Started() || p.State == model.PoolCreating {
		return time.Time{}
	}
	return p.UsedAt.Add(p.IdleTimeout)
}

func (pp *poolPlanner) readPool(record *model.Pool, runtime string) *pool {
	p := &pool{Pool: record, runtime: runtime, stamp: pp.State.Stamp(record, ""), adjust: fsm.AdjustSlots{Pool: record.Name, Runtime: runtime}}
	for _, shape := range record.Shapes {
		if runtime != "" && !model.TestedSpark(runtime) {
			// A rehearsal might leave traces in a Spark that is not known, so its slots are only reserved.
			shape.Min = 0
		}
		p.sets = append(p.sets, &shapeSlots{PoolShape: shape})
	}
	for task := range pp.State.PoolTasks(p.Name) {
		r := p.slotsOf(task.Role, task.CU)
		switch {
		case !task.Idle():
			if r.busy++; task.State == model.TaskStopping || drainsSoon(task) {
				r.returning++
			}
			if task.Reusable {
				pp.readReusable(r, task)
			} else if task.Warm && task.State != model.TaskStopping && !pp.due(task.BookedAt.Add(refillPause)) {
				r.fresh++
			}
		case task.State == model.TaskStopping:
			r.leaving++
		case !p.Reserves() || !p.mayStay(pp.State.Worker(task.Worker), task) || pp.worn(p, task):
			r.leaving++
			p.adjust.Retire = append(p.adjust.Retire, task.ID)
		default:
			r.idle = append(r.idle, task)
		}
	}
	return p
}

// mayStay reports whether an idle slot may stay on its worker. If the worker lacks the pool's runtime, a slot with a
// process counts as outdated, and is replaced in its turn.
func (p *pool) mayStay(w *model.Worker, slot *model.Task) bool {
	_, offered := w.Runtime(p.runtime)
	return w.Hosts(p.Pool) && (offered || p.outdated(slot))
}

// advance changes the state of a started pool to match its slots.
func (pp *poolPlanner) advance(p *pool) {
	complete, outdated, warm := true, false, 0
	for _, r := range p.sets {
		ready := countOf(r.idle, p.ready)
		warm += countOf(r.idle, func(slot *model.Task) bool { return slot.Warm })
		complete = complete && ready >= r.least() && r.booked() >= min(r.Max, max(1, r.Min))
		outdated = outdated || slices.ContainsFunc(r.idle, p.outdated)
	}
	move := &fsm.MovePool{Pool: p.Name, Planned: true, Reason: p.Reason}
	switch {
	case !p.State.Started():
		return
	case p.Failures >= maxSlotFailures && (p.State == model.PoolCreating || warm == 0):
		move.To, move.Reason = model.PoolFailed, fmt.Sprintf("%d slots failed in a row; the last: %s", p.Failures, p.Failure)
	case p.State == model.PoolActive && outdated:
		move.To, move.Reason = model.PoolUpdating, "its idle slots are being replaced with ones for Spark "+p.runtime+" and its present template"
	case p.State == model.PoolCreating && (complete || len(p.runs) > 0):
		move.To = model.PoolActive
	case p.State == model.PoolUpdating && !outdated && (complete || p.InUse()):
		move.To, move.Reason = model.PoolActive, "it has been updated"
	default:
		return
	}
	pp.command(move)
}
