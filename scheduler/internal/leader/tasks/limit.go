package tasks

import (
	"context"

	"github.com/sparkyard/sparkyard/fsm"
	"github.com/sparkyard/sparkyard/fsm/model"
	"github.com/sparkyard/sparkyard/jobspecs/runspec"
	"github.com/sparkyard/sparkyard/jobspecs/settings"
	"github.com/sparkyard/sparkyard/plugins/spark"
)

// recordTasks commits a change in how many tasks the driver gives an executor. Their cores are stored only for
// autotune. The driver holds the limit and repeats it in each report, so it holds without a leader too.
func (s *Service) recordTasks(ctx context.Context, state *fsm.State, run *model.Run, reported *model.SparkTasks) error {
	if reported == nil {
		return nil
	}
	tasks := model.SparkTasks{AtOnce: max(0, reported.AtOnce)}
	if run.Tuning != nil {
		tasks.CPUs = max(reported.CPUs, run.SparkTasks.CPUs)
	}
	entry := fsm.Entry{Command: &fsm.SetSparkTasks{Run: run.ID, Attempt: run.Attempt, Tasks: tasks}}
	if tasks == run.SparkTasks || entry.Need().Level > state.Level() {
		return nil
	}
	_, err := s.Log.Commit(ctx, entry)
	return err
}

func taskOrders(state *fsm.State, run *model.Run, spec runspec.Spec) spark.TaskOrders {
	orders := spark.TaskOrders{
		NoLimit: !settings.FewerTasks(spec.Conf), Shared: state.Group(run.Group).Type == model.GroupSQL, ExecutorCores: spec.ExecutorSize.Cores,
	}
	if !orders.Shared {
		orders.AtOnce = run.SparkTasks.AtOnce
	}
	return orders
}
