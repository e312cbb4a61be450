package plan

import (
	"slices"
	"time"

	"github.com/sparkyard/sparkyard/fsm/model"
)

// reusePause is how long a slot that may serve its owner again stands in for a warm one, from when a run takes it and
// from when that run leaves it. Runs that follow each other thus cause no warm-up, and other owners still get warm slots.
const reusePause = time.Minute

// readReusable counts a run's task that may become an idle slot.
func (pp *poolPlanner) readReusable(set *shapeSlots, task *model.Task) {
	if task.Returning() || !pp.due(task.BookedAt.Add(reusePause)) {
		set.fresh++
	}
	if task.Returning() && pp.State.Run(task.Run).State == model.RunSucceeded && !pp.due(task.Since.Add(model.ReturnTimeout)) {
		set.comingBack = append(set.comingBack, task)
	}
}

// worn reports whether an idle slot has served a run, and is to serve no other.
func (pp *poolPlanner) worn(p *pool, slot *model.Task) bool {
	return slot.Used() && (p.outdated(slot) || pp.State.WhyRetire(slot) != "" || pp.due(slot.Since.Add(model.UsedSlotTimeout)))
}

// awaitsUsed reports whether a run that needs n slots should wait for one that the last run is just leaving. An
// executor does so a moment after its run has ended, and so after the owner's next run may have arrived.
func (pp *poolPlanner) awaitsUsed(set *shapeSlots, r *run, usable []*model.Task, n int) bool {
	return countOf(usable, (*model.Task).Used) < n &&
		slices.ContainsFunc(set.comingBack, func(task *model.Task) bool { return pp.State.MayReuse(r.Run, task) })
}

// setUsedAside takes the used slots out of a set until the returned function is called. They serve one owner only, so
// the pool's minimum of warm slots is kept among the others.
func (pp *poolPlanner) setUsedAside(set *shapeSlots) (putBack func()) {
	var used []*model.Task
	set.idle = slices.DeleteFunc(set.idle, func(slot *model.Task) bool {
		if slot.Used() {
			used = append(used, slot)
		}
		return slot.Used()
	})
	set.fresh += countOf(used, func(slot *model.Task) bool { return !pp.due(slot.Since.Add(reusePause)) })
	return func() { set.idle = append(set.idle, used...) }
}
