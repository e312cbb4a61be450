package fsm

import (
	"fmt"
	"iter"
	"maps"

	"github.com/sparkyard/sparkyard/fsm/model"
)

// SetSparkTasks records what a driver says about how its executors run Spark's tasks.
type SetSparkTasks struct {
	Run     string           `json:"run"`
	Attempt int              `json:"attempt"`
	Tasks   model.SparkTasks `json:"tasks"`
}

func (c *SetSparkTasks) apply(tx *txn) error {
	run := tx.run(c.Run)
	if run == nil || !run.State.Active() || run.Attempt != c.Attempt {
		return Refuse(ErrGone, "attempt %d of %s is over", c.Attempt, c.Run)
	}
	switch limit := c.Tasks.AtOnce; limit {
	case run.SparkTasks.AtOnce:
	case 0:
		tx.note(run, "executors use all their cores again: the Spark job that ran out of memory is over")
	default:
		tx.note(run, fmt.Sprintf("out of memory: each executor now runs %s at a time, in the same %d CU", model.Plural(limit, "task"), run.ExecutorCU))
		// The failures so far say nothing about executors that run fewer tasks.
		run.ExecutorFailures, run.FailuresAmong, run.CrowdedExecutors = 0, 0, run.LastExecutor
	}
	run.SparkTasks = c.Tasks
	return nil
}

// NextAttempt is what changes for a run that is queued again after it ran out of memory.
type NextAttempt struct {
	// Role is the one that ran out.
	Role model.Role `json:"role"`
	// Sizes is nil if the role cannot get more memory.
	Sizes *model.Sizes `json:"sizes,omitempty"`
	// Note is for the run's timeline.
	Note string `json:"note"`
}

// apply does nothing unless the run's attempt has just ended, and the run is queued again.
func (n *NextAttempt) apply(tx *txn, run *model.Run) {
	if n == nil || run.State != model.RunQueued {
		return
	}
	tx.note(run, n.Note)
	if n.Sizes == nil {
		return
	}
	tx.tally(run, -1)
	run.Sizes, run.Shape = n.Sizes, run.With(*n.Sizes)
	tx.tally(run, 1)
	if run.Pool != "" {
		cold := model.Cold{n.Role: "the " + string(n.Role) + " has more memory than the run asked for"}
		maps.Copy(cold, run.Cold)
		run.Cold = cold
	}
}

var tunedRuns = runNumbers(func(r *model.Run) bool { return r.Tuning != nil }, func(r *model.Run) string { return r.Tuning.Key })

// TunedRuns lists the runs whose Tuning has a key, latest first.
func (s *State) TunedRuns(key string) iter.Seq[*model.Run] { return s.numberedRuns(tunedRuns, key, 0) }
