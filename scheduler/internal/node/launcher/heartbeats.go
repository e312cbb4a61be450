package launcher

import (
	"cmp"
	"context"
	"fmt"
	"log/slog"
	"net/http"
	"sync"
	"sync/atomic"
	"time"

	"github.com/sparkyard/sparkyard/fsm/model"
	"github.com/sparkyard/sparkyard/scheduler/api"
	"github.com/sparkyard/sparkyard/scheduler/internal/loop"
	"github.com/sparkyard/sparkyard/scheduler/internal/node/launcher/meter"
	"github.com/sparkyard/sparkyard/scheduler/internal/node/launcher/process"
	"github.com/sparkyard/sparkyard/scheduler/internal/node/protocol"
)

const (
	// leaseCheck is how often the lease is looked at. A timer set to its end would
	// not count the time for which the machine was suspended.
	leaseCheck = 50 * time.Millisecond
	// watchdogDelay is how long after the lease's end the watchdog acts, if the launcher has not. The servers wait longer.
	watchdogDelay = 500 * time.Millisecond
	// beatPause is the least time between heartbeats while the status does not change.
	beatPause = 100 * time.Millisecond
)

// heartbeats sends a task's heartbeats, and keeps the latest status and the lease.
type heartbeats struct {
	// ctx ends when the task's process should stop. stopReasonOf says why.
	ctx  context.Context
	stop context.CancelCauseFunc
	// lapsed is closed when the lease is over, which cuts short any grace.
	lapsed chan struct{}
	lapse  sync.Once
	// meter is set once the task's process starts, and each heartbeat then carries its measure.
	meter atomic.Pointer[meter.Meter]

	mu      sync.Mutex
	status  protocol.TaskStatus
	changed chan struct{}
	lease   time.Duration
	// renewed is when the last answered call was sent, by process.Uptime.
	renewed time.Duration
}

// startHeartbeats sends heartbeats until the context calls ends. signal ends when Nomad stops the task.
func startHeartbeats(signal, calls context.Context, client *api.Client, poll time.Duration, log *slog.Logger, claimed protocol.Claimed, sent time.Duration) *heartbeats {
	h := &heartbeats{changed: make(chan struct{}), lapsed: make(chan struct{}), renewed: sent}
	h.ctx, h.stop = context.WithCancelCause(signal)
	if claimed.Assignment != nil {
		// Start from the status that the claim implies, so that the first heartbeat is already a long poll.
		h.lease, h.status = claimed.Assignment.Lease, protocol.TaskStatus{State: model.TaskRunning, Lease: claimed.Assignment.Lease}
	}
	go h.beat(calls, client, poll, log)
	return h
}

func (h *heartbeats) beat(ctx context.Context, client *api.Client, poll time.Duration, log *slog.Logger) {
	for failing := false; ctx.Err() == nil; {
		seen, _ := h.current()
		wait := poll
		if left, leased := h.leaseLeft(); leased {
			// The lease must outlast this heartbeat, and leave time to retry it.
			wait = max(0, min(poll, left/4))
		}
		sent := process.Uptime()
		try, cancel := context.WithTimeout(ctx, wait+callTimeout)
		status, err := protocol.TaskHeartbeat(try, client, protocol.Heartbeat{Seen: seen, Wait: wait, Used: h.meter.Load().Use()})
		cancel()
		switch {
		case api.Status(err) == http.StatusGone:
			h.update(protocol.TaskStatus{State: model.TaskStopping}, sent)
			h.stop(&stopReason{kind: model.CauseLost, text: "the servers have given this task up: " + err.Error(), now: true, gone: true})
			return
		case err != nil:
			if !failing && ctx.Err() == nil {
				log.Warn("heartbeats are not answered; the task carries on", "error", err)
			}
			failing = true
			loop.Sleep(ctx, loop.Jitter(5*beatPause))
			continue
		}
		failing = false
		h.update(status, sent)
		if status.State == model.TaskStopping && !status.Returning {
			h.stop(&stopReason{kind: model.CauseStopped, text: "stopped by the scheduler: " + cmp.Or(status.Reason, "no longer needed")})
		}
		if status == seen {
			loop.Sleep(ctx, beatPause-(process.Uptime()-sent))
		}
	}
}

func (h *heartbeats) update(status protocol.TaskStatus, sent time.Duration) {
	h.mu.Lock()
	defer h.mu.Unlock()
	h.renewed = sent
	if status.Lease > 0 {
		// Servers whose lease has been shortened start the next attempt sooner.
		h.lease = min(h.lease, status.Lease)
	}
	if status != h.status {
		close(h.changed)
		h.status, h.changed = status, make(chan struct{})
	}
}

func (h *heartbeats) current() (protocol.TaskStatus, <-chan struct{}) {
	h.mu.Lock()
	defer h.mu.Unlock()
	return h.status, h.changed
}

// await returns the first status that is ready, or false when ctx ends.
func (h *heartbeats) await(ctx context.Context, ready func(protocol.TaskStatus) bool) (protocol.TaskStatus, bool) {
	for {
		status, changed := h.current()
		if ready(status) {
			return status, true
		}
		select {
		case <-changed:
		case <-ctx.Done():
			return status, false
		}
	}
}

func (h *heartbeats) leaseLeft() (left time.Duration, leased bool) {
	h.mu.Lock()
	defer h.mu.Unlock()
	return h.renewed + h.lease - process.Uptime(), h.lease > 0
}

func (h *heartbeats) leaseLength() time.Duration {
	h.mu.Lock()
	defer h.mu.Unlock()
	return h.lease
}

// enforceLease stops the task once its lease lapses, since the run may then be attempted again elsewhere. It first
// waits until at least half of the lease is left, because earlier heartbeats were not timed to renew it.
func (h *heartbeats) enforceLease(ctx context.Context, lease time.Duration) {
	h.mu.Lock()
	h.lease = lease
	h.mu.Unlock()
	first, cancel := context.WithTimeout(h.ctx, lease+2*callTimeout)
	defer cancel()
	for left, _ := h.leaseLeft(); left < lease/2 && loop.Sleep(first, leaseCheck); {
		left, _ = h.leaseLeft()
	}
	if h.stopIfLapsed() {
		return
	}
	go func() {
		for loop.Sleep(ctx, leaseCheck) {
			if h.stopIfLapsed() {
				return
			}
		}
	}()
}

// stopIfLapsed stops the task if it has a lease that is over, and reports whether that is so.
func (h *heartbeats) stopIfLapsed() bool {
	if left, leased := h.leaseLeft(); left > 0 || !leased {
		return false
	}
	h.lapse.Do(func() {
		h.stop(&stopReason{kind: model.CauseLost, now: true,
			text: fmt.Sprintf("its lease lapsed: no server answered for %s, and a run with retries must not run twice", h.leaseLength())})
		close(h.lapsed)
	})
	return true
}

// watchdogDeadline is when, by process.Uptime, the watchdog kills the task's processes unless the lease is renewed.
func (h *heartbeats) watchdogDeadline() time.Duration {
	h.mu.Lock()
	defer h.mu.Unlock()
	return h.renewed + h.lease + watchdogDelay
}
