package fsm

import (
	"cmp"
	"errors"
	"fmt"
	"slices"

	"github.com/sparkyard/sparkyard/fsm/model"
)

// Submit queues a run. Result.ID is the run's ID, or that of the earlier run with the same Key.
type Submit struct {
	// Run holds what the user asked for; the FSM gives it its ID, state and times.
	Run model.Run `json:"run"`
	// DriverTask is set for a run in job mode, whose driver is already on a worker. Only its
	// Worker, Job, Alloc, Nonce and TLS are read.
	DriverTask *model.Task `json:"seat,omitempty"`
	// QueueLimit, unless zero, bounds the queued runs of the group.
	QueueLimit int `json:"queue_limit,omitempty"`
	// Replace cancels the owner's runs of the same name. The new run starts only once their tasks are gone.
	Replace bool `json:"replace,omitempty" since:"2"`
}

func (c *Submit) apply(tx *txn) error {
	if known := tx.RunByKey(c.Run.Key); known != nil {
		if driver := tx.DriverTask(known.ID); c.DriverTask != nil && (driver == nil || driver.Nonce != c.DriverTask.Nonce) {
			return Refuse(ErrConflict, "this job already started as %s, and a run starts only once", known.ID)
		}
		tx.result.ID = known.ID
		return nil
	}
	if err := c.check(); err != nil {
		return Refuse(ErrInvalid, "%v", err)
	}
	group := tx.Group(c.Run.Group)
	if group == nil || group.Engine != c.Run.Engine {
		return Refuse(ErrNotFound, "engine %q has no group %q", c.Run.Engine, c.Run.Group)
	}
	if tx.IsParent(group.Name) {
		return Refuse(ErrInvalid, "group %q has children, and only groups without children take runs", group.Name)
	}
	if err := tx.CheckPriority(&c.Run); err != nil {
		return err
	}
	if queued := tx.groupLedger(group.Name).Runs.Queued; c.QueueLimit > 0 && queued >= c.QueueLimit {
		return Refuse(ErrFull, "group %q has %d runs queued, which is the limit; try again later", group.Name, queued)
	}
	run := new(c.Run)
	tx.editInstallation(func(i *model.Installation) {
		i.LastRun++
		run.Seq, run.Epoch = i.LastRun, i.Epoch
	})
	run.ID, run.SubmittedAt = model.RunID(run.Seq), tx.now
	tx.runDrafts[run.ID] = run
	if run.Pool != "" {
		if err := tx.joinPool(run); err != nil {
			return err
		}
	}
	if c.Replace {
		if err := tx.replaceNamesakes(run); err != nil {
			return err
		}
	}
	tx.moveRun(run, model.RunQueued)
	tx.note(run, "submitted")
	if run.Tuning != nil {
		tx.note(run, "autotune: "+run.Tuning.Reason)
	}
	if group.StartsOnDemand() && (group.State == model.GroupSuspended || group.State == model.GroupSuspending) {
		tx.reportStart(group, run.Owner, run.ID)
		tx.startGroup(group)
	}
	tx.result.ID = run.ID
	if c.DriverTask == nil {
		return nil
	}
	if err := tx.checkWorkers(run, c.DriverTask.Worker, nil); err != nil {
		return Refuse(ErrFull, "the driver cannot wait where Nomad put it: %v", err)
	}
	tx.addTask(&model.Task{
		ID: model.TaskID(run.ID, model.RoleDriver, 1), Run: run.ID, Role: model.RoleDriver, Number: 1,
		Worker: c.DriverTask.Worker, CU: run.DriverCU, GPUs: run.DriverGPUs, State: model.TaskWaiting,
		Job: c.DriverTask.Job, Alloc: c.DriverTask.Alloc, Nonce: c.DriverTask.Nonce, TLS: c.DriverTask.TLS,
	})
	return nil
}

// check refuses a run whose sizes would corrupt the ledgers, on every server and again at each replay of the log.
func (c *Submit) check() error {
	r := &c.Run
	switch {
	case r.State != "":
		return fmt.Errorf("the run is %s already", r.State)
	case !slices.Contains([]model.Mode{model.ModeCluster, model.ModeClient, model.ModeJob}, r.Mode):
		return fmt.Errorf("%q is not a mode", r.Mode)
	case (r.Mode == model.ModeJob) != (c.DriverTask != nil) || (c.DriverTask != nil && (c.DriverTask.Worker == "" || c.DriverTask.Nonce == "")):
		return errors.New("a run from a Nomad job, and no other, comes with its driver's worker and nonce")
	case min(r.DriverCU, r.ExecutorCU, r.MinExecutors, r.InitialExecutors, r.DriverGPUs, r.ExecutorGPUs) < 0 ||
		min(r.MaxRunTime, r.QueueTimeout, r.Retry.Backoff, r.Retry.Window) < 0:
		return errors.New("sizes, counts and times cannot be negative")
	case max(r.DriverCU, r.ExecutorCU, r.MinExecutors, r.DriverGPUs, r.ExecutorGPUs) > maxCU:
		return fmt.Errorf("sizes and counts are %d at most", maxCU)
	case (r.DriverCU == 0) != (r.Mode == model.ModeClient):
		return fmt.Errorf("a driver in %s mode cannot take %d CU", r.Mode, r.DriverCU)
	case r.MinExecutors > r.MaxExecutors:
		return fmt.Errorf("the minimum of %s is more than the maximum of %d", model.Plural(r.MinExecutors, "executor"), r.MaxExecutors)
	case r.MaxExecutors > 0 && (r.MinExecutors == 0 || r.ExecutorCU == 0):
		return errors.New("a run with executors keeps at least one, of at least 1 CU")
	}
	return nil
}

// SetDriver records a run's SparkContext. An empty Driver says that it stopped.
// The executors that served an earlier context are stopped.
type SetDriver struct {
	Run     string       `json:"run"`
	Attempt int          `json:"attempt"`
	Driver  model.Driver `json:"driver,omitzero"`
	// NoExecutors says that the application goes on in its driver alone, and gives up even its minimum.
	NoExecutors bool `json:"no_executors,omitempty" since:"2"`
	// CodeName is the name that the application's code gave the context, if the run is to be shown under it.
	CodeName string `json:"code_name,omitempty" since:"2"`
}

func (c *SetDriver) apply(tx *txn) error {
	run := tx.run(c.Run)
	if run == nil || !run.State.Active() || run.Attempt != c.Attempt {
		return Refuse(ErrGone, "attempt %d of %s is over", c.Attempt, c.Run)
	}
	run.CodeName = cmp.Or(c.CodeName, run.CodeName)
	if c.NoExecutors {
		c.dropExecutors(tx, run)
		return nil
	}
	if run.Driver.URL == c.Driver.URL && (c.Driver.URL == "" || run.Driver.AppID == c.Driver.AppID) {
		return nil
	}
	if run.Driver.URL != "" {
		for _, task := range slices.Collect(tx.RunTasks(run.ID)) {
			if task.Role == model.RoleExecutor && task.State != model.TaskReserved {
				tx.releaseTask(task, "its SparkContext stopped")
			}
		}
	}
	if c.Driver.URL == "" {
		run.Driver.URL, run.Driver.UI = "", ""
		return nil
	}
	run.Driver = c.Driver
	tx.note(run, "driver registered as "+c.Driver.AppID)
	if run.State == model.RunInitializing {
		tx.moveRun(run, model.RunRunning)
	}
	return nil
}

func (c *SetDriver) dropExecutors(tx *txn, run *model.Run) {
	reason := "Spark runs with a local master"
	if run.Mode == model.ModeClient {
		reason = "Spark has stopped, and the application goes on"
	}
	if run.MinExecutors > 0 || run.Executors > 0 {
		tx.note(run, "executors given up: "+reason)
	}
	for _, task := range slices.Collect(tx.RunTasks(run.ID)) {
		if task.Role == model.RoleExecutor {
			tx.stopTask(task, reason)
		}
	}
	tx.tally(run, -1)
	run.MinExecutors, run.WaivedExecutors = 0, run.WaivedExecutors+run.MinExecutors
	tx.tally(run, 1)
	run.Driver = model.Driver{AppID: cmp.Or(c.Driver.AppID, run.Driver.AppID)}
	if run.State == model.RunInitializing {
		tx.moveRun(run, model.RunRunning)
	}
}

// EndRun puts a run in a terminal state and stops its tasks. For a run that is
// over already it changes nothing.
type EndRun struct {
	Run      string         `json:"run"`
	State    model.RunState `json:"state"`
	Outcome  model.Outcome  `json:"outcome"`
	Progress model.Progress `json:"progress,omitzero"`
	// IfQueued leaves a run alone that was admitted meanwhile.
	IfQueued bool `json:"if_queued,omitempty"`
}

func (c *EndRun) apply(tx *txn) error {
	run := tx.run(c.Run)
	switch {
	case run == nil:
		return Refuse(ErrNotFound, "there is no run %q", c.Run)
	case run.State.Terminal() || (c.IfQueued && run.State != model.RunQueued):
		return nil
	case !c.State.Terminal() || !slices.Contains(moves[run.State], c.State):
		return Refuse(ErrConflict, "%s is %s and cannot become %s", run.ID, run.State, c.State)
	}
	keepProgress(run, c.Progress)
	tx.finish(run, c.State, c.Outcome)
	return nil
}

// keepProgress stores the driver's last report of progress, if the leader had one.
func keepProgress(run *model.Run, progress model.Progress) {
	if progress != (model.Progress{}) {
		run.Progress = progress
	}
}
