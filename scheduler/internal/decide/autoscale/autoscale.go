// Package autoscale decides how many workers an engine needs, which ones go, and
// how a draining worker is emptied.
//
// It is pure, so the server and the simulator share it. All that is in flight is in
// the replicated state; a Scaler remembers only recent demand, and a new one waits
// a cooldown before it removes anything.
package autoscale

import (
	"cmp"
	"slices"
	"sync"
	"time"

	"github.com/sparkyard/sparkyard/fsm"
	"github.com/sparkyard/sparkyard/fsm/model"
	"github.com/sparkyard/sparkyard/scheduler/internal/decide/plan"
)

// Input is all that the autoscaler knows.
type Input struct {
	State *fsm.State
	Now   time.Time
	// Report finds a driver's last report, if that is fresh.
	Report func(run string) (plan.Report, bool)
	// Occupant names a job that is neither Sparkyard's nor a system job and runs on
	// a machine, or is empty. It is asked only of machines that are about to go.
	Occupant func(machine string) (job string, err error)
}

// Output is the result of an evaluation.
type Output struct {
	// Close and Open hold the IDs of nodes to make ineligible and eligible in Nomad.
	// That comes before the commands.
	Close, Open []string
	// Commands are to be committed in order. A refused one is decided anew next time.
	Commands []fsm.Command
	// Wake is when to evaluate again if neither the state nor an Occupant changes first, or zero. It is Now while a
	// step is under way, an average is changing or a driver's next report could matter.
	Wake time.Time
}

// Scaler evaluates engines. The zero value is ready to use.
type Scaler struct {
	engines map[string]*engineMemory
	runs    runCache
}

// engineMemory is what a Scaler remembers of one engine.
type engineMemory struct {
	// These are histories of the workers that are needed: for all demand, for the lasting, for the passing, and for short work.
	needed, lasting, passing, short History
	// boots are the times that the last machines took to come up.
	boots []time.Duration
	// lastLogged identifies the last recommendation that changed nothing, so that it is logged only once.
	lastLogged string
	loggedAt   time.Time
}

// Evaluate looks at every engine once.
func (s *Scaler) Evaluate(in Input) Output {
	var out Output
	var due []time.Time
	known := s.engines
	s.engines = map[string]*engineMemory{}
	s.runs.catchUp(in.State)
	draining := sync.OnceValue(s.drainingEngines)
	for engine := range in.State.Engines() {
		if engine.Autoscale == nil && !draining()[engine.Name] {
			continue
		}
		e := &evaluation{Measurement: measure(in, engine, s.runs.of(engine.Name)), out: &out, handled: map[*host]bool{}}
		e.advanceDrains()
		if e.policy != nil {
			e.memory = cmp.Or(known[engine.Name], &engineMemory{})
			s.engines[engine.Name] = e.memory
			e.memory.needed.Add(in.Now, e.Needed, max(e.policy.Cooldown, e.policy.Interval))
			e.findLasting()
			e.memory.lasting.Add(in.Now, e.lasting, e.policy.Interval)
			e.syncMachines()
			e.assignPrimaries()
			e.recommend()
		}
		due = append(due, e.due...)
	}
	if len(out.Close)+len(out.Open)+len(out.Commands) > 0 {
		out.Wake = in.Now
	} else if len(due) > 0 {
		out.Wake = slices.MinFunc(due, time.Time.Compare)
	}
	return out
}

// drainingEngines finds the engines that have a draining worker, or an executor that waits for a peer to take its data.
func (s *Scaler) drainingEngines() map[string]bool {
	state, engines := s.runs.state, map[string]bool{}
	for worker := range state.Workers() {
		if worker.Draining() {
			engines[worker.Engine] = true
		}
	}
	for _, runs := range s.runs.engines {
		for _, run := range runs.varying {
			// Most runs have no task but their driver and the executors that serve.
			if run.BookedCU <= bookedBy(run, run.Executors) {
				continue
			}
			for task := range state.RunTasks(run.ID) {
				if task.AwaitsPeer {
					engines[state.Worker(task.Worker).Engine] = true
				}
			}
		}
	}
	return engines
}

// evaluation decides what to do about one engine, from one measurement.
type evaluation struct {
	*Measurement
	memory *engineMemory
	out    *Output
	// handled holds the draining workers that this evaluation has deleted or taken back.
	handled map[*host]bool
	// lasting is the part of Needed that is expected to have work once a new worker has booted.
	// certain is the part of it that drivers' backlogs vouch for, and that needs no averaging.
	lasting, certain int
	// recurring is the average number of workers that passing demand has lately lacked, beyond the usual range of short work.
	recurring int
	// usual is Needed, with the high end of that range in place of the present short work.
	usual int
}

func (e *evaluation) commit(command fsm.Command) { e.out.Commands = append(e.out.Commands, command) }

func (e *evaluation) log(event model.ScaleEvent) {
	e.commit(&fsm.Scale{Engine: e.engine.Name, Event: event})
}
