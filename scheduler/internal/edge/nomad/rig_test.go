package nomad

import (
	"context"
	"errors"
	"log/slog"
	"net/http"
	"strings"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	nomadapi "github.com/hashicorp/nomad/api"

	"github.com/sparkyard/sparkyard/fsm"
	"github.com/sparkyard/sparkyard/fsm/fsmtest"
	"github.com/sparkyard/sparkyard/fsm/model"
	"github.com/sparkyard/sparkyard/scheduler/internal/server/config"
)

const (
	launchTimeout = time.Minute
	lease         = time.Minute
	// moment is enough for a change to go round, and less than reportGrace.
	moment = time.Second
)

var jobGroup = model.DefaultJobGroup(fsmtest.Engine)

// worldStore is a state of one server, which checks the invariants after each command.
type worldStore struct {
	mu      sync.Mutex
	world   *fsmtest.World
	deposed bool
	silent  map[string]time.Time
}

func (s *worldStore) State() *fsm.State { return s.world.State() }

func (s *worldStore) Apply(_ context.Context, command fsm.Command) (fsm.Result, error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.deposed {
		return fsm.Result{}, errors.New("not the leader")
	}
	s.world.Now = time.Now()
	return s.world.Do(command), nil
}

// alive has every launcher send heartbeats until it is silenced.
func (s *worldStore) alive(task string) time.Time {
	s.mu.Lock()
	defer s.mu.Unlock()
	if since, silent := s.silent[task]; silent {
		return since
	}
	return time.Now()
}

// rig is a leader with one worker, "a", on a virtual clock.
type rig struct {
	*testing.T
	*worldStore
	nomad      *standIn
	client     *Client
	reconciler *Reconciler
	resign     func()
}

func bubble(t *testing.T, test func(*rig)) {
	synctest.Test(t, func(t *testing.T) {
		// The state's clock never goes back, and the world begins later than the bubble.
		time.Sleep(time.Until(fsmtest.New(t, 1).Now))
		r := &rig{T: t, nomad: newStandIn(), worldStore: &worldStore{world: fsmtest.New(t, 1000), silent: map[string]time.Time{}}}
		r.nomad.nodes["a"] = newNode("a")
		var err error
		if r.client, err = New(config.Nomad{Endpoint: config.Endpoint{Address: "http://nomad.test"}, Namespace: "sparkyard"}, slog.New(slog.DiscardHandler)); err != nil {
			t.Fatal(err)
		}
		if r.client.api, err = nomadapi.NewClient(&nomadapi.Config{Address: "http://nomad.test", HttpClient: &http.Client{Transport: r.nomad}}); err != nil {
			t.Fatal(err)
		}
		r.lead()
		defer func() { r.resign() }()
		r.reconciler.SetAnnounced([]model.Worker{announced("a")})
		r.wait(moment)
		test(r)
	})
}

func announced(id string) model.Worker {
	w := fsmtest.NewWorker(id, 0)
	w.MHzPerCU, w.Eligible = 0, false
	return w
}

func options(store *worldStore) Options {
	return Options{
		Addrs: func() []string { return []string{"https://127.0.0.1:1"} }, CACert: "PEM\n", LaunchTimeout: launchTimeout, Lease: lease,
		Alive: store.alive, Complete: func(end *fsm.EndTask) { end.Progress.Jobs.Succeeded = 3 },
	}
}

// lead starts a new leader, which remembers nothing.
func (r *rig) lead() {
	reconciler := NewReconciler(r.client, r.worldStore, options(r.worldStore))
	ctx, cancel := context.WithCancel(r.Context())
	var running sync.WaitGroup
	running.Go(func() { reconciler.Run(ctx) })
	r.reconciler, r.resign = reconciler, func() { cancel(); running.Wait() }
}

func (r *rig) wait(d time.Duration) {
	time.Sleep(d)
	synctest.Wait()
}

func (s *worldStore) must(t testing.TB, command fsm.Command) string {
	t.Helper()
	result, err := s.Apply(context.Background(), command)
	if err != nil || result.Err != nil || len(result.Refused) > 0 {
		t.Fatalf("%T: %v %+v", command, err, result)
	}
	return result.ID
}

func (r *rig) do(command fsm.Command) string {
	r.Helper()
	return r.must(r, command)
}

// admit submits a run with no executors, and returns its driver.
func (r *rig) admit(edits ...func(*model.Run)) *model.Task {
	r.Helper()
	run := fsmtest.NewRun(jobGroup, 0, 0)
	for _, edit := range edits {
		edit(&run)
	}
	id := r.do(&fsm.Submit{Run: run})
	r.do(&fsm.Plan{Steps: []fsm.Step{{Op: fsm.OpAdmit, Run: id, Driver: "a"}}})
	return r.State().DriverTask(id)
}

// start is admit, and has the launcher claim the driver.
func (r *rig) start(edits ...func(*model.Run)) *model.Task {
	r.Helper()
	task := r.admit(edits...)
	r.wait(moment)
	r.do(&fsm.ClaimTask{Task: task.ID, Alloc: task.Job.ID, Nonce: "n"})
	r.wait(moment)
	return task
}

func retried(run *model.Run) { run.Retry = model.Retry{MaxAttempts: 2} }

func (r *rig) heartbeatTimeout(task *model.Task) {
	r.mu.Lock()
	defer r.mu.Unlock()
	r.silent[task.ID] = time.Now()
}

// end has a worker tell Nomad that a task's allocation is over.
func (r *rig) end(task *model.Task, clientStatus string, events ...*nomadapi.TaskEvent) {
	r.nomad.edit(func() {
		alloc := r.nomad.allocs[task.Job.ID]
		alloc.ClientStatus, alloc.TaskStates = clientStatus, map[string]*nomadapi.TaskState{"driver": {Events: events}}
	})
}

func (r *rig) intercept(answer func(*http.Request) (int, string)) {
	r.nomad.edit(func() { r.nomad.intercept = answer })
}

// wantRun checks a run's state, and that its cause or the last line of its timeline holds some words.
func (r *rig) wantRun(task *model.Task, state model.RunState, words string) *model.Run {
	r.Helper()
	run := r.State().Run(task.Run)
	told := run.Cause + run.Events[len(run.Events)-1].Text
	if run.State != state || !strings.Contains(told, words) {
		r.Fatalf("%s is %s (%s); want %s (%s)", run.ID, run.State, told, state, words)
	}
	return run
}

func (r *rig) wantClean() {
	r.Helper()
	if jobs, booked := r.nomad.jobIDs(), r.State().EngineLedger(fsmtest.Engine).BookedCU; len(jobs) > 0 || booked > 0 {
		r.Fatalf("left over: jobs %v and %d CU", jobs, booked)
	}
}

func (r *rig) stopped(task *model.Task) bool { return value(r.nomad.job(task.Job.ID).Stop) }

func exitEvent(code, signal int) *nomadapi.TaskEvent {
	return &nomadapi.TaskEvent{Type: nomadapi.TaskTerminated, ExitCode: code, Signal: signal}
}
