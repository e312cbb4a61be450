package nomad

import (
	"context"
	"fmt"
	"net/http"
	"time"

	"github.com/sparkyard/sparkyard/fsm"
	"github.com/sparkyard/sparkyard/fsm/model"
)

const (
	// reportGrace is how long a task must look dead before anything is done about it: its launcher's own report, which says
	// more, may be on its way.
	reportGrace = 2 * time.Second
	// heartbeatTimeout is how long a launcher goes unheard before it counts as gone. It
	// allows for two heartbeats.
	heartbeatTimeout = 25 * time.Second
	// leaseMargin allows for clocks that run apart, and for a JVM to die.
	leaseMargin = 5 * time.Second

	jobDead = "dead"
)

// reconcile decides the next step for a task.
func (p *pass) reconcile(task *model.Task, rec *record) (action, chan struct{}) {
	if rec.task != task.ID || rec.state != task.State {
		p.notes.Delete(rec.task)
		rec.task, rec.state, rec.launched = task.ID, task.State, p.now
		rec.suspected, rec.checkAt, rec.retryAt, rec.orphaned = time.Time{}, time.Time{}, time.Time{}, time.Time{}
	}
	switch {
	case task.Nonce != "":
		return p.reconcileClaimed(task, rec), p.otherCalls
	case task.State == model.TaskStarting:
		return p.reconcileLaunch(task, rec)
	}
	// Nobody can claim it any more, so it has no process worth waiting for.
	return p.endTask(task, &fsm.EndTask{Unclaimed: true}), p.otherCalls
}

func (p *pass) reconcileClaimed(task *model.Task, rec *record) action {
	key := p.keyOf(task)
	job, alloc := p.jobs.items[key], p.allocs.items[task.Alloc]
	stoppable := !task.Job.External && !rec.stopped && (job == nil || !job.Stop)
	reachable := alloc != nil && !p.unreachable(alloc.NodeID, alloc.ClientStatus)
	switch {
	case task.State == model.TaskStopping && stoppable && (!task.Returning() || p.reached(task.Since.Add(2*model.ReturnTimeout))):
		return p.stopJob(key, rec, false)
	case !reachable:
		if p.graceOver(rec) && p.reached(rec.checkAt) {
			return func(ctx context.Context) error { return p.checkAllocation(ctx, task, rec) }
		}
	case stoppable && p.leased(p.state, task) && p.reached(p.leaseEnd(task)):
		// Its launcher should have killed the driver, but may itself be frozen.
		if p.graceOver(rec) {
			return p.stopJob(key, rec, true)
		}
	default:
		rec.suspected = time.Time{}
	}
	return nil
}

// graceOver notes that a task looks dead, and reports whether it has done so for reportGrace.
func (p *pass) graceOver(rec *record) bool {
	if rec.suspected.IsZero() {
		rec.suspected = p.now
	}
	return p.reached(rec.suspected.Add(reportGrace))
}

// checkAllocation asks Nomad about a claimed task that its list does not show running.
func (t *term) checkAllocation(ctx context.Context, task *model.Task, rec *record) error {
	rec.checkAt = time.Now().Add(reportGrace)
	alloc, _, err := t.client.api.Allocations().Info(task.Alloc, reading(ctx, t.keyOf(task).namespace))
	end := &fsm.EndTask{}
	switch state := t.store.State(); {
	case state.Task(task.ID) == nil:
		return nil
	case err != nil && status(err) != http.StatusNotFound:
		return err
	case err == nil && exited(alloc):
		end.Outcome = t.explain(state, state.Task(task.ID), alloc)
	case err == nil && !t.unreachable(alloc.NodeID, alloc.ClientStatus):
		return nil
	case time.Since(t.lastHeard(task)) < heartbeatTimeout:
		// Only Nomad has lost sight of it, as when an agent restarts.
		rec.checkAt = t.lastHeard(task).Add(heartbeatTimeout)
		return nil
	default:
		end.Outcome = lost(state, task, err == nil)
		if t.leased(state, task) {
			end.RetryAfter = t.options.Lease + leaseMargin
		}
	}
	return t.endTask(task, end)(ctx)
}

// lastHeard is when a launcher last called. A new leader counts from the start of its term.
func (t *term) lastHeard(task *model.Task) time.Time {
	return latest(t.began, task.Since, t.options.Alive(task.ID))
}

// leased reports whether a task stops itself when it cannot reach the servers.
func (t *term) leased(state *fsm.State, task *model.Task) bool {
	return task.Role == model.RoleDriver && value(state.Run(task.Run)).Retry.Enabled()
}

func (t *term) leaseEnd(task *model.Task) time.Time {
	return t.lastHeard(task).Add(max(t.options.Lease+leaseMargin, heartbeatTimeout))
}

func (t *term) endTask(task *model.Task, end *fsm.EndTask) action {
	return func(ctx context.Context) error {
		end.Task = task.ID
		t.options.Complete(end)
		if end.Outcome.Failed() {
			t.log.Warn("a task ended without a report from its launcher", "task", task.ID, "cause", end.Outcome.Cause)
		}
		return t.apply(ctx, end)
	}
}

func (t *term) stopJob(key jobKey, rec *record, fence bool) action {
	return t.fenced(key, fence, func(ctx context.Context) error {
		_, _, err := t.client.api.Jobs().Deregister(key.id, false, writing(ctx, key.namespace))
		rec.stopped = err == nil
		return err
	})
}

// fenced commits an empty command before an action on a job. That fails on a server that has lost the leadership without
// noticing, which therefore cannot stop its successor's jobs.
func (t *term) fenced(key jobKey, fence bool, act action) action {
	if !fence {
		return act
	}
	before := t.store.State().TaskByJob(key.id)
	return func(ctx context.Context) error {
		if err := t.apply(ctx, &fsm.SetWorkers{}); err != nil {
			return fmt.Errorf("confirm the leadership: %w", err)
		}
		if t.store.State().TaskByJob(key.id) != before {
			return nil
		}
		return act(ctx)
	}
}
