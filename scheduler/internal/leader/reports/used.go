package reports

import (
	"maps"
	"reflect"
	"sync"

	"github.com/sparkyard/sparkyard/fsm"
	"github.com/sparkyard/sparkyard/fsm/model"
)

// measures holds what live tasks and runs have used. Each report covers all the time before it, so a new leader
// needs only the next one. They reach the log with the commands that end tasks.
type measures struct {
	mu    sync.Mutex
	tasks map[string]model.TaskUse
	work  map[string]attemptWork
}

type attemptWork struct {
	attempt int
	work    *model.SparkWork
}

func newMeasures() *measures {
	return &measures{tasks: map[string]model.TaskUse{}, work: map[string]attemptWork{}}
}

// PutUse keeps a launcher's measure of its task, unless that is nil.
func (s *Store) PutUse(task string, use *model.TaskUse) {
	if use == nil {
		return
	}
	s.measures.mu.Lock()
	defer s.measures.mu.Unlock()
	// A heartbeat may arrive after the report of the exit.
	if !s.measures.tasks[task].Final {
		s.measures.tasks[task] = bounded(*use)
	}
}

// bounded keeps a measure within what can be added up. The application can read its task's token, so it can send any.
func bounded(use model.TaskUse) model.TaskUse {
	for _, mb := range []*int{&use.PeakMemoryMB, &use.LiveHeapMB, &use.OutsideHeapMB} {
		*mb = min(max(0, *mb), 1<<24)
	}
	use.Millis, use.CPUMillis = min(max(0, use.Millis), 1<<38), min(max(0, use.CPUMillis), 1<<46)
	return use
}

// PutWork keeps a driver's report of Spark's work, unless that is nil or too long to be one.
func (s *Store) PutWork(run *model.Run, work *model.SparkWork) {
	if work == nil || len(work.Busy) > model.MaxBusyTimes {
		return
	}
	s.measures.mu.Lock()
	defer s.measures.mu.Unlock()
	s.measures.work[run.ID] = attemptWork{run.Attempt, work}
}

// Use is the last measure of a task.
func (s *Store) Use(task string) (model.TaskUse, bool) {
	s.measures.mu.Lock()
	defer s.measures.mu.Unlock()
	use, ok := s.measures.tasks[task]
	return use, ok
}

// Work is the last report of Spark's work in a run's present attempt, or nil.
func (s *Store) Work(run *model.Run) *model.SparkWork {
	s.measures.mu.Lock()
	defer s.measures.mu.Unlock()
	if last := s.measures.work[run.ID]; last.attempt == run.Attempt {
		return last.work
	}
	return nil
}

// Complete adds to a command what is to be kept of the reports about its task.
func (s *Store) Complete(end *fsm.EndTask) {
	state := s.state()
	task := state.Task(end.Task)
	if task == nil || task.Idle() || task.Nonce == "" {
		return
	}
	run := state.Run(task.Run)
	use, _ := s.Use(task.ID)
	end.Used = &use
	switch work := s.Work(run); {
	case task.Role == model.RoleDriver:
		end.Progress, end.Spark = s.Progress(run.ID), work
	case run.Mode == model.ModeClient && run.Driver.URL == "" && (run.Used == nil || !reflect.DeepEqual(run.Used.Spark, work)):
		// A client's driver is no task, so its report goes with the executors that end after its SparkContext.
		end.Spark = work
	}
}

func (m *measures) prune(state func() *fsm.State) {
	m.mu.Lock()
	defer m.mu.Unlock()
	now := state()
	maps.DeleteFunc(m.tasks, func(id string, _ model.TaskUse) bool { return now.Task(id) == nil })
	maps.DeleteFunc(m.work, func(id string, _ attemptWork) bool { return Released(now, id) })
}
