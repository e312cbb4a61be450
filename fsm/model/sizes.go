package model

import "time"

// Size is the share of a task's CUs that each part of the process gets.
type Size struct {
	CU    int `json:"cu"`
	Cores int `json:"cores"`
	// The four parts add up to no more than LimitMB, which Nomad enforces.
	HeapMB     int `json:"heap_mb"`
	OverheadMB int `json:"overhead_mb"`
	PythonMB   int `json:"python_mb,omitempty"`
	OffHeapMB  int `json:"off_heap_mb,omitempty"`
	LimitMB    int `json:"limit_mb"`
}

// Sizes are those of a run's driver and of each executor, with the number of executors that it starts with.
type Sizes struct {
	Driver    Size `json:"driver"`
	Executor  Size `json:"executor,omitzero"`
	Executors int  `json:"executors,omitempty"`
}

// Of returns the size of a role.
func (s *Sizes) Of(role Role) *Size {
	if role == RoleDriver {
		return &s.Driver
	}
	return &s.Executor
}

// With returns the shape that books the sizes. Only a run that cannot grow gets another number of executors.
func (s Shape) With(sizes Sizes) Shape {
	s.DriverCU, s.ExecutorCU = sizes.Driver.CU, sizes.Executor.CU
	if sizes.Executors != s.InitialExecutors {
		s.MinExecutors, s.InitialExecutors, s.MaxExecutors = min(s.MinExecutors, sizes.Executors), sizes.Executors, sizes.Executors
	}
	return s
}

// Tuning is how autotune sized a run, with what it must remember for the next one.
type Tuning struct {
	// Key is the same for the runs that are sized from each other.
	Key string `json:"key"`
	// Reason says in one line what was chosen and why.
	Reason string `json:"reason"`
	// Asked is what the run's settings ask for, and Chosen what its first attempt got.
	Asked  Sizes `json:"asked"`
	Chosen Sizes `json:"chosen"`
	// Before is what to go back to if Chosen fails or is slow.
	Before Sizes `json:"before"`
	// Usual is how long the job takes with the cores that it asks for. It is zero if that is not known.
	Usual time.Duration `json:"usual,omitempty"`
	// Slow is how long the last run took, if this one goes back because of that.
	Slow time.Duration `json:"slow,omitempty"`
	// NeedsIdleCores says that fewer cores slowed the job, however little processor time it used.
	NeedsIdleCores bool `json:"needs_idle_cores,omitempty"`
	// Least is what autotune went back to. It chooses nothing smaller for LeastRuns further runs.
	Least     Sizes `json:"least,omitzero"`
	LeastRuns int   `json:"least_runs,omitempty"`
}

// SparkTasks is what a driver says about how its executors run Spark's tasks.
type SparkTasks struct {
	// AtOnce is the most tasks that an executor may run at once, since more ran out of memory. Zero is no limit.
	AtOnce int `json:"at_once,omitempty"`
	// CPUs is spark.task.cpus, which the application may have set in code.
	CPUs int `json:"cpus,omitempty"`
}
