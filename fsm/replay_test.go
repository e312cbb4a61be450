package fsm_test

import (
	"bytes"
	"math/rand/v2"
	"reflect"
	"testing"
	"time"

	"github.com/sparkyard/sparkyard/fsm"
	"github.com/sparkyard/sparkyard/fsm/fsmtest"
)

func executeAll(f *fsm.FSM, entries []fsm.Entry) error {
	r := f.Replay()
	defer r.Close()
	return r.ExecuteAll(entries)
}

func TestAReplayGivesWhatAnFSMGives(t *testing.T) {
	refused := 0
	for seed := range uint64(5) {
		world := fsmtest.New(t, 24)
		world.PutGroups(fsmtest.NewGroup("a", 6, 12), fsmtest.NewGroup("b", 2, 0))
		world.PutWorkers(fsmtest.NewWorker("w1", 12), fsmtest.NewWorker("w2", 8), fsmtest.NewWorker("w3", 4))
		copied, c := replay(fsm.New(), world.Log), chaos{rand.New(rand.NewPCG(seed, 1)), world}
		r := copied.Replay()
		for range 400 {
			world.Now = world.Now.Add(time.Second)
			entry := fsm.Entry{At: world.Now, Command: c.command()}
			want := world.Execute(entry)
			if got := r.Execute(entry); !reflect.DeepEqual(got, want) {
				t.Fatalf("seed %d: %+v gave %+v, want %+v", seed, entry.Command, got, want)
			}
			if want.Err != nil {
				refused++
			}
			same(t, r.State().Violations(), nil)
		}
		if r.Close(); !bytes.Equal(saved(t, copied), saved(t, world.FSM)) {
			t.Fatalf("seed %d: the states differ", seed)
		}
	}
	if refused == 0 {
		t.Error("no entry was refused")
	}
}
