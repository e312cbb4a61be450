package fsm

import (
	"encoding/binary"
	"iter"

	"github.com/sparkyard/sparkyard/fsm/internal/store"
	"github.com/sparkyard/sparkyard/fsm/model"
)

// The indexes in this file say what each user has in the state. Like all indexes, they are not part of a snapshot.

// LargeRunBytes is the size above which a run also counts toward its owner's smaller budget for large runs.
const LargeRunBytes = 32 << 10

// runRecordBytes is roughly what a run takes in memory apart from its user's texts.
const runRecordBytes = 2 << 10

// RunBytes estimates the memory that a run takes on each server.
func RunBytes(run *model.Run) int64 {
	bytes := runRecordBytes + len(run.Spec) + len(run.Name)
	for _, id := range run.Uploads {
		bytes += len(id)
	}
	for name, value := range run.Labels {
		bytes += len(name) + len(value)
	}
	return int64(bytes)
}

var (
	runBytesByOwner   = &store.Index[model.Run]{Key: ownerKey, Amount: RunBytes}
	largeBytesByOwner = &store.Index[model.Run]{
		Where: func(r *model.Run) bool { return RunBytes(r) > LargeRunBytes }, Key: ownerKey, Amount: RunBytes,
	}
	queuedByOwner = &store.Index[model.Run]{
		Where:  func(r *model.Run) bool { return r.State == model.RunQueued },
		Key:    func(r *model.Run) store.Key { return store.Text(r.Owner).Text(r.Group) },
		Amount: func(*model.Run) int64 { return 1 },
	}
	sessionBytesByUser = &store.Index[model.Session]{Key: func(s *model.Session) store.Key { return store.Text(s.User) }, Amount: SessionBytes}

	runsByOwner = runNumbers(nil, func(r *model.Run) string { return r.Owner })
	runsByGroup = runNumbers(nil, func(r *model.Run) string { return r.Group })
	historyRuns = runNumbers(func(r *model.Run) bool { return r.History != "" }, func(*model.Run) string { return "" })
)

func ownerKey(r *model.Run) store.Key { return store.Text(r.Owner) }

// runsPerEntry is how many consecutive runs share an entry of runNumbers, with one bit each.
const runsPerEntry = 32

// runNumbers describes an index that lists the numbers of runs under a name. Holding the runs
// themselves would cost more memory, and a write for every change to one.
func runNumbers(where func(*model.Run) bool, name func(*model.Run) string) *store.Index[model.Run] {
	return &store.Index[model.Run]{
		Where:  where,
		Key:    func(r *model.Run) store.Key { return store.Text(name(r)).Number(r.Seq / runsPerEntry) },
		Amount: func(r *model.Run) int64 { return 1 << (r.Seq % runsPerEntry) },
	}
}

func (s *State) numberedRuns(index *store.Index[model.Run], name string, before uint64) iter.Seq[*model.Run] {
	prefix, last := store.Text(name), before-1 // Zero wraps around to the highest number.
	return func(yield func(*model.Run) bool) {
		for key, bits := range index.SumsBack(s.txn, prefix, store.Text(name).Number(last/runsPerEntry)) {
			first := binary.BigEndian.Uint64(key[len(prefix):]) * runsPerEntry
			for bit := runsPerEntry - 1; bit >= 0; bit-- {
				if seq := first + uint64(bit); bits&(1<<bit) != 0 && seq <= last && !yield(runs.Get(s.txn, seq)) {
					return
				}
			}
		}
	}
}

// Users yields all users by name.
func (s *State) Users() iter.Seq[*model.User] { return users.All(s.txn) }

// OwnerRunsBefore is RunsBefore for the runs of one user.
func (s *State) OwnerRunsBefore(owner string, seq uint64) iter.Seq[*model.Run] {
	return s.numberedRuns(runsByOwner, owner, seq)
}

// GroupRunsBefore is RunsBefore for the runs of one group.
func (s *State) GroupRunsBefore(group string, seq uint64) iter.Seq[*model.Run] {
	return s.numberedRuns(runsByGroup, group, seq)
}

// HistoryRunsBefore is RunsBefore for History Servers.
func (s *State) HistoryRunsBefore(seq uint64) iter.Seq[*model.Run] {
	return s.numberedRuns(historyRuns, "", seq)
}

// OwnerRunBytes sums RunBytes over all of a user's runs, finished ones too, and over the large ones alone.
func (s *State) OwnerRunBytes(owner string) (all, large int64) {
	return runBytesByOwner.Sum(s.txn, store.Text(owner)), largeBytesByOwner.Sum(s.txn, store.Text(owner))
}

// OwnerQueued counts a user's queued runs in a group, with those that are held or wait for a pool.
func (s *State) OwnerQueued(owner, group string) int64 {
	return queuedByOwner.Sum(s.txn, store.Text(owner).Text(group))
}

// SessionBytes is the size of a session's settings and of the names of its temporary data.
func SessionBytes(session *model.Session) int64 {
	bytes := len(session.Settings)
	for _, hold := range session.Holds {
		bytes += len(hold)
	}
	return int64(bytes)
}

// UserSessionBytes sums SessionBytes over a user's sessions.
func (s *State) UserSessionBytes(user string) int64 {
	return sessionBytesByUser.Sum(s.txn, store.Text(user))
}
