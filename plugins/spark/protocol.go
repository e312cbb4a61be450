package spark

import (
	"github.com/sparkyard/sparkyard/fsm/model"
)

// DriverReport is what the cluster manager inside a driver tells the servers, every second and at once when it
// changes. Each report is complete, so a new leader needs only the next one.
type DriverReport struct {
	// Driver is empty while a client-mode driver waits for admission, and while it goes
	// on after its SparkContext. That of a local SparkContext has an AppID and no URL.
	Driver model.Driver `json:"driver,omitzero"`
	// CodeName comes with Driver, and is the name that the application's code gave its SparkContext, if it gave one.
	CodeName string `json:"code_name,omitempty"`
	// Wanted is the total of executors that Spark asks for.
	Wanted int `json:"wanted"`
	// BacklogMillis is how long one executor would take for the tasks that wait for a core, and TaskMillis how long each
	// takes in the stage where that is longest. They are zero without dynamic allocation, and while a barrier stage waits.
	BacklogMillis int64 `json:"backlog_millis,omitempty"`
	TaskMillis    int64 `json:"task_millis,omitempty"`
	// Executors are those that are registered with Spark.
	Executors []ExecutorLoad `json:"executors,omitempty"`
	// Release lists executors that Spark is done with: killed, decommissioned or
	// given up as lost. Each is repeated until the orders no longer list it.
	Release  []int          `json:"release,omitempty"`
	Progress model.Progress `json:"progress"`
	// Work covers all of the run's SparkContexts so far. It is nil in a report that comes before the first, or from a local one.
	Work *model.SparkWork `json:"work,omitempty"`
	// ExecutorSettings are the SparkContext's settings that match the orders' ExecutorPrefixes.
	ExecutorSettings map[string]string `json:"executor_settings,omitempty"`
	// BarrierExecutors is how many executors a barrier stage needs at once, while Spark has fewer.
	BarrierExecutors int `json:"barrier_executors,omitempty"`
	// ExcludedWorkers are those whose hosts Spark excludes after failures. It is nil if that feature
	// is off. Otherwise, even when it is empty, the orders name each executor's worker.
	ExcludedWorkers []string `json:"excluded_workers,omitzero"`
	// Tasks is nil until a SparkContext has started, and for a local one.
	Tasks *model.SparkTasks `json:"spark_tasks,omitempty"`
	// Stopped ends a client-mode run, with ExitCode. In other modes it says that the
	// SparkContext has stopped: the executors stop and the run goes on, so the
	// application may make another.
	Stopped  bool `json:"stopped,omitempty"`
	ExitCode int  `json:"exit_code,omitempty"`
}

// DriverOrders answer a DriverReport.
type DriverOrders struct {
	Run string `json:"run"`
	// State is the run's. On a terminal one the cluster manager stops Spark, with Cause.
	State model.RunState `json:"state"`
	Cause string         `json:"cause,omitempty"`
	// Waiting says why a queued run is not admitted.
	Waiting string `json:"waiting,omitempty"`
	// Conf holds the settings that the scheduler fixed at admission. They replace
	// whatever the application has set.
	Conf map[string]string `json:"conf,omitempty"`
	// ExecutorPrefixes come with Conf, and name the settings that an executor must have as it starts.
	ExecutorPrefixes []string `json:"executor_prefixes,omitempty"`
	// MaxExecutors comes with Conf, and is the most that the run was admitted with.
	MaxExecutors int `json:"max_executors,omitempty"`
	// Tasks comes with Conf.
	Tasks TaskOrders `json:"spark_tasks,omitzero"`
	// BarrierRefusal says why the run can never have the report's BarrierExecutors.
	BarrierRefusal string `json:"barrier_refusal,omitempty"`
	// Executors are the run's executors that are starting, running or draining.
	// One that Spark knows and this list lacks is gone.
	Executors []ExecutorOrder `json:"executors,omitempty"`
	// Lost says why the latest failed executors went.
	Lost []model.LostExecutor `json:"lost,omitempty"`
}

// TaskOrders say how many of Spark's tasks an executor takes.
type TaskOrders struct {
	// ExecutorCores are those that an executor really has. After autotune, Conf still names those that were asked for.
	ExecutorCores int `json:"executor_cores,omitempty"`
	// AtOnce is the limit that an earlier attempt or SparkContext of the run was left with.
	AtOnce int `json:"at_once,omitempty"`
	// NoLimit forbids running fewer tasks at once after they have run out of memory.
	NoLimit bool `json:"no_limit,omitempty"`
	// Shared says that many users share the application, so that no limit may outlast one user's job.
	Shared bool `json:"shared,omitempty"`
}

// ExecutorOrder is what the scheduler wants of one executor.
type ExecutorOrder struct {
	Number int `json:"number"`
	// Decommission has Spark move the executor's blocks away and let it go.
	Decommission bool   `json:"decommission,omitempty"`
	Reason       string `json:"reason,omitempty"`
	// Worker is the ID of the executor's worker. It is set only for a report that has ExcludedWorkers.
	Worker string `json:"worker,omitempty"`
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
