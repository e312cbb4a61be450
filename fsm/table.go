package fsm

import (
	"encoding/binary"
	"encoding/json"
	"iter"
	"slices"

	"github.com/hashicorp/go-memdb"
)

const primary = "id"

// table is a typed memdb table. Its indexes are functions from a record to a key,
// which keeps reflection out of the hot path and lets an index leave records out.
type table[T any] struct {
	name    string
	indexes map[string]keyFunc[T]
}

// keyFunc returns a record's key in an index, or nil to leave it out. No two records share a key.
type keyFunc[T any] func(*T) key

// key is an index key. Keys sort part by part.
type key []byte

// text appends a part that no longer text begins with.
func (k key) text(s string) key { return append(append(k, s...), 0) }

func (k key) number(n uint64) key { return binary.BigEndian.AppendUint64(k, n) }

func textKey(s string) key { return make(key, 0, len(s)+17).text(s) }

// named is a table whose one index is a name.
func named[T any](name string, of func(*T) string) table[T] {
	return table[T]{name, map[string]keyFunc[T]{primary: func(r *T) key { return textKey(of(r)) }}}
}

func (f keyFunc[T]) FromObject(record any) (bool, []byte, error) {
	k := f(record.(*T))
	return k != nil, k, nil
}

func (f keyFunc[T]) FromArgs(args ...any) ([]byte, error) { return args[0].(key), nil }

func (f keyFunc[T]) PrefixFromArgs(args ...any) ([]byte, error) { return f.FromArgs(args...) }

// must panics on the errors that memdb keeps for a wrong table, index or type.
func must(err error) {
	if err != nil {
		panic(err)
	}
}

func (t table[T]) schema() *memdb.TableSchema {
	return &memdb.TableSchema{Name: t.name, Indexes: map[string]*memdb.IndexSchema{
		primary: {Name: primary, Unique: true, Indexer: t.indexes[primary]},
	}}
}

func (t table[T]) watch(txn *store, k key) (*T, <-chan struct{}) {
	changed, record, err := txn.current(t.name).FirstWatch(t.name, primary, k)
	must(err)
	found, _ := record.(*T)
	return found, changed
}

func (t table[T]) find(txn *store, index string, k key) *T {
	if index != primary {
		return t.findIndexed(txn, index, k)
	}
	h := txn.hand(t.name)
	if h == nil {
		record, _ := t.watch(txn, k)
		return record
	}
	record, known := h.records[string(k)]
	if !known && !h.cleared {
		var err error
		record, err = txn.before.First(t.name, index, k)
		must(err)
		h.records[string(k)] = record
	}
	found, _ := record.(*T)
	return found
}

func (t table[T]) get(txn *store, name string) *T { return t.find(txn, primary, textKey(name)) }

func (t table[T]) put(txn *store, record *T) {
	h, k := txn.hand(t.name), t.indexes[primary](record)
	if len(t.indexes) > 1 {
		// These tables are large and written in order, which suits memdb better than a map's order.
		t.reindex(txn, t.find(txn, primary, k), record)
		must(txn.txn.Insert(t.name, record))
		h.records[string(k)] = record
		return
	}
	h.records[string(k)], h.unsaved[string(k)] = record, record
}

func (t table[T]) remove(txn *store, record *T) {
	k := t.indexes[primary](record)
	t.reindex(txn, t.find(txn, primary, k), nil)
	must(txn.current(t.name).Delete(t.name, record))
	txn.hand(t.name).records[string(k)] = nil
}

// clear empties the table.
func (t table[T]) clear(txn *store) {
	for _, i := range slices.Collect(indexes.scan(txn, primary, textKey(t.name))) {
		indexes.remove(txn, i)
	}
	delete(txn.hands, t.name)
	txn.hand(t.name).cleared = true
	_, err := txn.txn.DeleteAll(t.name, primary)
	must(err)
}

// scan yields, in order, the records whose key starts with a prefix.
func (t table[T]) scan(txn *store, index string, prefix key) iter.Seq[*T] {
	if index != primary {
		return t.scanIndexed(txn, index, prefix)
	}
	return each[T](func() (memdb.ResultIterator, error) {
		return txn.current(t.name).Get(t.name, primary+"_prefix", prefix)
	})
}

// from yields the records from a primary key on, and backFrom those up to it in reverse.
func (t table[T]) from(txn *store, k key) iter.Seq[*T] {
	return each[T](func() (memdb.ResultIterator, error) { return txn.current(t.name).LowerBound(t.name, primary, k) })
}

func (t table[T]) backFrom(txn *store, k key) iter.Seq[*T] {
	return each[T](func() (memdb.ResultIterator, error) { return txn.current(t.name).ReverseLowerBound(t.name, primary, k) })
}

func (t table[T]) all(txn *store) iter.Seq[*T] { return t.scan(txn, primary, nil) }

// changed is closed once any record of the table changes.
func (t table[T]) changed(txn *store) <-chan struct{} {
	records, err := txn.current(t.name).Get(t.name, primary)
	must(err)
	return records.WatchCh()
}

func each[T any](open func() (memdb.ResultIterator, error)) iter.Seq[*T] {
	return func(yield func(*T) bool) {
		records, err := open()
		must(err)
		for record := records.Next(); record != nil; record = records.Next() {
			if !yield(record.(*T)) {
				return
			}
		}
	}
}

// anyTable is what snapshots need of a table.
type anyTable interface {
	schema() *memdb.TableSchema
	clear(*store)
	save(*store, *json.Encoder) error
	load(*store, *json.Decoder) error
}

func (t table[T]) save(txn *store, out *json.Encoder) error { return saveRecords(t.all(txn), out) }

func (t table[T]) load(txn *store, in *json.Decoder) error { return loadRecords(txn, in, t.put) }
