package nomad

import (
	"cmp"
	"context"
	"log/slog"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	nomadapi "github.com/hashicorp/nomad/api"

	"github.com/sparkyard/sparkyard/fsm"
	"github.com/sparkyard/sparkyard/fsm/model"
	"github.com/sparkyard/sparkyard/jobspecs"
	"github.com/sparkyard/sparkyard/scheduler/internal/loop"
)

// Store is the replicated state. Apply fails on a server that is not the leader.
type Store interface {
	State() *fsm.State
	Apply(ctx context.Context, command fsm.Command) (fsm.Result, error)
}

// Options are what a Reconciler needs besides Nomad and the state.
type Options struct {
	// Addrs are the servers' URLs as tasks reach them, and CACert is their authority's PEM.
	Addrs  func() []string
	CACert string
	// LaunchTimeout is how long Nomad may take to start a task. Lease is that of a driver with retries.
	LaunchTimeout, Lease time.Duration
	// Alive is when a task's launcher was last heard, or zero.
	Alive func(taskID string) time.Time
	// Complete adds the last reports about a task to the command that ends it.
	Complete func(*fsm.EndTask)
	Logger   *slog.Logger
}

// Reconciler keeps Nomad and the state in step. It stores nothing that a new
// leader could not learn again from the two.
type Reconciler struct {
	client  *Client
	store   Store
	options Options
	log     *slog.Logger

	announced      atomic.Pointer[[]model.Worker]
	workersChanged loop.Signal
	changed        loop.Signal
	// term is nil while Run is not running.
	term atomic.Pointer[term]
}

// NewReconciler returns a reconciler. From then on, the client's Identify checks jobs against the reconciler's state.
func NewReconciler(client *Client, store Store, options Options) *Reconciler {
	r := &Reconciler{client: client, store: store, options: options, log: cmp.Or(options.Logger, client.log), workersChanged: loop.NewSignal(), changed: loop.NewSignal()}
	client.reconciler.Store(r)
	return r
}

// term is one call of Run.
type term struct {
	*Reconciler
	*feeds
	began time.Time
	wake  loop.Signal
	// records belongs to the task loop.
	records map[jobKey]*record
	// Registrations have a limit of their own, so that a burst of launches delays no stop.
	registerCalls, otherCalls chan struct{}
	work                      sync.WaitGroup

	notes    sync.Map
	drains   sync.Map
	problems atomic.Pointer[[]string]
	// probes holds, by jobKey, a signal for each probe that is under way.
	probes   sync.Map
	departed departures
	// rejection is Nomad's last refusal to register any job, unless it has taken one since.
	rejection atomic.Pointer[model.Fault]
}

// Run is for the leader, once its state is up to date. It returns when ctx ends.
func (r *Reconciler) Run(ctx context.Context) {
	state := r.store.State()
	for ; state.Installation() == nil; state = r.store.State() {
		if !loop.Await(ctx, time.Time{}, state.Changed(), nil) {
			return
		}
	}
	t := &term{
		Reconciler: r, feeds: r.client.feeds(state.Installation().AllJobsPrefix()), began: time.Now(), wake: loop.NewSignal(),
		records: map[jobKey]*record{}, registerCalls: make(chan struct{}, parallelCalls), otherCalls: make(chan struct{}, parallelCalls),
	}
	r.term.Store(t)
	defer r.term.CompareAndSwap(t, nil)
	both := func() {
		t.wake.Notify()
		r.workersChanged.Notify()
		r.changed.Notify()
	}
	t.work.Go(func() { t.nodes.follow(ctx, r.log, both) })
	t.work.Go(func() { t.allocs.follow(ctx, r.log, both) })
	t.work.Go(func() { t.jobs.follow(ctx, r.log, t.wake.Notify) })
	t.work.Go(func() { t.followWorkers(ctx) })
	t.work.Go(func() { t.followFailures(ctx) })
	t.work.Go(func() { t.followDrains(ctx) })
	t.followTasks(ctx)
	t.work.Wait()
}

// SetAnnounced takes Consul's list of workers. Until the first call the stored list stands.
func (r *Reconciler) SetAnnounced(workers []model.Worker) {
	r.announced.Store(&workers)
	r.workersChanged.Notify()
	r.changed.Notify()
}

// Note is Nomad's reason why a task is not running yet, if it has given one.
func (r *Reconciler) Note(taskID string) string {
	t := r.term.Load()
	if t == nil {
		return ""
	}
	if task := r.store.State().Task(taskID); task == nil || task.State != model.TaskStarting {
		return ""
	}
	if err := t.failure(); err != nil {
		return err.Error()
	}
	return t.note(taskID)
}

// maxProblems bounds the workers that a warning names.
const maxProblems = 3

// Warning says what an operator should know: that Nomad fails, or why workers are not used in full.
func (r *Reconciler) Warning() string {
	t := r.term.Load()
	if t == nil {
		return ""
	}
	if err := t.failure(); err != nil {
		return err.Error()
	}
	// A waiting task tries again within longestPause, so an older refusal may no longer hold.
	if rejection := t.rejection.Load(); rejection != nil && time.Since(rejection.Since) < 2*longestPause {
		return rejection.Cause
	}
	problems := value(t.problems.Load())
	if len(problems) > maxProblems {
		return strings.Join(problems[:maxProblems], "; ") + "; and more in the leader's log"
	}
	return strings.Join(problems, "; ")
}

func (t *term) failure() error {
	return cmp.Or(t.jobs.current().err, t.allocs.current().err, t.nodes.current().err)
}

func (t *term) note(taskID string) string {
	note, _ := t.notes.Load(taskID)
	text, _ := note.(string)
	return text
}

func (r *Reconciler) apply(ctx context.Context, command fsm.Command) error {
	result, err := r.store.Apply(ctx, command)
	return cmp.Or(err, result.Err)
}

func (r *Reconciler) keyOf(task *model.Task) jobKey {
	return jobKey{cmp.Or(task.Job.Namespace, r.client.namespace), task.Job.ID}
}

// jobOf is the Nomad job that a task should have.
func (r *Reconciler) jobOf(state *fsm.State, task *model.Task) *nomadapi.Job {
	launch := jobspecs.Launch{
		Engine: *state.TaskEngine(task), Template: state.TaskTemplate(task), Worker: *state.Worker(task.Worker),
		Servers: jobspecs.Servers{Addrs: r.options.Addrs(), CACert: r.options.CACert},
	}
	if task.GPUs > 0 {
		launch.GPUDevice = state.Group(state.Run(task.Run).Group).GPU.Device
	}
	job := launch.TaskJob(task)
	job.Namespace = new(r.keyOf(task).namespace)
	return job
}

// genuine reports whether an allocation runs the job that the scheduler registered. It compares the job's content, because IDs
// can be guessed and meta can be copied.
func (r *Reconciler) genuine(alloc *nomadapi.Allocation) bool {
	state := r.store.State()
	task := state.TaskByJob(alloc.JobID)
	return task != nil && r.keyOf(task).namespace == alloc.Namespace && task.Worker == alloc.NodeID &&
		value(alloc.Job.Version) == 0 && jobspecs.SameProcess(alloc.Job, r.jobOf(state, task))
}
