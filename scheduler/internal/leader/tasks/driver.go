package tasks

import (
	"context"
	"fmt"
	"maps"
	"slices"
	"time"

	"github.com/sparkyard/sparkyard/fsm"
	"github.com/sparkyard/sparkyard/fsm/model"
	"github.com/sparkyard/sparkyard/jobspecs/settings"
	"github.com/sparkyard/sparkyard/plugins/spark"
	"github.com/sparkyard/sparkyard/scheduler/internal/decide/plan"
	"github.com/sparkyard/sparkyard/scheduler/internal/leader/access"
	"github.com/sparkyard/sparkyard/scheduler/internal/leader/failure"
	"github.com/sparkyard/sparkyard/scheduler/internal/leader/reports"
	"github.com/sparkyard/sparkyard/scheduler/internal/node/protocol"
)

// maxDriverText bounds the addresses and the ID that a driver has stored.
const maxDriverText = 1024

// Sync takes a driver's report and answers with its orders. Only a change in what
// runs reaches the log: load and progress stay in memory.
func (s *Service) Sync(ctx context.Context, token string, in spark.DriverReport) (spark.DriverOrders, error) {
	state := s.Log.State()
	run, err := s.Credentials.RunOfDriver(state, token)
	if err != nil && s.slotOf(state, token) != nil {
		return rehearsalOrders, nil
	}
	if err != nil {
		return spark.DriverOrders{}, err
	}
	if len(in.Driver.URL)+len(in.Driver.AppID)+len(in.Driver.UI) > maxDriverText {
		return spark.DriverOrders{}, fsm.Refuse(failure.ErrTooLarge, "the driver's addresses and ID have over %d bytes", maxDriverText)
	}
	if run.Mode == model.ModeClient {
		s.Reports.RecordContact(run.ID)
	}
	if run.State.Active() {
		s.Reports.Put(run.ID, reportOf(run, in), s.Config.ReclaimTimeout)
		s.Reports.PutWork(run, in.Work)
	}
	switch {
	case in.Stopped && run.Mode == model.ModeClient:
		err = s.endClient(ctx, run, in.ExitCode)
	case run.State.Active():
		err = s.record(ctx, state, run, in)
	}
	if err != nil {
		return spark.DriverOrders{}, err
	}
	// The run's settings are sent only to a SparkContext that is still starting.
	hadContext := run.Mode == model.ModeClient && run.State == model.RunRunning
	orders, err := s.orders(ctx, token, in.Driver == model.Driver{} && !in.Stopped && !hadContext)
	if in.ExcludedWorkers != nil {
		for i, order := range orders.Executors {
			if task := state.Task(model.TaskID(run.ID, model.RoleExecutor, order.Number)); task != nil {
				orders.Executors[i].Worker = task.Worker
			}
		}
	}
	if in.BarrierExecutors > 0 {
		orders.BarrierRefusal = plan.NeverHolds(state, run, in.BarrierExecutors)
	}
	return orders, err
}

func reportOf(run *model.Run, in spark.DriverReport) reports.Report {
	r := reports.Report{Attempt: run.Attempt, At: time.Now(), Progress: in.Progress}
	if in.Stopped {
		return r
	}
	r.Driver, r.ExecutorSettings = in.Driver, in.ExecutorSettings
	r.Backlog, r.TaskTime = time.Duration(in.BacklogMillis)*time.Millisecond, time.Duration(in.TaskMillis)*time.Millisecond
	r.Excluded = slices.Compact(slices.Sorted(slices.Values(in.ExcludedWorkers)))
	r.Wanted, r.Executors = max(0, in.Wanted), make(map[int]plan.Load, len(in.Executors))
	for _, e := range in.Executors {
		r.Executors[e.Number] = plan.Load{Tasks: e.Tasks, ShuffleBytes: e.ShuffleBytes, CachedBytes: e.CachedBytes, Barrier: e.Barrier}
	}
	return r
}

// record commits what is new in a report: a SparkContext that started or stopped, and executors that Spark has released.
func (s *Service) record(ctx context.Context, state *fsm.State, run *model.Run, in spark.DriverReport) error {
	driver := in.Driver
	if in.Stopped {
		driver = model.Driver{}
	}
	if driver.URL != run.Driver.URL || (driver.AppID != "" && driver.AppID != run.Driver.AppID) {
		// A local SparkContext has an ID and no URL. A client-mode run has only one context.
		alone := driver.URL == "" && (driver.AppID != "" || run.Mode == model.ModeClient)
		name, err := s.codeName(run, in.CodeName)
		if err != nil {
			return err
		}
		if _, err := s.Log.Apply(ctx, &fsm.SetDriver{Run: run.ID, Attempt: run.Attempt, Driver: driver, NoExecutors: alone, CodeName: name}); err != nil {
			return err
		}
	}
	if err := s.recordTasks(ctx, state, run, in.Tasks); err != nil {
		return err
	}
	var released []string
	for _, number := range slices.Compact(slices.Sorted(slices.Values(in.Release))) {
		if task := state.Task(model.TaskID(run.ID, model.RoleExecutor, number)); task != nil && knownToSpark(task) {
			released = append(released, task.ID)
		}
	}
	if len(released) == 0 {
		return nil
	}
	_, err := s.Log.Apply(ctx, &fsm.StopTasks{Tasks: released, Reason: "Spark let it go"})
	return err
}

// knownToSpark reports whether a task is an executor that is listed in its driver's orders.
func knownToSpark(task *model.Task) bool {
	return task.Role == model.RoleExecutor && task.State != model.TaskReserved && task.State != model.TaskStopping
}

func (s *Service) endClient(ctx context.Context, run *model.Run, code int) error {
	switch {
	case run.State == model.RunQueued:
		return s.Runs.EndCancelled(ctx, run, "its client stopped waiting")
	case code == 0:
		return s.Runs.End(ctx, run, model.RunSucceeded, model.Outcome{})
	}
	return s.Runs.End(ctx, run, model.RunFailed, model.Outcome{
		ExitCode: &code, Kind: model.CauseExit, Cause: fmt.Sprintf("the driver ended with exit code %d", code),
	})
}

func (s *Service) orders(ctx context.Context, token string, withConf bool) (spark.DriverOrders, error) {
	state := s.Log.State()
	run, err := s.Credentials.RunOfDriver(state, token)
	if err != nil {
		return spark.DriverOrders{}, err
	}
	orders := spark.DriverOrders{Run: run.ID, State: run.State, Cause: access.OwnerNote(state, run, run.Cause), Lost: run.Lost}
	for task := range state.RunTasks(run.ID) {
		if knownToSpark(task) {
			orders.Executors = append(orders.Executors, spark.ExecutorOrder{
				Number: task.Number, Decommission: task.State == model.TaskDraining && !task.AwaitsPeer,
				Reason: access.OwnerNote(state, run, task.Reason),
			})
		}
	}
	if run.State == model.RunQueued {
		orders.Waiting = plan.Waiting(s.Planner.Input(ctx, state).ForAnyone(), run.ID)
	}
	if withConf && run.State.Active() {
		spec, err := s.liveSpec(ctx, state, run)
		if err != nil {
			return spark.DriverOrders{}, err
		}
		orders.Conf, orders.Tasks = settings.Fixed(spec, run.Shape, run.Mode), taskOrders(state, run, spec)
		orders.ExecutorPrefixes, orders.MaxExecutors = settings.ExecutorStart(), run.MaxExecutors
		if run.Mode != model.ModeClient {
			// Spark installs the UI's filters after it has got these settings, so the application's own cannot replace the guard.
			maps.Copy(orders.Conf, spark.UIGuard(run.Runtime, spec.Secret))
		}
	}
	return orders, nil
}

// ExecutorSettings gives an executor's launcher the settings that the run's SparkContext has reported for executors. They
// may be secrets and are never stored, so a new leader has them only after the driver's next report.
func (s *Service) ExecutorSettings(_ context.Context, token string) (protocol.ExecutorSettings, error) {
	state := s.Log.State()
	task, err := s.Credentials.TaskOf(state, token)
	if err != nil {
		return protocol.ExecutorSettings{}, err
	}
	run := state.Run(task.Run)
	last, _ := s.Reports.Get(run)
	if last.Driver.URL == "" || last.Driver.URL != run.Driver.URL || last.Driver.AppID != run.Driver.AppID {
		return protocol.ExecutorSettings{}, fsm.Refuse(failure.ErrUnavailable, "the driver of %s has not reported to this leader yet", run.ID)
	}
	return protocol.ExecutorSettings{Conf: last.ExecutorSettings}, nil
}
