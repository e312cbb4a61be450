package api

import (
	"time"

	"github.com/sparkyard/sparkyard/fsm/model"
)

// Run is one Spark application.
type Run struct {
	// ID is "run-" followed by Seq, which counts submissions from 1.
	ID     string            `json:"id"`
	Seq    uint64            `json:"seq"`
	Name   string            `json:"name"`
	Owner  string            `json:"owner"`
	Engine string            `json:"engine"`
	Group  string            `json:"group"`
	Labels map[string]string `json:"labels,omitempty"`
	Mode   model.Mode        `json:"mode"`
	// Attached runs are cancelled when their client stops renewing its lease.
	Attached bool   `json:"attached,omitempty"`
	Runtime  string `json:"runtime"`
	// Image is the container image that the run chose in place of its template's.
	Image       string `json:"image,omitempty"`
	Pool        string `json:"pool,omitempty"`
	Application string `json:"application,omitempty"`
	// Cold says, for each role, why the run's tasks cannot use its pool's warm slots.
	Cold model.Cold `json:"cold,omitempty"`
	// History is set for a History Server, to the ID of the run that it shows.
	History string `json:"history,omitempty"`
	model.Shape
	Priority     int           `json:"priority,omitempty"`
	Preemptible  bool          `json:"preemptible,omitempty"`
	Deadline     time.Time     `json:"deadline,omitzero"`
	MaxRunTime   time.Duration `json:"max_run_time,omitempty"`
	QueueTimeout time.Duration `json:"queue_timeout,omitempty"`
	Retry        model.Retry   `json:"retry,omitzero"`
	Epoch        string        `json:"epoch,omitempty"`
	// Sizes is set if autotune or a retry has changed the sizes that the run asked for.
	Sizes *model.Sizes `json:"sizes,omitempty"`
	// Autotune says in one line what autotune chose for the run, and why.
	Autotune string `json:"autotune,omitempty"`
	// TasksAtOnce is the most tasks that an executor may run at once, since more ran out of memory.
	TasksAtOnce int `json:"tasks_at_once,omitempty"`

	State model.RunState `json:"state"`
	// Cause says in one line why the run failed or was cancelled.
	Cause     string          `json:"cause"`
	CauseKind model.CauseKind `json:"cause_kind,omitempty"`
	ExitCode  *int            `json:"exit_code,omitempty"`
	// Attempt counts admissions, and Started those in which the user's code started.
	Attempt int `json:"attempt,omitempty"`
	Started int `json:"started,omitempty"`
	// Restarts is the record of the attempts that have ended.
	Restarts Restarts `json:"restarts,omitzero"`
	// Awaits lists the runs that this one replaces, for as long as it waits for their tasks to stop.
	Awaits []string `json:"awaits,omitempty"`
	// Held marks a run that may have progressed since the snapshot that was restored.
	Held bool `json:"held,omitempty"`
	// NotBefore is the earliest time at which a requeued run is admitted again.
	NotBefore time.Time `json:"not_before,omitzero"`
	// Promised marks a queued run that goes first, because capacity was reclaimed for it.
	Promised bool `json:"promised,omitempty"`
	// ParkedAt is when a queued run was found to no longer fit its quota or any worker.
	ParkedAt time.Time    `json:"parked_at,omitzero"`
	Driver   model.Driver `json:"driver,omitzero"`
	// Start says whether a run in a pool found a warm slot.
	Start *model.Start `json:"start,omitempty"`

	// Tasks counts the live driver and executors. Reserved counts the Executors that have capacity but no process.
	Tasks            int `json:"tasks,omitempty"`
	BookedCU         int `json:"booked_cu,omitempty"`
	Executors        int `json:"executors,omitempty"`
	Reserved         int `json:"reserved,omitempty"`
	LastExecutor     int `json:"last_executor,omitempty"`
	ExecutorsStarted int `json:"executors_started,omitempty"`
	// ExecutorFailures counts failures in close succession, among at most FailuresAmong executors.
	ExecutorFailures int                  `json:"executor_failures,omitempty"`
	FailuresAmong    int                  `json:"failures_among,omitempty"`
	LastFailureAt    time.Time            `json:"last_failure_at,omitzero"`
	Lost             []model.LostExecutor `json:"lost,omitempty"`
	Progress         model.Progress       `json:"progress,omitzero"`
	// CUMillis sums CUs times milliseconds over the tasks that have ended.
	CUMillis int64 `json:"cu_millis,omitempty"`

	SubmittedAt time.Time `json:"submitted_at"`
	QueuedAt    time.Time `json:"queued_at,omitzero"`
	AdmittedAt  time.Time `json:"admitted_at,omitzero"`
	RunningAt   time.Time `json:"running_at,omitzero"`
	EndedAt     time.Time `json:"ended_at,omitzero"`
	// FirstAdmittedAt is set once the run has been queued again. AdmittedAt is that of the latest attempt.
	FirstAdmittedAt time.Time `json:"first_admitted_at,omitzero"`
	// ReleasedAt is when a finished run gave back its last CU.
	ReleasedAt time.Time     `json:"released_at,omitzero"`
	Events     []model.Event `json:"events,omitempty"`

	// Waiting says in one line why a queued run is not admitted.
	Waiting string `json:"waiting,omitempty"`
	// WantedExecutors is what Spark last asked for.
	WantedExecutors int `json:"wanted_executors,omitempty"`
	// TaskList and Conf, the Spark settings with secrets masked, are left out of lists.
	TaskList []Task            `json:"task_list,omitempty"`
	Conf     map[string]string `json:"conf,omitempty"`
	// Plain marks a Python script that runs without Spark. It is left out of lists.
	Plain bool `json:"plain,omitempty"`
	// Used is left out of lists too, and until something has been measured.
	Used *Used `json:"used,omitempty"`

	// Key, Spec and Uploads are in the published schema, but are never sent.
	Key     string   `json:"key,omitempty"`
	Spec    []byte   `json:"spec,omitempty"`
	Uploads []string `json:"uploads,omitempty"`
}

// Restarts sums up the attempts of a run with retries that have ended.
type Restarts struct {
	// Excused counts those that are not held against the run, as after a drain.
	Excused int `json:"excused,omitempty"`
	// Streak counts the failures since the last attempt that lasted long enough to be healthy.
	Streak int `json:"streak,omitempty"`
	// FailedAt has the times of the failures that were within the run's window at the last one.
	FailedAt []time.Time `json:"failed_at,omitempty"`
}
