// Package tasks answers the calls of launchers and drivers: claims, heartbeats, reports and exits.
package tasks

import (
	"context"

	"github.com/sparkyard/sparkyard/fsm"
	"github.com/sparkyard/sparkyard/fsm/model"
	"github.com/sparkyard/sparkyard/scheduler/api"
	"github.com/sparkyard/sparkyard/scheduler/internal/decide/plan"
	"github.com/sparkyard/sparkyard/scheduler/internal/edge/nomad"
	"github.com/sparkyard/sparkyard/scheduler/internal/leader/access"
	"github.com/sparkyard/sparkyard/scheduler/internal/leader/commit"
	"github.com/sparkyard/sparkyard/scheduler/internal/leader/draft"
	"github.com/sparkyard/sparkyard/scheduler/internal/leader/reports"
	"github.com/sparkyard/sparkyard/scheduler/internal/leader/sealing"
	"github.com/sparkyard/sparkyard/scheduler/internal/node/protocol"
	"github.com/sparkyard/sparkyard/scheduler/internal/server/config"
	"github.com/sparkyard/sparkyard/scheduler/internal/server/keyring"
)

// Drafts turns programs into runs.
type Drafts interface {
	Build(state *fsm.State, owner access.Caller, program api.Program, mode model.Mode) (*draft.Draft, error)
	CheckLevel(ctx context.Context, d *draft.Draft) error
	Enqueue(ctx context.Context, d *draft.Draft, driver *model.Task) (*model.Run, error)
}

// Files is the store of uploads.
type Files interface {
	CheckResource(ctx context.Context, caller access.Caller, resource model.Resource) error
	LoadConfigFiles(ctx context.Context, id string) (files []model.ConfigFile, err error)
}

// Planner gives the input from which the planner explains a wait.
type Planner interface {
	Input(ctx context.Context, state *fsm.State) plan.Input
}

// Runs is the service of runs.
type Runs interface {
	End(ctx context.Context, run *model.Run, state model.RunState, outcome model.Outcome) error
	EndCancelled(ctx context.Context, run *model.Run, cause string) error
}

// Recovery knows what a restore has left behind.
type Recovery interface {
	ExitOfUnknown(task string, outcome model.Outcome)
	HeartbeatOfUnknown(ctx context.Context, task string, beat protocol.Heartbeat) protocol.TaskStatus
}

// Drains brings the state's record of Nomad's drains up to date.
type Drains interface {
	NoticeDrain(ctx context.Context, worker string)
}

// Nomad is the part of Nomad's API that this package calls.
type Nomad interface {
	Identify(ctx context.Context, identity string) (nomad.Identity, error)
	Variable(ctx context.Context, namespace, path string) (map[string]string, error)
}

// Service keeps what it is told in Reports, and nothing itself.
type Service struct {
	Log         *commit.Log
	Credentials *access.Credentials
	Sealer      *sealing.Sealer
	Reports     *reports.Store
	Drafts      Drafts
	Files       Files
	Planner     Planner
	Runs        Runs
	Recovery    Recovery
	Drains      Drains
	Nomad       Nomad
	Keys        *keyring.Keyring
	Config      config.Server
}
