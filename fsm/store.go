package fsm

import "github.com/hashicorp/go-memdb"

// store is a memdb transaction, through which only tables go.
//
// Each write to memdb that follows a read copies a path of its tree, and nearly every
// entry reads and writes the clock and some ledgers. So a store that writes keeps all that it
// has written in hand, finds the rest in the state before it, and passes the records of
// tables with one index on only once.
type store struct {
	txn, before *memdb.Txn
	// hands are by table. A store that only reads has none, and so is safe for concurrent use.
	hands map[string]*hand
	// editing holds the indexes that it may change in place.
	editing map[*index]bool
}

// hand holds records by primary key. A nil one is known to be missing.
type hand struct {
	records, unsaved map[string]any
	// cleared is set once the table has no others.
	cleared bool
}

func (f *FSM) write() *store {
	// The first call waits for other writers, so the second sees what it does.
	return &store{txn: f.db.Txn(true), before: f.db.Txn(false), hands: map[string]*hand{}, editing: map[*index]bool{}}
}

func (s *store) hand(table string) *hand {
	h := s.hands[table]
	if h == nil && s.hands != nil {
		h = &hand{records: map[string]any{}, unsaved: map[string]any{}}
		s.hands[table] = h
	}
	return h
}

// current returns the transaction once it holds all that was put in a table. Each
// record lands under its own key, so their order is of no account.
func (s *store) current(table string) *memdb.Txn {
	if h := s.hands[table]; h != nil {
		for _, record := range h.unsaved {
			must(s.txn.Insert(table, record))
		}
		clear(h.unsaved)
	}
	return s.txn
}

func (s *store) commit() {
	for table := range s.hands {
		s.current(table)
	}
	s.txn.Commit()
}

// abort does nothing after commit.
func (s *store) abort() { s.txn.Abort() }
