// Package runs answers users' requests about runs: submit, list, explain and cancel.
// It also ends runs whose client has gone, and drops old ones.
package runs

import (
	"context"

	"github.com/sparkyard/sparkyard/fsm"
	"github.com/sparkyard/sparkyard/fsm/model"
	"github.com/sparkyard/sparkyard/scheduler/api"
	"github.com/sparkyard/sparkyard/scheduler/internal/decide/plan"
	"github.com/sparkyard/sparkyard/scheduler/internal/edge/blobs"
	"github.com/sparkyard/sparkyard/scheduler/internal/leader/access"
	"github.com/sparkyard/sparkyard/scheduler/internal/leader/commit"
	"github.com/sparkyard/sparkyard/scheduler/internal/leader/draft"
	"github.com/sparkyard/sparkyard/scheduler/internal/leader/reports"
	"github.com/sparkyard/sparkyard/scheduler/internal/leader/sealing"
	"github.com/sparkyard/sparkyard/scheduler/internal/server/config"
)

// Drafts turns programs into runs.
type Drafts interface {
	WithApplication(state *fsm.State, caller access.Caller, program api.Program) (api.Program, error)
	Build(state *fsm.State, owner access.Caller, program api.Program, mode model.Mode) (*draft.Draft, error)
	CheckLevel(ctx context.Context, d *draft.Draft) error
	Enqueue(ctx context.Context, d *draft.Draft, driver *model.Task) (*model.Run, error)
}

// Files is the store of uploads.
type Files interface {
	CheckResource(ctx context.Context, caller access.Caller, resource model.Resource) error
	LoadConfigFiles(ctx context.Context, id string) ([]model.ConfigFile, error)
	// Prune forgets what is known of the logs of runs that are gone.
	Prune()
}

// Planner gives the input from which the planner explains a wait.
type Planner interface {
	Input(ctx context.Context, state *fsm.State) plan.Input
}

// Reconciler tells what Nomad last answered.
type Reconciler interface {
	Note(task string) string
}

// Service keeps nothing in memory.
type Service struct {
	Log         *commit.Log
	Audit       access.Auditor
	Credentials *access.Credentials
	Sealer      *sealing.Sealer
	Reports     *reports.Store
	Drafts      Drafts
	Files       Files
	Planner     Planner
	Reconciler  Reconciler
	Blobs       *blobs.Store
	TaskAddrs   func() []string
	CACert      string
	Config      config.Server
}
