package fsm

import (
	"errors"
	"fmt"
	"time"

	"github.com/sparkyard/sparkyard/fsm/model"
)

// Plan carries out the planner's steps in order. Each step is atomic: one that no longer fits is left out and named
// in Result.Refused.
type Plan struct {
	Steps []Step `json:"steps"`
}

type Op string

const (
	// OpAdmit books a queued run's Driver, in cluster mode, and its minimum
	// executors, one for each of Workers.
	OpAdmit Op = "admit"
	// OpGrow books one more executor for each of Workers. For a run in a pool, both
	// take the idle slots in Tasks instead.
	OpGrow Op = "grow"
	// OpActivate starts the reserved executors in Tasks.
	OpActivate Op = "activate"
	// OpReclaim takes back the executors in Tasks: a running one drains until
	// Deadline, and any other stops. On a usable worker it never goes below the
	// run's minimum.
	OpReclaim Op = "reclaim"
	// OpPreempt ends the attempt of a preemptible run.
	OpPreempt Op = "preempt"
	// OpEvict fails a queued run that cannot be placed.
	OpEvict Op = "evict"
	// OpPark marks a queued run that no longer fits its quota or any of its workers. With no Reason it lifts the mark.
	OpPark Op = "park"
	// OpPromise marks a queued run for which capacity was reclaimed from other runs, so that it gets that capacity
	// first.
	OpPromise Op = "promise"
)

// forQueued says of each kind of step whether it is for a queued run or an active one.
var forQueued = map[Op]bool{
	OpAdmit: true, OpEvict: true, OpPark: true, OpPromise: true,
	OpGrow: false, OpActivate: false, OpReclaim: false, OpPreempt: false,
}

// Step is one decision about one run.
type Step struct {
	Op      Op       `json:"op"`
	Run     string   `json:"run"`
	Driver  string   `json:"driver,omitempty"`
	Workers []string `json:"workers,omitempty"`
	// Reserve is how many of the last of Workers are only reserved, not started.
	Reserve  int       `json:"reserve,omitempty"`
	Tasks    []string  `json:"tasks,omitempty"`
	Deadline time.Time `json:"deadline,omitzero"`
	// Reason is shown to the user for what is reclaimed, preempted or evicted.
	Reason string `json:"reason,omitempty"`
}

func (c *Plan) apply(tx *txn) error {
	for i := range c.Steps {
		step := &c.Steps[i]
		if err := step.apply(tx); err != nil {
			tx.result.Refused = append(tx.result.Refused, fmt.Sprintf("%s %s: %v", step.Op, step.Run, err))
		}
	}
	return nil
}

func (s *Step) apply(tx *txn) error {
	queued, known := forQueued[s.Op]
	if !known {
		// Skipping the step would make this server's state differ from the others'.
		panic(fmt.Sprintf("step %q was written by a newer Sparkyard; upgrade this server", s.Op))
	}
	run := tx.run(s.Run)
	if run == nil {
		return errors.New("there is no such run")
	}
	if run.State.Terminal() || queued != (run.State == model.RunQueued) {
		return fmt.Errorf("the run is %s", run.State)
	}
	if run.Pool != "" && (s.Op == OpAdmit || s.Op == OpGrow) {
		return s.takeSlots(tx, run)
	}
	switch s.Op {
	case OpAdmit:
		return s.admit(tx, run)
	case OpGrow:
		return s.grow(tx, run)
	case OpActivate:
		return s.activate(tx, run)
	case OpReclaim:
		return s.reclaim(tx, run)
	case OpPreempt:
		if !run.Preemptible {
			return errors.New("the run is not preemptible")
		}
		tx.endAttempt(run, tx.presentEnd(run), model.Outcome{Kind: model.CausePreempted, Cause: s.Reason})
	case OpEvict:
		tx.finish(run, model.RunFailed, model.Outcome{Kind: model.CauseUnplaceable, Cause: s.Reason})
	case OpPromise:
		run.Promised = true
	case OpPark:
		run.ParkedAt = time.Time{}
		if s.Reason != "" {
			run.ParkedAt = tx.now
			tx.note(run, "parked: "+s.Reason)
		}
	}
	return nil
}

func (s *Step) admit(tx *txn, run *model.Run) error {
	if err := s.checkAdmission(tx, run); err != nil {
		return err
	}
	tx.beginAttempt(run)
	if run.Mode == model.ModeCluster {
		tx.addTask(&model.Task{
			ID: model.TaskID(run.ID, model.RoleDriver, run.Attempt), Run: run.ID,
			Role: model.RoleDriver, Number: run.Attempt,
			Worker: s.Driver, CU: run.DriverCU, GPUs: run.DriverGPUs, State: model.TaskStarting,
		})
	}
	s.addExecutors(tx, run)
	return nil
}

// beginAttempt admits a run, and lets a driver that is already up go ahead.
func (tx *txn) beginAttempt(run *model.Run) {
	tx.dropOldLogs(run)
	run.Attempt++
	tx.moveRun(run, model.RunInitializing)
	tx.note(run, fmt.Sprintf("admitted with %d CU", run.MinCU()))
	if run.BorrowsMinimum {
		run.MinExecutors, run.WaivedExecutors = 0, run.MinExecutors
	}
	switch run.Mode {
	case model.ModeJob:
		tx.moveTask(tx.DriverTask(run.ID), model.TaskRunning, nil)
		tx.driverStarted(run)
	case model.ModeClient:
		run.Started++
	default:
	}
}

func (s *Step) checkAdmission(tx *txn, run *model.Run) error {
	if len(s.Workers) != run.MinExecutors || (s.Driver != "") != (run.Mode == model.ModeCluster) {
		return errors.New("the step does not hold the run's minimum")
	}
	if err := tx.checkAdmissible(run); err != nil {
		return err
	}
	if err := tx.checkQuota(run, run.MinCU()); err != nil {
		return err
	}
	return tx.checkWorkers(run, s.Driver, s.Workers)
}

// checkAdmissible checks everything but free capacity that can keep a queued run from being admitted.
func (tx *txn) checkAdmissible(run *model.Run) error {
	group := tx.Group(run.Group)
	full := tx.checkConcurrency(run)
	switch {
	case run.Held:
		return errors.New("the run is held")
	case len(run.Awaits) > 0:
		return errors.New("the run that it replaces is still stopping")
	case run.BookedCU > 0:
		return errors.New("the last attempt's tasks are still stopping")
	case tx.now.Before(run.NotBefore):
		return errors.New("the run is waiting to be retried")
	case group.State != model.GroupRunning:
		return fmt.Errorf("group %s is %s", group.Name, group.State)
	case full != nil:
		return full
	case !tx.canCommit(run):
		return errors.New("the run's minimum would sit on another group's guarantee")
	}
	return nil
}

func (s *Step) grow(tx *txn, run *model.Run) error {
	if run.Executors+len(s.Workers) > run.MaxExecutors {
		return fmt.Errorf("the run may have %s at most", model.Plural(run.MaxExecutors, "executor"))
	}
	if err := tx.checkQuota(run, len(s.Workers)*run.ExecutorCU); err != nil {
		return err
	}
	if err := tx.checkWorkers(run, "", s.Workers); err != nil {
		return err
	}
	s.addExecutors(tx, run)
	return nil
}

func (s *Step) addExecutors(tx *txn, run *model.Run) {
	for i, worker := range s.Workers {
		state := model.TaskStarting
		if i >= len(s.Workers)-s.Reserve {
			state = model.TaskReserved
		}
		tx.addExecutor(run, worker, state)
	}
}

// executors finds the step's tasks, which must all be different, serving executors of the run.
func (s *Step) executors(tx *txn, run *model.Run) ([]*model.Task, error) {
	found := make([]*model.Task, len(s.Tasks))
	seen := make(map[string]bool, len(s.Tasks))
	for i, id := range s.Tasks {
		task := tx.Task(id)
		if task == nil || seen[id] || task.Run != run.ID || task.Role != model.RoleExecutor || !task.State.Serving() {
			return nil, fmt.Errorf("%s is not a serving executor of the run", id)
		}
		found[i], seen[id] = task, true
	}
	return found, nil
}

func (s *Step) activate(tx *txn, run *model.Run) error {
	executors, err := s.executors(tx, run)
	if err != nil {
		return err
	}
	for _, task := range executors {
		if worker := tx.worker(task.Worker); task.State != model.TaskReserved || !worker.Usable() || !worker.Suits(run) {
			return fmt.Errorf("%s is not reserved on a usable worker", task.ID)
		}
	}
	for _, task := range executors {
		tx.moveTask(task, model.TaskStarting, nil)
	}
	return nil
}

func (s *Step) reclaim(tx *txn, run *model.Run) error {
	executors, err := s.executors(tx, run)
	if err != nil {
		return err
	}
	for _, task := range executors {
		if worker := tx.worker(task.Worker); run.Executors-len(executors) < run.MinExecutors && worker.Usable() && worker.Suits(run) {
			return fmt.Errorf("the run keeps its minimum of %s", model.Plural(run.MinExecutors, "executor"))
		}
	}
	for _, task := range executors {
		if task.State != model.TaskRunning {
			tx.stopTask(task, s.Reason)
			continue
		}
		tx.moveTask(task, model.TaskDraining, func(t *model.Task) { t.Reason, t.Deadline = s.Reason, s.Deadline })
		tx.note(run, fmt.Sprintf("executor %d is decommissioning: %s", task.Number, s.Reason))
	}
	return nil
}
