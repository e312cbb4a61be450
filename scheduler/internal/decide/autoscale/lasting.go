package autoscale

import (
	"math"
	"slices"
	"time"

	"github.com/sparkyard/sparkyard/fsm/model"
)

// A worker that is requested now is of use only after it has booted. Demand is lasting if it will still be there then,
// and passing if not. Short work is the executors, placed or not, that their runs will have no work for by then.

const (
	// bootsKept is how many of the last boots are remembered.
	bootsKept = 8
	// leastUse is how long an executor on a new worker must have work, in boot times.
	leastUse = 0.25
	// passingSpan is the time over which passing demand is averaged, in boot times.
	passingSpan = 10
	// usualSpan is the time over which the usual range of short work is found, in boot times. The range lies between
	// the quantiles usualLow and usualHigh.
	usualSpan           = 20
	usualLow, usualHigh = 0.45, 0.7
	// recentSpan is how long workers are kept for short work after it has stopped coming, in boot times.
	recentSpan = 3
)

// noteBoot remembers how long a machine took to come up.
func (m *engineMemory) noteBoot(took time.Duration) {
	m.boots = append(m.boots[max(0, len(m.boots)+1-bootsKept):], took)
}

// findLasting sets lasting, certain, recurring and usual. Until a machine has been seen to boot, all demand counts as lasting.
func (e *evaluation) findLasting() {
	var boot time.Duration
	if len(e.memory.boots) > 0 {
		// The shortest, so that one machine that was slow holds up no others.
		boot = slices.Min(e.memory.boots)
	}
	short := e.shortWork(boot)
	estimated, others := e.unplacedWithout(short)
	e.lasting = min(e.Needed, e.Workers+e.machinesFor(slices.Concat(estimated, others)))

	// Where short work comes all the time, its amount now says little about its amount after a boot. So the workers
	// that it has count as free, and it gets the low end of its usual range in their place. A scale-down leaves it the
	// high end, so that no machine is added or deleted for changes within the range. No more than the high end counts as
	// free: short work beyond that is more likely a burst of runs with further stages to come.
	forShort := min(e.Needed, e.machinesFor(short))
	low, high := e.usualRange(forShort, boot)
	e.lasting = min(e.lasting, max(e.Needed-forShort, e.lasting-high))
	e.usual = e.Needed - forShort + min(high, e.memory.short.quantile(e.in.Now, recentSpan*boot, 1))

	// Passing demand that comes again and again, like a run's many short stages, has a use for workers after all.
	span := passingSpan * boot
	e.memory.passing.Add(e.in.Now, e.Needed-e.lasting, span)
	e.recurring = max(0, int(e.memory.passing.Mean(e.in.Now, span, e.policy.MaxWorkers))-high)
	if !e.memory.passing.steady(e.in.Now, span) {
		e.pollAgain()
	}

	e.lasting = min(e.Needed, e.lasting+low+e.recurring)
	e.certain = e.Workers + e.machinesFor(estimated) + e.recurring
	// Tasks of which nothing is known never wait for the room that short work may free.
	if more := e.machinesFor(others); more > 0 {
		e.lasting = max(e.lasting, e.Workers+more)
	}
}

// usualRange notes the workers that short work needs now, and returns how many it has usually needed.
func (e *evaluation) usualRange(workers int, boot time.Duration) (low, high int) {
	history, span := &e.memory.short, usualSpan*boot
	history.Add(e.in.Now, workers, span)
	if !history.steady(e.in.Now, span) {
		e.pollAgain()
	}
	return history.quantile(e.in.Now, span, usualLow), history.quantile(e.in.Now, span, usualHigh)
}

// shortWork lists, for each run whose backlog can tell, the executors that will have too little to do after a boot.
func (e *evaluation) shortWork(boot time.Duration) (short []taskBatch) {
	pending := map[*model.Run]int{}
	for _, batch := range e.pending {
		pending[batch.run] += batch.count
	}
	for _, a := range e.apps {
		// Tasks that outlast a boot may free no core for those that wait, however few these are.
		if a.backlog > 0 && a.staying > 0 && a.taskTime < boot {
			// This is the work, in boot times, that the present executors will have left undone.
			undone := float64(a.backlog)/float64(boot) - float64(a.staying)
			useful := max(a.MinExecutors, int(math.Ceil(undone/leastUse)))
			// Executors that a quota keeps out are no part of the demand.
			allowed := min(a.wanted, a.staying+pending[a.Run])
			short = append(short, executorsOf(a.Run, max(0, allowed-useful)))
		}
	}
	return short
}

// unplacedWithout lists the unplaced tasks that are not short work: those of runs whose backlog says so, and those of
// which nothing is known.
func (e *evaluation) unplacedWithout(short []taskBatch) (estimated, others []taskBatch) {
	passing := map[*model.Run]int{}
	for _, batch := range short {
		passing[batch.run] = batch.count
	}
	for _, batch := range e.unplaced {
		if n, known := passing[batch.run]; !known {
			others = append(others, batch)
		} else if batch.count -= n; batch.count > 0 {
			estimated = append(estimated, batch)
		}
	}
	return estimated, others
}
