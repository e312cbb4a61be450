package store

import (
	"iter"
	"strings"

	"github.com/google/btree"
)

// Index describes a second order of one table's records. It cannot be watched.
type Index[T any] struct {
	// Where, if set, says which records are in the index.
	Where func(*T) bool
	// Key returns a record's key in the index. No two records may share one, unless Amount is set.
	Key func(*T) Key
	// Amount, if set, makes this an index of sums, which is read with Sum and SumsBack only.
	Amount func(*T) int64
	// id is the primary key of the index's tree.
	id Key
}

// tree holds the entries of an index in a copy-on-write B-tree. memdb stores it as one record, and so versions
// it with the rest. memdb's own indexes would cost 500 bytes a record, mostly for channels that nobody watches.
type tree struct {
	id      Key
	entries *btree.BTreeG[entry]
}

type entry struct {
	key    string
	record any
}

// trees is never saved: loading the other tables fills it.
var trees = &Table[tree]{name: "indexes", key: func(t *tree) Key { return t.id }}

// A write copies one node on each level of the tree, so nodes are small.
const treeDegree = 8

// Find returns the record with a key, or nil.
func (i *Index[T]) Find(txn *Txn, k Key) *T {
	t := trees.Find(txn, i.id)
	if t == nil {
		return nil
	}
	found, _ := t.entries.Get(entry{key: string(k)})
	record, _ := found.record.(*T)
	return record
}

// Scan yields, in order, the records whose key starts with a prefix. It does not see writes made while it runs.
func (i *Index[T]) Scan(txn *Txn, prefix Key) iter.Seq[*T] {
	return func(yield func(*T) bool) {
		t := trees.Find(txn, i.id)
		if t == nil {
			return
		}
		if txn.private[t] {
			// A write during the scan copies the tree.
			txn.private[t] = false
			defer func() { txn.private[t] = true }()
		}
		first := entry{key: string(prefix)}
		t.entries.AscendGreaterOrEqual(first, func(at entry) bool {
			return strings.HasPrefix(at.key, first.key) && yield(at.record.(*T))
		})
	}
}

// keyOf returns nil for a record that is missing or not in the index.
func (i *Index[T]) keyOf(record *T) Key {
	if record == nil || (i.Where != nil && !i.Where(record)) {
		return nil
	}
	return i.Key(record)
}

// edit returns the index's entries in a tree that no reader and no running scan shares.
func (i *Index[T]) edit(txn *Txn) *btree.BTreeG[entry] {
	last := trees.Find(txn, i.id)
	if txn.private[last] {
		return last.entries
	}
	next := &tree{id: i.id}
	if last == nil {
		next.entries = btree.NewG(treeDegree, func(a, b entry) bool { return a.key < b.key })
	} else {
		// Clone writes to its receiver, which a fork of the database may be cloning at the same time.
		next.entries = new(*last.entries).Clone()
	}
	trees.Put(txn, next)
	txn.private[next] = true
	return next.entries
}

// indexes are those of one table.
type indexes[T any] []*Index[T]

func attach[T any](table string, all indexes[T]) indexes[T] {
	for n, index := range all {
		index.id = Text(table).Number(uint64(n))
	}
	return all
}

// update replaces the entries of a record's old version with those of its new one. Either may be nil.
func (all indexes[T]) update(txn *Txn, old, record *T) {
	for _, index := range all {
		from, to := index.keyOf(old), index.keyOf(record)
		if index.Amount != nil {
			index.moveAmount(txn, from, to, old, record)
			continue
		}
		if from != nil && string(from) != string(to) {
			index.edit(txn).Delete(entry{key: string(from)})
		}
		if to != nil {
			index.edit(txn).ReplaceOrInsert(entry{string(to), record})
		}
	}
}

func (all indexes[T]) clear(txn *Txn) {
	for _, index := range all {
		if t := trees.Find(txn, index.id); t != nil {
			trees.Remove(txn, t)
		}
	}
}
