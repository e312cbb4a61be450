package autoscale

import (
	"maps"
	"math"
	"slices"
	"time"

	"github.com/sparkyard/sparkyard/fsm/model"
)

// epsilon absorbs floating-point error, so that 30 times 0.1 is not rounded up to 4.
const epsilon = 1e-9

// Step turns the gap between needed and present workers into a change, by
// Dataproc's formula: scaled by its factor, rounded up, and dropped unless it is at
// least the minimum fraction of the present workers.
func Step(policy *model.Autoscale, gap float64, present int) int {
	factor, fraction := policy.ScaleUpFactor, policy.ScaleUpMinFraction
	if gap < 0 {
		factor, fraction = policy.ScaleDownFactor, policy.ScaleDownMinFraction
	}
	step := math.Ceil(gap*factor - epsilon)
	if math.Abs(step)+epsilon < fraction*float64(present) {
		return 0
	}
	return int(step)
}

// History is the number of workers that an engine needed, over recent time.
type History struct {
	changes []change
}

// change is a need that lasted from a moment until the next change.
type change struct {
	at     time.Time
	needed int
}

// Add notes the present need, and forgets what is older than keep.
func (h *History) Add(now time.Time, needed int, keep time.Duration) {
	if len(h.changes) == 0 || h.changes[len(h.changes)-1].needed != needed {
		h.changes = append(h.changes, change{now, needed})
	}
	for len(h.changes) > 1 && now.Sub(h.changes[1].at) >= keep {
		h.changes = h.changes[1:]
	}
}

// began is as far back as the history reaches.
func (h *History) began() time.Time { return h.changes[0].at }

// steady reports whether the need was the same over as much of a span as is known.
func (h *History) steady(now time.Time, span time.Duration) bool {
	return len(h.changes) == 1 || now.Sub(h.changes[len(h.changes)-1].at) >= span
}

// Mean averages the need over as much of a span as is known. Needs above limit count as limit.
func (h *History) Mean(now time.Time, span time.Duration, limit int) float64 {
	var sum, total int64
	until := now
	for i := len(h.changes) - 1; i >= 0 && total < span.Milliseconds(); i-- {
		lasted := min(until.Sub(h.changes[i].at).Milliseconds(), span.Milliseconds()-total)
		sum += lasted * int64(min(h.changes[i].needed, limit))
		total += lasted
		until = h.changes[i].at
	}
	if total <= 0 {
		return float64(min(h.changes[len(h.changes)-1].needed, limit))
	}
	return float64(sum) / float64(total)
}

// quantile is the fewest workers that were enough for a fraction of a span. Before the history began, none were needed.
func (h *History) quantile(now time.Time, span time.Duration, fraction float64) int {
	lasted := map[int]time.Duration{}
	var known, covered time.Duration
	for i := len(h.changes) - 1; i >= 0 && known < span; i-- {
		age := min(now.Sub(h.changes[i].at), span)
		lasted[h.changes[i].needed] += age - known
		known = age
	}
	lasted[0] += span - known
	for _, needed := range slices.Sorted(maps.Keys(lasted)) {
		if covered += lasted[needed]; covered.Seconds() >= fraction*span.Seconds() {
			return needed
		}
	}
	return 0
}
