package autoscale

import (
	"slices"
	"time"

	"github.com/sparkyard/sparkyard/fsm/model"
	"github.com/sparkyard/sparkyard/scheduler/internal/decide/plan"
)

// Measurement is an engine's workers and demand at one moment.
type Measurement struct {
	model.ScaleInputs

	in     Input
	engine *model.Engine
	policy *model.Autoscale

	hosts    []*host
	hostByID map[string]*host
	machines []*model.Machine
	// hostOf finds a machine's worker by the machine's name.
	hostOf map[string]*host
	// total counts all that max_workers bounds, whatever its state.
	total int
	runs  *engineRuns
	// apps are the admitted runs outside pools that are not fixed.
	apps []*app
	// pending are the tasks that need room. Those in unplaced found none in rooms.
	pending, unplaced []taskBatch
	rooms             rooms
	// due holds the times at which the same state could lead to another decision.
	due []time.Time
}

// reached reports whether a time has come, and otherwise notes it as due.
func (s *Measurement) reached(at time.Time) bool {
	if at.After(s.in.Now) {
		s.due = append(s.due, at)
		return false
	}
	return true
}

// pollAgain notes that the decision depends on something that changes without notice, such as a driver's report.
func (s *Measurement) pollAgain() { s.due = append(s.due, s.in.Now) }

// host is a worker and what is on it.
type host struct {
	*model.Worker
	machine   *model.Machine
	drivers   []*model.Task
	executors []executor
	// fixed holds the tasks that those two leave out.
	fixed fixedOnWorker
	// reservedCU is booked by reservations and pools, and leavingCU by tasks that are stopping or draining.
	reservedCU, leavingCU int
	room                  *room
}

// executor is one that is starting, running or draining.
type executor struct {
	*model.Task
	app *app
	plan.Load
}

func (x executor) bytes() int64 { return x.ShuffleBytes + x.CachedBytes }

// empty reports whether the executor is known to have nothing to lose.
func (x executor) empty() bool { return x.app.reported && x.Tasks == 0 && x.bytes() == 0 }

// app is a live run.
type app struct {
	*model.Run
	reported bool
	// wanted is how many executors it would have if capacity were unlimited.
	wanted int
	// backlog and taskTime are those of its report.
	backlog, taskTime time.Duration
	// staying counts its executors that serve on workers which are not draining, and
	// peers those of them that can take another's data.
	staying, peers int
}

// inService reports whether the worker takes tasks, or is about to again.
func (s *host) inService() bool {
	return s.Usable() || (s.Healthy && !s.Draining() && s.machine != nil && s.machine.State == model.MachineReturning)
}

// Measure reads an engine's workers and demand, whether or not it has a policy. It never calls Occupant.
func Measure(in Input, engine *model.Engine) *Measurement {
	return measure(in, engine, &engineRuns{varying: slices.Collect(in.State.LiveRuns(engine.Name))})
}

func measure(in Input, engine *model.Engine, runs *engineRuns) *Measurement {
	s := &Measurement{in: in, engine: engine, runs: runs, policy: engine.Autoscale, hostByID: map[string]*host{}, hostOf: map[string]*host{}}
	s.findWorkers()
	if len(runs.fixed) > 0 {
		s.pollAgain()
	}
	for _, run := range runs.varying {
		s.findTasks(run)
	}
	s.findDemand()
	s.findNeed()
	return s
}

func (s *Measurement) findWorkers() {
	byName := map[string]*model.Machine{}
	for machine := range s.in.State.Machines(s.engine.Name) {
		s.machines = append(s.machines, machine)
		byName[machine.Name] = machine
	}
	s.total = len(s.machines)
	for worker := range s.in.State.Workers() {
		if worker.Engine != s.engine.Name {
			continue
		}
		h := &host{Worker: worker, machine: byName[worker.Machine()], reservedCU: worker.BookedCU}
		if fixed := s.runs.byWorker[worker.ID]; fixed != nil {
			h.fixed, h.reservedCU = *fixed, h.reservedCU-fixed.cu
		}
		s.hosts, s.hostByID[worker.ID] = append(s.hosts, h), h
		switch other := s.hostOf[worker.Machine()]; {
		case h.machine == nil:
			// A deleted machine's worker stays listed, unhealthy, until Consul drops it.
			if worker.Healthy || worker.BookedCU > 0 {
				s.total++
			}
		case other == nil || !other.Healthy:
			s.hostOf[h.machine.Name] = h
		}
	}
}

func (s *Measurement) findTasks(run *model.Run) {
	a := &app{Run: run}
	var report plan.Report
	if run.State.Active() {
		s.pollAgain()
		report, a.reported = s.in.Report(run.ID)
		a.wanted, a.backlog, a.taskTime = wanted(run, report, a.reported), report.Backlog, report.TaskTime
	}
	idle := 0
	for task := range s.in.State.RunTasks(run.ID) {
		h := s.hostByID[task.Worker]
		if h == nil {
			continue
		}
		load, registered := report.Executors[task.Number]
		if task.Role == model.RoleExecutor && task.State.Serving() && !h.Draining() {
			a.staying++
			if registered && task.State == model.TaskRunning {
				a.peers++
				// Cached data counts as use: moving it could push a peer's out of memory.
				if load.Tasks == 0 && load.CachedBytes == 0 {
					idle++
				}
			}
		}
		h.add(task, a, load)
	}
	if run.State.Active() && run.Pool == "" {
		s.apps = append(s.apps, a)
		s.SurplusCU += max(0, min(idle, a.staying-a.wanted)) * run.ExecutorCU
	}
}

func (s *host) add(task *model.Task, a *app, load plan.Load) {
	switch {
	case task.State == model.TaskStopping:
		s.leavingCU += task.CU
	case task.Role == model.RoleDriver:
		s.drivers = append(s.drivers, task)
	default:
		s.executors = append(s.executors, executor{task, a, load})
		if task.State == model.TaskDraining {
			s.leavingCU += task.CU
		}
	}
	if task.State != model.TaskReserved && task.Pool == "" {
		s.reservedCU -= task.CU
	}
}

// wanted is the executors that an active run asks for. With no report it keeps what it has.
func wanted(run *model.Run, report plan.Report, reported bool) int {
	n := run.Executors
	switch {
	case reported && run.Driver.URL != "":
		n = report.Wanted
	case run.State == model.RunInitializing:
		n = max(n, run.InitialExecutors)
	}
	return max(run.MinExecutors, min(n, run.MaxExecutors))
}
