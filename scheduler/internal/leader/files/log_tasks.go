package files

import (
	"context"
	"slices"

	"github.com/sparkyard/sparkyard/fsm/model"
	"github.com/sparkyard/sparkyard/scheduler/api"
	"github.com/sparkyard/sparkyard/scheduler/internal/leader/access"
	"github.com/sparkyard/sparkyard/scheduler/internal/leader/failure"
)

// LogTasks names the tasks of a run that are running or have left a log: drivers with the latest first, then executors in order.
func (s *Service) LogTasks(ctx context.Context, caller access.Caller, id string) ([]string, error) {
	state := s.State()
	run, err := caller.VisibleRun(state, id)
	if err != nil {
		return nil, err
	}
	names, err := s.Blobs.LoggedTasks(ctx, run)
	if err != nil {
		return nil, failure.Unavailable(failure.BlobStore, err)
	}
	for task := range state.RunTasks(id) {
		if task.Nonce != "" {
			names = append(names, task.Name())
		}
	}
	numbers := map[model.Role][]int{}
	for _, name := range names {
		if role, number := model.ParseTaskName(name); !run.Restarts.Dropped.Covers(name) {
			numbers[role] = append(numbers[role], number)
		}
	}
	tasks := []string{}
	for _, role := range []model.Role{model.RoleDriver, model.RoleExecutor} {
		latest := slices.Compact(slices.Sorted(slices.Values(numbers[role])))
		if latest = latest[max(0, len(latest)-api.MaxLogTasks):]; role == model.RoleDriver {
			slices.Reverse(latest)
		}
		for _, number := range latest {
			tasks = append(tasks, model.TaskName(role, number))
		}
	}
	return tasks, nil
}

// DropOldLogs deletes the logs that supervised runs no longer keep.
func (s *Service) DropOldLogs(ctx context.Context) error {
	s.upkeepMu.Lock()
	defer s.upkeepMu.Unlock()
	dropped := map[string]int{}
	for run := range s.State().SupervisedRuns() {
		mark := run.Restarts.Dropped
		if mark.Attempt == 0 {
			continue
		}
		if s.logsDropped[run.ID] != mark.Attempt {
			freed, err := s.Blobs.DeleteBefore(ctx, run, mark)
			if s.logsCounted {
				s.logSizes.add(run, -freed)
			}
			if err != nil {
				return err
			}
		}
		dropped[run.ID] = mark.Attempt
	}
	s.logsDropped = dropped
	return nil
}
