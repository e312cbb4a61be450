package fsm

import (
	"slices"
	"time"

	"github.com/sparkyard/sparkyard/fsm/model"
)

// replaceNamesakes cancels the owner's other runs of a new run's name, and has the new run wait for those that still
// have tasks. It comes before the run joins its queue.
func (tx *txn) replaceNamesakes(run *model.Run) error {
	var namesakes []string
	for other := range tx.OwnerRunsBefore(run.Owner, run.Seq) {
		if other.ShownName() != run.Name {
			continue
		}
		if other.Held {
			return Refuse(ErrConflict, "%s has the same name and is held since a restore, so it may be running unseen; release or cancel it first", other.ID)
		}
		if run.NotBefore = later(run.NotBefore, other.MayRunUntil); other.ReleasedAt.IsZero() {
			namesakes = append(namesakes, other.ID)
		}
	}
	for _, id := range slices.Backward(namesakes) {
		old := tx.run(id)
		if !old.State.Terminal() {
			tx.finish(old, model.RunCancelled, model.Outcome{Kind: model.CauseCancelled, Cause: "replaced by " + run.ID})
		}
		if old.Tasks > 0 {
			old.ReplacedBy, run.Awaits = run.ID, append(run.Awaits, id)
		}
	}
	return nil
}

// startReplacements lets the runs join their queues that waited for runs whose last task went in this command.
func (tx *txn) startReplacements() {
	var gone []string
	for id, run := range tx.runDrafts {
		if run.ReplacedBy != "" && run.Tasks == 0 && run.ReleasedAt.IsZero() {
			gone = append(gone, id)
		}
	}
	slices.Sort(gone)
	for _, id := range gone {
		old := tx.run(id)
		next := tx.run(old.ReplacedBy)
		if next == nil || next.State != model.RunQueued {
			continue
		}
		tx.tally(next, -1)
		next.Awaits = slices.DeleteFunc(slices.Clone(next.Awaits), func(other string) bool { return other == id })
		if len(next.Awaits) == 0 {
			next.Awaits, next.QueuedAt = nil, tx.now
		}
		next.NotBefore = later(next.NotBefore, old.MayRunUntil)
		tx.tally(next, 1)
		tx.note(next, id+", which it replaces, has gone")
	}
}

func later(a, b time.Time) time.Time {
	if b.After(a) {
		return b
	}
	return a
}
