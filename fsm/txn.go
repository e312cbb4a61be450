package fsm

import (
	"time"

	"github.com/sparkyard/sparkyard/fsm/internal/store"
	"github.com/sparkyard/sparkyard/fsm/model"
)

// txn is the application of one command. Runs, workers and ledgers change many
// times within a large plan, so they are edited as drafts and stored once, by flush.
type txn struct {
	*State
	now    time.Time
	result Result

	runDrafts    map[string]*model.Run
	workerDrafts map[string]*model.Worker
	groupDrafts  map[string]*model.Ledger
	engineDrafts map[string]*model.Ledger
	poolDrafts   map[string]*model.Pool

	// lastBranch saves look-ups, since a command mostly makes many changes for one run in a row.
	lastBranch branch
}

func begin(write *store.Txn, at time.Time) *txn {
	// A new leader's clock may be behind the old one's, but time in the state must never go back.
	last := orZero(clocks.Get(write, ""))
	now := at.UTC().Truncate(time.Millisecond)
	if now.Before(last.At) {
		now = last.At
	}
	clocks.Put(write, &clock{Entries: last.Entries + 1, At: now})
	return &txn{
		State: &State{txn: write}, now: now,
		runDrafts: map[string]*model.Run{}, workerDrafts: map[string]*model.Worker{},
		groupDrafts: map[string]*model.Ledger{}, engineDrafts: map[string]*model.Ledger{},
		poolDrafts: map[string]*model.Pool{},
	}
}

// draft returns the copy of a record that this command edits, or nil if there is no such record.
func draft[T any](drafts map[string]*T, id string, stored func(string) *T) *T {
	if record, ok := drafts[id]; ok {
		return record
	}
	record := stored(id)
	if record == nil {
		return nil
	}
	drafts[id] = new(*record)
	return drafts[id]
}

func (tx *txn) run(id string) *model.Run       { return draft(tx.runDrafts, id, tx.Run) }
func (tx *txn) worker(id string) *model.Worker { return draft(tx.workerDrafts, id, tx.Worker) }

func (tx *txn) groupLedger(name string) *model.Ledger {
	return tx.accrue(draft(tx.groupDrafts, name, tx.GroupLedger))
}

func (tx *txn) engineLedger(name string) *model.Ledger {
	return tx.accrue(draft(tx.engineDrafts, name, tx.EngineLedger))
}

// accrue brings a ledger's usage up to now, which must happen before its bookings change.
func (tx *txn) accrue(ledger *model.Ledger) *model.Ledger {
	if ledger.AccruedAt.Before(tx.now) {
		*ledger = ledger.Accrued(tx.now)
	}
	return ledger
}

// branch is a run's group and that group's ancestors, from the bottom up. ledgers has theirs, and last the engine's.
type branch struct {
	engine  *model.Engine
	groups  []*model.Group
	ledgers []*model.Ledger
}

// branch is for reading the groups' settings. Their states may be out of date.
func (tx *txn) branch(run *model.Run) branch {
	if b := tx.lastBranch; b.groups != nil && b.groups[0].Name == run.Group {
		return b
	}
	group := tx.Group(run.Group)
	b := branch{engine: tx.Engine(run.Engine), groups: append([]*model.Group{group}, tx.above(group)...)}
	b.ledgers = make([]*model.Ledger, 0, len(b.groups)+1)
	for _, g := range b.groups {
		b.ledgers = append(b.ledgers, tx.groupLedger(g.Name))
	}
	b.ledgers = append(b.ledgers, tx.engineLedger(run.Engine))
	tx.lastBranch = b
	return b
}

// quota returns the node of the group at a place in the branch, or one place further that of the engine.
func (b branch) quota(i int) model.Quota {
	if i == len(b.groups) {
		return b.engine.Quota(b.ledgers[i])
	}
	return b.groups[i].Quota(b.engine, b.ledgers[i])
}

// ledgers returns the ledgers in which a run counts: its group's, those of the ancestors, and last its engine's.
func (tx *txn) ledgers(run *model.Run) []*model.Ledger { return tx.branch(run).ledgers }

// groupLedgers is ledgers without the engine's.
func (tx *txn) groupLedgers(run *model.Run) []*model.Ledger {
	b := tx.branch(run)
	return b.ledgers[:len(b.groups)]
}

// editInstallation changes the installation's record.
func (tx *txn) editInstallation(edit func(*model.Installation)) {
	installation := orZero(tx.Installation())
	edit(&installation)
	installations.Put(tx.txn, &installation)
}

// flush stores the drafts. Their keys differ, so the maps' random order cannot change the result.
func (tx *txn) flush() {
	tx.startReplacements()
	for _, run := range tx.runDrafts {
		if run.State.Terminal() && run.Tasks == 0 && run.ReleasedAt.IsZero() {
			run.ReleasedAt = tx.now
			if run.Attempt > 0 {
				tx.note(run, "all CUs released")
			}
		}
		runs.Put(tx.txn, run)
	}
	for _, pool := range tx.poolDrafts {
		tx.flushPool(pool)
	}
	for _, worker := range tx.workerDrafts {
		workers.Put(tx.txn, worker)
	}
	for _, ledger := range tx.groupDrafts {
		ledger.ExemptCU = min(ledger.ExemptCU, ledger.BookedCU)
		tx.completeGroupMove(ledger)
		groupLedgers.Put(tx.txn, ledger)
	}
	for _, ledger := range tx.engineDrafts {
		ledger.ExemptCU = min(ledger.ExemptCU, ledger.BookedCU)
		engineLedgers.Put(tx.txn, ledger)
	}
}

// must panics on an error that the code around it rules out.
func must(err error) {
	if err != nil {
		panic(err)
	}
}
