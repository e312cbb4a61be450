package fsm

import (
	"maps"
	"slices"

	"github.com/sparkyard/sparkyard/fsm/internal/store"
)

// Change says what one entry touched, so that the planner can skip the rest.
type Change struct {
	// Queued is a run that joined its group's queue. Such an entry changes no other run and no worker.
	Queued string
	// Runs changed in any other way, and their groups and ledgers may have too.
	Runs []string
	// Engines are those whose ledgers, pools or workers changed with them.
	Engines []string
	// Workers are the IDs of those workers. None was added, removed or moved to another engine.
	Workers []string
}

// changeLog is a linked list of the changes that led to a state, latest first.
type changeLog struct {
	Change
	before *changeLog
	length int
}

// changeLogs holds the head of the list. It is in no snapshot.
var changeLogs = store.Named("change_log", func(*changeLog) string { return "" })

// maxChangeLog bounds the list's memory. At that length a new list begins.
const maxChangeLog = 1024

// ChangesSince lists what has changed since an earlier state, latest first. It reports
// false if it cannot tell, and then anything may have changed.
func (s *State) ChangesSince(earlier *State) (changes []*Change, known bool) {
	start := earlier.changes
	if start == nil {
		start = changeLogs.Get(earlier.txn, "")
	}
	for at := changeLogs.Get(s.txn, ""); at != nil; at = at.before {
		if at == start {
			return changes, true
		}
		changes = append(changes, &at.Change)
	}
	return nil, false
}

// usesDrafts reports whether a command changes runs, groups, ledgers, pools and workers only through drafts, so that the
// drafts say what it touched.
func usesDrafts(command Command) bool {
	switch command.(type) {
	case *Submit, *Plan, *AdjustSlots, *WarmSlot, *SetDriver, *EndRun, *ClaimTask, *StopTasks, *EndTask,
		*Scale, *MoveMachine, *SetPrimary, *Evacuate:
		return true
	}
	return false
}

// logChange adds a command to the change log.
func (tx *txn) logChange(command Command) {
	if _, ok := command.(*Submit); ok && len(tx.runDrafts) == 1 && len(tx.workerDrafts)+len(tx.poolDrafts) == 0 {
		tx.appendChange(Change{Queued: tx.result.ID}, true)
	} else {
		tx.appendChange(tx.touched(), usesDrafts(command))
	}
}

// appendChange adds a change to the list or, unless it is complete, begins a new list.
func (tx *txn) appendChange(change Change, complete bool) {
	next := &changeLog{}
	if last := changeLogs.Get(tx.txn, ""); complete && last != nil && last.length < maxChangeLog {
		next.Change, next.before, next.length = change, last, last.length+1
	}
	changeLogs.Put(tx.txn, next)
}

// touched lists what has a draft.
func (tx *txn) touched() Change {
	c := Change{
		Runs: slices.Collect(maps.Keys(tx.runDrafts)), Engines: slices.Collect(maps.Keys(tx.engineDrafts)),
		Workers: slices.Collect(maps.Keys(tx.workerDrafts)),
	}
	add := func(engine string) {
		if !slices.Contains(c.Engines, engine) {
			c.Engines = append(c.Engines, engine)
		}
	}
	for _, pool := range tx.poolDrafts {
		add(pool.Engine)
	}
	for _, worker := range tx.workerDrafts {
		add(worker.Engine)
	}
	return c
}
