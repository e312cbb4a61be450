package leader

import (
	"context"
	"sync/atomic"

	"github.com/sparkyard/sparkyard/scheduler/internal/edge/fleet"
	"github.com/sparkyard/sparkyard/scheduler/internal/leader/access"
	"github.com/sparkyard/sparkyard/scheduler/internal/leader/draft"
	"github.com/sparkyard/sparkyard/scheduler/internal/leader/files"
	"github.com/sparkyard/sparkyard/scheduler/internal/leader/objects"
	"github.com/sparkyard/sparkyard/scheduler/internal/leader/planning"
	"github.com/sparkyard/sparkyard/scheduler/internal/leader/recovery"
	"github.com/sparkyard/sparkyard/scheduler/internal/leader/reports"
	"github.com/sparkyard/sparkyard/scheduler/internal/leader/runs"
	"github.com/sparkyard/sparkyard/scheduler/internal/leader/sealing"
	"github.com/sparkyard/sparkyard/scheduler/internal/leader/signin"
	"github.com/sparkyard/sparkyard/scheduler/internal/leader/sqlgroups"
	"github.com/sparkyard/sparkyard/scheduler/internal/leader/tasks"
	"github.com/sparkyard/sparkyard/scheduler/internal/leader/uilinks"
	"github.com/sparkyard/sparkyard/scheduler/internal/leader/views"
	"github.com/sparkyard/sparkyard/scheduler/internal/loop"
	"github.com/sparkyard/sparkyard/scheduler/internal/sql/gateway"
)

// Term is the services of one term of leadership. Front ends call the exported ones.
type Term struct {
	Access   *access.Service
	SignIn   *signin.Service
	Runs     *runs.Service
	Tasks    *tasks.Service
	Objects  *objects.Service
	Files    *files.Service
	Views    *views.Service
	UILinks  *uilinks.Service
	Recovery *recovery.Service
	SQL      *sqlgroups.Service
	Gateway  *gateway.Gateway
	// Alive ends with the term. It is for work that outlasts the request that began it.
	Alive context.Context

	reports    *reports.Store
	planner    *planning.Service
	reconciler Reconciler
	fleet      *fleet.Fleet
	workers    *workerWatch
	// serving is set while the term lasts.
	serving atomic.Bool
}

// newTerm builds each service after those that it depends on.
func (s *Service) newTerm(store *reports.Store, reconciler Reconciler) *Term {
	log, t := s.log, &Term{reports: store, reconciler: reconciler}
	t.workers = &workerWatch{watch: s.WatchWorkers, log: log, reconciler: reconciler, logger: s.Logger, levelChanged: loop.NewSignal()}
	t.fleet = fleet.New(fleet.Options{Store: log, Nodes: reconciler, Provider: s.Providers.Get, Logger: s.Logger, Report: store.Fresh})
	t.planner = &planning.Service{Log: log, Reports: t.reports, Policies: s.Policies, Cycles: &s.cycles, Config: s.Config, Logger: s.Logger}

	t.Access = &access.Service{Log: log, Keys: s.Keys, Config: s.Config, Logger: s.Logger}
	t.SignIn = &signin.Service{State: s.State, Audit: t.Access, Keys: s.Keys}
	credentials := &access.Credentials{State: s.State, Keys: s.Keys}
	sealer := &sealing.Sealer{Keys: s.Keys, Config: s.Config}
	t.Files = files.New(files.Options{State: s.State, Log: log, Audit: t.Access, Credentials: credentials, Keys: s.Keys, Blobs: s.Blobs, Config: s.Config})
	drafts := &draft.Builder{Log: log, Sealer: sealer, Files: t.Files, Config: s.Config}

	t.Runs = &runs.Service{
		Log: log, Audit: t.Access, Credentials: credentials, Sealer: sealer, Reports: t.reports, Drafts: drafts, Files: t.Files,
		Planner: t.planner, Reconciler: t.reconciler, Blobs: s.Blobs, TaskAddrs: s.TaskAddrs, CACert: s.CACert, Config: s.Config,
	}
	t.Recovery = recovery.New(recovery.Options{
		Log: log, Audit: t.Access, Reports: t.reports, Runs: t.Runs, Servers: s.Servers, Nomad: s.Nomad, Addrs: s.TaskAddrs, CACert: s.CACert,
		Keys: s.Keys, Blobs: s.Blobs, Config: s.Config, Logger: s.Logger,
	})
	t.Tasks = &tasks.Service{
		Log: log, Credentials: credentials, Sealer: sealer, Reports: t.reports, Drafts: drafts, Files: t.Files, Planner: t.planner,
		Runs: t.Runs, Recovery: t.Recovery, Drains: t.fleet, Nomad: s.Nomad, Keys: s.Keys, Config: s.Config,
	}
	t.UILinks = uilinks.New(uilinks.Options{
		State: s.State, Sealer: sealer, Reports: t.reports, Drafts: drafts, Planner: t.planner,
		Runs: t.Runs, Nomad: s.Nomad, Keys: s.Keys, Blobs: s.Blobs,
	})

	t.Gateway = gateway.New(&sqlgroups.Host{Log: log, Sealer: sealer, Drafts: drafts, Nomad: s.Nomad, Keys: s.Keys}, s.Blobs, s.Config.RunRetention, s.Logger)
	t.Views = &views.Service{
		State: s.State, Sealer: sealer, Recovery: t.Recovery, Reconciler: t.reconciler, Fleet: t.fleet, Admission: t.Gateway.Admission, History: t.Gateway.History,
		Blobs: s.Blobs, Policies: s.Policies, Providers: s.Providers, ConsulWarning: t.workers.warning,
		ServerWarnings: s.ServerWarnings, Logger: s.Logger,
	}
	t.Objects = &objects.Service{
		Log: log, Audit: t.Access, Sealer: sealer, Drafts: drafts, Files: t.Files,
		Views: t.Views, Keys: s.Keys, Policies: s.Policies, Providers: s.Providers,
	}
	t.SQL = &sqlgroups.Service{State: s.State, Objects: t.Objects, Audit: t.Access, Gateway: t.Gateway}
	return t
}
