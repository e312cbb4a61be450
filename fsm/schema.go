package fsm

import (
	"strings"
	"time"

	"github.com/hashicorp/go-memdb"

	"github.com/sparkyard/sparkyard/fsm/model"
)

// tables lists every table that snapshots hold. Their names are part of the snapshot format.
var tables = []anyTable{
	clocks, installations, receipts, engines, groups, engineLedgers, groupLedgers,
	workers, runs, tasks, users, roles, tokens, bindings, acts,
	pools, applications,
	sqlClusters, sessions,
	machines, scalings, scaleEvents,
	usages,
}

// Names of indexes.
const (
	byQueue    = "queue"
	byLive     = "live"
	byKey      = "key"
	byRelease  = "release"
	byTimeout  = "timeout"
	byAttached = "attached"
	byRun      = "run"
	byJob      = "job"
	byPool     = "pool"
	byHash     = "hash"
	byHeld     = "held"
)

var (
	clocks        = named("clock", func(*clock) string { return "" })
	installations = named("installation", func(*model.Installation) string { return "" })
	receipts      = named("receipts", func(r *receipt) string { return r.Key })
	engines       = named("engines", func(e *model.Engine) string { return e.Name })
	groups        = named("groups", func(g *model.Group) string { return g.Name })
	engineLedgers = named("engine_ledgers", func(l *model.Ledger) string { return l.Name })
	groupLedgers  = named("group_ledgers", func(l *model.Ledger) string { return l.Name })
	workers       = named("workers", func(w *model.Worker) string { return w.ID })
	users         = named("users", func(u *model.User) string { return u.Name })
	roles         = named("roles", func(r *model.AccessRole) string { return r.Name })
	bindings      = named("bindings", func(b *model.Binding) string { return b.Name })
	pools         = named("pools", func(p *model.Pool) string { return p.Name })
	applications  = named("applications", func(a *model.Application) string { return a.Name })
)

var tokens = table[model.Token]{"tokens", map[string]keyFunc[model.Token]{
	primary: func(t *model.Token) key { return textKey(t.ID) },
	byHash:  func(t *model.Token) key { return textKey(t.Hash) },
}}

var tasks = table[model.Task]{"tasks", map[string]keyFunc[model.Task]{
	primary: func(t *model.Task) key { return textKey(t.ID) },
	byRun:   func(t *model.Task) key { return textKey(t.Run).text(string(t.Role)).number(uint64(t.Number)) },
	byPool: func(t *model.Task) key {
		if t.Pool == "" {
			return nil
		}
		return textKey(t.Pool).number(uint64(t.Number)).text(t.ID)
	},
	byJob: func(t *model.Task) key {
		// Most jobs are named after their task, and are found by that.
		if t.Job.ID == "" || t.Job.External || taskNamedBy(t.Job.ID) == t.ID {
			return nil
		}
		return textKey(t.Job.ID)
	},
}}

// taskNamedBy is what follows the installation and the epoch in a job's ID.
func taskNamedBy(job string) string {
	for range 3 {
		_, job, _ = strings.Cut(job, "-")
	}
	return job
}

func timeKey(t time.Time) key { return key{}.number(uint64(t.UnixMilli())) }

func schema() *memdb.DBSchema {
	schema := &memdb.DBSchema{Tables: map[string]*memdb.TableSchema{}}
	for _, table := range append([]anyTable{indexes, trails, runBells}, tables...) {
		definition := table.schema()
		schema.Tables[definition.Name] = definition
	}
	return schema
}
