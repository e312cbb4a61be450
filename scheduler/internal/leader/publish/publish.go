// Package publish converts stored records into the API's types. A stored field stays private
// until it is added to one of those types and copied here.
package publish

import (
	"github.com/sparkyard/sparkyard/fsm/model"
	"github.com/sparkyard/sparkyard/scheduler/api"
)

// Run converts a run. The caller adds what only the leader's memory holds.
func Run(r *model.Run) api.Run {
	autotune := ""
	if r.Tuning != nil {
		autotune = r.Tuning.Reason
	}
	return api.Run{
		ID: r.ID, Seq: r.Seq, Name: r.Name, Owner: r.Owner, Engine: r.Engine, Group: r.Group, Labels: r.Labels, Mode: r.Mode,
		Attached: r.Attached, Runtime: r.Runtime, Image: r.Image, Pool: r.Pool, Application: r.Application, Cold: r.Cold, History: r.History,
		Shape: r.Shape, Priority: r.Priority, Preemptible: r.Preemptible, Deadline: r.Deadline,
		MaxRunTime: r.MaxRunTime, QueueTimeout: r.QueueTimeout, Retry: r.Retry, Epoch: r.Epoch,
		Sizes: r.Sizes, Autotune: autotune, TasksAtOnce: r.SparkTasks.AtOnce,

		State: r.State, Cause: r.Cause, CauseKind: r.CauseKind, ExitCode: r.ExitCode, Attempt: r.Attempt, Started: r.Started,
		Held: r.Held, NotBefore: r.NotBefore, Promised: r.Promised, ParkedAt: r.ParkedAt, Driver: r.Driver, Start: r.Start,
		Restarts: api.Restarts{Excused: r.Restarts.Excused, Streak: r.Restarts.Streak, FailedAt: r.Restarts.FailedAt},
		Awaits:   r.Awaits, FirstAdmittedAt: r.FirstAdmittedAt,

		Tasks: r.Tasks, BookedCU: r.BookedCU, Executors: r.Executors, Reserved: r.Reserved, LastExecutor: r.LastExecutor,
		ExecutorsStarted: r.ExecutorsStarted, ExecutorFailures: r.ExecutorFailures, FailuresAmong: r.FailuresAmong,
		LastFailureAt: r.LastFailureAt, Lost: r.Lost, Progress: r.Progress, CUMillis: r.CUMillis,

		SubmittedAt: r.SubmittedAt, QueuedAt: r.QueuedAt, AdmittedAt: r.AdmittedAt, RunningAt: r.RunningAt,
		EndedAt: r.EndedAt, ReleasedAt: r.ReleasedAt, Events: r.Events,
	}
}

// Worker converts a worker.
func Worker(w *model.Worker) api.Worker {
	return api.Worker{
		ID: w.ID, Name: w.Name, Engine: w.Engine, Datacenter: w.Datacenter, NodePool: w.NodePool,
		CU: w.CU, MHzPerCU: w.MHzPerCU, GPUs: w.GPUs, Launcher: w.Launcher, Runtimes: w.Runtimes, Level: w.Level, Volumes: w.Volumes,
		Healthy: w.Healthy, Eligible: w.Eligible, Fault: w.Fault, Rest: w.Rest, ForeignCU: w.ForeignCU, Unsuited: w.Unsuited,
		Secondary: w.Secondary, Drain: w.Drain, BookedCU: w.BookedCU, BookedGPUs: w.BookedGPUs,
	}
}

// Token converts a token, without the hash of its secret.
func Token(t *model.Token) api.Token {
	return api.Token{ID: t.ID, User: t.User, Note: t.Note, CreatedAt: t.CreatedAt, ExpiresAt: t.ExpiresAt}
}

// Act converts an entry of the audit record.
func Act(a *model.Act) api.Act {
	return api.Act{Seq: a.Seq, At: a.At, User: a.User, Admin: a.Admin, Token: a.Token, Action: a.Action, Object: a.Object, Detail: a.Detail}
}

// Machine converts a machine.
func Machine(m *model.Machine) api.Machine {
	return api.Machine{Name: m.Name, Engine: m.Engine, State: m.State, Primary: m.Primary, Since: m.Since}
}

// ScaleEvent converts an entry of the autoscaler's log.
func ScaleEvent(e *model.ScaleEvent) api.ScaleEvent {
	return api.ScaleEvent{
		Engine: e.Engine, Seq: e.Seq, At: e.At, Action: e.Action, Text: e.Text, Workers: e.Workers,
		Change: e.Change, Inputs: e.Inputs, DryRun: e.DryRun,
	}
}
