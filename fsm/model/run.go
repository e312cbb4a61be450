package model

import (
	"strconv"
	"strings"
	"time"
)

// RunState is where a run is in its life.
type RunState string

const (
	RunQueued       RunState = "queued"
	RunInitializing RunState = "initializing"
	RunRunning      RunState = "running"
	RunSucceeded    RunState = "succeeded"
	RunFailed       RunState = "failed"
	RunCancelled    RunState = "cancelled"
)

// RunStates lists the states in the order of a run's life.
var RunStates = []RunState{RunQueued, RunInitializing, RunRunning, RunSucceeded, RunFailed, RunCancelled}

func (s RunState) Terminal() bool { return s == RunSucceeded || s == RunFailed || s == RunCancelled }

// Active reports whether the run is admitted and not over.
func (s RunState) Active() bool { return s == RunInitializing || s == RunRunning }

// Mode says who starts a run's driver.
type Mode string

const (
	// ModeCluster runs have a driver that the scheduler places.
	ModeCluster Mode = "cluster"
	// ModeClient runs have their driver on the user's machine. It takes no CUs.
	ModeClient Mode = "client"
	// ModeJob runs have their driver in a Nomad job that the user registered.
	ModeJob Mode = "job"
)

// Shape is the capacity that a run asks for.
type Shape struct {
	// DriverCU is zero in client mode.
	DriverCU   int `json:"driver_cu"`
	ExecutorCU int `json:"executor_cu"`
	// MinExecutors are admitted with the driver and stay booked for the run's
	// life, unless it waives them. It is zero for a driver-only run.
	MinExecutors int `json:"min_executors"`
	// InitialExecutors is the demand that counts until the driver first reports.
	InitialExecutors int `json:"initial_executors"`
	// MaxExecutors bounds what the driver may ask for. It is zero only for a
	// driver-only run; Unbounded leaves it to the group's maximum.
	MaxExecutors int `json:"max_executors"`
	DriverGPUs   int `json:"driver_gpus,omitempty"`
	ExecutorGPUs int `json:"executor_gpus,omitempty"`
}

// Unbounded is the MaxExecutors of a run that sets no maximum.
const Unbounded = 1 << 20

// MinCU is what admission books.
func (s Shape) MinCU() int { return s.DriverCU + s.MinExecutors*s.ExecutorCU }

// Run is one Spark application.
type Run struct {
	// ID is "run-" and Seq, which counts submissions from 1.
	ID  string `json:"id"`
	Seq uint64 `json:"seq"`
	// Key makes the submission idempotent: a repeat with the same key is this run.
	Key    string            `json:"key,omitempty"`
	Name   string            `json:"name"`
	Owner  string            `json:"owner"`
	Engine string            `json:"engine"`
	Group  string            `json:"group"`
	Labels map[string]string `json:"labels,omitempty"`
	Mode   Mode              `json:"mode"`
	// CodeName is the name that the application's code gave, for a run that was submitted with none.
	CodeName string `json:"code_name,omitempty" since:"2"`
	// Attached runs are cancelled when their client's lease lapses.
	Attached bool   `json:"attached,omitempty"`
	Runtime  string `json:"runtime"`
	// Image is the container image that the run chose in place of its template's.
	Image string `json:"image,omitempty" since:"2"`
	// Pool is where the run's tasks come from, if not from the engine at large.
	Pool        string `json:"pool,omitempty"`
	Application string `json:"application,omitempty"`
	Cold        Cold   `json:"cold,omitempty"`
	// NoReuse says why a run in a pool with reuse neither takes nor leaves a used slot.
	NoReuse string `json:"no_reuse,omitempty" since:"2"`
	// History is set for a History Server: it is the ID of the finished run that it shows.
	History string `json:"history,omitempty"`
	Shape
	// Priority orders a group's queue, highest first, and then Seq does.
	Priority    int  `json:"priority,omitempty"`
	Preemptible bool `json:"preemptible,omitempty"`
	// BorrowsMinimum is set where only the driver could be promised. The run is admitted with its minimum of
	// executors, and then waives it, so that all its executors can be taken back.
	BorrowsMinimum bool `json:"borrows_minimum,omitempty" since:"2"`
	// Deadline is when the user wants the run done; only policies read it.
	Deadline time.Time `json:"deadline,omitzero"`
	// MaxRunTime counts from admission and QueueTimeout from joining the queue.
	MaxRunTime   time.Duration `json:"max_run_time,omitempty"`
	QueueTimeout time.Duration `json:"queue_timeout,omitempty"`
	Retry        Retry         `json:"retry,omitzero"`
	// Sizes replace those in Spec, if autotune or a retry has changed them. Shape books them.
	Sizes *Sizes `json:"sizes,omitempty" since:"2"`
	// Tuning is set for a run with autotune.
	Tuning *Tuning `json:"tuning,omitempty" since:"2"`
	// Spec is the sealed launch specification: arguments, settings and files.
	Spec []byte `json:"spec,omitempty"`
	// Level is what a launcher must read to follow Spec. Zero stands for the oldest.
	Level int `json:"level,omitempty" since:"2"`
	// Uploads are the IDs of the uploaded files that the run's tasks may read.
	Uploads []string `json:"uploads,omitempty"`
	// Epoch is the epoch of submission, under which the run's blobs are kept.
	Epoch string `json:"epoch,omitempty"`

	State RunState `json:"state"`
	// Cause is one line on why the run failed or was cancelled.
	Cause     string    `json:"cause"`
	CauseKind CauseKind `json:"cause_kind,omitempty"`
	// ExitCode is the driver's, where it reported one.
	ExitCode *int `json:"exit_code,omitempty"`
	// Attempt numbers admissions from 1. Started counts those whose user code
	// started, so the difference is launches that Nomad never carried out.
	Attempt int `json:"attempt,omitempty"`
	Started int `json:"started,omitempty"`
	// Restarts is the record of the attempts that have ended.
	Restarts Restarts `json:"restarts,omitzero" since:"2"`
	// MayRunUntil is when the lease lapses of the last driver that was given up without being seen to exit.
	MayRunUntil time.Time `json:"may_run_until,omitzero" since:"2"`
	// Awaits lists the runs that this one replaces and that still have tasks. It joins its queue once there is none.
	// ReplacedBy is set on each of them.
	Awaits     []string `json:"awaits,omitempty" since:"2"`
	ReplacedBy string   `json:"replaced_by,omitempty" since:"2"`
	// Held marks a run that may have got further than a restored state says. A queued one waits for an operator, and an
	// active one for a sign of life from its driver.
	Held bool `json:"held,omitempty"`
	// NotBefore is the earliest time at which a requeued run may be admitted.
	NotBefore time.Time `json:"not_before,omitzero"`
	// Promised puts a queued run first in line, since capacity was reclaimed from other runs for it.
	Promised bool `json:"promised,omitempty"`
	// ParkedAt is when a queued run was found to no longer fit its quota or its workers.
	ParkedAt time.Time `json:"parked_at,omitzero"`
	Driver   Driver    `json:"driver,omitzero"`
	// Start is set once a run in a pool is admitted.
	Start *Start `json:"start,omitempty"`

	// Tasks counts the run's tasks and BookedCU sums what they book in its group.
	// Executors counts those that are reserved, starting or running, and Reserved
	// the first kind alone.
	Tasks     int `json:"tasks,omitempty"`
	BookedCU  int `json:"booked_cu,omitempty"`
	Executors int `json:"executors,omitempty"`
	Reserved  int `json:"reserved,omitempty"`
	// WaivedExecutors is the minimum that the present attempt gave up, since it borrows it or goes on in
	// its driver alone. MinExecutors is zero meanwhile, and is restored when the attempt ends.
	WaivedExecutors int `json:"waived_executors,omitempty" since:"2"`
	// LastExecutor is the highest executor number given out.
	LastExecutor     int `json:"last_executor,omitempty"`
	ExecutorsStarted int `json:"executors_started,omitempty"`
	// ExecutorFailures counts failures that followed each other closely, and
	// FailuresAmong is the most executors that the run had at any of them.
	ExecutorFailures int       `json:"executor_failures,omitempty"`
	FailuresAmong    int       `json:"failures_among,omitempty"`
	LastFailureAt    time.Time `json:"last_failure_at,omitzero"`
	// SparkTasks is the driver's latest word on its tasks. CrowdedExecutors is what LastExecutor was when it last
	// lowered their number: that those executors run out of memory does not count as a failure.
	SparkTasks       SparkTasks `json:"spark_tasks,omitzero" since:"2"`
	CrowdedExecutors int        `json:"crowded_executors,omitempty" since:"2"`
	// FailedStarts says where the run's tasks have failed before its code.
	FailedStarts FailedStarts `json:"failed_starts,omitzero" since:"2"`
	// Lost holds the most recent executors that failed.
	Lost []LostExecutor `json:"lost,omitempty"`
	// Progress is the driver's last report, stored when the run ends.
	Progress Progress `json:"progress,omitzero"`
	// CUMillis sums CUs times milliseconds over the tasks that have ended.
	CUMillis int64 `json:"cu_millis,omitempty"`
	// Used is nil until a task that was measured has ended. It is complete once the run is released.
	Used *Used `json:"used,omitempty" since:"2"`

	SubmittedAt time.Time `json:"submitted_at"`
	// QueuedAt is when the run last joined the queue.
	QueuedAt   time.Time `json:"queued_at,omitzero"`
	AdmittedAt time.Time `json:"admitted_at,omitzero"`
	RunningAt  time.Time `json:"running_at,omitzero"`
	EndedAt    time.Time `json:"ended_at,omitzero"`
	// FirstAdmittedAt is set once the run has been queued again. AdmittedAt is that of the latest attempt.
	FirstAdmittedAt time.Time `json:"first_admitted_at,omitzero" since:"2"`
	// ReleasedAt is when the last CU of a finished run was given back.
	ReleasedAt time.Time `json:"released_at,omitzero"`
	// LateLogs gives the length of each log, such as "driver-1/stdout", whose end the blob store did not take in time.
	// A name that ends in " over quota" gives the length at which its owner's quota refused that log.
	LateLogs map[string]int64 `json:"late_logs,omitempty" since:"2"`
	// Events is a timeline of bounded length: its start and its latest entries.
	Events []Event `json:"events,omitempty"`
}

func RunID(seq uint64) string { return "run-" + strconv.FormatUint(seq, 10) }

// RunSeq is the sequence number in a run's ID, or zero if the text is not one.
func RunSeq(id string) uint64 {
	seq, err := strconv.ParseUint(strings.TrimPrefix(id, "run-"), 10, 64)
	// Accept only one spelling, or a command could edit a run twice, as "run-1" and "run-01".
	if err != nil || RunID(seq) != id {
		return 0
	}
	return seq
}

// Live reports whether the run is admitted or still has tasks.
func (r *Run) Live() bool { return r.State.Active() || r.Tasks > 0 }

// FirmCU is the part of an admitted run that no other group can take back.
func (r *Run) FirmCU() int {
	switch {
	case r.Pool != "" && r.Mode == ModeJob:
		return r.DriverCU
	case r.Preemptible || r.Pool != "":
		// A preemptible run can be taken back whole, and a pool commits its CUs itself.
		return 0
	case r.BorrowsMinimum:
		return r.DriverCU
	}
	return r.MinCU()
}

// Driver says how to reach a run's live SparkContext.
type Driver struct {
	URL   string `json:"url,omitempty"`
	AppID string `json:"app_id,omitempty"`
	UI    string `json:"ui,omitempty"`
}

// Local reports whether the latest SparkContext had a local master, and so ran its tasks in the driver.
func (d Driver) Local() bool { return strings.HasPrefix(d.AppID, "local-") }

type LostExecutor struct {
	Number   int       `json:"number"`
	Cause    string    `json:"cause"`
	Kind     CauseKind `json:"kind"`
	ExitCode *int      `json:"exit_code,omitempty"`
}

// Event is a line in a run's timeline.
type Event struct {
	At   time.Time `json:"at"`
	Text string    `json:"text"`
}

// Progress counts Spark's own units of work.
type Progress struct {
	Jobs   Counts `json:"jobs"`
	Stages Counts `json:"stages"`
	Tasks  Counts `json:"tasks"`
}

// Counts splits jobs, stages or tasks by state.
type Counts struct {
	Active    int `json:"active"`
	Succeeded int `json:"succeeded"`
	Failed    int `json:"failed"`
}

// CauseKind sorts causes into a few classes, for metrics and retries.
type CauseKind string

const (
	CauseExit        CauseKind = "exit"
	CauseOutOfMemory CauseKind = "out_of_memory"
	CauseDiskFull    CauseKind = "disk_full"
	CauseLaunch      CauseKind = "launch"
	CauseLost        CauseKind = "lost"
	CauseStopped     CauseKind = "stopped"
	CauseExecutors   CauseKind = "executors"
	CausePreempted   CauseKind = "preempted"
	CauseTimeout     CauseKind = "timeout"
	CauseUnplaceable CauseKind = "unplaceable"
	CauseBudget      CauseKind = "budget"
	CauseCancelled   CauseKind = "cancelled"
)

// FailureKinds lists the classes that the cause of a failed run may have.
var FailureKinds = []CauseKind{
	CauseExit, CauseOutOfMemory, CauseDiskFull, CauseLaunch, CauseLost,
	CauseStopped, CauseExecutors, CausePreempted, CauseTimeout, CauseUnplaceable, CauseBudget,
}

// Resource is a file that a run needs. It has either Upload or URI.
type Resource struct {
	// Name is the file's own name, and Alias what followed "#", if anything.
	Name  string `json:"name,omitempty"`
	Alias string `json:"alias,omitempty"`
	// Upload is the ID that the server gave an uploaded file.
	Upload string `json:"upload,omitempty"`
	// URI is a source that the task reads itself, such as local:, https: or s3a:.
	URI string `json:"uri,omitempty"`
}
