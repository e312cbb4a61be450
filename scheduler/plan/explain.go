package plan

import (
	"cmp"
	"fmt"
	"slices"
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
	RuleHeld        = "held"
	RuleReclaim     = "reclaim"
	RuleRestored    = "restored"
	RuleQueue       = "queue"
)

// Explanation says why a run waits, for admission or for executors.
type Explanation struct {
	// Position counts from 1 in the queue of its pool or else its group. Both are zero for a run that is not queued.
	Position, QueueLength int
	// Rule is empty if nothing blocks the run. Reason says it with the numbers.
	Rule, Reason string
	// Holders are the largest holders of the capacity that the run needs.
	Holders []Holder
	// Estimate is the likely start, or zero, and Basis what it rests on.
	Estimate time.Time
	Basis    string
}

// Holder is a run that holds capacity.
type Holder struct {
	Run, Group string
	CU         int
}

const maxHolders = 5

const heldReason = "held since a restore, as it may have run already; start it with `sparkyard run release`, or cancel it"

// Explain says why a run waits. It plays a cycle, so it cannot disagree with the planner.
func Explain(in Input, id string) Explanation {
	r := in.State.Run(id)
	if r == nil {
		return Explanation{}
	}
	if r.State.Terminal() {
		return Explanation{Reason: fmt.Sprintf("the run is over: %s", r.State)}
	}
	if r.State == model.RunQueued && r.Held {
		return Explanation{Rule: RuleRestored, Reason: heldReason}
	}
	c := inquire(in, r)
	e := Explanation{Rule: c.inquiry.rule, Reason: c.inquiry.reason}
	e.Holders = c.holders(r, e.Rule)
	if r.State != model.RunQueued {
		return e
	}
	if r.Pool != "" {
		queue := slices.Collect(in.State.PoolQueue(r.Pool))
		e.Position, e.QueueLength = slices.Index(queue, r)+1, len(queue)
		return e
	}
	e.QueueLength = in.State.GroupLedger(r.Group).Runs.Queued
	queue := served(in, r)
	e.Position = slices.Index(queue, r) + 1
	if e.Position <= maxRead {
		line := slices.DeleteFunc(queue[:e.Position], func(other *model.Run) bool { return other != r && !other.ParkedAt.IsZero() })
		e.Estimate, e.Basis = c.estimate(line, e.Rule)
	}
	return e
}

// served is a run's queue at least as far as that run, with its head in the policy's order.
func served(in Input, record *model.Run) []*model.Run {
	c := cycleOf(in, record)
	g := c.byName[record.Group]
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
		c.readDemand(r)
		c.queued, g.asks = append(c.queued, r), true
		g.demand += r.cuWith(r.keep)
	}
	c.consult()
	for i, r := range c.queued {
		queue[i] = r.Run
	}
	return queue
}

// Waiting is the reason alone, for a queued run. For any other it is empty.
func Waiting(in Input, id string) string {
	if r := in.State.Run(id); r != nil && r.State == model.RunQueued {
		if r.Held {
			return heldReason
		}
		return inquire(in, r).inquiry.reason
	}
	return ""
}

// inquiry follows one run through a cycle. Its methods do nothing on nil.
type inquiry struct {
	run          string
	rule, reason string
}

func (q *inquiry) say(rule, format string, args ...any) {
	q.rule, q.reason = rule, fmt.Sprintf(format, args...)
}

// cycleOf begins a cycle of a run's engine whose commands go nowhere.
func cycleOf(in Input, record *model.Run) *cycle {
	return newCycle(in, in.State.Engine(record.Engine), readRosters(in.State)[record.Engine], &output{now: in.Now})
}

func inquire(in Input, record *model.Run) *cycle {
	c := cycleOf(in, record)
	q, r := &inquiry{run: record.ID}, &run{Run: record, group: c.byName[record.Group]}
	c.inquiry = q
	c.upkeep()
	if c.tendPools(poolsByEngine(in.State)[record.Engine]); record.Pool != "" {
		q.explainPooled(r)
		return c
	}
	if r.State == model.RunQueued && q.ineligible(c, r) {
		return c
	}
	if c.share(); q.reason != "" {
		return c
	}
	// The run had no turn.
	switch c.readDemand(r); {
	case r.State == model.RunQueued:
		q.obstacle(c, c.admission(r, borrowing))
	case r.Executors < r.wanted:
		q.obstacle(c, oneExecutor(r))
	case r.State == model.RunInitializing:
		q.say("", "the run is admitted, and its driver is starting")
	default:
		q.say("", "the run has the executors that it asks for")
	}
	return c
}

// ineligible explains a queued run that free capacity would not help.
func (q *inquiry) ineligible(c *cycle, r *run) bool {
	g := r.group
	switch misfit := c.misfit(g, r.Run); {
	case g.State == model.GroupRestarting:
		q.say(RuleGroupState, "group %s is restarting, and admits runs again once it is idle", g.Name)
	case g.State != model.GroupRunning:
		q.say(RuleGroupState, "group %s is %s; start it with `sparkyard group start %s`", g.Name, g.State, g.Name)
	case misfit != "" && !r.ParkedAt.IsZero():
		q.say(RuleUnfit, "%s (the run fails in %s unless this changes)", misfit, c.until(r.ParkedAt.Add(parkTime)))
	case misfit != "":
		q.say(RuleUnfit, "%s", misfit)
	case c.Now.Before(r.NotBefore):
		q.say(RuleRetry, "attempt %d may start in %s", r.Attempt+1, c.until(r.NotBefore))
	case r.BookedCU > 0:
		q.say(RuleRetry, "attempt %d is still stopping, with %d CU", r.Attempt, r.BookedCU)
	case g.atConcurrency(g.active):
		q.obstacle(c, c.admission(r, borrowing))
	}
	return q.rule != ""
}

func (c *cycle) until(at time.Time) time.Duration { return max(0, at.Sub(c.Now).Round(time.Second)) }

func (q *inquiry) barred(r *run, b *bar) {
	if q == nil || q.run != r.ID {
		return
	}
	q.say(RuleHeld, "capacity is held for a run of group %s that needs %d CU and %s; "+
		"only a run whose run-time limit ends before that one can start may pass", b.run.Group, b.run.MinCU(), b.why)
}

// decided notes what came of a claim, if it is the run's.
func (q *inquiry) decided(c *cycle, k *claim, outcome result) {
	switch {
	case q == nil || q.run != k.run.ID || k.run.State == model.RunQueued && q.reason != "":
	case outcome == booked && k.run.State == model.RunQueued:
		q.say("", "the run is about to be admitted")
	case outcome == booked:
		q.say("", "the run is about to get more executors")
	case outcome == spared:
		q.say(RuleReclaim, "%s, and unless room comes free, a run is preempted for it in %s", asks(k), c.until(c.preemptsFrom(k.run)))
	case outcome != blocked:
		q.say(RuleReclaim, "%s, and the room is being freed for it; executors have up to %s to move their data", asks(k), c.ReclaimTimeout)
	case q.rule != RuleReclaim:
		q.obstacle(c, k)
	}
}

func asks(k *claim) string {
	if r := k.run; r.State.Active() {
		return fmt.Sprintf("the run has %d of the %s that it wants, each of %s", r.Executors, model.Plural(r.keep, "executor"), k.executor)
	}
	return needs(k.run.Run)
}

// obstacle names the first rule that stops a claim.
func (q *inquiry) obstacle(c *cycle, k *claim) {
	r, g := k.run, k.run.group
	queued := r.State == model.RunQueued
	switch {
	case queued && g.atConcurrency(g.active):
		q.say(RuleConcurrency, "group %s has %s admitted, and its max_concurrency is %d", g.Name, model.Plural(g.active, "run"), g.MaxConcurrency)
	case k.cu > g.quota.soon && g.limit < c.engine.MaxCU:
		q.say(RuleGroupMax, "%s, and group %s has %d CU left of its maximum of %d", asks(k), g.Name, max(0, g.quota.soon), g.limit)
	case k.cu > c.quota.soon:
		q.say(RuleEngineMax, "%s, and engine %s has %d CU left of its ceiling of %d", asks(k), c.engine.Name, max(0, c.quota.soon), c.engine.MaxCU)
	case queued && c.onGuarantees(g, r.FirmCU()):
		q.say(RuleGuarantees, "%s, and %d CU are left besides those guaranteed to other groups, which only a preemptible run may use",
			asks(k), max(0, g.MinCU-g.firm)+max(0, c.engine.MaxCU-c.committed))
	default:
		q.workerObstacle(c, k)
	}
}

func (q *inquiry) workerObstacle(c *cycle, k *claim) {
	f, r := c.workers(), k.run
	if found, fits := f.place(k.shape, soon, func(w *worker) bool { return w.Suits(r.Run) }); fits {
		for _, w := range append(found.executors, found.driver) {
			if w != nil && !k.accepts(w) {
				q.barred(r, w.bar)
				return
			}
		}
		q.say(RuleQueue, "%s, and runs ahead of it are served first", asks(k))
		return
	}
	var suitable, away, free int
	var most size
	for _, record := range f.all {
		switch w := f.byID[record.ID]; {
		case !record.Suits(r.Run):
		case w == nil:
			away++
		default:
			room := w.room(soon)
			suitable, free, most = suitable+1, free+max(0, room.cu), size{max(most.cu, room.cu), max(most.gpus, room.gpus)}
		}
	}
	if len(f.all) == 0 && !c.engine.Grows() {
		q.say(RuleWorkers, "engine %s has no workers; start one with `sparkyard worker`", c.engine.Name)
		return
	}
	q.say(RuleWorkers, "%s, and on %s %d CU are free, at most %d on one", asks(k), model.Plural(suitable, "suitable worker"), free, most.cu)
	if gpus := k.hardest().gpus; gpus > 0 {
		q.reason += fmt.Sprintf("; a task needs %s, and at most %d are free on one", model.Plural(gpus, "GPU"), most.gpus)
	}
	if c.engine.Grows() && len(f.all) < c.engine.Autoscale.MaxWorkers {
		q.reason += "; the autoscaler may add workers"
	}
	if away > 0 {
		q.reason += fmt.Sprintf("; unhealthy or not eligible: %s", model.Plural(away, "worker"))
	}
}

func (c *cycle) holders(r *model.Run, rule string) []Holder {
	if slices.Contains([]string{"", RuleGroupState, RuleRetry, RuleUnfit}, rule) {
		return nil
	}
	var all []Holder
	for other := range c.State.LiveRuns(r.Engine) {
		cu := other.BookedCU
		if rule == RuleWorkers && c.seated[other.ID] != nil {
			cu = other.DriverCU
		}
		if rule == RulePool && other.Pool != r.Pool {
			continue
		}
		if other != r && cu > 0 && (other.Group == r.Group || rule != RuleGroupMax && rule != RuleConcurrency) {
			all = append(all, Holder{Run: other.ID, Group: other.Group, CU: cu})
		}
	}
	slices.SortStableFunc(all, func(a, b Holder) int { return cmp.Compare(b.CU, a.CU) })
	return all[:min(len(all), maxHolders)]
}
