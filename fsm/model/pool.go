package model

import (
	"cmp"
	"slices"
	"strconv"
	"time"
)

// MaxPoolSlots bounds the sum of the maximums of a pool's shapes.
const MaxPoolSlots = 1000

// DefaultPoolQueueTimeout is how long a run waits for its pool unless it says otherwise.
const DefaultPoolQueueTimeout = 20 * time.Minute

// PoolSpec is the part of a pool that its owner writes.
type PoolSpec struct {
	Name   string      `json:"name"`
	Engine string      `json:"engine"`
	Shapes []PoolShape `json:"shapes"`
	// IdleTimeout stops a pool that has had no run for that long; zero is never.
	IdleTimeout time.Duration `json:"idle_timeout,omitempty"`
	Schedule    Schedule      `json:"schedule,omitzero"`
	Template    Template      `json:"template,omitzero"`
	// Reuse lets a slot whose run ended cleanly serve the same owner and group again.
	Reuse bool `json:"reuse,omitempty" since:"2"`
}

// PoolShape is a size of slot. Max slots are booked while the pool is started,
// and Min of those that are free are kept warm.
type PoolShape struct {
	Role Role `json:"role"`
	CU   int  `json:"cu"`
	Min  int  `json:"min"`
	Max  int  `json:"max"`
}

// Schedule is the weekly windows in which a pool is started.
type Schedule struct {
	// TimeZone is an IANA name, such as Europe/Berlin.
	TimeZone string   `json:"time_zone,omitempty"`
	Windows  []Window `json:"windows,omitempty"`
}

// Window opens on each of its days. Start and Stop are minutes after midnight,
// by the clock on the wall. A Stop that is not after Start is on the next day.
type Window struct {
	Days  []time.Weekday `json:"days"`
	Start int            `json:"start"`
	Stop  int            `json:"stop"`
}

// SizeCU is what the pool reserves when it is started.
func (p *PoolSpec) SizeCU() (cu int) {
	for _, shape := range p.Shapes {
		cu += shape.CU * shape.Max
	}
	return cu
}

func (p *PoolSpec) Slots() (slots int) {
	for _, shape := range p.Shapes {
		slots += shape.Max
	}
	return slots
}

// Shape finds a shape. One that the pool lacks has a Max of zero.
func (p *PoolSpec) Shape(role Role, cu int) PoolShape {
	if i := slices.IndexFunc(p.Shapes, func(s PoolShape) bool { return s.Role == role && s.CU == cu }); i >= 0 {
		return p.Shapes[i]
	}
	return PoolShape{Role: role, CU: cu}
}

// PoolState is where a pool is in its life.
type PoolState string

const (
	// PoolAccepted has been declared and never started.
	PoolAccepted PoolState = "accepted"
	// PoolScheduled waits for its next window.
	PoolScheduled PoolState = "scheduled"
	// PoolCreating books and warms its first slots.
	PoolCreating PoolState = "creating"
	PoolActive   PoolState = "active"
	// PoolUpdating is active, and replaces slots that are out of date.
	PoolUpdating PoolState = "updating"
	// PoolStopping and PoolDeleting keep nothing warm, and wait for their runs to end.
	PoolStopping PoolState = "stopping"
	PoolStopped  PoolState = "stopped"
	PoolDeleting PoolState = "deleting"
	// PoolDeleted is a record only. Its name may be declared again.
	PoolDeleted PoolState = "deleted"
	// PoolFailed could not warm its slots.
	PoolFailed PoolState = "failed"
)

// Started reports whether a pool in this state keeps slots warm.
func (s PoolState) Started() bool { return s == PoolCreating || s == PoolActive || s == PoolUpdating }

// Draining reports whether a pool in this state waits for its runs to end.
func (s PoolState) Draining() bool { return s == PoolStopping || s == PoolDeleting }

// Pool is reserved capacity, kept as warm drivers and executors.
type Pool struct {
	PoolSpec
	Owner string    `json:"owner"`
	State PoolState `json:"state"`
	// Reason says what brought the state about, at Since.
	Reason string    `json:"reason,omitempty"`
	Since  time.Time `json:"since"`
	// UsedAt is when a run last came or went, or the pool became active.
	UsedAt time.Time `json:"used_at,omitzero"`
	// ScheduledAt is the time up to which the schedule has been acted on.
	ScheduledAt time.Time `json:"scheduled_at,omitzero"`
	// Failures counts the slots that failed since one last became warm.
	Failures int       `json:"failures,omitempty"`
	Failure  string    `json:"failure,omitempty"`
	FailedAt time.Time `json:"failed_at,omitzero"`
	Tally    PoolTally `json:"tally,omitzero"`
	Starts   Starts    `json:"starts,omitzero"`
	// Reused counts the tasks that got a used slot. Retired lists the latest slots that were not used again.
	Reused  int          `json:"reused,omitempty" since:"2"`
	Retired []Retirement `json:"retired,omitempty" since:"2"`
	// ReservedCU is what the pool keeps from other work in its engine, whether or not its slots are booked yet.
	ReservedCU int `json:"reserved_cu,omitempty"`
	// IdleCUMillis sums, up to AccruedAt, the booked CUs that no run was using.
	IdleCUMillis int64     `json:"idle_cu_millis,omitempty"`
	AccruedAt    time.Time `json:"accrued_at,omitzero"`
}

// PoolTally holds a pool's running totals. The FSM keeps it.
type PoolTally struct {
	// BookedCU sums all of the pool's tasks, and BusyCU those that belong to runs.
	BookedCU int `json:"booked_cu,omitempty"`
	BusyCU   int `json:"busy_cu,omitempty"`
	// Queued and Active count runs.
	Queued int `json:"queued,omitempty"`
	Active int `json:"active,omitempty"`
}

// Reserves reports whether all of the pool's slots should be booked. That stays true after a stop or a failure while
// the pool has runs, since a run that loses a worker needs other slots to finish.
func (p *Pool) Reserves() bool {
	return p.State.Started() || p.Tally.Active > 0 || (p.State.Draining() && p.Tally.Queued > 0)
}

// InUse reports whether the pool has runs.
func (p *Pool) InUse() bool { return p.Tally.Queued+p.Tally.Active+p.Tally.BusyCU > 0 }

// IdleUsage is IdleCUMillis brought up to now.
func (p *Pool) IdleUsage(now time.Time) int64 {
	idle := int64(p.Tally.BookedCU - p.Tally.BusyCU)
	return p.IdleCUMillis + idle*max(0, now.UnixMilli()-p.AccruedAt.UnixMilli())
}

// Slot is what a task in a pool has beyond other tasks.
type Slot struct {
	// Runtime is the Spark version that the task rehearses.
	Runtime string `json:"runtime,omitempty"`
	// Stamp is a hash of the settings that its Nomad job was made from.
	Stamp string `json:"stamp,omitempty"`
	// Warm says of an idle slot that it has rehearsed, and of a run's task that it
	// uses the rehearsed JVM.
	Warm bool `json:"warm,omitempty"`
	// Cold says why a run's task does not use the rehearsed JVM.
	Cold string `json:"cold,omitempty"`
	// MemoryMB is the memory that the slot's processes used when it became warm.
	MemoryMB int `json:"memory_mb,omitempty"`
	// Reusable says of a run's task that it may become an idle slot again.
	Reusable bool `json:"reusable,omitempty" since:"2"`
	// Use is set for a slot that has served a run, and for a task that got such a slot or may leave one.
	Use SlotUse `json:"use,omitzero" since:"2"`
}

// SlotID is the ID of the slot with a number. Numbers are never used again.
func SlotID(number int) string { return "slot-" + strconv.Itoa(number) }

// Idle reports whether the task is a slot of a pool that no run has taken.
func (t *Task) Idle() bool { return t.Run == "" }

// Start says whether a run in a pool found warm slots for its driver and its minimum of executors.
type Start struct {
	Warm   bool   `json:"warm"`
	Reason string `json:"reason"`
}

// Starts counts a pool's admissions by their Start.
type Starts struct {
	Warm int `json:"warm"`
	Cold int `json:"cold"`
}

// Add counts a start, if there is one.
func (s *Starts) Add(start *Start) {
	if start != nil && start.Warm {
		s.Warm++
	} else if start != nil {
		s.Cold++
	}
}

// Cold says, for each role, why a run's tasks cannot use a rehearsed JVM.
type Cold map[Role]string

// PoolAccess is what a user or a role may do with pools, beyond its grants.
type PoolAccess struct {
	// PoolsOnly confines all runs to the pools on which usage is granted.
	PoolsOnly bool `json:"pools_only,omitempty"`
	// PoolQuota allows the creation of pools.
	PoolQuota PoolQuota `json:"pool_quota,omitzero"`
}

// PoolQuota bounds all the pools that one user owns.
type PoolQuota struct {
	MaxSlots int `json:"max_slots,omitempty"`
	// DriverCU and ExecutorCU list the sizes that shapes may have.
	DriverCU   []int `json:"driver_cu,omitempty"`
	ExecutorCU []int `json:"executor_cu,omitempty"`
}

// Application is saved submission defaults.
type Application struct {
	Name string `json:"name"`
	// Owner is set by the FSM, to the user who first saved it.
	Owner string `json:"owner,omitempty"`
	Group string `json:"group"`
	Pool  string `json:"pool,omitempty"`
	// Main, Class and Args serve a submission that names no file of its own.
	Main  Resource `json:"main,omitzero"`
	Class string   `json:"class,omitempty"`
	Args  []string `json:"args,omitempty"`
	// Parameters are Spark settings, sizes among them. Secret values are stored sealed.
	Parameters map[string]string `json:"parameters,omitempty"`
}

// Temperature says how a run's task in a pool started: "warm", or "cold" and why.
func (t *Task) Temperature() string {
	if t.Warm && t.Use.Runs > 0 {
		return "warm, in the slot that " + t.Use.LastRun + " left"
	}
	if t.Warm {
		return "warm"
	}
	return "cold: " + cmp.Or(t.Cold, "it replaces an executor, and takes over that one's room")
}

// HalfWarm is the Cold of a task that differs from a warm one only in that its slot was still rehearsing.
func HalfWarm(role Role) string { return "the " + string(role) + "'s slot had not finished warming up" }

// KeepsJVM reports whether a run's task uses the JVM of its slot, however far that had warmed up.
func (t *Task) KeepsJVM() bool { return t.Warm || t.Cold == HalfWarm(t.Role) }

// Hosts reports whether a pool's new slots may be placed on the worker, room aside.
func (w *Worker) Hosts(p *Pool) bool {
	return w.Usable() && w.Engine == p.Engine && !slices.Contains(w.Unsuited, UnsuitedPool(p.Name))
}

// UnsuitedPool is how Worker.Unsuited names a pool. No group's name has a colon.
func UnsuitedPool(name string) string { return "pool:" + name }
