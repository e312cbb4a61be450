package plan

import (
	"math"
	"slices"
	"time"

	"github.com/sparkyard/sparkyard/fsm"
	"github.com/sparkyard/sparkyard/fsm/model"
)

const (
	// refillPause delays the replacement of a warm slot that a run has taken, unless the run ends first. A rehearsal
	// gives way to runs, but starting its Nomad job would slow that run's first result.
	refillPause = 2 * time.Second
	// failurePause is the wait for each slot that has failed in a row, up to maxFailurePause.
	failurePause    = 3 * time.Second
	maxFailurePause = time.Minute
	// maxPatched bounds the slots of one shape that are replaced at a time.
	maxPatched = 10
)

// unlimited is a quota that never runs out.
var unlimited = newQuota(math.MaxInt32)

// refill retires the slots that a pool has too many of, and warms those that it lacks.
func (pp *poolPlanner) refill(p *pool) {
	mayWarm := p.State.Started() && (p.Failures == 0 || pp.due(p.FailedAt.Add(min(time.Duration(p.Failures)*failurePause, maxFailurePause))))
	for _, r := range p.sets {
		// The least warm slots are retired first.
		slices.SortStableFunc(r.idle, func(a, b *model.Task) int { return p.warmth(a) - p.warmth(b) })
		p.retire(r, len(r.idle)+r.busy-r.Max, func(*model.Task) bool { return true })
		putBack := pp.setUsedAside(r)
		p.retire(r, countOf(r.idle, p.current)-r.target(), p.current)
		p.retire(r, countOf(r.idle, p.ready)+countOf(r.idle, p.outdated)-r.target(), p.outdated)
		if mayWarm && !r.needsCold {
			p.warm(r)
		}
		putBack()
	}
}

// warmth ranks idle slots by the work that has gone into warming them.
func (p *pool) warmth(slot *model.Task) int {
	switch {
	case onlyReserved(slot):
		return 0
	case p.outdated(slot):
		return 1
	case !slot.Warm:
		return 2
	}
	return 3
}

// retire lets go of the first n idle slots that match.
func (p *pool) retire(r *shapeSlots, n int, match func(*model.Task) bool) {
	r.idle = slices.DeleteFunc(r.idle, func(slot *model.Task) bool {
		if n <= 0 || !match(slot) {
			return false
		}
		n--
		r.leaving++
		p.adjust.Retire = append(p.adjust.Retire, slot.ID)
		return true
	})
}

// warm starts rehearsals in slots that are only reserved. Outdated slots are replaced a few at a time, and stay until
// their replacements are warm unless their room is needed for those.
func (p *pool) warm(r *shapeSlots) {
	current, outdated := countOf(r.idle, p.current), countOf(r.idle, p.outdated)
	wanted := r.target() - current - r.fresh
	if outdated > 0 {
		warming := current - countOf(r.idle, p.ready)
		wanted = min(wanted, max(1, min(r.Min/4, maxPatched))-warming)
	}
	for _, slot := range r.idle {
		if wanted > 0 && onlyReserved(slot) {
			wanted--
			p.adjust.Warm = append(p.adjust.Warm, slot.ID)
		}
	}
	p.retire(r, wanted-r.leaving-r.coming, p.outdated)
}

// bookSlots finds room for the slots that a pool lacks, and takes it back from the
// runs that have borrowed it. Each shape gets its minimum before any gets more.
func (pp *poolPlanner) bookSlots(p *pool) {
	if !p.Reserves() || p.Tally.BookedCU >= p.ReservedCU {
		return
	}
	// A slot is requested as an executor of a made-up run in a group without limits. The engine's quota counts the
	// pools' whole reservations as booked, so the part that they still lack is added back meanwhile.
	holder := &run{
		Run:   &model.Run{Engine: p.Engine, Group: model.UnsuitedPool(p.Name), Runtime: p.runtime, Pool: p.Name},
		group: &group{Group: &model.Group{}, quota: unlimited},
	}
	owed := pp.totals.ReservedCU - pp.totals.PooledCU
	pp.quota.now, pp.quota.soon = pp.quota.now+owed-pp.foundCU.now, pp.quota.soon+owed-pp.foundCU.soon
	defer func() {
		pp.quota.now, pp.quota.soon = pp.quota.now-owed+pp.foundCU.now, pp.quota.soon-owed+pp.foundCU.soon
	}()

	sets := slices.Clone(p.sets)
	slices.SortStableFunc(sets, func(a, b *shapeSlots) int { return b.CU - a.CU })
	for _, least := range []bool{true, false} {
		for _, r := range sets {
			wanted := r.Max
			if least {
				wanted = min(r.Max, max(1, r.Min))
			}
			// A pool cannot take the minimums of admitted runs, or the groups' guarantees.
			for r.booked()+r.coming < wanted && pp.node.Firm-owed+pp.foundCU.soon+r.CU <= pp.engine.MaxCU {
				found, outcome := pp.acquire(&request{
					run: holder, shape: shape{executor: size{cu: r.CU}, executors: 1}, cu: r.CU, guaranteed: true, reach: wholeRun,
				})
				if outcome == blocked {
					break
				}
				r.coming++
				if pp.foundCU.soon += r.CU; outcome == booked {
					pp.foundCU.now += r.CU
					p.adjust.Book = append(p.adjust.Book, fsm.SlotPlacement{Role: r.Role, CU: r.CU, Worker: found.executors[0].ID})
				}
			}
		}
	}
}
