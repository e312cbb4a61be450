// Package reports keeps what drivers, launchers and clients have told this leader.
// It changes too often for the replicated log, and a new leader gets it again with their next calls.
package reports

import (
	"maps"
	"slices"
	"sync"
	"time"

	"github.com/sparkyard/sparkyard/fsm"
	"github.com/sparkyard/sparkyard/fsm/model"
	"github.com/sparkyard/sparkyard/scheduler/internal/decide/plan"
	"github.com/sparkyard/sparkyard/scheduler/internal/loop"
)

// freshFor is how long the autoscaler trusts a driver's report. One is due every second.
const freshFor = 10 * time.Second

// Report is a driver's last report.
type Report struct {
	plan.Report
	Attempt  int
	At       time.Time
	Progress model.Progress
	// Driver is the SparkContext that reported, and ExecutorSettings what its executors must start with.
	Driver           model.Driver
	ExecutorSettings map[string]string
}

// Store holds one term's reports. It is safe for concurrent use.
type Store struct {
	state func() *fsm.State
	began time.Time
	// signal wakes the planner.
	signal   loop.Signal
	measures *measures

	mu      sync.Mutex
	reports map[string]Report
	// changed holds the runs whose reports the planner has yet to take note of.
	changed map[string]bool
	// contacts is when each task's launcher, and each run's client, last called.
	contacts map[string]time.Time
}

// New returns an empty store for a term that begins now.
func New(state func() *fsm.State) *Store {
	return &Store{
		state: state, began: time.Now(), measures: newMeasures(), signal: loop.NewSignal(),
		reports: map[string]Report{}, changed: map[string]bool{}, contacts: map[string]time.Time{},
	}
}

// RecordContact notes a call from the launcher of a task, or from the client of a run.
func (s *Store) RecordContact(id string) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.contacts[id] = time.Now()
}

// LastContact is when RecordContact was last called for an ID, and zero if never.
func (s *Store) LastContact(id string) time.Time {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.contacts[id]
}

// LastClientContact is when a run's client or viewer last called. It is never before the
// start of the term, so that a new leader gives every client a full lease.
func (s *Store) LastClientContact(run *model.Run) time.Time {
	return slices.MaxFunc([]time.Time{s.began, run.SubmittedAt, s.LastContact(run.ID)}, time.Time.Compare)
}

// Put stores a report, and wakes the planner if the report could change its decisions.
func (s *Store) Put(run string, next Report, reclaimTimeout time.Duration) {
	s.mu.Lock()
	last := s.reports[run]
	s.reports[run] = next
	s.mu.Unlock()
	if last.Attempt != next.Attempt || last.NeedsReplan(next.Report, reclaimTimeout) {
		s.mu.Lock()
		s.changed[run] = true
		s.mu.Unlock()
		s.signal.Notify()
	}
}

// Changed is signalled by a report that could change the planner's decisions.
func (s *Store) Changed() <-chan struct{} { return s.signal }

// TakeChanged lists the runs from which such a report has come since the last call.
func (s *Store) TakeChanged() []string {
	s.mu.Lock()
	defer s.mu.Unlock()
	defer clear(s.changed)
	return slices.Collect(maps.Keys(s.changed))
}

// Get finds the last report of a run's present attempt.
func (s *Store) Get(run *model.Run) (Report, bool) {
	if run == nil {
		return Report{}, false
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	if last, ok := s.reports[run.ID]; ok && last.Attempt == run.Attempt {
		return last, true
	}
	return Report{}, false
}

// Fresh finds a run's last report, if it is recent enough to say what its executors hold now.
func (s *Store) Fresh(run string) (plan.Report, bool) {
	if last, ok := s.Get(s.state().Run(run)); ok && time.Since(last.At) <= freshFor {
		return last.Report, true
	}
	return plan.Report{}, false
}

// Progress is what a run's driver last reported, and zero if it has not.
func (s *Store) Progress(run string) model.Progress {
	last, _ := s.Get(s.state().Run(run))
	return last.Progress
}

// Prune forgets the runs and tasks that are over.
func (s *Store) Prune() {
	s.measures.prune(s.state)
	s.mu.Lock()
	defer s.mu.Unlock()
	// The state is read under the lock, so it is no older than any entry of the maps.
	state := s.state()
	maps.DeleteFunc(s.reports, func(id string, _ Report) bool { return Released(state, id) })
	maps.DeleteFunc(s.contacts, func(id string, _ time.Time) bool { return state.Task(id) == nil && Released(state, id) })
}

// Released reports whether a run has ended and has no task left, or is no longer kept.
func Released(state *fsm.State, id string) bool {
	run := state.Run(id)
	return run == nil || !run.ReleasedAt.IsZero()
}
