package fsm_test

import (
	"errors"
	"slices"
	"strings"
	"testing"

	"github.com/sparkyard/sparkyard/fsm"
	"github.com/sparkyard/sparkyard/fsm/fsmtest"
	"github.com/sparkyard/sparkyard/fsm/model"
)

func scalingConfig(change func(*model.Autoscale)) *fsm.Configure {
	engine, policy := fsmtest.NewEngine(fsmtest.Engine, 16), model.DefaultAutoscale()
	policy.Provider, policy.WorkerCU, policy.MaxWorkers = "cloud", 4, 4
	if change != nil {
		change(&policy)
		engine.Autoscale = &policy
	}
	return &fsm.Configure{Config: model.Config{Engines: []model.Engine{engine}}}
}

// withMachine returns an engine that has one machine up, and the machine's name.
func withMachine(t *testing.T) (*fsmtest.World, string) {
	w := fsmtest.New(t, 16)
	w.Must(scalingConfig(func(*model.Autoscale) {}))
	w.Must(&fsm.Scale{Engine: fsmtest.Engine, Add: 1})
	name := slices.Collect(w.State().Machines(fsmtest.Engine))[0].Name
	w.PutWorkers(fsmtest.NewWorker(name, 4), fsmtest.NewWorker("fixed", 4))
	w.Must(&fsm.MoveMachine{Engine: fsmtest.Engine, Name: name, From: model.MachineRequested, To: model.MachineUp})
	return w, name
}

func TestNothingLeavesAMachineWithoutItsProvider(t *testing.T) {
	w, _ := withMachine(t)
	for _, command := range []fsm.Command{
		scalingConfig(nil), scalingConfig(func(a *model.Autoscale) { a.Provider = "other" }),
		&fsm.Delete{Ref: model.Ref{Kind: model.KindEngine, Name: fsmtest.Engine}},
	} {
		if err := w.Do(command).Err; err == nil || !strings.Contains(err.Error(), "still has 1 machine") {
			t.Errorf("%+v: %v", command, err)
		}
	}
}

func TestOnlyAnEmptyMachineOfTheProviderIsRemoved(t *testing.T) {
	w, name := withMachine(t)
	run := w.Submit(fsmtest.NewRun(model.DefaultJobGroup(fsmtest.Engine), 1, 1))
	w.Must(&fsm.Plan{Steps: []fsm.Step{{Op: fsm.OpAdmit, Run: run, Driver: "fixed", Workers: []string{name}, Reserve: 1}}})
	for _, command := range []fsm.Command{
		&fsm.Scale{Engine: fsmtest.Engine, Drain: []string{"fixed"}},
		&fsm.MoveMachine{Engine: fsmtest.Engine, Name: "fixed", To: model.MachineRemoving},
		&fsm.MoveMachine{Engine: fsmtest.Engine, Name: name, From: model.MachineUp, To: model.MachineRemoving},
	} {
		if err := w.Do(command).Err; !errors.Is(err, fsm.ErrConflict) {
			t.Errorf("%+v: %v", command, err)
		}
	}
}

func TestWorkerOfAMachineThatIsBeingDeletedTakesNoTask(t *testing.T) {
	w, name := withMachine(t)
	w.Must(&fsm.SetWorkers{Remove: []string{name}})
	w.Must(&fsm.MoveMachine{Engine: fsmtest.Engine, Name: name, From: model.MachineUp, To: model.MachineRemoving})
	if w.PutWorkers(fsmtest.NewWorker(name+".example.internal", 4)); w.State().Worker(name + ".example.internal").Usable() {
		t.Error("it is usable")
	}
}

func TestAutoscalersLogIsBounded(t *testing.T) {
	w := fsmtest.New(t, 16)
	entry := fsm.Entry{At: w.Now, Command: &fsm.Scale{Engine: fsmtest.Engine}}
	if err := executeAll(w.FSM, slices.Repeat([]fsm.Entry{entry}, fsm.MaxScaleEvents+5)); err != nil {
		t.Fatal(err)
	}
	if events := slices.Collect(w.State().ScaleEvents(fsmtest.Engine)); len(events) != fsm.MaxScaleEvents || events[0].Seq != 6 {
		t.Errorf("%d entries, from %d", len(events), events[0].Seq)
	}
}

func TestImpossibleScalingCommandsAreRefused(t *testing.T) {
	w, name := withMachine(t)
	y := yard{w, t}
	y.refuses(&fsm.MoveMachine{Engine: fsmtest.Engine, Name: name + "0"}, fsm.ErrConflict, "has no machine")
	y.refuses(&fsm.Scale{Engine: fsmtest.Engine, Add: 1 << 40}, fsm.ErrInvalid, "10000 workers at most")
}
