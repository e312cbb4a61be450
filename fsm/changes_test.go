package fsm_test

import (
	"bytes"
	"io"
	"testing"

	"github.com/google/go-cmp/cmp"

	"github.com/sparkyard/sparkyard/fsm"
	"github.com/sparkyard/sparkyard/fsm/fsmtest"
	"github.com/sparkyard/sparkyard/fsm/model"
)

func TestChangesNameWhatEntriesTouched(t *testing.T) {
	w := fsmtest.New(t, 8)
	w.PutGroups(fsmtest.NewGroup("etl", 0, 0))
	earlier := w.State()
	id := w.Submit(fsmtest.NewRun("etl", 1, 1))
	w.Do(&fsm.Submit{Run: fsmtest.NewRun("refused", 1, 1)})
	w.Must(&fsm.EndRun{Run: id, State: model.RunCancelled})
	got, known := w.State().ChangesSince(earlier)
	want := []*fsm.Change{{Runs: []string{id}, Engines: []string{fsmtest.Engine}}, {Queued: id}}
	if diff := cmp.Diff(want, got); diff != "" || !known {
		t.Errorf("known is %v:\n%s", known, diff)
	}
}

func TestSomeChangesAreUnknown(t *testing.T) {
	submit := &fsm.Submit{Run: fsmtest.NewRun("etl", 1, 1)}
	for name, change := range map[string]func(*fsmtest.World) error{
		"configuration": func(w *fsmtest.World) error { return w.Do(&fsm.SetWorkers{}).Err },
		"configuration among others": func(w *fsmtest.World) error {
			return executeAll(w.FSM, []fsm.Entry{{At: w.Now, Command: &fsm.SetWorkers{}}, {At: w.Now, Command: submit}})
		},
		"a restore": func(w *fsmtest.World) error {
			var saved bytes.Buffer
			if err := w.State().Save(&saved); err != nil {
				return err
			}
			return w.Restore(io.NopCloser(&saved))
		},
		"too many": func(w *fsmtest.World) (err error) {
			for i := 0; i < 2000 && err == nil; i++ {
				err = w.Execute(fsm.Entry{At: w.Now, Command: submit}).Err
			}
			return err
		},
	} {
		w := fsmtest.New(t, 8)
		w.PutGroups(fsmtest.NewGroup("etl", 0, 0))
		earlier := w.State()
		if err := change(w); err != nil {
			t.Fatal(err)
		}
		if _, known := w.State().ChangesSince(earlier); known {
			t.Errorf("the changes are known after %s", name)
		}
	}
}
