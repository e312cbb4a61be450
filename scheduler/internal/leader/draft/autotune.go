package draft

import (
	"fmt"

	"github.com/sparkyard/sparkyard/fsm"
	"github.com/sparkyard/sparkyard/fsm/model"
	"github.com/sparkyard/sparkyard/jobspecs/settings"
	"github.com/sparkyard/sparkyard/scheduler/internal/decide/autotune"
	"github.com/sparkyard/sparkyard/scheduler/internal/decide/plan"
	"github.com/sparkyard/sparkyard/scheduler/internal/leader/access"
	"github.com/sparkyard/sparkyard/scheduler/internal/leader/sealing"
)

// autotune sizes the run from the earlier ones of its pipeline that had the same owner and asked for the same.
func (d *Draft) autotune(state *fsm.State) {
	run := &d.Run
	asked := settings.SizesOf(d.Spec, run.InitialExecutors)
	key := access.ShortKey(fmt.Sprintf("%q %v %v", run.Pipeline(), asked, run.Shape), run.Owner, run.Group, run.Pool)
	tuning := autotune.Choose(autotune.Request{Key: key, Asked: asked, Shape: run.Shape, Limits: limitsOf(state, run)}, state.TunedRuns(key))
	if run.Tuning = &tuning; tuning.Chosen != asked {
		run.Sizes, run.Shape = new(tuning.Chosen), run.With(tuning.Chosen)
	}
}

// PlanNextAttempt adds larger sizes to the end of a task that ran out of memory, if its run has retries.
func PlanNextAttempt(state *fsm.State, sealer *sealing.Sealer, end *fsm.EndTask) {
	task := state.Task(end.Task)
	lack, found := autotune.ShortageOf(end.Outcome.Kind, end.Outcome.Cause)
	if !found || task == nil || task.Idle() {
		return
	}
	run := state.Run(task.Run)
	if !run.State.Active() || !run.Retry.Enabled() {
		return
	}
	spec, err := sealer.OpenSpec(run)
	if err != nil {
		return // The next attempt fails to start, and names this cause.
	}
	had := settings.SizesOf(settings.Resized(spec, run.Sizes), run.InitialExecutors)
	lack = lack.In(had, run.Driver)
	end.Next = &fsm.NextAttempt{Role: lack.Role}
	if larger, err := autotune.Larger(had, lack, limitsOf(state, run)); err != nil {
		end.Next.Note = fmt.Sprintf("the next attempt cannot have more memory for its %s: %v", lack.Role, err)
	} else {
		end.Next.Sizes, end.Next.Note = &larger, "the next attempt gets more memory: "+autotune.Changes(had, larger)
	}
}

func limitsOf(state *fsm.State, run *model.Run) autotune.Limits {
	limits := autotune.Limits{Unit: state.Engine(run.Engine).CU, Check: func(sizes model.Sizes) error {
		resized := *run
		// An active run may have waived executors that its next admission needs.
		resized.MinExecutors += resized.WaivedExecutors
		resized.Shape = resized.With(sizes)
		return plan.Feasible(state, &resized)
	}}
	if pool := state.Pool(run.Pool); pool != nil {
		limits.Pool = &pool.PoolSpec
	}
	return limits
}
