// Package files serves what is kept in the blob store: uploads, runs' configuration files,
// tasks' logs and Spark's event logs.
package files

import (
	"context"
	"maps"
	"sync"
	"time"

	"github.com/sparkyard/sparkyard/fsm"
	"github.com/sparkyard/sparkyard/scheduler/internal/edge/blobs"
	"github.com/sparkyard/sparkyard/scheduler/internal/leader/access"
	"github.com/sparkyard/sparkyard/scheduler/internal/leader/commit"
	"github.com/sparkyard/sparkyard/scheduler/internal/leader/reports"
	"github.com/sparkyard/sparkyard/scheduler/internal/server/config"
	"github.com/sparkyard/sparkyard/scheduler/internal/server/keyring"
)

// Options are what a Service depends on.
type Options struct {
	State       func() *fsm.State
	Audit       access.Auditor
	Log         *commit.Log
	Credentials *access.Credentials
	Keys        *keyring.Keyring
	Blobs       *blobs.Store
	Config      config.Server
}

// Service checks access to files, and stores and deletes them.
type Service struct {
	Options
	// orphansSwept is used only by SweepOrphans, which one goroutine calls.
	orphansSwept bool

	// uploadsMu guards accounts, and is held while an upload is deleted so that no client is told of it meanwhile.
	uploadsMu sync.Mutex
	// accounts are by the owner's part of an upload's ID. They are nil until lockAccounts has read them.
	accounts map[string]*account

	logSizes logSizes
	// upkeepMu guards logsCounted and logsDropped, and is held while the blob store is read for them.
	upkeepMu    sync.Mutex
	logsCounted bool
	// logsDropped has, by run, the attempt up to which DropOldLogs has deleted the logs.
	logsDropped map[string]int

	logsMu sync.Mutex
	// logged has, for each run whose log is being followed, a channel that closes when the log grows.
	logged map[string]chan struct{}
}

// New returns the service for a term that begins now.
func New(options Options) *Service {
	return &Service{
		Options: options, logged: map[string]chan struct{}{},
		logSizes: logSizes{byRun: map[string]int64{}, byOwner: map[string]int64{}},
	}
}

// SweepOrphans deletes the blobs of runs that a restore lost or restarted, once the retention period has passed.
func (s *Service) SweepOrphans(ctx context.Context) error {
	restored := s.State().Installation().RestoredAt
	if restored.IsZero() || time.Since(restored) < s.Config.RunRetention || s.orphansSwept {
		return nil
	}
	err := s.Blobs.DeleteOrphans(ctx, func(epoch, id string) bool {
		run := s.State().Run(id)
		return run != nil && run.Epoch == epoch
	})
	s.orphansSwept = err == nil
	return err
}

// Prune forgets the followers of the logs of runs that are over, and the sizes of those that are gone.
func (s *Service) Prune() {
	s.logSizes.settle(s.State, nil)
	s.logsMu.Lock()
	defer s.logsMu.Unlock()
	state := s.State()
	maps.DeleteFunc(s.logged, func(id string, _ chan struct{}) bool { return reports.Released(state, id) })
}
