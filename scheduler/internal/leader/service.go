// Package leader is what the elected server does: it answers requests and runs the loops
// that plan, reconcile and clean up. It knows neither HTTP nor Raft.
//
// The work is done by the small services in its subpackages. This package builds them
// anew for each term of leadership (term.go), so whatever they keep in memory starts empty
// after an election and is rebuilt from the tasks' next calls.
package leader

import (
	"context"
	"errors"
	"log/slog"
	"sync"
	"sync/atomic"
	"time"

	"github.com/sparkyard/sparkyard/fsm"
	"github.com/sparkyard/sparkyard/fsm/model"
	"github.com/sparkyard/sparkyard/plugins/policy/registry"
	providers "github.com/sparkyard/sparkyard/plugins/provider/registry"
	"github.com/sparkyard/sparkyard/scheduler/internal/edge/blobs"
	"github.com/sparkyard/sparkyard/scheduler/internal/edge/fleet"
	"github.com/sparkyard/sparkyard/scheduler/internal/leader/access"
	"github.com/sparkyard/sparkyard/scheduler/internal/leader/commit"
	"github.com/sparkyard/sparkyard/scheduler/internal/leader/draft"
	"github.com/sparkyard/sparkyard/scheduler/internal/leader/failure"
	"github.com/sparkyard/sparkyard/scheduler/internal/leader/recovery"
	"github.com/sparkyard/sparkyard/scheduler/internal/leader/reports"
	"github.com/sparkyard/sparkyard/scheduler/internal/leader/sealing"
	"github.com/sparkyard/sparkyard/scheduler/internal/leader/tasks"
	"github.com/sparkyard/sparkyard/scheduler/internal/leader/uilinks"
	"github.com/sparkyard/sparkyard/scheduler/internal/loop"
	"github.com/sparkyard/sparkyard/scheduler/internal/server/config"
	"github.com/sparkyard/sparkyard/scheduler/internal/server/keyring"
)

// Nomad is what the services need of Nomad's API.
type Nomad interface {
	tasks.Nomad
	uilinks.Nomad
	recovery.Nomad
}

// Servers is what the services need of the Raft servers.
type Servers interface {
	commit.Servers
	recovery.Servers
}

// Reconciler makes Nomad match the state, for one term.
type Reconciler interface {
	fleet.Nodes
	Run(ctx context.Context)
	SetAnnounced(workers []model.Worker)
	// Note is Nomad's reason for not running a task, and Warning says that Nomad is out of reach.
	Note(task string) string
	Warning() string
}

// Options are the parts of a Service.
type Options struct {
	Config    config.Server
	FSM       *fsm.FSM
	Log       commit.Raft
	Servers   Servers
	Keys      *keyring.Keyring
	Blobs     *blobs.Store
	Policies  *registry.Registry
	Providers *providers.Registry
	Nomad     Nomad
	// NewReconciler is called at the start of each term.
	NewReconciler func(*commit.Log, *reports.Store) Reconciler
	// WatchWorkers follows the announced workers until its context ends.
	WatchWorkers func(ctx context.Context, update func([]model.Worker, error))
	// TaskAddrs and CACert are how tasks reach and trust the servers.
	TaskAddrs func() []string
	CACert    string
	// ServerWarnings is optional, and says what is wrong with the members themselves.
	ServerWarnings func() []string
	Logger         *slog.Logger
}

// Service starts and ends this server's terms of leadership. It is safe for concurrent use.
type Service struct {
	Options
	log    *commit.Log
	term   atomic.Pointer[Term]
	cycles atomic.Uint64
}

// New returns a service that is not Ready until it leads.
func New(options Options) *Service {
	s := &Service{Options: options}
	s.Keys = options.Keys.Following(s.Config.KeyFile, func() *model.Installation { return s.State().Installation() })
	s.log = &commit.Log{Servers: s.Servers, FSM: s.FSM, Raft: s.Log, Audited: func(acts []model.Act) { access.LogActs(s.Logger, acts) }}
	s.log.Ending = func(end *fsm.EndTask) {
		draft.PlanNextAttempt(s.State(), &sealing.Sealer{Keys: s.Keys, Config: s.Config}, end)
	}
	s.term.Store(s.newTerm(reports.New(s.State), nil))
	return s
}

// State returns the present state.
func (s *Service) State() *fsm.State { return s.FSM.State() }

// Apply commits a command that no user asked for.
func (s *Service) Apply(ctx context.Context, command fsm.Command) (fsm.Result, error) {
	return s.log.Apply(ctx, command)
}

// Term returns the services of the latest term. Call it for each request, and do not keep the result.
// Unless the server is Ready, they can only authenticate users and list plugins.
func (s *Service) Term() *Term { return s.term.Load() }

// Cycles counts the planner's cycles on this server, over all of its terms.
func (s *Service) Cycles() uint64 { return s.cycles.Load() }

// Ready fails unless this server leads and can answer requests.
func (s *Service) Ready() error {
	if !s.Term().serving.Load() {
		return fsm.Refuse(failure.ErrUnavailable, "the new leader is still starting")
	}
	return nil
}

// Recover starts a new epoch after a recovery from lost quorum, and reports whether
// it did before ctx ended. It is called before Lead.
func (s *Service) Recover(ctx context.Context) bool { return s.Term().Recovery.Recover(ctx) }

// Lead does the leader's work until ctx ends. An error means that this server is
// set up wrongly and must stop.
func (s *Service) Lead(ctx context.Context) error {
	if err := s.install(ctx); err != nil || ctx.Err() != nil {
		return err
	}
	s.Term().Access.RefreshAdminToken(ctx)
	store := reports.New(s.State)
	t := s.newTerm(store, s.NewReconciler(s.log, store))
	t.Alive = ctx
	s.term.Store(t)
	t.serving.Store(true)
	defer t.serving.Store(false)
	var loops sync.WaitGroup
	for _, run := range []func(context.Context){
		t.reconciler.Run, t.fleet.Run, t.Gateway.Run, t.workers.run, t.planner.Run, t.planner.WatchBudgets,
		t.Runs.EnforceLeases, t.Recovery.ResumeHeldRuns, t.Recovery.Announce, t.Views.Sample,
	} {
		loops.Go(func() { run(ctx) })
	}
	loops.Go(func() { s.cleanUp(ctx, t) })
	loops.Wait()
	return nil
}

// install creates the installation if there is none.
func (s *Service) install(ctx context.Context) error {
	for s.State().Installation() == nil {
		token, err := s.Term().Access.AdminToken()
		if err != nil {
			return err
		}
		_, err = s.Apply(ctx, &fsm.Install{ID: access.RandomID(), Epoch: access.RandomID(), KeyCheck: s.Keys.Fingerprint(), Token: token})
		if err != nil && !loop.Sleep(ctx, loop.Jitter(commit.RetryPause)) {
			return nil
		}
	}
	if s.State().Installation().KeyCheck != s.Keys.Fingerprint() {
		return errors.New("key_file holds another key than the one that sealed this installation's secrets; after a rotation it needs the latest")
	}
	return nil
}

const (
	cleanUpEvery = time.Minute
	// sweepEvery is the time between the jobs that read all uploads or all idempotency records.
	sweepEvery = time.Hour
	// uploadGrace is how long an upload that nothing refers to is kept after its last use.
	uploadGrace = 6 * time.Hour
)

// cleanUp regularly drops what is no longer needed, from memory, the state and the blob store.
func (s *Service) cleanUp(ctx context.Context, t *Term) {
	_ = t.Files.CountLogs(ctx) // The loop tries again, and reports a failure.
	// The first round sweeps the uploads, which would otherwise stay for as long as leaders change within the hour.
	var uploadsSwept time.Time
	for swept := time.Now(); loop.Sleep(ctx, min(cleanUpEvery, s.Config.RunRetention)); {
		t.reports.Prune()
		t.Files.Prune()
		t.UILinks.Prune()
		err := errors.Join(t.Files.CountLogs(ctx), t.Files.DropOldLogs(ctx), t.Runs.Expire(ctx), t.UILinks.EndIdleHistories(ctx, time.Now()))
		if time.Since(uploadsSwept) > sweepEvery && !t.Recovery.SharesBlobStore(ctx) {
			uploadsSwept = time.Now()
			err = errors.Join(err, t.Files.SweepUploads(ctx, uploadsSwept.Add(-uploadGrace)))
		}
		if time.Since(swept) > sweepEvery {
			swept = time.Now()
			_, failed := s.Apply(ctx, &fsm.Expire{})
			if err = errors.Join(err, failed); !t.Recovery.SharesBlobStore(ctx) {
				err = errors.Join(err, t.Files.SweepOrphans(ctx))
			}
		}
		if err != nil && ctx.Err() == nil {
			s.Logger.Warn("cannot tidy up", "error", err)
		}
	}
}
