// Package plan decides which run gets capacity, when, and on which worker. docs/scheduling.md states the rules.
//
// It is pure: the same Input gives the same Output. So the server and the simulator share it, and a new leader
// decides as the old one would have. A Planner only caches what it has read, to reach that answer sooner.
//
// A cycle goes through three phases for each engine (see planEngine):
//
//	upkeep     apply timers, start reserved executors, and withdraw those that Spark no longer wants
//	planPools  start and stop pools, fill them with slots, and serve their runs
//	share      divide the rest: within the groups' guarantees, then their ancestors', then the policy's shares; last what is left
//
// The last two make requests for room. A request gets room that is free, or waits for tasks that are leaving, or
// reclaims room from other runs. Explain runs the same phases, and records what happens to one run.
package plan

import (
	"maps"
	"slices"
	"time"

	"github.com/sparkyard/sparkyard/fsm"
	"github.com/sparkyard/sparkyard/fsm/model"
	"github.com/sparkyard/sparkyard/plugins/policy"
)

// Report is a driver's last report.
type Report struct {
	// Wanted is the total of executors that Spark asks for.
	Wanted int
	// Executors are those that are registered with Spark, by number.
	Executors map[int]Load
	// Excluded are the IDs, sorted, of the workers from which Spark refuses executors.
	Excluded []string
	// Backlog is how long one executor would take for the tasks that wait for a core, going by those that have run so far.
	// It is zero if no task waits, or if Spark would want its executors whatever waits.
	Backlog time.Duration
	// TaskTime is how long each of those tasks takes, in the stage where that is longest.
	TaskTime time.Duration
}

func (r Report) holdsShuffle() bool {
	for _, load := range r.Executors {
		if load.ShuffleBytes > 0 {
			return true
		}
	}
	return false
}

func (r Report) excludes(worker string) bool {
	_, found := slices.BinarySearch(r.Excluded, worker)
	return found
}

// NeedsReplan reports whether the planner could decide otherwise once next replaces r. Exact counts of
// tasks and bytes only choose between executors that may all be taken, so those alone start no cycle.
func (r Report) NeedsReplan(next Report, reclaimTimeout time.Duration) bool {
	if r.holdsShuffle() && !next.holdsShuffle() {
		return true
	}
	return r.Wanted != next.Wanted || !slices.Equal(r.Excluded, next.Excluded) || !maps.EqualFunc(r.Executors, next.Executors, func(a, b Load) bool {
		return a.cost() == b.cost() && a.Heavy(reclaimTimeout) == b.Heavy(reclaimTimeout)
	})
}

// Load is what an executor is doing and holding.
type Load struct {
	Tasks                     int
	ShuffleBytes, CachedBytes int64
	// Barrier says that it runs a task of a barrier stage, all of which would start again without it.
	Barrier bool
}

// Input is all that the planner knows.
type Input struct {
	State *fsm.State
	Now   time.Time
	// Report finds the last report of a run's present attempt. A run with none keeps its executors, which count as
	// busy.
	Report func(run string) (Report, bool)
	// Advise asks an engine's policy. Its answer must pass policy.Check.
	Advise func(engine *model.Engine, s policy.Snapshot) policy.Decision
	// ReclaimTimeout is how long a reclaimed executor has to move its data away.
	ReclaimTimeout time.Duration
	// Reader is who an explanation is written for. Nil stands for an admin.
	Reader *Reader
}

// Output is the result of a cycle.
type Output struct {
	// Commands are to be committed in order. Then another cycle is due.
	Commands []fsm.Command
	// Wake is when the passing of time could next change the answer, or zero if it never does.
	Wake time.Time
}
