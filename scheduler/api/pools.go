package api

import (
	"context"
	"net/url"
	"time"

	"github.com/sparkyard/sparkyard/fsm/model"
)

// Pool is a pool as users see it.
type Pool struct {
	model.PoolSpec
	Owner string          `json:"owner"`
	State model.PoolState `json:"state"`
	// Reason says why the pool entered its state, and Since when.
	Reason string    `json:"reason,omitempty"`
	Since  time.Time `json:"since"`
	// Waiting says why some of the pool's slots have not been placed.
	Waiting string `json:"waiting,omitempty"`
	// Warm counts the slots that are ready now.
	Warm  int         `json:"warm"`
	Slots []PoolSlots `json:"slots"`
	// Runtime is the Spark version that new slots rehearse.
	Runtime string `json:"runtime,omitempty"`
	// ReservedCU is what the pool reserves in its engine, and BusyCU the part that runs use.
	ReservedCU int `json:"reserved_cu"`
	BusyCU     int `json:"busy_cu"`
	// IdleCUSeconds sums the reserved CUs that no run was using.
	IdleCUSeconds float64 `json:"idle_cu_seconds"`
	QueuedRuns    int     `json:"queued_runs"`
	ActiveRuns    int     `json:"active_runs"`
	// Reused counts the drivers and executors that got a slot which had served a run. Retired lists the latest
	// slots that serve no further run, oldest first.
	Reused  int                `json:"reused,omitempty"`
	Retired []model.Retirement `json:"retired,omitempty"`
	// NextStart is when the next window opens. NextStop is when the open one
	// closes or, if that is sooner, the idle timeout is up.
	NextStart time.Time `json:"next_start,omitzero"`
	NextStop  time.Time `json:"next_stop,omitzero"`
}

// PoolSlots counts the slots of one shape.
type PoolSlots struct {
	model.PoolShape
	Warm    int `json:"warm"`
	Warming int `json:"warming"`
	Busy    int `json:"busy"`
	// Used counts those of the warm slots that have served a run, and so serve only its owner and group.
	Used int `json:"used,omitempty"`
	// Spare slots have room on a worker and no process. Unplaced ones have neither.
	Spare    int `json:"spare"`
	Unplaced int `json:"unplaced"`
	// MemoryMB is the most that a warm slot held when it became ready.
	MemoryMB int `json:"memory_mb,omitempty"`
}

// PoolAction is a change of a pool's state.
type PoolAction string

// The actions on a pool.
const (
	PoolStart PoolAction = "start"
	PoolStop  PoolAction = "stop"
)

// Pools lists the pools that the caller may use.
func (c *Client) Pools(ctx context.Context) ([]Pool, error) {
	return getAll(ctx, c, "/v1/pools", func(p Pool) string { return p.Name })
}

// Pool returns a pool's status.
func (c *Client) Pool(ctx context.Context, name string) (Pool, error) {
	return get[Pool](ctx, c, "/v1/pools/"+url.PathEscape(name))
}

// ActOnPool starts or stops a pool. It does not wait for that to be complete.
func (c *Client) ActOnPool(ctx context.Context, name string, action PoolAction) (Pool, error) {
	return post[Pool](ctx, c, "/v1/pools/"+url.PathEscape(name)+"/"+string(action), nil)
}

// Applications lists the applications that the caller may run, with secrets masked.
func (c *Client) Applications(ctx context.Context) ([]model.Application, error) {
	return getAll(ctx, c, "/v1/applications", func(a model.Application) string { return a.Name })
}
