package protocol

import (
	"context"
	"net/http"
	"time"

	"github.com/sparkyard/sparkyard/fsm/model"
	"github.com/sparkyard/sparkyard/plugins/spark"
	"github.com/sparkyard/sparkyard/scheduler/api"
)

// Heartbeat says that a launcher is alive. It is a long poll: the server answers as soon as the task's status
// differs from Seen, or after Wait.
type Heartbeat struct {
	Seen TaskStatus    `json:"seen"`
	Wait time.Duration `json:"wait"`
	// Used is nil until the task's process has started.
	Used *model.TaskUse `json:"used,omitempty"`
}

// TaskStatus is what the scheduler wants of a task.
type TaskStatus struct {
	// State is waiting until a joined run is admitted. On stopping, the launcher
	// ends its process and reports the exit.
	State  model.TaskState `json:"state"`
	Reason string          `json:"reason,omitempty"`
	// Driver is empty until the run's SparkContext is up. Executors wait for it.
	Driver model.Driver `json:"driver,omitzero"`
	// Lease replaces a longer one of the Assignment, since the servers' setting may have changed.
	Lease time.Duration `json:"lease,omitempty"`
	// Returning says of a stopping executor that it may become an idle slot, so its launcher lets it end by itself.
	// Succeeded then says that its run has ended well, and so that the slot may be offered.
	Returning bool `json:"returning,omitempty"`
	Succeeded bool `json:"succeeded,omitempty"`
}

// TaskHeartbeat reports that the launcher lives, and learns what it should do.
func TaskHeartbeat(ctx context.Context, c *api.Client, beat Heartbeat) (TaskStatus, error) {
	return call[TaskStatus](ctx, c, http.MethodPost, "/v1/task/heartbeat", beat)
}

// Ending is how a task ended and, in a pool with reuse, what becomes of its slot.
type Ending struct {
	model.Outcome
	Used *model.TaskUse `json:"used,omitempty"`
	// Nonce offers the slot for another run. The launcher then claims with it, and gets 410 Gone if the offer was refused.
	Nonce string `json:"nonce,omitempty"`
	// Retired says why there is no offer, and Restarted why this run did not get the JVM of the slot's last.
	Retired   string `json:"retired,omitempty"`
	Restarted string `json:"restarted,omitempty"`
}

// ReportEnding ends the task. Its logs must have been stored first.
func ReportEnding(ctx context.Context, c *api.Client, ending Ending) error {
	return c.Call(ctx, http.MethodPost, "/v1/task/exit", ending, nil)
}

// ReportExit is ReportEnding with nothing but an outcome.
func ReportExit(ctx context.Context, c *api.Client, outcome model.Outcome) error {
	return ReportEnding(ctx, c, Ending{Outcome: outcome})
}

// SyncDriver sends a report, with the driver's own token.
func SyncDriver(ctx context.Context, c *api.Client, report spark.DriverReport) (spark.DriverOrders, error) {
	return call[spark.DriverOrders](ctx, c, http.MethodPost, "/v1/driver/sync", report)
}

// ExecutorSettings are those of a SparkContext's settings that decide how its executors start.
type ExecutorSettings struct {
	// Conf is nil, and not merely empty, if the driver was started by a release that reports no settings.
	Conf map[string]string `json:"conf,omitzero"`
}

// FetchExecutorSettings is called by an executor's launcher once the run's SparkContext is up. It gets 503 Service
// Unavailable until the driver has reported to the present leader.
func FetchExecutorSettings(ctx context.Context, c *api.Client) (ExecutorSettings, error) {
	return call[ExecutorSettings](ctx, c, http.MethodGet, "/v1/task/executor-settings", nil)
}
