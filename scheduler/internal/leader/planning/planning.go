// Package planning runs the planner of package plan on the live state, and commits its decisions.
package planning

import (
	"context"
	"log/slog"
	"sync/atomic"
	"time"

	"github.com/sparkyard/sparkyard/fsm"
	"github.com/sparkyard/sparkyard/fsm/model"
	"github.com/sparkyard/sparkyard/plugins/policy"
	"github.com/sparkyard/sparkyard/plugins/policy/registry"
	"github.com/sparkyard/sparkyard/scheduler/internal/decide/plan"
	"github.com/sparkyard/sparkyard/scheduler/internal/leader/commit"
	"github.com/sparkyard/sparkyard/scheduler/internal/leader/reports"
	"github.com/sparkyard/sparkyard/scheduler/internal/loop"
	"github.com/sparkyard/sparkyard/scheduler/internal/server/config"
)

// Service is the planning loop. Cycles counts its cycles.
type Service struct {
	Log      *commit.Log
	Reports  *reports.Store
	Policies *registry.Registry
	Cycles   *atomic.Uint64
	Config   config.Server
	Logger   *slog.Logger
}

// Input is what the planner decides from: a state, the time, the drivers' reports and the policy plugins.
func (s *Service) Input(ctx context.Context, state *fsm.State) plan.Input {
	return plan.Input{
		State: state, Now: time.Now(), ReclaimTimeout: s.Config.ReclaimTimeout,
		Report: func(run string) (plan.Report, bool) {
			last, ok := s.Reports.Get(state.Run(run))
			return last.Report, ok
		},
		Advise: func(engine *model.Engine, snapshot policy.Snapshot) policy.Decision {
			return s.Policies.Decide(ctx, engine.Policy, snapshot)
		},
	}
}

// idlePause is how long to wait after a cycle that decided nothing. It grows with the number of such cycles in a row, so that a
// flood of submissions to full groups does not keep the planner busy, while a run that can start is rarely delayed.
func idlePause(took time.Duration, inARow int) time.Duration {
	return min(took*time.Duration(min(inARow/4, 16)), 50*time.Millisecond)
}

// Run runs a cycle whenever the state, a report or the time calls for one.
func (s *Service) Run(ctx context.Context) {
	var planner plan.Planner
	backoff := loop.Backoff{Min: time.Millisecond, Max: time.Second}
	for idleCycles := 0; ctx.Err() == nil; {
		if runs := s.Reports.TakeChanged(); len(runs) > 0 {
			planner.Reconsider(runs...)
		}
		state, began := s.Log.State(), time.Now()
		output := planner.Cycle(s.Input(ctx, state))
		s.Cycles.Add(1)
		if idleCycles++; len(output.Commands) > 0 {
			idleCycles = 0
		}
		if d := idlePause(time.Since(began), idleCycles); d > 0 {
			loop.Sleep(ctx, d)
		}
		if s.commitPlan(ctx, output.Commands) {
			backoff.Reset()
			loop.Await(ctx, output.Wake, state.Changed(), s.Reports.Changed())
		} else {
			// A plan that conflicted with another commit is retried soon. The pause grows, so that one that keeps failing does not fill the log.
			backoff.Sleep(ctx)
		}
	}
}

// commitPlan commits a cycle's commands and reports whether all of them took effect.
func (s *Service) commitPlan(ctx context.Context, commands []fsm.Command) bool {
	whole := true
	for _, command := range commands {
		if end, ok := command.(*fsm.EndRun); ok {
			end.Progress = s.Reports.Progress(end.Run)
		}
		result, err := s.Log.Apply(ctx, command)
		if ctx.Err() != nil {
			return false
		}
		if err != nil || len(result.Refused) > 0 {
			s.Logger.Debug("part of a plan no longer fitted", "refused", result.Refused, "error", err)
			whole = false
		}
	}
	return whole
}
