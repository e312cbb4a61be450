package fleet

import (
	"context"
	"time"

	"github.com/sparkyard/sparkyard/fsm"
	"github.com/sparkyard/sparkyard/fsm/model"
	"github.com/sparkyard/sparkyard/scheduler/internal/loop"
)

const (
	// drainsRetry is the wait after a drain could not be read or stored.
	drainsRetry = time.Second
	// catchUpTimeout is short, because a launcher that Nomad is stopping waits for it.
	catchUpTimeout = 3 * time.Second
)

// followDrains copies Nomad's drains into the state. Nodes.Changed allows only one listener, so it also wakes Run at each
// change.
func (f *Fleet) followDrains(ctx context.Context) {
	for ctx.Err() == nil {
		state := f.Store.State()
		var due time.Time
		if !f.copyDrains(ctx, state) {
			due = time.Now().Add(drainsRetry)
		}
		loop.Sleep(ctx, drainsPause)
		loop.Await(ctx, due, state.Changed(), f.Nodes.Changed())
		f.wake.Notify()
	}
}

// NoticeDrain stores a drain that has only just begun on a worker, if there is one and Nomad answers.
func (f *Fleet) NoticeDrain(ctx context.Context, worker string) {
	limited, cancel := context.WithTimeout(ctx, catchUpTimeout)
	defer cancel()
	_ = f.Nodes.CatchUp(limited, worker) // If it fails, what is known already has to do.
	f.copyDrains(ctx, f.Store.State())
}

// copyDrains stores each worker's drain, and reports whether it succeeded for all of them.
func (f *Fleet) copyDrains(ctx context.Context, state *fsm.State) bool {
	limited, cancel := context.WithTimeout(ctx, nomadTimeout)
	defer cancel()
	whole := true
	for worker := range state.Workers() {
		old := worker.Drain
		// A provider may itself drain the node of a machine that it deletes.
		if old.Cause == model.DrainReclaim || (old.Cause == model.DrainScaleDown && worker.BookedCU == 0) {
			continue
		}
		switch drain, err := f.Nodes.Drain(limited, worker); {
		case err != nil:
			whole = false
		case drain.Cause == "" && old.Cause != model.DrainNomad:
		case drain.Cause != old.Cause || !drain.Deadline.Equal(old.Deadline):
			whole = f.commit(ctx, &fsm.DrainWorker{Worker: worker.ID, Drain: drain}) && whole
		}
	}
	return whole
}
