package fsm

import (
	"iter"
	"strings"

	"github.com/google/btree"
)

// index is a table in another order than that of its primary key: a copy-on-write B-tree,
// which memdb holds as one record and so versions with the rest. memdb's own indexes
// cost 500 bytes a record, mostly for channels, and only primary keys are ever watched.
type index struct {
	table, name string
	tree        *btree.BTreeG[indexed]
}

type indexed struct {
	key    string
	record any
}

// indexes is in no snapshot: loading the other tables fills it.
var indexes = table[index]{"indexes", map[string]keyFunc[index]{
	primary: func(i *index) key { return textKey(i.table).text(i.name) },
}}

// A write copies a node of each level, so nodes are small.
const indexDegree = 8

func (s *store) index(table, name string) *index {
	return indexes.find(s, primary, textKey(table).text(name))
}

// editIndex returns a tree that no state and no running scan shares.
func (s *store) editIndex(table, name string) *btree.BTreeG[indexed] {
	last := s.index(table, name)
	if s.editing[last] {
		return last.tree
	}
	next := &index{table: table, name: name}
	if last == nil {
		next.tree = btree.NewG(indexDegree, func(a, b indexed) bool { return a.key < b.key })
	} else {
		// Clone writes to its receiver, which a trial may be cloning too.
		next.tree = new(*last.tree).Clone()
	}
	indexes.put(s, next)
	s.editing[next] = true
	return next.tree
}

// reindex moves a record's entries from where they were to where they belong. Either may be nil.
func (t table[T]) reindex(txn *store, was, now *T) {
	for name, keyOf := range t.indexes {
		if name == primary {
			continue
		}
		from, to := keyOf.of(was), keyOf.of(now)
		if from != nil && string(from) != string(to) {
			txn.editIndex(t.name, name).Delete(indexed{key: string(from)})
		}
		if to != nil {
			txn.editIndex(t.name, name).ReplaceOrInsert(indexed{string(to), now})
		}
	}
}

func (f keyFunc[T]) of(record *T) key {
	if record == nil {
		return nil
	}
	return f(record)
}

func (t table[T]) findIndexed(txn *store, name string, k key) *T {
	i := txn.index(t.name, name)
	if i == nil {
		return nil
	}
	found, _ := i.tree.Get(indexed{key: string(k)})
	record, _ := found.record.(*T)
	return record
}

func (t table[T]) scanIndexed(txn *store, name string, prefix key) iter.Seq[*T] {
	return func(yield func(*T) bool) {
		i := txn.index(t.name, name)
		if i == nil {
			return
		}
		// What the caller writes meanwhile goes to a copy.
		delete(txn.editing, i)
		first := indexed{key: string(prefix)}
		i.tree.AscendGreaterOrEqual(first, func(at indexed) bool {
			return strings.HasPrefix(at.key, first.key) && yield(at.record.(*T))
		})
	}
}
