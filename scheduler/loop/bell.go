package loop

import (
	"context"
	"time"
)

// Bell wakes one loop. Rings that it has not heard yet count as one.
type Bell chan struct{}

// NewBell returns a bell that has not been rung.
func NewBell() Bell { return make(Bell, 1) }

// Ring never waits.
func (b Bell) Ring() {
	select {
	case b <- struct{}{}:
	default:
	}
}

// Await waits for either channel, or until due unless that is zero. It reports whether ctx lasted.
func Await(ctx context.Context, due time.Time, changed, rung <-chan struct{}) bool {
	var timer <-chan time.Time
	if !due.IsZero() {
		timer = time.After(time.Until(due))
	}
	select {
	case <-ctx.Done():
	case <-changed:
	case <-rung:
	case <-timer:
	}
	return ctx.Err() == nil
}

// Sooner returns the earlier of two times that are due, where zero is never.
func Sooner(a, b time.Time) time.Time {
	if a.IsZero() || (!b.IsZero() && b.Before(a)) {
		return b
	}
	return a
}
