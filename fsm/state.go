package fsm

import (
	"iter"

	"github.com/sparkyard/sparkyard/fsm/internal/store"
	"github.com/sparkyard/sparkyard/fsm/model"
)

// State is the state at one moment. It is safe for concurrent use. The records
// that it returns are shared and must not be changed; a missing one is nil.
type State struct {
	txn *store.Txn
	// changes is set by a Replay, whose transaction goes on changing.
	changes *changeLog
}

// Changed is closed once a later state exists.
func (s *State) Changed() <-chan struct{} { return clocks.Changed(s.txn) }

// Entries counts the commands that made this state.
func (s *State) Entries() uint64 { return orZero(clocks.Get(s.txn, "")).Entries }

// Installation is nil until Install has been applied.
func (s *State) Installation() *model.Installation { return installations.Get(s.txn, "") }

func (s *State) Engine(name string) *model.Engine { return engines.Get(s.txn, name) }

// Engines yields the engines by name.
func (s *State) Engines() iter.Seq[*model.Engine] { return engines.All(s.txn) }

// DefaultEngine is nil only while there is no engine.
func (s *State) DefaultEngine() *model.Engine {
	for engine := range s.Engines() {
		if engine.Default {
			return engine
		}
	}
	return nil
}

func (s *State) Group(name string) *model.Group { return groups.Get(s.txn, name) }

// Groups yields the groups of all engines by name.
func (s *State) Groups() iter.Seq[*model.Group] { return groups.All(s.txn) }

// EngineLedger returns the totals of an engine that exists.
func (s *State) EngineLedger(name string) *model.Ledger { return engineLedgers.Get(s.txn, name) }

// GroupLedger returns the totals of a group that exists.
func (s *State) GroupLedger(name string) *model.Ledger { return groupLedgers.Get(s.txn, name) }

// GroupLedgers yields the ledgers of all groups, in the same order as Groups.
func (s *State) GroupLedgers() iter.Seq[*model.Ledger] { return groupLedgers.All(s.txn) }

// Worker finds a worker by its Nomad node ID.
func (s *State) Worker(id string) *model.Worker { return workers.Get(s.txn, id) }

// Workers yields the workers of all engines by ID.
func (s *State) Workers() iter.Seq[*model.Worker] { return workers.All(s.txn) }

func (s *State) Run(id string) *model.Run { return runs.Get(s.txn, model.RunSeq(id)) }

// WatchRun is Run, with a channel that is closed once the run changes, and
// now and then sooner. A run changes whenever one of its tasks does.
func (s *State) WatchRun(id string) (*model.Run, <-chan struct{}) {
	return runs.Watch(s.txn, model.RunSeq(id))
}

// RunByKey finds the run that was submitted with an idempotency key.
func (s *State) RunByKey(k string) *model.Run { return runsByKey.Find(s.txn, store.Text(k)) }

// Runs yields all runs, oldest first.
func (s *State) Runs() iter.Seq[*model.Run] { return runs.All(s.txn) }

// RunsBefore yields the runs with a lower Seq, newest first. Zero yields them all.
func (s *State) RunsBefore(seq uint64) iter.Seq[*model.Run] {
	return runs.BackFrom(s.txn, seq-1) // Zero wraps around to the highest number.
}

// Queue yields a group's queued runs outside pools, by priority and then by age.
func (s *State) Queue(group string) iter.Seq[*model.Run] {
	return groupQueues.Scan(s.txn, store.Text(group))
}

// LiveRuns yields an engine's runs that are active or still have tasks, oldest first.
func (s *State) LiveRuns(engine string) iter.Seq[*model.Run] {
	return liveRuns.Scan(s.txn, store.Text(engine))
}

// AllLiveRuns is LiveRuns over all engines.
func (s *State) AllLiveRuns() iter.Seq[*model.Run] { return liveRuns.Scan(s.txn, nil) }

// AttachedRuns yields the unfinished runs that depend on a client.
func (s *State) AttachedRuns() iter.Seq[*model.Run] { return attachedRuns.Scan(s.txn, nil) }

// HeldRuns yields the runs that wait for an operator since a restore.
func (s *State) HeldRuns() iter.Seq[*model.Run] { return heldRuns.Scan(s.txn, nil) }

// RunsByQueueTimeout yields the queued runs that have a timeout, soonest first.
func (s *State) RunsByQueueTimeout() iter.Seq[*model.Run] {
	return runsByTimeout.Scan(s.txn, nil)
}

// ReleasedRuns yields the finished runs that have no task left, by ReleasedAt.
func (s *State) ReleasedRuns() iter.Seq[*model.Run] { return releasedRuns.Scan(s.txn, nil) }

func (s *State) Task(id string) *model.Task { return tasks.Get(s.txn, id) }

// TaskByJob finds the task of a Nomad job that the scheduler registers.
func (s *State) TaskByJob(id string) *model.Task {
	if task := s.Task(taskNamedBy(id)); task != nil && task.Job.ID == id && !task.Job.External {
		return task
	}
	return tasksByJob.Find(s.txn, store.Text(id))
}

func (s *State) Tasks() iter.Seq[*model.Task] { return tasks.All(s.txn) }

// TasksChanged is closed once any task changes.
func (s *State) TasksChanged() <-chan struct{} { return tasks.Changed(s.txn) }

// RunTasks yields a run's driver and then its executors, by number.
func (s *State) RunTasks(run string) iter.Seq[*model.Task] {
	return tasksByRun.Scan(s.txn, store.Text(run))
}

// DriverTask finds a run's driver. A run has at most one at a time.
func (s *State) DriverTask(run string) *model.Task {
	for task := range tasksByRun.Scan(s.txn, store.Text(run).Text(string(model.RoleDriver))) {
		return task
	}
	return nil
}

func (s *State) User(name string) *model.User { return users.Get(s.txn, name) }

func (s *State) Role(name string) *model.AccessRole { return roles.Get(s.txn, name) }

func (s *State) Token(id string) *model.Token { return tokens.Get(s.txn, id) }

// TokenByHash finds a token by the hash of its secret.
func (s *State) TokenByHash(hash string) *model.Token {
	return tokensByHash.Find(s.txn, store.Text(hash))
}

// Tokens yields the tokens by ID.
func (s *State) Tokens() iter.Seq[*model.Token] { return tokens.All(s.txn) }

// Bindings yields the bindings by name.
func (s *State) Bindings() iter.Seq[*model.Binding] { return bindings.All(s.txn) }

// Config returns all declared objects.
func (s *State) Config() model.Config {
	config := model.Config{
		Engines: values(s.Engines()), Applications: values(s.Applications()),
		Roles: values(roles.All(s.txn)), Users: s.declaredUsers(), Bindings: values(s.Bindings()),
		IdentityProviders: s.IdentityProviders(),
	}
	for group := range s.Groups() {
		config.Groups = append(config.Groups, group.GroupSpec)
	}
	for pool := range s.Pools() {
		config.Pools = append(config.Pools, pool.PoolSpec)
	}
	return config
}

func values[T any](records iter.Seq[*T]) []T {
	var all []T
	for record := range records {
		all = append(all, *record)
	}
	return all
}

// orZero returns a copy of a record, or the zero value for a missing one.
func orZero[T any](record *T) T {
	if record == nil {
		var zero T
		return zero
	}
	return *record
}

// Received reports whether an entry with this idempotency key was applied, and its receipt has not expired.
func (s *State) Received(key string) bool { return receipts.Get(s.txn, key) != nil }
