package plan

import (
	"math"

	"github.com/sparkyard/sparkyard/fsm/model"
)

// serviceLevel is the right by which a run asks for capacity, strongest first.
type serviceLevel int

const (
	// guaranteed capacity is within the group's minimum.
	guaranteed serviceLevel = iota + 1
	// covered capacity is within the minimum of one of the group's ancestors.
	covered
	// entitled capacity is within the share that the policy gave the group.
	entitled
	// borrowing takes only what nobody has a use for.
	borrowing
)

// quota is what is left of a limit: now, and soon, when the leaving tasks have gone and their room is booked again.
type quota struct{ now, soon int }

func newQuota(left int) quota { return quota{left, left} }

// free can be booked without taking what another run waits for.
func (q quota) free() int { return min(q.now, q.soon) }

func (q quota) min(other quota) quota { return quota{min(q.now, other.now), min(q.soon, other.soon)} }

func (q *quota) book(cu int) { q.now, q.soon = q.now-cu, q.soon-cu }

// group is a busy leaf, or an ancestor of one, as it will be once the steps decided so far are applied.
type group struct {
	*model.Group
	ledger *model.Ledger
	// parent is nil at the top of the tree. contenders are the children of a parent that could gain or lose.
	parent     *group
	contenders []*group
	// depth counts the ancestors.
	depth int
	// limit is the maximum, less what the group uses in pools.
	limit int
	quota quota
	// node is the group in the tree of quotas. Its Firm, like minimums and active, counts the runs that are
	// admitted and those for which room is being freed.
	node             model.Quota
	minimums, active int
	// minBooked is the CUs that the runs admitted before this cycle have booked for their minimums.
	minBooked int
	// demand is the CUs that the group would book if it could, and share what the policy grants it.
	demand, share int
	// asks is set if a run of the group is queued or growing in this cycle.
	asks bool
	// ignoresUpTo is the highest priority that a newly queued run could have without changing this cycle's result.
	ignoresUpTo                    int
	admitted, reclaimable, growing []*run
	// settled sums the admitted runs that are not listed.
	settled settledRuns
	// deferred is the pass in which one of the group's runs had to be left for a later pass.
	deferred serviceLevel
	// setAside stops the later runs in or below the group from passing one that waits. precedence stops lower priorities only.
	setAside, precedence *setAside
	// lastPlace keeps the last run that a parent's max_concurrency allows for one that has waited too long.
	lastPlace *setAside
	// userLimits include the inherited ones. users is nil unless they need the users to be counted.
	userLimits model.UserLimits
	users      map[string]*user
	// spent is set if the group's budget, or an ancestor's, is spent.
	spent *model.BudgetMark
}

// The bounds of group.ignoresUpTo.
const (
	noPriority  = math.MinInt
	anyPriority = math.MaxInt
)

// bookedSoon is what the group will have booked once the leaving tasks have gone and the awaited ones have come.
func (g *group) bookedSoon() int { return g.limit - g.quota.soon }

// atConcurrency reports whether the group may admit no further run. A sql group
// bounds statements, not runs.
func (g *group) atConcurrency(active int) bool {
	return g.Type != model.GroupSQL && g.MaxConcurrency > 0 && active >= g.MaxConcurrency
}

func (g *group) bookInPool(cu int) {
	for n := range g.andAncestors {
		n.quota.book(cu)
		n.limit -= cu
	}
}
