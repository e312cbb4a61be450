package plan

import (
	"fmt"
	"time"

	"github.com/sparkyard/sparkyard/fsm/model"
)

// explainer follows one run through a cycle, and records why it waits. The methods that phases call accept nil.
type explainer struct {
	*sharing
	runID        string
	rule, reason string
	// bound is the group whose maximum or concurrency blocks the run: its own, or an ancestor.
	bound *group
	// preempts is when the run stops waiting for free room, and has another run preempted.
	preempts time.Time
}

func (ex *explainer) say(rule, format string, args ...any) {
	ex.rule, ex.reason = rule, fmt.Sprintf(format, args...)
}

// cycleOf begins a cycle of a run's engine, whose commands will be discarded.
func cycleOf(in Input, record *model.Run) *cycle {
	return newCycle(in, in.State.Engine(record.Engine), readParticipants(in.State, record.Engine), &output{now: in.Now})
}

func explainRun(in Input, record *model.Run) *explainer {
	ex := &explainer{sharing: newSharing(cycleOf(in, record)), runID: record.ID}
	r := &run{Run: record, group: ex.byName[record.Group]}
	ex.explainer = ex
	ex.upkeep()
	if planPools(ex.cycle, poolsByEngine(in.State)[record.Engine]); record.Pool != "" {
		ex.explainPooled(r)
		return ex
	}
	if r.State == model.RunQueued && ex.ineligible(r) {
		return ex
	}
	if ex.share(); ex.reason != "" {
		return ex
	}
	// The run had no turn.
	switch ex.readDemand(r); {
	case r.State == model.RunQueued:
		ex.obstacle(ex.admission(r, borrowing))
	case r.Executors < r.wanted:
		ex.obstacle(oneExecutor(r))
	case r.State == model.RunInitializing:
		ex.say("", "the run is admitted, and its driver is starting")
	default:
		ex.say("", "the run has the executors that it asks for")
	}
	return ex
}

// ineligible explains a queued run that free capacity would not help.
func (ex *explainer) ineligible(r *run) bool {
	g := r.group
	switch unfit := ex.whyUnfit(g, r.Run); {
	case g.State == model.GroupRestarting:
		ex.say(RuleGroupState, "group %s is restarting, and admits runs again once it is idle", g.Name)
	case g.State != model.GroupRunning:
		ex.say(RuleGroupState, "%s", ex.Reader.suspension(g.Group))
	case ex.spentBudget(g, r.Run) != nil:
		ex.say(RuleBudget, "%s", ex.spentBudget(g, r.Run).Reason())
	case unfit != "" && !r.ParkedAt.IsZero():
		ex.say(RuleUnfit, "%s (the run fails in %s unless this changes)", unfit, ex.until(r.ParkedAt.Add(parkTime)))
	case unfit != "":
		ex.say(RuleUnfit, "%s", unfit)
	case ex.Now.Before(r.NotBefore):
		ex.say(RuleRetry, "attempt %d may start in %s", r.Attempt+1, ex.until(r.NotBefore))
	case r.BookedCU > 0:
		ex.say(RuleRetry, "attempt %d is still stopping, with %d CU", r.Attempt, r.BookedCU)
	case g.concurrencyReached() != nil:
		ex.obstacle(ex.admission(r, borrowing))
	}
	return ex.rule != ""
}

func (ex *explainer) blockedBy(r *run, b *setAside) {
	if ex == nil || ex.runID != r.ID {
		return
	}
	ex.say(RuleSetAside, "capacity is held for a run of %s that needs %d CU and %s; "+
		"only a run whose run-time limit ends before that one can start may pass", ex.Reader.groupName(b.run.Group, r.Group), b.run.MinCU(), b.why)
}

// decided records the result of a request, if it is for the run being explained.
func (ex *explainer) decided(req *request, outcome result) {
	switch {
	case ex == nil || ex.runID != req.run.ID || req.run.State == model.RunQueued && ex.reason != "":
	case outcome == booked && req.run.State == model.RunQueued:
		ex.say("", "the run is about to be admitted")
	case outcome == booked:
		ex.say("", "the run is about to get more executors")
	case outcome == delayed:
		ex.preempts = ex.preemptsFrom(req.run)
		ex.say(RuleReclaim, "%s, and unless room comes free, a run is preempted for it in %s", asks(req), ex.until(ex.preempts))
	case outcome != blocked:
		ex.say(RuleReclaim, "%s, and the room is being freed for it; executors have up to %s to move their data", asks(req), ex.ReclaimTimeout)
	case ex.rule != RuleReclaim:
		ex.obstacle(req)
	}
}

func asks(req *request) string {
	if r := req.run; r.State.Active() {
		return fmt.Sprintf("the run has %d of the %s that it wants, each of %s", r.Executors, model.Plural(r.keep, "executor"), req.executor)
	}
	return needs(req.run.Run)
}

// obstacle records the first rule that stops a request.
func (ex *explainer) obstacle(req *request) {
	r, g := req.run, req.run.group
	queued := r.State == model.RunQueued
	var capped *group
	for n := range g.andAncestors {
		if capped == nil && req.cu > n.quota.soon && n.limit < ex.engine.MaxCU {
			capped = n
		}
	}
	ownerRule, ownerReason, ownerBound := r.ownerObstacle(req.cu, asks(req))
	switch {
	case ownerRule != "":
		ex.bound = ownerBound
		ex.say(ownerRule, "%s", ownerReason)
	case queued && g.users != nil && g.user(r.Owner).waiting != nil:
		ex.say(RuleSetAside, "room under the limit on user %s is held for their run %s, which has waited %s or more",
			r.Owner, g.user(r.Owner).waiting.ID, backfillWindow)
	case queued && g.concurrencyReached() != nil:
		ex.bound = g.concurrencyReached()
		ex.say(RuleConcurrency, "%s", overConcurrency(ex.bound))
	case capped != nil:
		ex.bound = capped
		ex.say(RuleGroupMax, "%s, and %s has %d CU left of its maximum of %d", asks(req), g.describe(capped), max(0, capped.quota.soon), capped.limit)
	case req.cu > ex.quota.soon:
		ex.say(RuleEngineMax, "%s, and engine %s has %d CU left of its ceiling of %d", asks(req), ex.engine.Name, max(0, ex.quota.soon), ex.engine.MaxCU)
	case queued && g.onGuarantees(r.FirmCU()):
		ex.say(RuleGuarantees, "%s, and %d CU are left besides those guaranteed to other groups, which only a preemptible run may use",
			asks(req), g.node.FirmRoom())
	default:
		ex.workerObstacle(req)
	}
}

func overConcurrency(g *group) string {
	return fmt.Sprintf("group %s has %s admitted, and its max_concurrency is %d", g.Name, model.Plural(g.active, "run"), g.MaxConcurrency)
}

// describe names the group itself, or one of its ancestors.
func (g *group) describe(other *group) string {
	if other == g {
		return "group " + g.Name
	}
	return fmt.Sprintf("group %s, which %s is part of,", other.Name, g.Name)
}

func (ex *explainer) workerObstacle(req *request) {
	f, r := ex.workers(), req.run
	ex.readAvoided(r)
	if found, fits := f.place(req.shape, soon, func(w *worker) bool { return r.suits(w.Worker) }); fits {
		for _, w := range append(found.executors, found.driver) {
			if w != nil && !req.accepts(w) {
				ex.blockedBy(r, w.setAside)
				return
			}
		}
		ex.say(RuleQueue, "%s, and runs ahead of it are served first", asks(req))
		return
	}
	var suitable, away, free int
	var most size
	for _, record := range f.all {
		switch w := f.byID(record.ID); {
		case !r.suits(record):
		case w == nil:
			away++
		default:
			room := w.room(soon)
			suitable, free, most = suitable+1, free+max(0, room.cu), size{max(most.cu, room.cu), max(most.gpus, room.gpus)}
		}
	}
	if len(f.all) == 0 && !ex.engine.Grows() {
		ex.say(RuleWorkers, "engine %s has no workers; %s", ex.engine.Name, ex.Reader.advice("start one with `sparkyard worker`", "an admin can add one"))
		return
	}
	ex.say(RuleWorkers, "%s, and on %s %d CU are free, at most %d on one", asks(req), model.Plural(suitable, "suitable worker"), free, most.cu)
	if n := len(r.report.Excluded); n > 0 {
		ex.reason += fmt.Sprintf("; Spark has excluded %s after failures", model.Plural(n, "worker"))
	}
	if n := len(r.avoided); n > 0 {
		ex.reason += fmt.Sprintf("; its starts failed on %s, which it avoids for another %s", model.Plural(n, "worker"), ex.until(r.FailedStarts.AvoidUntil))
	}
	if gpus := req.hardest().gpus; gpus > 0 {
		ex.reason += fmt.Sprintf("; a task needs %s, and at most %d are free on one", model.Plural(gpus, "GPU"), most.gpus)
	}
	if ex.engine.Grows() && len(f.all) < ex.engine.Autoscale.MaxWorkers {
		ex.reason += "; the autoscaler may add workers"
	}
	if away > 0 {
		ex.reason += fmt.Sprintf("; unhealthy or not eligible: %s", model.Plural(away, "worker"))
	}
}

// explainPooled gives the reason for a run in a pool, unless planPools has recorded one.
func (ex *explainer) explainPooled(r *run) {
	switch r.State {
	case model.RunQueued:
		ex.about(r, RulePool, "%s, and it waits for its turn in pool %s", needs(r.Run), r.Pool)
	case model.RunInitializing:
		ex.about(r, "", "the run is admitted, and its driver is starting")
	default:
		ex.about(r, "", "the run has the executors that its pool can give it")
	}
}

// about records why a run waits, if it is the one being explained and has no reason yet.
func (ex *explainer) about(r *run, rule, format string, args ...any) {
	if ex != nil && ex.runID == r.ID && ex.reason == "" {
		ex.say(rule, format, args...)
	}
}

// overOwner explains a run in a pool that a limit on its owner blocks.
func (ex *explainer) overOwner(r *run, cu int, asks string) {
	if ex == nil || ex.runID != r.ID || ex.reason != "" {
		return
	}
	if ex.rule, ex.reason, ex.bound = r.ownerObstacle(cu, asks); ex.rule == "" {
		ex.say(RuleUserMax, "%s, and other tasks of user %s have to stop first", asks, r.Owner)
	}
}

func (ex *explainer) overGroup(r *run, asks string) {
	g := r.group
	for n := range r.group.andAncestors {
		if n.quota.soon < g.quota.soon {
			g = n
		}
	}
	ex.about(r, RuleGroupMax, "%s, and %s has %d CU left of its maximum of %d", asks, r.group.describe(g), max(0, g.quota.soon), g.limit+g.ledger.PooledCU)
}
