package fsm

import "github.com/sparkyard/sparkyard/fsm/internal/store"

// Replay is a state for the simulator, which has one goroutine and never looks back. It gives the results that an FSM
// would at a fraction of the cost, because many entries share a transaction, and so change its trees in place.
type Replay struct {
	db    *store.DB
	write *store.Txn
	// uncommitted are the calls that the open transaction holds.
	uncommitted []func() Result
}

// maxUncommitted bounds the memory of the open transaction, and the work that a refusal repeats.
const maxUncommitted = 1024

// Replay takes over the state. Until Close, f shows an earlier one and takes no entry.
func (f *FSM) Replay() *Replay { return &Replay{db: f.db, write: f.db.Write()} }

// Close gives the state back to its FSM.
func (r *Replay) Close() { r.write.Commit() }

// State returns the present state. After the next entry it is good only as the argument of ChangesSince.
func (r *Replay) State() *State { return &State{txn: r.write, changes: changeLogs.Get(r.write, "")} }

// Execute applies an entry.
func (r *Replay) Execute(entry Entry) Result {
	return r.apply(func() Result { return execute(r.write, entry) })
}

// ExecuteAll applies commands, given in the order of their times, as if they were one entry: all or none. It is for what
// drivers and launchers report between two plans. Keys and acts are ignored, and the slice must not be used again.
func (r *Replay) ExecuteAll(entries []Entry) error {
	if len(entries) == 0 {
		return nil
	}
	return r.apply(func() Result {
		tx := begin(r.write, entries[len(entries)-1].At)
		known := true
		for _, entry := range entries {
			tx.now, known = entry.At.UTC(), known && usesDrafts(entry.Command)
			if err := entry.Command.apply(tx); err != nil {
				return Result{Err: err}
			}
		}
		tx.flush()
		if len(entries) == 1 {
			tx.logChange(entries[0].Command)
		} else {
			tx.appendChange(tx.touched(), known)
		}
		return Result{}
	}).Err
}

func (r *Replay) apply(call func() Result) Result {
	result := call()
	if result.Err == nil {
		if r.uncommitted = append(r.uncommitted, call); len(r.uncommitted) < maxUncommitted {
			return result
		}
	} else {
		// Undoing a refused entry undoes those before it too, so apply them again.
		r.write.Abort()
		r.write = r.db.Write()
		for _, earlier := range r.uncommitted {
			earlier()
		}
	}
	r.write.Commit()
	r.write, r.uncommitted = r.db.Write(), nil
	return result
}
