package api

import (
	"context"
	"fmt"
	"net/url"
	"strconv"
	"strings"
	"time"

	"github.com/sparkyard/sparkyard/fsm/model"
)

// LeaseTimeout is how long an attached run outlives its client, unless the servers set another time.
const LeaseTimeout = 60 * time.Second

// Task is a live driver or executor.
type Task struct {
	// Name is "driver-1" or "executor-3".
	Name   string          `json:"name"`
	Role   model.Role      `json:"role"`
	State  model.TaskState `json:"state"`
	CU     int             `json:"cu"`
	Worker string          `json:"worker"`
	Job    string          `json:"job,omitempty"`
	Alloc  string          `json:"alloc,omitempty"`
	Since  time.Time       `json:"since"`
	// Start is set in a pool: "warm", or "cold" and why.
	Start string `json:"start,omitempty"`
	// Load is the driver's last report on an executor, if it made one.
	Load *ExecutorLoad `json:"load,omitempty"`
	// Note says why an idle executor is kept, why it is leaving, or why Nomad has not started it.
	Note string `json:"note,omitempty"`
}

// ExecutorLoad is what an executor is doing and holding.
type ExecutorLoad struct {
	Number int `json:"number"`
	Tasks  int `json:"tasks"`
	// ShuffleBytes counts the output of shuffles that Spark still tracks.
	ShuffleBytes int64 `json:"shuffle_bytes"`
	CachedBytes  int64 `json:"cached_bytes"`
	// Barrier says that one of the tasks belongs to a barrier stage.
	Barrier bool `json:"barrier,omitempty"`
}

// RunFilter narrows a list of runs. Empty fields match everything.
type RunFilter struct {
	State model.RunState
	Group string
	Owner string
	// Name is a part of the name, in either case.
	Name string
	// Labels must all be on the run. Each is NAME=VALUE, or NAME for any value.
	Labels []string
	// Since keeps the runs that were submitted then or later.
	Since time.Time
	// Held keeps only the runs that wait for an operator since a restore.
	Held bool
	// Limit is the size of a page, 100 by default and 1,000 at most.
	// Before is the previous page's Next.
	Limit  int
	Before string
}

// CheckLabels refuses a label that has no name.
func (f RunFilter) CheckLabels() error {
	for _, label := range f.Labels {
		if name, _, _ := strings.Cut(label, "="); strings.TrimSpace(name) == "" {
			return fmt.Errorf("is %.80q: want NAME=VALUE or NAME", label)
		}
	}
	return nil
}

// RunPage is a page of runs, newest first.
type RunPage struct {
	Runs []Run  `json:"runs"`
	Next string `json:"next,omitempty"`
}

// Explanation says why a run waits.
type Explanation struct {
	Run   string         `json:"run"`
	State model.RunState `json:"state"`
	// Position counts from 1 in the group's queue, which is QueueLength long.
	Position    int `json:"position,omitempty"`
	QueueLength int `json:"queue_length,omitempty"`
	// Rule names what blocks the run, and Reason says it with the numbers.
	Rule   string `json:"rule,omitempty"`
	Reason string `json:"reason"`
	// Holders are the runs that have booked the most of the capacity that this run needs.
	Holders []Holder `json:"holders,omitempty"`
	// Nomad is Nomad's own reason for not starting a task.
	Nomad string `json:"nomad,omitempty"`
	// Estimate is the likely start, where run-time limits or history allow one,
	// and Basis says which.
	Estimate time.Time `json:"estimate,omitzero"`
	Basis    string    `json:"basis,omitempty"`
}

// Holder is a run that has capacity booked. Run and Owner are left out for a run that
// the caller may not see, and Group is empty if they have no grant on it.
type Holder struct {
	Run   string `json:"run,omitempty"`
	Owner string `json:"owner,omitempty"`
	Group string `json:"group"`
	CU    int    `json:"cu"`
}

func runPath(id string) string { return "/v1/runs/" + url.PathEscape(id) }

// Submit queues a run. Once it returns, the run is committed.
func (c *Client) Submit(ctx context.Context, s Submission) (Submitted, error) {
	return post[Submitted](ctx, c, "/v1/runs", s)
}

// Preview checks and sizes a submission, whose files need not be uploaded yet.
func (c *Client) Preview(ctx context.Context, s Submission) (Preview, error) {
	return post[Preview](ctx, c, "/v1/runs/preview", s)
}

// Runs lists the runs that the caller may see.
func (c *Client) Runs(ctx context.Context, f RunFilter) (RunPage, error) {
	query := url.Values{
		"state": {string(f.State)}, "group": {f.Group}, "owner": {f.Owner}, "name": {f.Name},
		"limit": {strconv.Itoa(f.Limit)}, "before": {f.Before}, "held": {strconv.FormatBool(f.Held)}, "label": f.Labels,
	}
	if !f.Since.IsZero() {
		query.Set("since", f.Since.UTC().Format(time.RFC3339Nano))
	}
	return get[RunPage](ctx, c, "/v1/runs?"+query.Encode())
}

// Run returns a run's status.
func (c *Client) Run(ctx context.Context, id string) (Run, error) {
	return get[Run](ctx, c, runPath(id))
}

// WatchRun is Run, but first waits up to the given time for the run to leave a state.
// Given a terminal state, it waits for the run's last task to be gone.
func (c *Client) WatchRun(ctx context.Context, id string, state model.RunState, wait time.Duration) (Run, error) {
	return get[Run](ctx, c, runPath(id)+"?"+url.Values{"while": {string(state)}, "wait": {wait.String()}}.Encode())
}

// WaitRun returns once the run is in a terminal state. Its tasks may still be stopping then.
func (c *Client) WaitRun(ctx context.Context, id string) (Run, error) {
	run, err := c.Run(ctx, id)
	for err == nil && !run.State.Terminal() {
		run, err = c.WatchRun(ctx, id, run.State, 30*time.Second)
	}
	return run, err
}

// CancelRun cancels a run. For a finished run it changes nothing.
func (c *Client) CancelRun(ctx context.Context, id string) (Run, error) {
	return post[Run](ctx, c, runPath(id)+"/cancel", nil)
}

// Lease is how long an attached run now lasts unless its client renews the lease again.
type Lease struct {
	Timeout time.Duration `json:"timeout"`
}

// RenewLease keeps an attached run alive.
func (c *Client) RenewLease(ctx context.Context, id string) (Lease, error) {
	return post[Lease](ctx, c, runPath(id)+"/lease", nil)
}

// ExplainRun says why a run waits.
func (c *Client) ExplainRun(ctx context.Context, id string) (Explanation, error) {
	return get[Explanation](ctx, c, runPath(id)+"/explain")
}
