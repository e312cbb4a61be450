package protocol

import (
	"context"
	"net/http"
	"time"

	"github.com/sparkyard/sparkyard/fsm/level"
	"github.com/sparkyard/sparkyard/fsm/model"
	"github.com/sparkyard/sparkyard/jobspecs/runspec"
	"github.com/sparkyard/sparkyard/scheduler/api"
)

// Claim asks to be the one process that runs a task.
type Claim struct {
	// Identity is the workload identity, a JWT. It names the job, and so the task.
	Identity string `json:"identity"`
	// Nonce is random for each process. A repeat with the same nonce succeeds, and
	// any other claim gets 409 Conflict.
	Nonce string `json:"nonce"`
	// Level is the highest level of a Spec that the launcher reads. The client sets it.
	Level int `json:"level,omitempty"`
	// TLS offers to put TLS in front of a driver's UI and Connect ports. The Assignment says whether to.
	TLS bool `json:"tls,omitempty"`
	// Reuse offers to serve more than one run. The Assignment says whether to.
	Reuse bool `json:"reuse,omitempty"`
}

// Join makes a run of a Nomad job that a user registered. 429 Too Many Requests
// means that the worker has no room for the driver just now.
type Join struct {
	Claim
	// Program's resources with neither Upload nor URI are embedded in the job.
	Program runspec.Program `json:"program"`
}

// Claimed is the answer to a Claim or a Join.
type Claimed struct {
	Token string `json:"token"`
	// Assignment is nil while a joined run waits for admission, and for a slot.
	Assignment *Assignment `json:"assignment,omitempty"`
	// Rehearsal is set for an idle slot of a pool. Once a run takes the slot, its
	// token gets 410 Gone, and the same Claim again gives the run's task.
	Rehearsal *Rehearsal `json:"rehearsal,omitempty"`
}

// Assignment is all that a launcher needs to start its process.
type Assignment struct {
	Run  string     `json:"run"`
	Role model.Role `json:"role"`
	// Owner is the user who submitted the run.
	Owner string `json:"owner,omitempty"`
	// Number is the driver's attempt, or the executor's ID in Spark.
	Number  int           `json:"number"`
	Spec    runspec.Spec  `json:"spec"`
	Shape   model.Shape   `json:"shape"`
	Runtime model.Runtime `json:"runtime"`
	// Warm has the launcher use the JVM that it rehearsed as a slot.
	Warm bool `json:"warm,omitempty"`
	// Reusable has the launcher keep its JVM after the run if it can, and offer it in its Ending.
	Reusable bool `json:"reusable,omitempty"`
	// TLS says that the servers call this driver's UI and Connect ports with PortTLS.
	TLS bool `json:"tls,omitempty"`
	// Lease is set for the driver of a run with retries: once no heartbeat has been
	// answered for this long, counted from its sending, the launcher kills its process.
	Lease time.Duration `json:"lease,omitempty"`
}

// Rehearsal tells the launcher of an idle slot what JVM to prepare.
type Rehearsal struct {
	Role    model.Role    `json:"role"`
	Size    model.Size    `json:"size"`
	Runtime model.Runtime `json:"runtime"`
	// ConfigFiles are those of the engine that a JVM reads as it starts.
	ConfigFiles []model.ConfigFile `json:"config_files,omitempty"`
}

// Rehearsed says that a slot is warm.
type Rehearsed struct {
	MemoryMB int `json:"memory_mb"`
}

// ClaimTask claims the task of a job that the scheduler registered.
func ClaimTask(ctx context.Context, c *api.Client, claim Claim) (Claimed, error) {
	claim.Level = level.Current
	return call[Claimed](ctx, c, http.MethodPost, "/v1/task/claim", claim)
}

// JoinRun submits the run of a job that a user registered, and claims its driver.
func JoinRun(ctx context.Context, c *api.Client, join Join) (Claimed, error) {
	join.Level = level.Current
	return call[Claimed](ctx, c, http.MethodPost, "/v1/task/join", join)
}

// TaskAssignment returns the assignment of a joined run that has been admitted.
func TaskAssignment(ctx context.Context, c *api.Client) (Assignment, error) {
	return call[Assignment](ctx, c, http.MethodGet, "/v1/task/assignment", nil)
}

// ReportRehearsed makes a slot available for a warm start, with the slot's own token.
func ReportRehearsed(ctx context.Context, c *api.Client, rehearsed Rehearsed) error {
	return c.Call(ctx, http.MethodPost, "/v1/task/rehearsed", rehearsed, nil)
}
