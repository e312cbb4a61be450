package plan

import (
	"cmp"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/sparkyard/sparkyard/fsm/model"
)

// The rules that can make a run wait.
const (
	RuleGroupState  = "group_state"
	RuleRetry       = "retry"
	RuleUnfit       = "unfit"
	RuleConcurrency = "max_concurrency"
	RuleGroupMax    = "group_max"
	RuleEngineMax   = "engine_max"
	RuleGuarantees  = "guarantees"
	RuleWorkers     = "workers"
	RuleSetAside    = "held"
	RuleReclaim     = "reclaim"
	RuleRestored    = "restored"
	RuleReplace     = "replace"
	RulePool        = "pool"
	RuleQueue       = "queue"

	RuleUserMax         = "user_max"
	RuleUserConcurrency = "user_concurrency"
	RuleBudget          = "budget"
)

// Explanation says why a run waits, for admission or for executors.
type Explanation struct {
	// Position counts from 1 in the queue of its pool or else its group. Both are zero for a run that is not queued.
	Position, QueueLength int
	// Rule is empty if nothing blocks the run. Reason says it with the numbers.
	Rule, Reason string
	// Holders are the runs that have booked the most of the capacity that the run needs.
	Holders []Holder
	// Estimate is the likely start, or zero, and Basis what it rests on.
	Estimate time.Time
	Basis    string
}

// Holder is a run that has CUs booked.
type Holder struct {
	Run, Group string
	CU         int
}

const maxHolders = 5

const heldReason = "held since a restore, as it may have run already; start it with `sparkyard run release`, or cancel it"

// outsideQueue explains a queued run that does not wait for capacity yet. For any other run the rule is empty.
func outsideQueue(r *model.Run, now time.Time) Explanation {
	switch {
	case r.State != model.RunQueued:
	case r.Held:
		return Explanation{Rule: RuleRestored, Reason: heldReason}
	case len(r.Awaits) > 0:
		return Explanation{Rule: RuleReplace, Reason: "it starts once the tasks of " + strings.Join(r.Awaits, ", ") + ", which it replaces, have stopped"}
	case r.Attempt == 0 && now.Before(r.NotBefore):
		return Explanation{Rule: RuleReplace, Reason: fmt.Sprintf(
			"the driver of the run that it replaces is out of reach, and its lease lapses in %s", r.NotBefore.Sub(now).Round(time.Second))}
	}
	return Explanation{}
}

// Explain says why a run waits. It runs a real cycle, so it cannot disagree with the planner.
func Explain(in Input, id string) Explanation {
	r := in.State.Run(id)
	if r == nil {
		return Explanation{}
	}
	if r.State.Terminal() {
		return Explanation{Reason: fmt.Sprintf("the run is over: %s", r.State)}
	}
	if e := outsideQueue(r, in.Now); e.Rule != "" {
		return e
	}
	ex := explainRun(in, r)
	e := Explanation{Rule: ex.rule, Reason: ex.reason}
	e.Holders = ex.holders(r, e.Rule)
	if r.State != model.RunQueued {
		return e
	}
	if r.Pool != "" {
		queue := slices.Collect(in.State.PoolQueue(r.Pool))
		e.Position, e.QueueLength = slices.Index(queue, r)+1, len(queue)
		return e
	}
	e.QueueLength = in.State.GroupLedger(r.Group).Runs.Queued
	queue := orderedQueue(in, r)
	e.Position = slices.Index(queue, r) + 1
	if e.Position <= maxRead {
		ahead := slices.DeleteFunc(queue[:e.Position], func(other *model.Run) bool { return other != r && !other.ParkedAt.IsZero() })
		e.Estimate, e.Basis = ex.estimate(ahead, e.Rule)
	}
	return e
}

// orderedQueue returns a run's queue at least as far as that run, with its head in the policy's order.
func orderedQueue(in Input, record *model.Run) []*model.Run {
	sh := newSharing(cycleOf(in, record))
	g := sh.byName[record.Group]
	var queue []*model.Run
	found := false
	for queued := range in.State.Queue(g.Name) {
		if found && len(queue) >= maxRead {
			break
		}
		queue, found = append(queue, queued), found || queued == record
	}
	for _, queued := range queue[:min(len(queue), maxRead)] {
		r := &run{Run: queued, group: g}
		sh.readDemand(r)
		sh.queued, g.asks = append(sh.queued, r), true
		g.demand += r.cuWith(r.keep)
	}
	sh.askPolicy()
	for i, r := range sh.queued {
		queue[i] = r.Run
	}
	return queue
}

// Waiting is the reason alone, for a queued run. For any other it is empty.
func Waiting(in Input, id string) string {
	if r := in.State.Run(id); r != nil && r.State == model.RunQueued {
		if e := outsideQueue(r, in.Now); e.Rule != "" {
			return e.Reason
		}
		return explainRun(in, r).reason
	}
	return ""
}

func (ex *explainer) holders(r *model.Run, rule string) []Holder {
	if slices.Contains([]string{"", RuleGroupState, RuleRetry, RuleUnfit, RuleBudget}, rule) {
		return nil
	}
	var all []Holder
	bound := cmp.Or(ex.bound, ex.byName[r.Group])
	for other := range ex.State.LiveRuns(r.Engine) {
		cu := other.BookedCU
		if rule == RuleWorkers && ex.withDriver[other.ID] != nil {
			cu = other.DriverCU
		}
		if rule == RulePool && other.Pool != r.Pool {
			continue
		}
		if (rule == RuleUserMax || rule == RuleUserConcurrency) && (other.Owner != r.Owner || !ex.byName[other.Group].under(bound)) {
			continue
		}
		if other != r && cu > 0 && (ex.byName[other.Group].under(bound) || rule != RuleGroupMax && rule != RuleConcurrency) {
			all = append(all, Holder{Run: other.ID, Group: other.Group, CU: cu})
		}
	}
	slices.SortStableFunc(all, func(a, b Holder) int { return cmp.Compare(b.CU, a.CU) })
	return all[:min(len(all), maxHolders)]
}
