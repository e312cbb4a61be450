package fsm

import (
	"encoding/json"
	"iter"
	"math"
	"slices"
	"unique"

	"github.com/hashicorp/go-memdb"

	"github.com/sparkyard/sparkyard/fsm/model"
)

// runTable holds the runs, which outnumber all other records. memdb spends 350 bytes and
// five objects on each record, so it gets pages of consecutive runs instead, and watchers
// wait on a fixed number of bells.
type runTable struct{}

var runs runTable

const (
	pageRuns = 32
	// A bell also wakes the watchers of runs that are a multiple of bellCount away.
	bellCount = 4096
)

type runPage struct {
	number uint64
	runs   [pageRuns]*model.Run
}

type runBell struct{ number uint64 }

var (
	runPages = table[runPage]{runIndexes.name, map[string]keyFunc[runPage]{primary: func(p *runPage) key { return key{}.number(p.number) }}}
	runBells = table[runBell]{"run_bells", map[string]keyFunc[runBell]{primary: func(b *runBell) key { return key{}.number(b.number) }}}
)

func pageKey(seq uint64) key { return key{}.number(seq / pageRuns) }
func bellKey(seq uint64) key { return key{}.number(seq % bellCount) }

func (runTable) get(txn *store, seq uint64) *model.Run {
	if page := runPages.find(txn, primary, pageKey(seq)); page != nil {
		return page.runs[seq%pageRuns]
	}
	return nil
}

func (t runTable) watch(txn *store, seq uint64) (*model.Run, <-chan struct{}) {
	_, rung := runBells.watch(txn, bellKey(seq))
	return t.get(txn, seq), rung
}

func (t runTable) put(txn *store, run *model.Run)    { t.set(txn, run.Seq, run) }
func (t runTable) remove(txn *store, run *model.Run) { t.set(txn, run.Seq, nil) }

func (runTable) set(txn *store, seq uint64, run *model.Run) {
	page := orZero(runPages.find(txn, primary, pageKey(seq)))
	was := page.runs[seq%pageRuns]
	if was == nil {
		shareNames(run)
	}
	page.number, page.runs[seq%pageRuns] = seq/pageRuns, run
	if page.runs == [pageRuns]*model.Run{} {
		runPages.remove(txn, &page)
	} else {
		runPages.put(txn, &page)
	}
	runIndexes.reindex(txn, was, run)
	if was != nil || runBells.find(txn, primary, bellKey(seq)) == nil {
		runBells.put(txn, &runBell{seq % bellCount})
	}
}

// shareNames drops a new run's own copies of what most runs have in common.
func shareNames(run *model.Run) {
	for _, name := range []*string{&run.Name, &run.Owner, &run.Engine, &run.Group, &run.Runtime, &run.Epoch, (*string)(&run.Mode)} {
		*name = unique.Make(*name).Value()
	}
}

func (runTable) all(txn *store) iter.Seq[*model.Run] {
	return func(yield func(*model.Run) bool) {
		for page := range runPages.all(txn) {
			for _, run := range &page.runs {
				if run != nil && !yield(run) {
					return
				}
			}
		}
	}
}

// backFrom yields the runs up to a Seq, newest first.
func (runTable) backFrom(txn *store, last uint64) iter.Seq[*model.Run] {
	return func(yield func(*model.Run) bool) {
		for page := range runPages.backFrom(txn, pageKey(last)) {
			for _, run := range slices.Backward(page.runs[:]) {
				if run != nil && run.Seq <= last && !yield(run) {
					return
				}
			}
		}
	}
}

func (runTable) schema() *memdb.TableSchema { return runPages.schema() }

func (runTable) clear(txn *store) {
	runPages.clear(txn)
	runBells.clear(txn)
}

func (t runTable) save(txn *store, out *json.Encoder) error { return saveRecords(t.all(txn), out) }

func (t runTable) load(txn *store, in *json.Decoder) error { return loadRecords(txn, in, t.put) }

// runIndexes has no records of its own: it orders those of the pages.
var runIndexes = table[model.Run]{"runs", map[string]keyFunc[model.Run]{
	byQueue: func(r *model.Run) key {
		if r.State != model.RunQueued || r.Pool != "" || r.Held {
			return nil
		}
		return queueKey(r.Group, r)
	},
	byPool: func(r *model.Run) key {
		if r.State != model.RunQueued || r.Pool == "" || r.Held {
			return nil
		}
		return queueKey(r.Pool, r)
	},
	byLive: func(r *model.Run) key {
		if !r.Live() {
			return nil
		}
		return textKey(r.Engine).number(r.Seq)
	},
	byKey: func(r *model.Run) key {
		if r.Key == "" {
			return nil
		}
		return textKey(r.Key)
	},
	byRelease: func(r *model.Run) key {
		if r.ReleasedAt.IsZero() {
			return nil
		}
		return timeKey(r.ReleasedAt).number(r.Seq)
	},
	byTimeout: func(r *model.Run) key {
		if r.State != model.RunQueued || r.QueueTimeout == 0 || r.Held {
			return nil
		}
		return timeKey(r.QueuedAt.Add(r.QueueTimeout)).number(r.Seq)
	},
	byHeld: func(r *model.Run) key {
		if r.State != model.RunQueued || !r.Held {
			return nil
		}
		return key{}.number(r.Seq)
	},
	byAttached: func(r *model.Run) key {
		if !r.Attached || r.State.Terminal() {
			return nil
		}
		return key{}.number(r.Seq)
	},
}}

func queueKey(queue string, r *model.Run) key {
	return textKey(queue).number(math.MaxInt64 - uint64(r.Priority)).number(r.Seq)
}
