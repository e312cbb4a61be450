package autoscale

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/sparkyard/sparkyard/fsm/model"
)

// load sums up what some workers' executors do and hold.
type load struct {
	busy, executors, tasks int
	shuffle, cached        int64
}

func (l *load) add(executors []executor) *load {
	for _, x := range executors {
		if x.State == model.TaskReserved {
			continue
		}
		l.executors++
		l.busy += min(1, x.Tasks)
		l.tasks += x.Tasks
		l.shuffle += x.ShuffleBytes
		l.cached += x.CachedBytes
	}
	return l
}

// whyKept says why a scale-down must leave a worker alone, or is empty.
func (s *host) whyKept() string {
	switch {
	case s.machine == nil:
		return "not made by the provider"
	case s.machine.Primary:
		return "primary"
	case len(s.drivers)+s.fixed.drivers > 0:
		return "with a driver"
	case s.reservedCU > 0:
		return "with a reservation"
	}
	return ""
}

// victims chooses up to n workers, those with the least to disturb first. kept says
// why the others that it looked at stay.
func (e *evaluation) victims(n int, forced bool) (chosen []*host, kept string) {
	var candidates []*host
	loads, fixed := map[*host]*load{}, map[string]*app{}
	for _, h := range e.hosts {
		if h.whyKept() == "" {
			e.listFixed(h, fixed)
		}
		if h.room != nil {
			candidates, loads[h] = append(candidates, h), new(load).add(h.executors)
		}
	}
	slices.SortStableFunc(candidates, func(a, b *host) int {
		x, y := loads[a], loads[b]
		return cmp.Or(cmp.Compare(x.busy, y.busy), cmp.Compare(x.shuffle+x.cached, y.shuffle+y.cached), cmp.Compare(x.executors, y.executors))
	})
	reasons := map[string]int{}
	for _, h := range candidates {
		if len(chosen) == n {
			break
		}
		if reason := e.tryToRemove(h, forced); reason != "" {
			reasons[reason]++
		} else {
			chosen = append(chosen, h)
		}
	}
	if e.Booting > 0 {
		reasons["booting"] = e.Booting
	}
	var parts []string
	for _, reason := range slices.Sorted(maps.Keys(reasons)) {
		parts = append(parts, fmt.Sprint(reasons[reason], " ", reason))
	}
	return chosen, strings.Join(parts, ", ")
}

// tryToRemove takes a worker out of the measured rooms and finds its executors other room, or says why it cannot.
func (e *evaluation) tryToRemove(h *host, forced bool) string {
	if whyKept := h.whyKept(); whyKept != "" {
		return whyKept
	}
	if h.machine.State != model.MachineUp {
		return "just come into service"
	}
	if slices.ContainsFunc(h.executors, func(x executor) bool { return !x.app.reported }) {
		return "with no fresh report"
	}
	if job, err := e.in.Occupant(h.machine.Name); err != nil {
		return "that Nomad cannot tell of"
	} else if job != "" {
		return "with someone else's job"
	}
	if forced {
		return ""
	}
	// A timeout of zero asks for removal whatever it loses.
	if within := e.policy.GracefulTimeout; within > 0 && slices.ContainsFunc(h.executors, func(x executor) bool { return x.Heavy(within) }) {
		return "with more shuffle data than would move in time"
	}
	leaving := map[*app]int{}
	var displaced []taskBatch
	for _, x := range h.executors {
		if !x.State.Serving() {
			continue
		}
		leaving[x.app]++
		left := x.app.staying - leaving[x.app]
		if left < x.app.wanted {
			batch := executorsOf(x.app.Run, 1)
			batch.avoided = e.avoidedBy(x.app.Run)
			displaced = append(displaced, batch)
		}
		if left == 0 && !e.canStartPeer(x.app.Run) {
			return "with a run's last executor and no quota for another"
		}
	}
	others := slices.DeleteFunc(slices.Clone(e.rooms), func(r *room) bool { return r == h.room })
	if h.room.promised || !others.placeAll(displaced) {
		return "with tasks that fit nowhere else"
	}
	e.rooms = others
	for a, n := range leaving {
		a.staying -= n
	}
	return ""
}

// canStartPeer reports whether the run could book an executor beside those it has.
func (e *evaluation) canStartPeer(run *model.Run) bool {
	state := e.in.State
	for _, group := range append(state.Ancestors(run.Group), state.Group(run.Group)) {
		if state.GroupLedger(group.Name).BookedCU+run.ExecutorCU > group.Limit(e.engine) {
			return false
		}
	}
	return state.EngineLedger(run.Engine).BookedCU+run.ExecutorCU <= e.engine.MaxCU
}
