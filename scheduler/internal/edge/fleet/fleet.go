// Package fleet carries out the autoscaler's decisions on the leader: it commits
// them, tells Nomad, and calls the providers.
//
// Every intent is in the replicated state before anything outside is touched, and
// every outside call may be repeated, so a new leader carries on where the last stopped.
package fleet

import (
	"context"
	"log/slog"
	"sync"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/sparkyard/sparkyard/fsm"
	"github.com/sparkyard/sparkyard/fsm/model"
	"github.com/sparkyard/sparkyard/plugins/provider"
	"github.com/sparkyard/sparkyard/scheduler/internal/decide/autoscale"
	"github.com/sparkyard/sparkyard/scheduler/internal/decide/plan"
	"github.com/sparkyard/sparkyard/scheduler/internal/loop"
)

const (
	// The loops pause after each round, so that changes are handled in batches. drainsPause is short, so that a forced drain
	// is stored before the tasks that it kills report their end.
	evaluatePause, drainsPause = 500 * time.Millisecond, 100 * time.Millisecond

	nomadTimeout = 5 * time.Second
	nomadCalls   = 8
)

// Store is the replicated state. Apply returns a refusal as its error.
type Store interface {
	State() *fsm.State
	Apply(ctx context.Context, command fsm.Command) (fsm.Result, error)
}

// Nodes is what the autoscaler needs of Nomad.
type Nodes interface {
	SetEligible(ctx context.Context, node string, eligible bool) error
	// Drain is what Nomad's own drain asks of a worker.
	Drain(ctx context.Context, worker *model.Worker) (model.Drain, error)
	// CatchUp waits until Drain knows of all that has happened to a node so far.
	CatchUp(ctx context.Context, node string) error
	// Occupant names someone else's job on a machine. OccupantNow costs a call, and is never stale.
	Occupant(machine string) (string, error)
	OccupantNow(ctx context.Context, machine string) (string, error)
	// Live holds the machines that are workers of these servers right now, whatever the state says.
	Live() map[string]bool
	// Changed receives whenever an answer of the other methods may have changed.
	Changed() <-chan struct{}
}

// Options are the parts of a Fleet.
type Options struct {
	Store Store
	Nodes Nodes
	// Provider finds a provider by name.
	Provider func(name string) (provider.Provider, error)
	// Report finds a driver's last report, if that is fresh.
	Report func(run string) (plan.Report, bool)
	Logger *slog.Logger
}

// Fleet serves one term of a leader.
type Fleet struct {
	Options
	work sync.WaitGroup
	// wake tells Run of a change that is not in the state.
	wake loop.Signal

	mu       sync.Mutex
	machines map[string]*progress
	// listings and custodies are by engine.
	listings   map[string]*listing
	ownerships map[string]*ownership
}

// New returns a fleet, which does nothing until Run is called.
func New(options Options) *Fleet {
	return &Fleet{
		Options: options, wake: loop.NewSignal(),
		machines: map[string]*progress{}, listings: map[string]*listing{}, ownerships: map[string]*ownership{},
	}
}

// Input is what the autoscaler knows now.
func (f *Fleet) Input() autoscale.Input {
	return autoscale.Input{State: f.Store.State(), Now: time.Now(), Report: f.Report, Occupant: f.Nodes.Occupant}
}

// Run scales the engines until ctx ends, and then waits for its calls to return.
func (f *Fleet) Run(ctx context.Context) {
	defer f.work.Wait()
	f.resume()
	f.work.Go(func() { f.followDrains(ctx) })
	var scaler autoscale.Scaler
	for ctx.Err() == nil {
		in := f.Input()
		out := scaler.Evaluate(in)
		f.apply(ctx, out)
		due := loop.Sooner(out.Wake, f.operate(ctx))
		loop.Sleep(ctx, evaluatePause)
		loop.Await(ctx, due, in.State.Changed(), f.wake)
	}
}

func (f *Fleet) apply(ctx context.Context, out autoscale.Output) {
	limited, cancel := context.WithTimeout(ctx, nomadTimeout)
	defer cancel()
	var calls errgroup.Group
	calls.SetLimit(nomadCalls)
	for eligible, nodes := range map[bool][]string{false: out.Close, true: out.Open} {
		for _, node := range nodes {
			calls.Go(func() error { return f.Nodes.SetEligible(limited, node, eligible) })
		}
	}
	if err := calls.Wait(); err != nil && ctx.Err() == nil {
		f.Logger.Warn("cannot change a worker's eligibility; trying again", "error", err)
	}
	for _, command := range out.Commands {
		f.commit(ctx, command)
	}
}

// commit reports whether a command took effect. If not, the next round issues it again if it is still needed.
func (f *Fleet) commit(ctx context.Context, command fsm.Command) bool {
	_, err := f.Store.Apply(ctx, command)
	if err != nil {
		f.Logger.Debug("a step of autoscaling no longer fitted", "error", err)
	} else if scale, ok := command.(*fsm.Scale); ok {
		f.Logger.Info(scale.Event.Text, "engine", scale.Engine, "dry_run", scale.Event.DryRun)
	}
	return err == nil
}
