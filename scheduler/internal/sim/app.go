package sim

import (
	"math/rand/v2"
	"slices"
	"time"

	"github.com/sparkyard/sparkyard/fsm"
	"github.com/sparkyard/sparkyard/fsm/model"
	"github.com/sparkyard/sparkyard/scheduler/internal/decide/plan"
	"github.com/sparkyard/sparkyard/scheduler/internal/sim/trace"
)

// app models a run's launchers and its Spark. This file has its dealings with the scheduler, and stages.go its work.
type app struct {
	*simulation
	id      string
	job     *trace.Job
	random  *rand.Rand
	timings Timings

	// admitted, up and over follow the run. up is set while its SparkContext lives.
	admitted, up, over bool
	admittedAt         time.Duration
	// executors are those that are booked and not yet stopping, by number.
	executors []*executor
	byID      map[string]*executor
	// known holds, by ID, whether the model has started, drained or stopped each task.
	known  map[string]model.TaskState
	report plan.Report
	progress
}

// executor is a JVM.
type executor struct {
	id     string
	number int
	// registered is set while Spark knows it, and leaving once it is decommissioning.
	registered, leaving, migrating bool
	busy                           int
	idleSince                      time.Duration
	// By stage, running counts its busy tasks, and outputs the finished ones whose shuffle output it holds.
	running, outputs []int
	bytes            int64
}

func (s *simulation) submit(job *trace.Job, index int) {
	run := model.Run{
		Owner: model.AdminUser, Engine: s.engine.Name, Group: job.Group, Mode: model.ModeCluster, Runtime: runtime,
		Shape: job.Shape, Priority: job.Priority, Preemptible: job.Preemptible,
	}
	if job.DriverCU == 0 {
		run.Mode = model.ModeClient
	}
	plan.Borrow(s.fsm.State(), &run)
	if err := s.feasible(&run); err != nil {
		s.left--
		s.fail(err.Error())
		return
	}
	s.enqueue(&fsm.Submit{Run: run})
	s.submitted++
	a := &app{
		simulation: s, id: model.RunID(s.submitted), job: job, timings: s.timingsOf(job), known: map[string]model.TaskState{}, byID: map[string]*executor{},
		random: rand.New(rand.NewPCG(s.Seed, uint64(index))),
		report: plan.Report{Wanted: job.InitialExecutors, Executors: map[int]plan.Load{}},
	}
	s.apps[a.id] = a
}

// jobKind is all of a run that decides whether it could ever be admitted.
type jobKind struct {
	model.Shape
	group  string
	firmCU int
}

// feasible asks once for each kind of job, since the quotas and the largest fleet never change.
func (s *simulation) feasible(run *model.Run) error {
	kind := jobKind{run.Shape, run.Group, run.FirmCU()}
	if s.feasibleKinds[kind] {
		return nil
	}
	err := plan.Feasible(s.fsm.State(), run)
	s.feasibleKinds[kind] = err == nil
	return err
}

func (s *simulation) timingsOf(job *trace.Job) Timings {
	if job.Timed {
		return Timings{MigrationRate: s.Timings.MigrationRate}
	}
	return s.Timings
}

// observe does what the state now asks of the run's tasks.
func (a *app) observe(state *fsm.State) {
	run := state.Run(a.id)
	if run.State.Active() && !a.admitted {
		a.admitted, a.admittedAt = true, a.now
		if a.job.Timed && a.job.DriverCU == 0 {
			a.beginAtOnce(state)
			return
		}
		a.after(a.timings.DriverStart, a.begin)
	}
	if run.State.Terminal() {
		a.end()
		a.fail(run.Cause)
	}
	var leaving []*executor
	for task := range state.RunTasks(a.id) {
		switch was := a.known[task.ID]; {
		case task.State == was:
		case task.State == model.TaskStarting:
			a.launch(task)
		case task.State == model.TaskStopping:
			a.stop(task.ID)
		case task.State == model.TaskDraining && !task.AwaitsPeer:
			a.known[task.ID] = task.State
			x := a.byID[task.ID]
			x.leaving, leaving = true, append(leaving, x)
		}
	}
	// All are marked first, so that none hands its data to another that is leaving.
	for _, x := range leaving {
		a.checkIdle(x)
	}
	a.dispatch()
}

func (a *app) launch(task *model.Task) {
	a.known[task.ID] = model.TaskRunning
	a.enqueue(&fsm.ClaimTask{Task: task.ID, Alloc: task.ID, Nonce: task.ID})
	if task.Role == model.RoleDriver {
		return
	}
	x := &executor{id: task.ID, number: task.Number, running: make([]int, len(a.job.Stages)), outputs: make([]int, len(a.job.Stages))}
	a.executors, a.byID[x.id] = append(a.executors, x), x
	if a.up {
		a.register(x)
	}
}

// begin makes the SparkContext, for which the first executors have waited.
func (a *app) begin() {
	if a.over {
		return
	}
	a.up = true
	a.enqueue(&fsm.SetDriver{Run: a.id, Attempt: 1, Driver: model.Driver{URL: a.id, AppID: a.id}})
	for _, x := range a.executors {
		a.register(x)
	}
	a.start()
}

// beginAtOnce starts a job that has no driver and no start-up time. Its reserved executors do not wait for another cycle.
func (a *app) beginAtOnce(state *fsm.State) {
	tasks, activate := slices.Collect(state.RunTasks(a.id)), fsm.Step{Op: fsm.OpActivate, Run: a.id}
	for _, task := range tasks {
		activate.Tasks = append(activate.Tasks, task.ID)
	}
	a.enqueue(&fsm.Plan{Steps: []fsm.Step{activate}})
	for _, task := range tasks {
		a.launch(task)
	}
	a.begin()
}

func (a *app) register(x *executor) {
	a.after(a.timings.ExecutorStart, func() {
		if a.up && a.known[x.id] == model.TaskRunning {
			x.registered = true
			a.publish(x)
			a.dispatch()
			a.checkIdle(x)
		}
	})
}

// release has the scheduler stop an executor that Spark is done with.
func (a *app) release(x *executor) {
	a.enqueue(&fsm.StopTasks{Tasks: []string{x.id}, Reason: "Spark let it go"})
	a.stop(x.id)
	a.dispatch()
}

// stop ends a task, with whatever it runs and holds.
func (a *app) stop(id string) {
	if a.known[id] == model.TaskStopping {
		return
	}
	a.known[id] = model.TaskStopping
	if x := a.byID[id]; x != nil && !a.over {
		delete(a.byID, id)
		a.executors = slices.DeleteFunc(a.executors, func(other *executor) bool { return other == x })
		delete(a.report.Executors, x.number)
		a.lose(x)
	}
	a.after(a.timings.ExecutorStop, func() {
		delete(a.known, id)
		a.enqueue(&fsm.EndTask{Task: id})
	})
}

// finish is the driver's exit.
func (a *app) finish() {
	if a.job.DriverCU > 0 {
		a.enqueue(&fsm.EndTask{Task: model.TaskID(a.id, model.RoleDriver, 1), Outcome: model.Outcome{ExitCode: new(0)}})
	} else {
		a.enqueue(&fsm.EndRun{Run: a.id, State: model.RunSucceeded})
	}
	a.end()
	a.finished(a.job, a.admittedAt)
	for _, x := range a.executors {
		a.stop(x.id)
	}
}

func (a *app) end() {
	a.over, a.up = true, false
	a.left--
	delete(a.apps, a.id)
}

// publish puts an executor's load in the driver's report.
func (a *app) publish(x *executor) {
	a.report.Executors[x.number] = plan.Load{Tasks: x.busy, ShuffleBytes: x.bytes}
}
