package autoscale

import (
	"math"
	"slices"
	"time"
)

// A worker that is requested now is of use only after it has booted. Demand is lasting if it will still be there then,
// and passing if not.

const (
	// bootsKept is how many of the last boots are remembered.
	bootsKept = 8
	// leastUse is how long an executor on a new worker must have work, in boot times.
	leastUse = 0.25
	// passingSpan is the time over which passing demand is averaged, in boot times.
	passingSpan = 10
)

// noteBoot remembers how long a machine took to come up.
func (m *engineMemory) noteBoot(took time.Duration) {
	m.boots = append(m.boots[max(0, len(m.boots)+1-bootsKept):], took)
}

// findLasting sets lasting, certain and recurring. Until a machine has been seen to boot, all demand counts as lasting.
func (e *evaluation) findLasting() {
	var boot time.Duration
	if len(e.memory.boots) > 0 {
		// The shortest, so that one machine that was slow holds up no others.
		boot = slices.Min(e.memory.boots)
	}
	e.lasting, e.certain = e.Needed, e.Workers
	if boot > 0 && e.Needed > e.Workers {
		estimated, others := e.unplacedAfter(boot)
		e.certain += e.machinesFor(estimated)
		e.lasting = min(e.Needed, e.Workers+e.machinesFor(append(estimated, others...)))
	}
	// Passing demand that comes again and again, like a run's many short stages, has a use for workers after all.
	span := passingSpan * boot
	e.memory.passing.Add(e.in.Now, e.Needed-e.lasting, span)
	e.recurring = int(e.memory.passing.Mean(e.in.Now, span, e.policy.MaxWorkers))
	e.lasting, e.certain = min(e.Needed, e.lasting+e.recurring), e.certain+e.recurring
	if !e.memory.passing.steady(e.in.Now, span) {
		e.pollAgain()
	}
}

// unplacedAfter lists the unplaced tasks that will still have enough to do after a boot: those of runs whose
// backlog says so, and those of which nothing is known.
func (e *evaluation) unplacedAfter(boot time.Duration) (estimated, others []taskBatch) {
	passing := map[string]int{}
	for _, a := range e.apps {
		// Tasks that outlast a boot may free no core for those that wait, however few these are.
		if a.backlog > 0 && a.staying > 0 && a.taskTime < boot {
			// This is the work, in boot times, that the present executors will have left undone.
			undone := float64(a.backlog)/float64(boot) - float64(a.staying)
			passing[a.ID] = max(0, a.wanted-max(a.MinExecutors, int(math.Ceil(undone/leastUse))))
		}
	}
	for _, batch := range e.unplaced {
		if batch.run == nil {
			others = append(others, batch)
		} else if n, known := passing[batch.run.ID]; !known {
			others = append(others, batch)
		} else if batch.count -= n; batch.count > 0 {
			estimated = append(estimated, batch)
		}
	}
	return estimated, others
}
