package plan

import (
	"time"

	"github.com/sparkyard/sparkyard/fsm/model"
)

// patience is how long later runs may pass one that does not fit.
const patience = time.Minute

// bar keeps later runs from being admitted, so that room builds up for one that has waited
// too long, or that has precedence. Further executors pass it, since that run can take them back.
type bar struct {
	run *run
	// until is when run-time limits will have made the room, or zero if they do not say.
	until time.Time
	known bool
}

func holdsFrom(r *model.Run) time.Time {
	if r.NotBefore.After(r.QueuedAt) {
		return r.NotBefore.Add(patience)
	}
	return r.QueuedAt.Add(patience)
}

func (c *cycle) overdue(r *run) bool { return !c.Now.Before(holdsFrom(r.Run)) }

// holdFor sets the bars for a queued run whose claim failed.
func (c *cycle) holdFor(k *claim, own standing) {
	r, g := k.run, k.run.group
	overdue := c.due(holdsFrom(r.Run)) && g.bar == nil
	// Holding is of no use while the workers that the run needs are away.
	if !overdue && (g.precedence != nil || !g.crowdsOut(r)) || !c.fitsWhenIdle(r) {
		return
	}
	b := &bar{run: r}
	if !overdue {
		g.precedence = b
		return
	}
	g.bar = b
	// Other groups owe nothing to a run that its own group blocks, or that needs their guarantees.
	if own == borrowing || c.bar != nil || g.minimums+k.cu > g.limit || k.cu > g.MinCU+c.unguaranteed() {
		return
	}
	elsewhere := false
	for _, w := range c.workers().usable {
		if w.bar == nil && w.Suits(r.Run) && w.whole().holds(k.hardest()) {
			w.bar = b
		}
		elsewhere = elsewhere || w.bar == nil
	}
	if !elsewhere || k.cu > c.quota.soon || c.onGuarantees(g, r.FirmCU()) {
		c.bar = b
	}
}

// crowdsOut reports whether only runs of a lower priority keep a queued run from the group's
// guarantee. If more of those could pass it, they would take turns at doing so.
func (g *group) crowdsOut(r *run) bool {
	if r.MinCU() > g.MinCU {
		return false
	}
	over := g.minimums + r.MinCU() - g.MinCU
	lower := 0
	for _, sibling := range g.admitted {
		if sibling.Priority < r.Priority && !sibling.gone {
			lower += sibling.MinCU()
		}
	}
	return over > 0 && over <= lower
}

func (c *cycle) unguaranteed() int { return c.engine.MaxCU - c.guaranteedCU - c.totals.ReservedCU }

// fitsWhenIdle reports whether the usable workers could hold a run's minimum.
func (c *cycle) fitsWhenIdle(r *run) bool {
	p, seat := packing{shape: unplaced(r.Run)}, c.seat(r.Run)
	for _, w := range c.workers().usable {
		if p.fits() {
			break
		}
		if w.Suits(r.Run) {
			p.add(beside(seat, w.Worker, w.whole()))
		}
	}
	return p.fits()
}

// barTo finds what bars a run from all workers. Only its own group can keep it from its guarantee.
func (c *cycle) barTo(r *run, own standing) *bar {
	switch g := r.group; {
	case c.stops(g.bar, r):
		return g.bar
	case g.precedence != nil && r.Priority < g.precedence.run.Priority && c.stops(g.precedence, r):
		return g.precedence
	case own != guaranteed && c.stops(c.bar, r):
		return c.bar
	}
	return nil
}

// stops reports whether a bar applies to a run. One that is sure to end in time passes.
func (c *cycle) stops(b *bar, r *run) bool {
	if b == nil {
		return false
	}
	limit := timeLimit(r.Run, r.group.Group)
	if limit == 0 {
		return true
	}
	if !b.known {
		b.until, b.known = c.forecast([]*model.Run{b.run.Run}, timeLimit), true
	}
	return c.Now.Add(limit).After(b.until)
}
