package fsm

import (
	"math"
	"strings"
	"time"
	"unique"

	"github.com/sparkyard/sparkyard/fsm/internal/store"
	"github.com/sparkyard/sparkyard/fsm/model"
)

// tables lists every table that snapshots hold. Their names are part of the snapshot format.
var tables = []store.AnyTable{
	clocks, installations, receipts, engines, groups, engineLedgers, groupLedgers,
	workers, runs, tasks, users, roles, tokens, bindings, acts,
	pools, applications,
	sqlClusters, sessions,
	machines, scalings, scaleEvents,
	usages,
}

var (
	clocks        = store.Named("clock", func(*clock) string { return "" })
	installations = store.Named("installation", func(*model.Installation) string { return "" })
	receipts      = store.Named("receipts", func(r *receipt) string { return r.Key })
	engines       = store.Named("engines", func(e *model.Engine) string { return e.Name })
	groups        = store.Named("groups", func(g *model.Group) string { return g.Name }, groupsByParent)
	engineLedgers = store.Named("engine_ledgers", func(l *model.Ledger) string { return l.Name })
	groupLedgers  = store.Named("group_ledgers", func(l *model.Ledger) string { return l.Name })
	workers       = store.Named("workers", func(w *model.Worker) string { return w.ID })
	users         = store.Named("users", func(u *model.User) string { return u.Name })
	roles         = store.Named("roles", func(r *model.AccessRole) string { return r.Name })
	bindings      = store.Named("bindings", func(b *model.Binding) string { return b.Name })
	pools         = store.Named("pools", func(p *model.Pool) string { return p.Name })
	applications  = store.Named("applications", func(a *model.Application) string { return a.Name })

	groupsByParent = &store.Index[model.Group]{
		Where: func(g *model.Group) bool { return g.Parent != "" },
		Key:   func(g *model.Group) store.Key { return store.Text(g.Parent).Text(g.Name) },
	}

	tokens       = store.Named("tokens", func(t *model.Token) string { return t.ID }, tokensByHash)
	tokensByHash = &store.Index[model.Token]{Key: func(t *model.Token) store.Key { return store.Text(t.Hash) }}
)

// Runs outnumber all other records, so their table is paged.
var (
	runs = store.NewPaged("runs", func(r *model.Run) uint64 { return r.Seq }, internNames,
		groupQueues, poolQueues, liveRuns, runsByKey, releasedRuns, runsByTimeout, heldRuns, attachedRuns,
		runsByOwner, runsByGroup, tunedRuns, historyRuns, runBytesByOwner, largeBytesByOwner, queuedByOwner,
		supervisedRuns, runsByApplication, failingRuns)

	groupQueues = &store.Index[model.Run]{
		Where: func(r *model.Run) bool { return inQueue(r) && r.Pool == "" },
		Key:   func(r *model.Run) store.Key { return queueKey(r.Group, r) },
	}
	poolQueues = &store.Index[model.Run]{
		Where: func(r *model.Run) bool { return inQueue(r) && r.Pool != "" },
		Key:   func(r *model.Run) store.Key { return queueKey(r.Pool, r) },
	}
	liveRuns = &store.Index[model.Run]{
		Where: (*model.Run).Live,
		Key:   func(r *model.Run) store.Key { return store.Text(r.Engine).Number(r.Seq) },
	}
	runsByKey = &store.Index[model.Run]{
		Where: func(r *model.Run) bool { return r.Key != "" },
		Key:   func(r *model.Run) store.Key { return store.Text(r.Key) },
	}
	releasedRuns = &store.Index[model.Run]{
		Where: func(r *model.Run) bool { return !r.ReleasedAt.IsZero() },
		Key:   func(r *model.Run) store.Key { return timeKey(r.ReleasedAt).Number(r.Seq) },
	}
	runsByTimeout = &store.Index[model.Run]{
		Where: func(r *model.Run) bool { return inQueue(r) && r.QueueTimeout != 0 },
		Key:   func(r *model.Run) store.Key { return timeKey(r.QueuedAt.Add(r.QueueTimeout)).Number(r.Seq) },
	}
	heldRuns     = &store.Index[model.Run]{Where: func(r *model.Run) bool { return r.State == model.RunQueued && r.Held }, Key: seqKey}
	attachedRuns = &store.Index[model.Run]{Where: func(r *model.Run) bool { return r.Attached && !r.State.Terminal() }, Key: seqKey}
)

// inQueue reports whether a run waits for the planner. A held run waits for an operator instead, and a
// replacement for the runs that it replaces.
func inQueue(r *model.Run) bool { return r.State == model.RunQueued && !r.Held && len(r.Awaits) == 0 }

// queueKey orders a queue by priority, highest first, and then by age.
func queueKey(queue string, r *model.Run) store.Key {
	return store.Text(queue).Number(math.MaxInt64 - uint64(r.Priority)).Number(r.Seq)
}

func seqKey(r *model.Run) store.Key { return store.Number(r.Seq) }
func timeKey(t time.Time) store.Key { return store.Number(uint64(t.UnixMilli())) }

// internNames saves memory by sharing one copy of the strings that most runs have in common.
func internNames(run *model.Run) {
	for _, name := range []*string{&run.Name, &run.Owner, &run.Engine, &run.Group, &run.Runtime, &run.Epoch, (*string)(&run.Mode)} {
		*name = unique.Make(*name).Value()
	}
}

var (
	tasks = store.Named("tasks", func(t *model.Task) string { return t.ID }, tasksByRun, tasksByPool, tasksByJob)

	tasksByRun = &store.Index[model.Task]{
		Key: func(t *model.Task) store.Key { return store.Text(t.Run).Text(string(t.Role)).Number(uint64(t.Number)) },
	}
	tasksByPool = &store.Index[model.Task]{
		Where: func(t *model.Task) bool { return t.Pool != "" },
		Key:   func(t *model.Task) store.Key { return store.Text(t.Pool).Number(uint64(t.Number)).Text(t.ID) },
	}
	// Most jobs are named after their task, and need no entry here.
	tasksByJob = &store.Index[model.Task]{
		Where: func(t *model.Task) bool { return t.Job.ID != "" && !t.Job.External && taskNamedBy(t.Job.ID) != t.ID },
		Key:   func(t *model.Task) store.Key { return store.Text(t.Job.ID) },
	}
)

// taskNamedBy returns TASK from a job ID of the form sparkyard-INSTALLATION-EPOCH-TASK.
func taskNamedBy(job string) string {
	for range 3 {
		_, job, _ = strings.Cut(job, "-")
	}
	return job
}
