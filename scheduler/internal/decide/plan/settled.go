package plan

import (
	"slices"
	"time"

	"github.com/sparkyard/sparkyard/fsm/model"
)

// A run is settled while it has exactly its minimum, asks for no more, and cannot be preempted. A cycle has nothing to
// decide about it and can take nothing from it, so a Planner gives cycles only the sums of each group's settled runs.

// settledRuns sums the minimums of a group's settled runs.
type settledRuns struct {
	cu         int
	byPriority map[int]int
}

// add counts a run, or with a sign of -1 takes it out.
func (s *settledRuns) add(r *model.Run, sign int) {
	if s.byPriority == nil {
		s.byPriority = map[int]int{}
	}
	s.cu += sign * r.MinCU()
	if s.byPriority[r.Priority] += sign * r.MinCU(); s.byPriority[r.Priority] == 0 {
		delete(s.byPriority, r.Priority)
	}
}

// below sums the runs of a lower priority.
func (s *settledRuns) below(priority int) (cu int) {
	for p, sum := range s.byPriority {
		if p < priority {
			cu += sum
		}
	}
	return cu
}

// keepsMinimum reports whether a run has its minimum and nothing else, and cannot lose it.
func keepsMinimum(r *model.Run) bool {
	return r.State.Active() && r.Executors == r.MinExecutors && r.BookedCU == r.MinCU() && r.Reserved == 0 &&
		!r.Preemptible && r.Pool == ""
}

// settle moves the runs that have become settled out of a group's live ones.
func (p *Planner) settle(in Input, g *groupCache) {
	if g.countsUsers {
		return
	}
	g.live = slices.DeleteFunc(g.live, func(r *model.Run) bool {
		if !keepsMinimum(r) {
			return false
		}
		if r.Executors < r.MaxExecutors {
			if wanted, _ := in.demand(r); wanted > r.Executors {
				return false
			}
		}
		var overrun time.Time
		if limit := timeLimit(r, g.spec); limit > 0 {
			if overrun = r.AdmittedAt.Add(limit); !in.Now.Before(overrun) {
				return false
			}
		}
		p.settled[r.ID], p.nextTimer = r, sooner(p.nextTimer, overrun)
		g.settled.add(r, 1)
		return true
	})
}

// unsettle takes a run out of its group's sums, if it is in them.
func (p *Planner) unsettle(id string) {
	if r := p.settled[id]; r != nil {
		delete(p.settled, id)
		p.groups[r.Group].settled.add(r, -1)
	}
}

// countSettled does for a group's settled runs what upkeepRun does for any other.
func (c *cycle) countSettled(g *group) {
	cu := g.settled.cu
	g.addRuns(0, cu)
	g.demand, g.minBooked, c.minBooked = g.demand+cu, g.minBooked+cu, c.minBooked+cu
}
