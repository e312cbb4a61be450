// Package autotune sizes a run from its earlier runs, and its next attempt after it ran out of memory.
package autotune

import (
	"cmp"
	"fmt"
	"iter"
	"time"

	"github.com/sparkyard/sparkyard/fsm/model"
)

const (
	// A run is slow if it takes slowFactor times as long as usual, and leastSlowdown longer.
	slowFactor    = 1.1
	leastSlowdown = 5 * time.Second
	// holdRuns is for how many runs autotune stays away from sizes that failed or were slow.
	holdRuns = 20
	// keptRuns is how many earlier runs count, and searchedRuns among how many they are looked for.
	keptRuns, searchedRuns = 5, 100
)

// Request is a run that is to be sized.
type Request struct {
	// Key becomes that of the Tuning.
	Key   string
	Asked model.Sizes
	// Shape is the one that books Asked.
	Shape model.Shape
	Limits
}

// Choose sizes a run. earlier lists the runs that have the same key, latest first.
func Choose(r Request, earlier iter.Seq[*model.Run]) model.Tuning {
	history := telling(earlier)
	if len(history) == 0 {
		return model.Tuning{
			Key: r.Key, Asked: r.Asked, Chosen: r.Asked, Before: r.Asked, Reason: "the size asked for, since no earlier run has been measured",
		}
	}
	t, why := r.next(history)
	// Limits may have fallen since an earlier run was given more than it asked for.
	if t.Chosen.Driver.CU > r.Asked.Driver.CU || t.Chosen.Executor.CU > r.Asked.Executor.CU {
		if err := r.Check(t.Chosen); err != nil {
			t.Chosen, why = r.Asked, why+", and more does not fit: "+err.Error()
		}
	}
	t.Reason = cmp.Or(Changes(r.Asked, t.Chosen), "the size asked for") + ", since " + why
	return t
}

// telling picks the latest runs whose end says something about their size.
func telling(earlier iter.Seq[*model.Run]) (history []*model.Run) {
	searched := 0
	for run := range earlier {
		switch run.CauseKind {
		case "":
			// Its executors' measures are complete only once it is released.
			if run.State == model.RunSucceeded && !run.ReleasedAt.IsZero() {
				history = append(history, run)
			}
		case model.CauseExit, model.CauseOutOfMemory, model.CauseExecutors, model.CauseDiskFull, model.CauseTimeout:
			if run.Started > 0 {
				history = append(history, run)
			}
		default:
		}
		if searched++; len(history) == keptRuns || searched == searchedRuns {
			break
		}
	}
	return history
}

// next carries the last run's tuning on by one step, and says why.
func (r Request) next(history []*model.Run) (_ model.Tuning, why string) {
	last := history[0]
	t, had := *last.Tuning, sizesOf(last)
	t.Chosen, t.Slow = had, 0
	if t.LeastRuns = max(0, t.LeastRuns-1); t.LeastRuns == 0 {
		t.Least = model.Sizes{}
	}
	if last.State == model.RunFailed {
		return r.afterFailure(t, last)
	}
	if ranOut(last) {
		t.Chosen = r.atLeast(had, t.Before)
		t.Before, t.Least, t.LeastRuns = r.Asked, t.Chosen, holdRuns
		return t, last.ID + " ran out of memory before it succeeded"
	}

	took, slowBefore := last.EndedAt.Sub(last.AdmittedAt), last.Tuning.Slow
	triedCores := coresOf(had) == coresOf(r.Asked) || len(history) > 1 && coresOf(had) > coresOf(sizesOf(history[1]))
	switch {
	case slowBefore > 0 && triedCores && took > (slowBefore+t.Usual)/2:
		// Going back did not help, so the job itself takes longer now.
		t.Usual, t.Least, t.LeastRuns, t.NeedsIdleCores = took, model.Sizes{}, 0, false
	case r.atLeast(had, r.Asked) == had:
		t.Usual = took
	case slower(took, t.Usual):
		return r.afterSlowdown(t, slowBefore > 0, took),
			fmt.Sprintf("it goes back a step: %s took %s, and the job usually takes %s", last.ID, took.Round(time.Second), t.Usual.Round(time.Second))
	}
	t.Chosen, why = r.fit(t, history, took)
	if r.atLeast(t.Chosen, had) != t.Chosen {
		t.Before = had
	}
	return t, why
}

// afterFailure goes all the way back, since lack of memory or cores also shows as timeouts and lost executors.
func (r Request) afterFailure(t model.Tuning, last *model.Run) (_ model.Tuning, why string) {
	had := t.Chosen
	t.Chosen, why = r.atLeast(had, r.Asked), last.ID+" failed"
	if t.Chosen != had {
		t.Least, t.LeastRuns, why = r.atLeast(had, t.Before), holdRuns, "it goes back: "+last.ID+" failed with less"
	}
	t.Before = r.Asked
	lack, found := ShortageOf(last.CauseKind, last.Cause)
	if lack = lack.In(had, last.Driver); found && *t.Chosen.Of(lack.Role) == *had.Of(lack.Role) {
		var err error
		why = fmt.Sprintf("the %s of %s ran out of memory", lack.Role, last.ID)
		if t.Chosen, err = Larger(t.Chosen, lack, r.Limits); err != nil {
			why += ", and more does not fit: " + err.Error()
		}
		*t.Least.Of(lack.Role), t.LeastRuns = *t.Chosen.Of(lack.Role), holdRuns
	}
	return t, why
}

// afterSlowdown undoes the last step. again says that the step after it has been undone already.
func (r Request) afterSlowdown(t model.Tuning, again bool, took time.Duration) model.Tuning {
	had, back := t.Chosen, r.atLeast(t.Chosen, t.Before)
	least := back
	if coresOf(back) > coresOf(had) {
		// Fewer cores are the likely cause, so the driver stays as it is, and the executors' memory may fall again.
		back.Driver = had.Driver
		least = model.Sizes{Executor: model.Size{Cores: back.Executor.Cores}, Executors: back.Executors}
		t.NeedsIdleCores = true
	}
	t.Least, t.LeastRuns = r.atLeast(t.Least, least), holdRuns
	if again {
		// One step back was not enough, so the job's input has probably grown, and what was learned no longer holds.
		t.Least, t.LeastRuns, t.NeedsIdleCores = model.Sizes{}, 0, false
	}
	t.Chosen, t.Before, t.Slow = back, r.Asked, took
	return t
}

func slower(took, usual time.Duration) bool {
	return took.Seconds() > slowFactor*usual.Seconds() && took-usual >= leastSlowdown
}

// sizesOf returns the sizes of a run's last attempt.
func sizesOf(run *model.Run) model.Sizes {
	return *cmp.Or(run.Sizes, &run.Tuning.Asked)
}

// ranOut reports whether any of a run's tasks lacked memory.
func ranOut(run *model.Run) bool {
	return run.CrowdedExecutors > 0 || run.Used != nil && run.Used.Driver.OutOfMemory+run.Used.Executors.OutOfMemory > 0
}

func coresOf(sizes model.Sizes) int { return sizes.Executors * sizes.Executor.Cores }

// atLeast raises sizes wherever least has more.
func (r Request) atLeast(sizes, least model.Sizes) model.Sizes {
	return model.Sizes{
		Driver: r.taskAtLeast(sizes.Driver, least.Driver), Executor: r.taskAtLeast(sizes.Executor, least.Executor),
		Executors: max(sizes.Executors, least.Executors),
	}
}

// taskAtLeast takes the greater number of cores, and the memory of the size that has more.
func (r Request) taskAtLeast(size, least model.Size) model.Size {
	cores := max(size.Cores, least.Cores)
	if cmp.Or(cmp.Compare(least.CU, size.CU), cmp.Compare(partsMB(least), partsMB(size))) > 0 {
		size = least
	}
	size.Cores = cores
	if size.CU > 0 {
		size.CU = max(size.CU, ceilDiv(cores, r.Unit.Cores))
		size.LimitMB = size.CU * r.Unit.MemoryMB
	}
	return size
}
