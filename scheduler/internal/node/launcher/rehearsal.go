package launcher

import (
	"context"
	"fmt"
	"os"
	"path/filepath"
	"time"

	"github.com/sparkyard/sparkyard/plugins/spark"
	"github.com/sparkyard/sparkyard/scheduler/internal/node/launcher/process"
)

// warmUp waits for the end of the rehearsal, which meanwhile gives way to the worker's other tasks. If ctx ends first,
// as when a run takes the slot, the rehearsal is left running and told to stop after its present step.
func (t *task) warmUp(ctx context.Context) error {
	processes := []*process.Process{t.slot.jvm}
	if t.slot.python != nil {
		processes = append(processes, t.slot.python)
	}
	yielding, stopYielding := context.WithCancel(ctx)
	resumed := make(chan struct{})
	go func() {
		defer close(resumed)
		process.Yield(yielding, t.config.Timing.Yield, processes...)
	}()
	err := t.awaitRehearsal(ctx, t.config.Timing.Rehearsal)
	stopYielding()
	<-resumed
	if err != nil && ctx.Err() != nil {
		t.slot.stopping = os.WriteFile(filepath.Join(t.Dirs.Work, spark.StopRehearsalFile), nil, 0o600) == nil
	}
	return err
}

// endRehearsal makes a slot that was taken half-warm ready for its run. If it cannot, the slot stays not warm.
func (t *task) endRehearsal() {
	if err := t.awaitRehearsal(t.heartbeats.ctx, t.config.Timing.StopRehearsal); err != nil {
		t.log.Warn("the slot's rehearsal did not stop, so this start is cold", "error", err)
	}
}

func (t *task) awaitRehearsal(ctx context.Context, limit time.Duration) error {
	s, giveUp := t.slot, time.After(limit)
	// Wait for the ready line on both streams, or the rest of the rehearsal's output would reach the run's log.
	for _, output := range []*slotOutput{s.stdout, s.stderr} {
		select {
		case <-ctx.Done():
			return ctx.Err()
		case <-s.jvm.Exited():
			return s.failure("in its rehearsal")
		case <-giveUp:
			return fmt.Errorf("the rehearsal did not end within %s", limit)
		case <-output.ready:
		}
	}
	err := t.emptyDirs()
	s.warm, s.stopping = err == nil, false
	return err
}
