package runspec

// Spark settings that Sparkyard reads. Each flag of `sparkyard submit` that is
// not spark-submit's stands for one of them, so they work in properties files,
// group parameters and client mode alike.
const (
	ConfEngine      = "spark.sparkyard.engine"
	ConfGroup       = "spark.sparkyard.group"
	ConfPool        = "spark.sparkyard.pool"
	ConfApplication = "spark.sparkyard.application"
	// ConfRuntime is a Spark version, or the start of one such as "3.5".
	ConfRuntime = "spark.sparkyard.runtime"
	// ConfImage is the container image of the run's driver and executors.
	ConfImage      = "spark.sparkyard.image"
	ConfDriverCU   = "spark.sparkyard.driver.cu"
	ConfExecutorCU = "spark.sparkyard.executor.cu"
	// ConfDriverOnly declares a run with no executors.
	ConfDriverOnly   = "spark.sparkyard.driverOnly"
	ConfDriverGPUs   = "spark.sparkyard.driver.gpus"
	ConfExecutorGPUs = "spark.sparkyard.executor.gpus"
	ConfPriority     = "spark.sparkyard.priority"
	ConfPreemptible  = "spark.sparkyard.preemptible"
	// ConfAllOrNothing keeps a run from borrowing part of its minimum.
	ConfAllOrNothing = "spark.sparkyard.allOrNothing"
	// ConfDeadline is a time in RFC 3339, or a duration from submission.
	ConfDeadline     = "spark.sparkyard.deadline"
	ConfMaxRunTime   = "spark.sparkyard.maxRunTime"
	ConfQueueTimeout = "spark.sparkyard.queueTimeout"
	ConfMaxAttempts  = "spark.sparkyard.maxAttempts"
	ConfRetryBackoff = "spark.sparkyard.retryBackoff"
	// ConfFailureWindow is for how long a failed attempt counts toward ConfMaxAttempts.
	ConfFailureWindow = "spark.sparkyard.failureWindow"
	// ConfAutotune sizes a run from its own earlier runs.
	ConfAutotune = "spark.sparkyard.autotune"
	// ConfLabelPrefix and ConfDriverEnvPrefix are followed by a name.
	ConfLabelPrefix     = "spark.sparkyard.label."
	ConfDriverEnvPrefix = "spark.sparkyard.driverEnv."
)
