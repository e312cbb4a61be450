package fsm

import (
	"bufio"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"iter"
	"slices"

	"github.com/hashicorp/raft"
)

// A snapshot is a stream of JSON values: this header, and then for each table
// that it names the table's records and a null.
type snapshotHeader struct {
	Format int      `json:"format"`
	Tables []string `json:"tables"`
}

// Save writes the state as a snapshot. Equal states give equal bytes.
func (s *State) Save(w io.Writer) error {
	buffered := bufio.NewWriterSize(w, 1<<16)
	out := json.NewEncoder(buffered)
	header := snapshotHeader{Format: Format}
	for _, table := range tables {
		header.Tables = append(header.Tables, table.schema().Name)
	}
	if err := out.Encode(header); err != nil {
		return err
	}
	for _, table := range tables {
		if err := table.save(s.txn, out); err != nil {
			return err
		}
	}
	return buffered.Flush()
}

// Snapshot captures the state; writing it out does not hold up Apply.
func (f *FSM) Snapshot() (raft.FSMSnapshot, error) { return snapshot{f.State()}, nil }

type snapshot struct{ state *State }

func (s snapshot) Persist(sink raft.SnapshotSink) error {
	if err := s.state.Save(sink); err != nil {
		return errors.Join(err, sink.Cancel())
	}
	return sink.Close()
}

func (snapshot) Release() {}

// Restore replaces the state with a snapshot's. It does so in one transaction,
// so that every watcher wakes and a bad snapshot changes nothing.
func (f *FSM) Restore(r io.ReadCloser) error {
	defer r.Close()
	in := json.NewDecoder(r)
	in.DisallowUnknownFields()
	var header snapshotHeader
	err := in.Decode(&header)
	if header.Format > Format {
		return fmt.Errorf("the snapshot has format %d and this Sparkyard reads up to %d; upgrade it", header.Format, Format)
	}
	if err != nil || header.Format < 1 {
		return errors.Join(errors.New("this is not a Sparkyard snapshot"), err)
	}
	write := f.write()
	defer write.abort()
	for _, table := range tables {
		table.clear(write)
	}
	for _, name := range header.Tables {
		i := slices.IndexFunc(tables, func(t anyTable) bool { return t.schema().Name == name })
		if i < 0 {
			return fmt.Errorf("the snapshot's table %q was written by a newer Sparkyard; upgrade this one", name)
		}
		if err := tables[i].load(write, in); err != nil {
			return fmt.Errorf("the snapshot's table %q is damaged, or from a newer Sparkyard: %w", name, err)
		}
	}
	trails.put(write, &trail{})
	write.commit()
	return nil
}

func saveRecords[T any](records iter.Seq[*T], out *json.Encoder) error {
	for record := range records {
		if err := out.Encode(record); err != nil {
			return err
		}
	}
	return out.Encode(nil)
}

func loadRecords[T any](txn *store, in *json.Decoder, put func(*store, *T)) error {
	for {
		var record *T
		if err := in.Decode(&record); err != nil || record == nil {
			return err
		}
		put(txn, record)
	}
}
