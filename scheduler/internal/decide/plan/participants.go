package plan

import (
	"slices"

	"github.com/sparkyard/sparkyard/fsm"
	"github.com/sparkyard/sparkyard/fsm/model"
)

// participants are the groups and runs that take part in an engine's cycle.
type participants struct {
	// groups are the leaves that have runs or tasks. idle ones have only an auto-suspend timer. Both are sorted by name.
	groups, idle []*group
	// live are the live runs of groups, oldest first. A Planner leaves out the settled ones.
	live []*model.Run
	// workerRecords are all the engine's workers, by ID.
	workerRecords []*model.Worker
	// guaranteedCU sums the minimums of the groups at the top of the engine's tree.
	guaranteedCU int
	// dormantCU is what is booked by the dormant groups, which a Planner leaves out.
	dormantCU int
}

func (r *participants) add(spec *model.Group, ledger *model.Ledger, settled settledRuns) {
	switch {
	case ledger.Busy():
		g := &group{Group: spec, ledger: ledger, settled: settled, active: ledger.Runs.Active(), ignoresUpTo: anyPriority}
		r.groups = append(r.groups, g)
	case !suspendsAt(spec, ledger).IsZero():
		r.idle = append(r.idle, &group{Group: spec, ledger: ledger})
	}
}

// readParticipants lists all of an engine's leaves, dormant or not.
func readParticipants(state *fsm.State, engine string) *participants {
	r := &participants{live: slices.Collect(state.LiveRuns(engine))}
	for w := range state.Workers() {
		if w.Engine == engine {
			r.workerRecords = append(r.workerRecords, w)
		}
	}
	for spec := range state.Groups() {
		if spec.Engine == engine && spec.Parent == "" {
			r.guaranteedCU += spec.MinCU
		}
		if spec.Engine == engine && !state.IsParent(spec.Name) {
			r.add(withTimeLimit(spec, inheritedTimeLimit(spec, state.Group)), state.GroupLedger(spec.Name), settledRuns{})
		}
	}
	return r
}
