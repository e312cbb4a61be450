package files

import (
	"context"
	"sync"

	"github.com/sparkyard/sparkyard/fsm"
	"github.com/sparkyard/sparkyard/fsm/model"
	"github.com/sparkyard/sparkyard/scheduler/internal/leader/failure"
)

// logSizes is how much of the blob store the logs and event logs take. A new leader counts them with CountLogs.
type logSizes struct {
	mu             sync.Mutex
	byRun, byOwner map[string]int64
}

func (l *logSizes) add(run *model.Run, bytes int64) {
	l.mu.Lock()
	defer l.mu.Unlock()
	l.byRun[run.ID] += bytes
	l.byOwner[run.Owner] += bytes
}

func (l *logSizes) of(owner string) int64 {
	l.mu.Lock()
	defer l.mu.Unlock()
	return l.byOwner[owner]
}

// settle takes in sizes from the store, drops the runs that are gone, and sums the rest by owner anew.
func (l *logSizes) settle(current func() *fsm.State, stored map[string]int64) {
	l.mu.Lock()
	defer l.mu.Unlock()
	for id, bytes := range stored {
		l.byRun[id] = max(l.byRun[id], bytes)
	}
	clear(l.byOwner)
	state := current()
	for id, bytes := range l.byRun {
		if run := state.Run(id); run == nil {
			delete(l.byRun, id)
		} else {
			l.byOwner[run.Owner] += bytes
		}
	}
}

// CountLogs reads the sizes of the logs that earlier leaders stored. Once it has succeeded, it does nothing.
func (s *Service) CountLogs(ctx context.Context) error {
	s.upkeepMu.Lock()
	defer s.upkeepMu.Unlock()
	if s.logsCounted {
		return nil
	}
	stored, err := s.Blobs.RunSizes(ctx)
	s.logSizes.settle(s.State, stored)
	s.logsCounted = err == nil
	return err
}

// CheckLogRoom refuses a new run of a user whose logs have reached their quota.
func (s *Service) CheckLogRoom(owner string) error {
	if limit := s.Config.Limits.UserLogBytes; limit > 0 && s.logSizes.of(owner) >= limit {
		return fsm.Refuse(fsm.ErrFull, "the logs of %s have reached the limit of %d MiB (user_logs_mb); free some with `sparkyard run delete`", owner, limit>>20)
	}
	return nil
}

// checkLogWrite lets the runs that have started go on logging up to twice the quota, so that reaching it loses no output.
func (s *Service) checkLogWrite(run *model.Run) error {
	if limit := s.Config.Limits.UserLogBytes; limit > 0 && s.logSizes.of(run.Owner) >= 2*limit {
		return fsm.Refuse(failure.ErrTooLarge, "the logs of %s have reached twice the limit of %d MiB (user_logs_mb), and no more are stored", run.Owner, limit>>20)
	}
	return nil
}
