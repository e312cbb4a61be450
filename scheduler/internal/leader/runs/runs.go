package runs

import (
	"cmp"
	"context"
	"fmt"
	"time"

	"github.com/sparkyard/sparkyard/fsm"
	"github.com/sparkyard/sparkyard/fsm/model"
	"github.com/sparkyard/sparkyard/jobspecs/secrets"
	"github.com/sparkyard/sparkyard/jobspecs/settings"
	"github.com/sparkyard/sparkyard/scheduler/api"
	"github.com/sparkyard/sparkyard/scheduler/internal/decide/plan"
	"github.com/sparkyard/sparkyard/scheduler/internal/leader/access"
	"github.com/sparkyard/sparkyard/scheduler/internal/leader/commit"
	"github.com/sparkyard/sparkyard/scheduler/internal/leader/publish"
)

func (s *Service) runSummary(run *model.Run) api.Run {
	summary := publish.Run(run)
	summary.Name = run.ShownName()
	if last, ok := s.Reports.Get(run); ok && run.State.Active() {
		summary.Progress, summary.WantedExecutors = last.Progress, last.Wanted
	}
	return summary
}

// Get returns a run's status. For as long as the run is in the state while and has not released its
// tasks, it first waits for a change, up to wait.
func (s *Service) Get(ctx context.Context, caller access.Caller, id string, while model.RunState, wait time.Duration) (api.Run, error) {
	for deadline := commit.Deadline(wait); ; {
		state := s.Log.State()
		run, err := caller.VisibleRun(state, id)
		if err != nil {
			return api.Run{}, err
		}
		if _, changed := state.WatchRun(id); run.State != while || !run.ReleasedAt.IsZero() || !commit.Await(ctx, deadline, changed, nil) {
			return s.runStatus(ctx, state, caller, run)
		}
	}
}

func (s *Service) runStatus(ctx context.Context, state *fsm.State, caller access.Caller, run *model.Run) (api.Run, error) {
	spec, err := s.Sealer.OpenSpec(run)
	if err != nil {
		return api.Run{}, err
	}
	status := s.runSummary(run)
	status.Conf, status.Used = secrets.Mask(settings.Resized(spec, run.Sizes).Conf), publishUsed(s.measured(state, run, spec))
	status.Plain = spec.Plain
	if run.State == model.RunQueued {
		status.Waiting = plan.Waiting(s.explainTo(ctx, state, caller), run.ID)
	}
	last, _ := s.Reports.Get(run)
	for task := range state.RunTasks(run.ID) {
		shown := api.Task{
			Name: task.Name(), Role: task.Role, State: task.State, CU: task.CU, Worker: state.Worker(task.Worker).Name,
			Job: task.Job.ID, Alloc: task.Alloc, Since: task.Since, Note: cmp.Or(caller.Note(state, run, task.Reason), s.Reconciler.Note(task.ID)),
		}
		if load, ok := last.Executors[task.Number]; ok && task.Role == model.RoleExecutor {
			shown.Load = &api.ExecutorLoad{Number: task.Number, Tasks: load.Tasks, ShuffleBytes: load.ShuffleBytes, CachedBytes: load.CachedBytes}
			shown.Note = cmp.Or(shown.Note, idleReason(run, load))
		}
		if task.Pool != "" && task.State != model.TaskReserved {
			shown.Start = task.Temperature()
		}
		status.TaskList = append(status.TaskList, shown)
	}
	return status, nil
}

// idleReason says why an executor with no work is still there.
func idleReason(run *model.Run, load plan.Load) string {
	switch {
	case load.Tasks > 0:
		return ""
	case run.Executors <= run.MinExecutors:
		return "idle; kept as part of the run's minimum"
	case load.CachedBytes > 0:
		return "idle; holds cached data"
	case load.ShuffleBytes > 0:
		return "idle; holds shuffle data"
	}
	return "idle"
}

// explainTo is the planner's input for explanations that the caller will read.
func (s *Service) explainTo(ctx context.Context, state *fsm.State, caller access.Caller) plan.Input {
	in := s.Planner.Input(ctx, state)
	if !caller.Admin {
		in.Reader = &plan.Reader{Knows: func(group string) bool { return caller.Knows(state, group) }}
	}
	return in
}

// Explain says why a run waits.
func (s *Service) Explain(ctx context.Context, caller access.Caller, id string) (api.Explanation, error) {
	state := s.Log.State()
	run, err := caller.VisibleRun(state, id)
	if err != nil {
		return api.Explanation{}, err
	}
	why := plan.Explain(s.explainTo(ctx, state, caller), run.ID)
	answer := api.Explanation{
		Run: run.ID, State: run.State, Position: why.Position, QueueLength: why.QueueLength,
		Rule: why.Rule, Reason: cmp.Or(why.Reason, fmt.Sprintf("the run is %s and waits for nothing", run.State)),
		Estimate: why.Estimate, Basis: why.Basis,
	}
	for _, holder := range why.Holders {
		shown := api.Holder{CU: holder.CU}
		if holder.Group == run.Group || caller.Knows(state, holder.Group) {
			shown.Group = holder.Group
		}
		if other := state.Run(holder.Run); other != nil && caller.Sees(state, other) {
			shown.Run, shown.Owner, shown.Group = other.ID, other.Owner, other.Group
		}
		answer.Holders = append(answer.Holders, shown)
	}
	for task := range state.RunTasks(run.ID) {
		if note := s.Reconciler.Note(task.ID); note != "" {
			answer.Nomad = task.Name() + ": " + note
			break
		}
	}
	return answer, nil
}
