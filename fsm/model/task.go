package model

import (
	"strconv"
	"strings"
	"time"
)

// Role is what a task does for its run.
type Role string

const (
	RoleDriver   Role = "driver"
	RoleExecutor Role = "executor"
)

// TaskState is where a task is in its life. A task that has ended is deleted.
type TaskState string

// The states of a task. In each of them it books CUs on its worker.
const (
	// TaskWaiting is the driver of a user's Nomad job, up but not admitted. It is
	// the one state that books nothing in the group or engine.
	TaskWaiting TaskState = "waiting"
	// TaskReserved books room for an executor of the run's minimum, with no Nomad job.
	TaskReserved TaskState = "reserved"
	// TaskStarting should have a Nomad job, whose launcher has not claimed it yet.
	TaskStarting TaskState = "starting"
	// TaskRunning has been claimed.
	TaskRunning TaskState = "running"
	// TaskDraining is an executor that Spark is to decommission: by its Deadline or, if that is zero, by the deadline of
	// its worker's drain.
	TaskDraining TaskState = "draining"
	// TaskStopping should no longer run. It books its CUs until it is seen to be gone.
	TaskStopping TaskState = "stopping"
)

// Serving reports whether an executor in this state counts toward its run's executors.
func (s TaskState) Serving() bool {
	return s == TaskReserved || s == TaskStarting || s == TaskRunning
}

// Task is a driver attempt or an executor, booked on a worker.
type Task struct {
	// ID is TaskID(Run, Role, Number). It is never used again.
	ID   string `json:"id"`
	Run  string `json:"run"`
	Role Role   `json:"role"`
	// Number is a driver's attempt, or an executor's ID in Spark.
	Number int       `json:"number"`
	Worker string    `json:"worker"`
	CU     int       `json:"cu"`
	GPUs   int       `json:"gpus,omitempty"`
	State  TaskState `json:"state"`
	// Job is the task's Nomad job; a reserved task has none yet.
	Job Job `json:"job,omitzero"`
	// Alloc and Nonce are those of the one launcher that claimed the task.
	Alloc string `json:"alloc,omitempty"`
	Nonce string `json:"nonce,omitempty"`
	// TLS says that this launcher can put TLS in front of a driver's UI and Connect ports.
	TLS bool `json:"tls,omitempty" since:"2"`
	// Reason says why the task is draining or stopping.
	Reason   string    `json:"reason,omitempty"`
	Deadline time.Time `json:"deadline,omitzero"`
	// AwaitsPeer delays the order to decommission until another executor can take the data. With no such peer, Spark
	// would drop the data at once.
	AwaitsPeer bool `json:"awaits_peer,omitempty"`
	// BookedAt is when the task began to count against its group, and Since when
	// it entered its state.
	BookedAt time.Time `json:"booked_at,omitzero"`
	Since    time.Time `json:"since"`
	// Pool is set for a task that takes a pool's CUs. One with no Run is an idle slot.
	Pool string `json:"pool,omitempty"`
	Slot
}

// Job identifies a Nomad job.
type Job struct {
	// Namespace is empty for the server's own namespace.
	Namespace string `json:"namespace,omitempty"`
	ID        string `json:"id"`
	// External marks a job that a user registered. Sparkyard watches it but never
	// registers, stops or purges it.
	External bool `json:"external,omitempty"`
}

// TaskName is a task's name within its run: "driver-1", "executor-3".
func TaskName(role Role, number int) string { return string(role) + "-" + strconv.Itoa(number) }

// ParseTaskName is the reverse of TaskName. The role is empty if the text is not such a name.
func ParseTaskName(name string) (Role, int) {
	word, digits, _ := strings.Cut(name, "-")
	number, _ := strconv.Atoi(digits) // The comparison below catches a bad one.
	if role := Role(word); (role == RoleDriver || role == RoleExecutor) && number > 0 && name == TaskName(role, number) {
		return role, number
	}
	return "", 0
}

func TaskID(run string, role Role, number int) string { return run + "-" + TaskName(role, number) }

func (t *Task) Name() string { return TaskName(t.Role, t.Number) }

// Outcome is how a task ended.
type Outcome struct {
	// ExitCode is set only where the launcher saw the process exit.
	ExitCode *int `json:"exit_code,omitempty"`
	// Kind and Cause are empty if, and only if, the task ended well.
	Kind  CauseKind `json:"kind,omitempty"`
	Cause string    `json:"cause,omitempty"`
	// Unstarted says that the task failed before any of the run's code had started in it.
	Unstarted bool `json:"unstarted,omitempty" since:"2"`
}

func (o Outcome) Failed() bool { return o.Kind != "" }
