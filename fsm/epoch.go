package fsm

import (
	"reflect"
	"slices"
	"time"

	"github.com/sparkyard/sparkyard/fsm/model"
)

// numberGap is how many run numbers, and executor numbers of each run, a new epoch skips. They may have been used in
// the part of the log that is lost.
const numberGap = 100_000

// NewEpoch makes a state safe to go on from when its latest changes may be missing:
// after a restore, or a recovery from lost quorum. It starts nothing and stops nothing.
type NewEpoch struct {
	Epoch string `json:"epoch"`
}

func (c *NewEpoch) apply(tx *txn) error {
	if tx.Installation() == nil {
		return errNotInstalled
	}
	tx.editInstallation(func(i *model.Installation) {
		i.Epoch, i.RestoredAt, i.LastRun = c.Epoch, tx.now, (i.LastRun/numberGap+2)*numberGap
	})
	for _, task := range slices.Collect(tx.Tasks()) {
		// A run that this state never knew may have taken the slot.
		if task.Idle() {
			tx.removeTask(task)
		}
	}
	for _, session := range slices.Collect(tx.Sessions()) {
		// The session may have got a pin or settings that this state lacks. Those of a Connect session never change.
		if !session.Connect && session.Lost == "" {
			tx.loseSession(session, "the servers' state was restored")
		}
	}
	for _, stored := range slices.Collect(tx.Runs()) {
		if !stored.State.Terminal() {
			tx.recoverRun(tx.run(stored.ID))
		}
	}
	return nil
}

// recoverRun deals with an unfinished run, which may have got further than the restored state says. It holds the run
// for an operator, and forgets the tasks that were starting, since a launcher may have claimed them.
func (tx *txn) recoverRun(run *model.Run) {
	run.LastExecutor += numberGap
	tx.note(run, "the servers' state was restored")
	// Only in cluster mode could Sparkyard start a user's code twice. For a sql group's server that is harmless.
	if run.Mode == model.ModeCluster && tx.Group(run.Group).Type != model.GroupSQL {
		tx.setHeld(run, true)
	}
	if !run.State.Active() {
		return
	}
	tasks := slices.Collect(tx.RunTasks(run.ID))
	if !tx.codeStarted(run) {
		for _, task := range tasks {
			tx.removeTask(task)
		}
		tx.endAttempt(run, endUnstarted, model.Outcome{Kind: model.CauseLost, Cause: "its driver was starting when the state was saved"})
		return
	}
	for _, task := range tasks {
		if task.State == model.TaskStarting {
			must((&EndTask{Task: task.ID}).apply(tx))
		}
	}
}

func (tx *txn) setHeld(run *model.Run, held bool) {
	if run.Held != held {
		tx.tally(run, -1)
		run.Held = held
		tx.tally(run, 1)
	}
}

// ReleaseRun ends a run's hold. For a run that is not held it changes nothing.
type ReleaseRun struct {
	Run string `json:"run"`
	// By is the user who wants a queued run to start. It is empty where the run's
	// driver has been heard from, and so the run goes on as it is.
	By string `json:"by,omitempty"`
}

func (c *ReleaseRun) apply(tx *txn) error {
	run := tx.run(c.Run)
	switch {
	case run == nil:
		return Refuse(ErrNotFound, "there is no run %q", c.Run)
	case !run.Held:
		return nil
	case c.By == "" && run.State.Active():
		tx.note(run, "its driver is alive, and it goes on")
	case c.By == "" || run.State.Active():
		return Refuse(ErrConflict, "%s is %s; it can be released once its driver is known to be gone, within a minute", run.ID, run.State)
	default:
		// The new epoch keeps its logs apart from those of attempts that the state has lost.
		run.Epoch, run.QueuedAt = tx.Installation().Epoch, tx.now
		if !run.Retry.Supervised() {
			run.Started = min(run.Started, max(1, run.Retry.MaxAttempts)-1+run.Restarts.Excused)
		}
		tx.note(run, "released by "+c.By)
	}
	tx.setHeld(run, false)
	return nil
}

// Inherit copies into a restored backup what must not go back in time, if present is the same installation's state.
// So a revoked token stays revoked, the audit record stays whole, no request takes effect twice and no run ID is
// used again. f must not be the FSM that Raft uses.
func (f *FSM) Inherit(present *State) {
	now := present.Installation()
	if now.ID != f.State().Installation().ID {
		return
	}
	write := f.db.Write()
	defer write.Commit()
	tx := begin(write, time.Time{})
	tx.editInstallation(func(i *model.Installation) {
		i.LastRun, i.AdminActs, i.UserActs, i.Seeds = max(i.LastRun, now.LastRun), now.AdminActs, now.UserActs, now.Seeds
	})
	acts.Replace(write, present.txn, func(*keptAct) bool { return true })
	receipts.Replace(write, present.txn, func(*receipt) bool { return true })
	tokens.Replace(write, present.txn, func(t *model.Token) bool {
		restored, latest := tx.User(t.User), present.User(t.User)
		// The backup may give someone who signs in roles that their provider has since taken away.
		if restored != nil && (restored.Outside != nil || latest.Outside != nil) && !reflect.DeepEqual(restored, latest) {
			return false
		}
		return restored != nil && tx.UserIdentity(t.User) == present.UserIdentity(t.User)
	})
}
