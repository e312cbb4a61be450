package plan

import (
	"cmp"
	"time"

	"github.com/sparkyard/sparkyard/fsm/model"
)

const (
	// backfillWindow is how long later runs may pass one that does not fit.
	backfillWindow = time.Minute
	// preemptDelay is how long a queued run waits for room before it has another preempted: about what a driver takes
	// to start. On a busy engine some run often ends by then, and no work is lost.
	preemptDelay = 10 * time.Second
)

// setAside keeps later runs from being admitted, so that room builds up for one that waits. It does not apply to
// further executors, since the waiting run can reclaim those.
type setAside struct {
	run *run
	// why completes a sentence about the run.
	why string
	// until is when run-time limits will have freed the room, or zero if they do not say. It is valid once known.
	until time.Time
	known bool
}

// waitsSince is when a queued run could first have been admitted.
func waitsSince(r *model.Run) time.Time {
	if r.NotBefore.After(r.QueuedAt) {
		return r.NotBefore
	}
	return r.QueuedAt
}

func overdueFrom(r *model.Run) time.Time { return waitsSince(r).Add(backfillWindow) }

// preemptsFrom is when a queued run may have others preempted. It is within ReclaimTimeout, by which a group is
// promised its guarantee, and at once if the wait could make the run reach its queue timeout.
func (sh *sharing) preemptsFrom(r *run) time.Time {
	waited := waitsSince(r.Run).Add(min(preemptDelay, sh.ReclaimTimeout))
	if r.QueueTimeout > 0 && r.QueuedAt.Add(r.QueueTimeout).Before(waited.Add(sh.ReclaimTimeout)) {
		return waitsSince(r.Run)
	}
	return waited
}

func (sh *sharing) overdue(r *run) bool { return !sh.Now.Before(overdueFrom(r.Run)) }

// setAsideFor sets capacity aside for a queued run whose request failed, if it is overdue or has priority.
func (sh *sharing) setAsideFor(req *request, own serviceLevel) {
	r, g := req.run, req.run.group
	overdue := sh.due(overdueFrom(r.Run)) && g.setAside == nil
	// Setting capacity aside is of no use while the workers that the run needs are unavailable.
	if !overdue && (g.precedence != nil || !sh.crowdedOut(r)) || !sh.fitsWhenIdle(r) {
		return
	}
	if !overdue {
		g.precedence = &setAside{run: r, why: "has a higher priority"}
		return
	}
	b := &setAside{run: r, why: "has waited " + backfillWindow.String() + " or more"}
	g.setAside = b
	// Other groups are not stopped for a run that its own group's maximum blocks, or that needs their guarantees.
	if own == borrowing || g.minimums+req.cu > g.limit || req.cu > promisable(sh.State, g.Group, sh.unguaranteed()) {
		return
	}
	// Nor are groups outside an ancestor whose maximum blocks it.
	if top := blockingAncestor(r); top != nil {
		b.applyUpTo(top)
		return
	}
	if sh.setAside != nil {
		return
	}
	elsewhere := false
	for _, w := range sh.workers().usable {
		if w.setAside == nil && w.Suits(r.Run) && w.whole().holds(req.hardest()) {
			w.setAside = b
		}
		elsewhere = elsewhere || w.setAside == nil
	}
	if !elsewhere || req.cu > sh.quota.soon || g.onGuarantees(r.FirmCU()) {
		sh.setAside = b
		b.applyUpTo(g.branchOf(nil))
	}
}

// blockingAncestor returns the highest ancestor whose maximum has no room for a queued run until other runs end, or nil.
func blockingAncestor(r *run) (top *group) {
	firm := r.group.node.Commitment(r.FirmCU())
	for p := range r.group.parent.andAncestors {
		if p.minimums+r.MinCU() > p.limit || !p.node.CanCommit(firm) {
			top = p
		}
		firm = p.node.Commitment(firm)
	}
	return top
}

// applyUpTo sets capacity aside in the ancestors of the waiting run's group, as far as top.
func (b *setAside) applyUpTo(top *group) {
	for g := b.run.group; g != top.parent; g = g.parent {
		g.setAside = cmp.Or(g.setAside, b)
	}
}

// keepLastPlaces keeps the last place under each parent's max_concurrency for the next run of the group that has waited
// longest, once that is overdue. Otherwise a sister team within its guarantee could take every place that comes free.
func (sh *sharing) keepLastPlaces() {
	if !sh.nested {
		return
	}
	seen := map[*group]bool{}
	for _, r := range sh.queued {
		if seen[r.group] || r.MinCU() > r.ownerLeft().soon {
			continue
		}
		seen[r.group] = true
		for p := range r.group.parent.andAncestors {
			if p.MaxConcurrency > 0 && sh.due(overdueFrom(r.Run)) && (p.lastPlace == nil || waitedLonger(r, p.lastPlace.run)) {
				p.lastPlace = &setAside{run: r, why: "has waited " + backfillWindow.String() + " or more"}
			}
		}
	}
}

func waitedLonger(a, b *run) bool {
	return cmp.Or(waitsSince(a.Run).Compare(waitsSince(b.Run)), bySeq(a.Run, b.Run)) < 0
}

// crowdedOut reports whether only its group's runs of a lower priority keep a queued run from fitting within the
// group's guarantee. If more of those could pass it, they could keep it out for ever.
func (sh *sharing) crowdedOut(r *run) bool {
	g := r.group
	over := g.minimums + r.MinCU() - g.MinCU
	if over <= 0 || r.MinCU() > g.MinCU || g.sharesFairly() {
		return false
	}
	lower := g.settled.below(r.Priority)
	for _, sibling := range g.admitted {
		if sibling.Priority < r.Priority && !sibling.gone {
			lower += sibling.MinCU()
		}
	}
	// The ceiling may be above what the workers offer.
	lacking := sh.engine.MaxCU - sh.totals.ReservedCU - sh.capacity()
	return lower >= over && min(g.left().soon, sh.quota.soon-lacking)+lower >= r.MinCU()
}

func (sh *sharing) unguaranteed() int {
	return sh.engine.MaxCU - sh.guaranteedCU - sh.totals.ReservedCU
}

// fitsWhenIdle reports whether the usable workers could hold a run's minimum.
func (sh *sharing) fitsWhenIdle(r *run) bool {
	p, driverTask := packing{shape: unplaced(r.Run)}, sh.driverTask(r.Run)
	for _, w := range sh.workers().usable {
		if p.fits() {
			break
		}
		if w.Suits(r.Run) {
			p.add(roomBeside(driverTask, w.Worker, w.whole()))
		}
	}
	return p.fits()
}

// setAsideAgainst finds what keeps a run off all workers, if anything. Within its guarantee, only its own group can, and
// within an ancestor's guarantee only the groups below that ancestor.
func (sh *sharing) setAsideAgainst(r *run, own serviceLevel) *setAside {
	for p := range r.group.parent.andAncestors {
		if b := p.lastPlace; b != nil && b.run != r && !b.run.served && r.group.Type != model.GroupSQL && p.atConcurrency(p.active+1) {
			return b
		}
	}
	switch g := r.group; {
	case sh.blocks(g.setAside, r):
		return g.setAside
	case g.precedence != nil && r.Priority < g.precedence.run.Priority && sh.blocks(g.precedence, r):
		return g.precedence
	case own == guaranteed:
		return nil
	}
	for p := range r.group.parent.andAncestors {
		if sh.blocks(p.setAside, r) {
			return p.setAside
		}
		if p == r.cover {
			return nil
		}
	}
	if sh.blocks(sh.setAside, r) {
		return sh.setAside
	}
	return nil
}

// blocks reports whether a setAside applies to a run. It does not if the run's time limit ends soon enough.
func (sh *sharing) blocks(b *setAside, r *run) bool {
	if b == nil {
		return false
	}
	limit := timeLimit(r.Run, r.group.Group)
	if limit == 0 {
		return true
	}
	if !b.known {
		b.until, b.known = sh.forecast([]*model.Run{b.run.Run}, timeLimit), true
	}
	return sh.Now.Add(limit).After(b.until)
}
