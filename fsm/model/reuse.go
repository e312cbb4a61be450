package model

import "time"

// MaxSlotRuns is how many runs a slot serves at most, in a pool with reuse.
const MaxSlotRuns = 50

// UsedSlotTimeout is how long a slot that has served a run waits for its owner's next.
const UsedSlotTimeout = 10 * time.Minute

// ReturnTimeout is how long an executor whose SparkContext has stopped has to become an idle slot. Its launcher gives
// up by then, and the servers stop its job after twice as long.
const ReturnTimeout = 20 * time.Second

// SlotUse says whom a slot has served, and so whom alone it may serve again.
type SlotUse struct {
	Owner string `json:"owner"`
	Group string `json:"group"`
	// Access is a hash of the owner's grants and the group's settings, secrets among them.
	Access string `json:"access"`
	// Runs counts the runs that have ended in the slot, and LastRun is the ID of the latest.
	Runs    int    `json:"runs,omitempty"`
	LastRun string `json:"last_run,omitempty"`
}

// Used reports whether the task is an idle slot that has served a run.
func (t *Task) Used() bool { return t.Idle() && t.Use.Runs > 0 }

// Returning reports whether the task has done its work, and may be about to become an idle slot.
func (t *Task) Returning() bool { return t.Reusable && t.State == TaskStopping }

// Retirement records why a slot of a pool with reuse serves no further run.
type Retirement struct {
	At   time.Time `json:"at"`
	Role Role      `json:"role"`
	// Runs is how many runs it had served.
	Runs   int    `json:"runs"`
	Reason string `json:"reason"`
}
