// Package sim replays a trace through the server's own state machine, planner,
// policies and autoscaler, on a virtual clock. Spark, Nomad and the cloud are models.
// The same trace, options and seed give the same result.
package sim

import (
	"cmp"
	"container/heap"
	"context"
	"fmt"
	"slices"
	"time"

	"github.com/sparkyard/sparkyard/fsm"
	"github.com/sparkyard/sparkyard/fsm/model"
	"github.com/sparkyard/sparkyard/plugins/policy"
	"github.com/sparkyard/sparkyard/scheduler/internal/decide/autoscale"
	"github.com/sparkyard/sparkyard/scheduler/internal/decide/plan"
	"github.com/sparkyard/sparkyard/scheduler/internal/sim/trace"
)

// Timings are the constants of the models. docs/simulator.md says where each comes from.
type Timings struct {
	// DriverStart runs from admission to the SparkContext. ExecutorStart runs from then,
	// or from the executor's booking if that is later, to its first task.
	DriverStart, ExecutorStart, ExecutorStop time.Duration
	// A machine is paid for while it boots and while it is being deleted.
	WorkerBoot, WorkerDelete time.Duration
	// MigrationRate is the bytes a second that a decommissioning executor moves.
	MigrationRate float64
	// Spread is how far a task's time may be from its stage's, as a fraction.
	Spread float64
}

// DefaultTimings are those of machines in a cloud.
func DefaultTimings() Timings {
	return Timings{
		DriverStart: 6900 * time.Millisecond, ExecutorStart: 10500 * time.Millisecond, ExecutorStop: 1300 * time.Millisecond,
		WorkerBoot: 90 * time.Second, WorkerDelete: 30 * time.Second, MigrationRate: 100e6, Spread: 0.25,
	}
}

// Policies is the part of the server's registry that a simulation uses.
type Policies interface {
	Start(ctx context.Context, name string) error
	Decide(ctx context.Context, name string, s policy.Snapshot) policy.Decision
	Warning(name string) string
}

// Options describe the installation that a trace is replayed on.
type Options struct {
	// Name labels the result.
	Name string
	// Config may be empty. Of it, one engine and its groups are used.
	Config model.Config
	// CU is the capacity that is there throughout, in workers of WorkerCU. With zeros
	// they come from the configuration, or else from the trace.
	CU, WorkerCU int
	Seed         uint64
	Timings      Timings
	Policies     Policies
	// Baseline, if set, scales in place of the server's autoscaler.
	Baseline *Baseline
}

const (
	// The planner's cycles are at least planEvery apart. The gap grows by planEvery for each planScale booked CUs, up
	// to planRarely, since a large engine would otherwise take minutes to simulate.
	planEvery, planRarely = time.Second, 3 * time.Second
	planScale             = 1000
	// A cycle that reads long queues costs much more. So the gap is also planEvery for each queueScale queued jobs, as long
	// as that leaves cyclesPerJob cycles in the time of an average job.
	queueScale, cyclesPerJob = 10, 300
	// The autoscaler is asked every scaleEvery, and every scaleSoon while it acts.
	scaleEvery, scaleSoon = 5 * time.Second, time.Second
	// A check of the invariants reads every run, so checkEvery commands pass between two, and checkPerRun more for each
	// job that is queued or running.
	checkEvery, checkPerRun = 2000, 20
	// reclaimTimeout is the server's default.
	reclaimTimeout = 2 * time.Minute
)

// Origin is the virtual clock's zero.
var Origin = time.Date(2030, 1, 7, 0, 0, 0, 0, time.UTC)

type simulation struct {
	Options
	ctx     context.Context
	fsm     *fsm.Replay
	planner plan.Planner
	engine  *model.Engine
	err     error

	now    time.Duration
	events eventQueue
	// left counts the jobs that have not ended.
	left          int
	apps          map[string]*app
	feasibleKinds map[jobKind]bool
	// planQueued is the longest gap between cycles while many jobs are queued.
	planQueued time.Duration

	fleet
	meter
	enqueued  []fsm.Entry
	submitted uint64
	unchecked int
	// planning and scaling are set while a cycle or an evaluation is in the event queue.
	planning, scaling          bool
	plannedAt, wake, changedAt time.Duration
}

// Run replays a trace until its last job has ended, or nothing more can happen.
func Run(ctx context.Context, t *trace.Trace, options Options) (*Result, error) {
	s := &simulation{Options: options, ctx: ctx, fsm: fsm.New().Replay(), apps: map[string]*app{}, plannedAt: -planEvery}
	s.byGroup, s.deleting, s.feasibleKinds = map[string]*groupMeter{}, map[string]bool{}, map[jobKind]bool{}
	jobs, err := s.setUp(t)
	if err != nil {
		return nil, err
	}
	if err := s.Policies.Start(ctx, s.engine.Policy); err != nil {
		return nil, fmt.Errorf("policy %q: %w", s.engine.Policy, err)
	}
	s.left = len(jobs)
	for i := range jobs {
		s.planQueued += s.alone(&jobs[i]) / time.Duration(len(jobs)*cyclesPerJob)
	}
	s.arrive(jobs, 0)
	for s.left > 0 && len(s.events.queue) > 0 && s.err == nil {
		next := heap.Pop(&s.events).(event)
		s.advance(s.now, next.at)
		s.now = next.at
		next.do()
	}
	if s.checkInvariants(); s.err != nil {
		return nil, s.err
	}
	return s.result(t, jobs), nil
}

// arrive schedules the submission of job i, which schedules the next. So the event queue stays short.
func (s *simulation) arrive(jobs []trace.Job, i int) {
	if i < len(jobs) {
		s.after(jobs[i].Submit-s.now, func() {
			s.submit(&jobs[i], i)
			s.arrive(jobs, i+1)
		})
	}
}

// do applies a command, and has the planner and the autoscaler look at what came of it.
func (s *simulation) do(command fsm.Command) fsm.Result {
	s.state()
	result := s.fsm.Execute(fsm.Entry{At: Origin.Add(s.now), Command: command})
	s.applied(1)
	s.markDirty()
	return result
}

// enqueue is like do for a command that cannot be refused. It is applied in a batch, with the present time, when the
// state is next read.
func (s *simulation) enqueue(command fsm.Command) {
	s.enqueued = append(s.enqueued, fsm.Entry{At: Origin.Add(s.now), Command: command})
	s.markDirty()
}

// state applies the enqueued commands, and returns the state.
func (s *simulation) state() *fsm.State {
	if n := len(s.enqueued); n > 0 {
		s.err = cmp.Or(s.err, s.fsm.ExecuteAll(s.enqueued))
		s.enqueued = nil
		s.applied(n)
	}
	return s.fsm.State()
}

func (s *simulation) applied(commands int) {
	if ledger := s.fsm.State().EngineLedger(s.engine.Name); ledger != nil {
		s.gauges.BookedCU, s.gauges.Queued = float64(ledger.BookedCU), float64(ledger.Runs.Queued)
	}
	if s.unchecked += commands; s.unchecked >= checkEvery+checkPerRun*len(s.apps) {
		s.checkInvariants()
	}
}

// markDirty schedules the planner and the autoscaler, after a change that they could act on.
func (s *simulation) markDirty() {
	s.changedAt = s.now
	if !s.planning {
		s.planning = true
		gap := min(planRarely, planEvery*time.Duration(1+s.gauges.BookedCU/planScale))
		gap = max(gap, min(s.planQueued, planEvery*time.Duration(s.gauges.Queued/queueScale)))
		s.after(max(0, s.plannedAt+gap-s.now), s.plan)
	}
	if !s.scaling && s.engine.Autoscale != nil {
		s.scaling = true
		s.after(0, s.scale)
	}
}

func (s *simulation) report(run string) (plan.Report, bool) {
	if a := s.apps[run]; a != nil && a.up {
		a.report.Backlog, a.report.TaskTime = a.backlog()
		return a.report, true
	}
	return plan.Report{}, false
}

func (s *simulation) plan() {
	s.planning, s.plannedAt = false, s.now
	// The modelled reports change with nearly every task, so they are not compared. Of a settled run only a rise in
	// its demand matters, and ramp reports that.
	s.planner.Reconsider()
	out := s.planner.Cycle(s.planInput())
	s.carryOut(out.Commands)
	if wake := out.Wake.Sub(Origin); !out.Wake.IsZero() && (s.wake <= s.now || wake < s.wake) {
		s.wake = wake
		s.after(wake-s.now, s.markDirty)
	}
}

func (s *simulation) planInput() plan.Input {
	return plan.Input{
		State: s.state(), Now: Origin.Add(s.now), Report: s.report, ReclaimTimeout: reclaimTimeout,
		Advise: func(engine *model.Engine, snapshot policy.Snapshot) policy.Decision {
			decision := s.Policies.Decide(s.ctx, engine.Policy, snapshot)
			// A server would fall back to the default policy. Here that would be mistaken for the plugin's result.
			if warning := s.Policies.Warning(engine.Policy); warning != "" {
				s.err = fmt.Errorf("the simulation is void: %s", warning)
			}
			return decision
		},
	}
}

func (s *simulation) scale() {
	out := s.scaler.Evaluate(autoscale.Input{
		State: s.state(), Now: Origin.Add(s.now), Report: s.report,
		Occupant: func(string) (string, error) { return "", nil },
	})
	s.setEligible(out.Close, false)
	s.setEligible(out.Open, true)
	s.carryOut(out.Commands)
	// Once nothing has changed for longer than any timer of the policy, time can be skipped.
	switch p := s.engine.Autoscale; {
	case len(out.Close)+len(out.Open)+len(out.Commands) > 0:
		s.runProvider()
		s.after(scaleSoon, s.scale)
	case s.now-s.changedAt < 2*(p.Cooldown+p.Interval)+max(p.GracefulTimeout, p.BootTimeout):
		s.after(min(scaleEvery, p.Interval), s.scale)
	default:
		s.scaling = false
	}
}

// carryOut applies commands, and lets the runs that they touch react.
func (s *simulation) carryOut(commands []fsm.Command) {
	for _, command := range commands {
		var runs, tasks []string
		switch c := command.(type) {
		case *fsm.Plan:
			for i := range c.Steps {
				runs = append(runs, c.Steps[i].Run)
			}
		case *fsm.EndRun:
			runs = []string{c.Run}
		case *fsm.StopTasks:
			tasks = c.Tasks
		case *fsm.Evacuate:
			tasks = c.Now
		case *fsm.MoveMachine:
			s.enqueue(c)
			continue
		case *fsm.Scale:
			s.count(c)
		}
		for _, id := range tasks {
			if task := s.state().Task(id); task != nil {
				runs = append(runs, task.Run)
			}
		}
		s.do(command)
		state := s.state()
		slices.Sort(runs)
		for _, id := range slices.Compact(runs) {
			if a := s.apps[id]; a != nil {
				a.observe(state)
			}
		}
	}
}

// checkInvariants also drops the finished runs, so that the state stays small.
func (s *simulation) checkInvariants() {
	s.unchecked = 0
	state := s.state()
	for _, violation := range state.Violations() {
		s.violations++
		s.note("broken invariant: " + violation)
	}
	var expire fsm.Expire
	for run := range state.ReleasedRuns() {
		expire.Runs = append(expire.Runs, run.ID)
	}
	s.fsm.Execute(fsm.Entry{At: Origin.Add(s.now), Command: &expire})
	s.err = cmp.Or(s.err, s.ctx.Err())
}
