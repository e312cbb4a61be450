package plan_test

import (
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/sparkyard/sparkyard/fsm"
	"github.com/sparkyard/sparkyard/fsm/fsmtest"
	"github.com/sparkyard/sparkyard/fsm/model"
)

// newReuseWorld has a started pool with reuse, of at most that many drivers and executors, and the users ann and bob.
func newReuseWorld(t *testing.T, most int) *world {
	w := newPoolWorld(t)
	w.PutGroups(fsmtest.NewGroup("ads", 0, 0))
	w.Must(&fsm.Configure{Config: model.Config{Users: []model.User{{Name: "ann"}, {Name: "bob"}}}})
	w.editPool(func(p *model.PoolSpec) { p.Reuse, p.Shapes[0].Max, p.Shapes[1].Max = true, most, most })
	w.startPool()
	return w
}

func (w *world) submitFor(owner string, edit ...func(*model.Run)) string {
	w.t.Helper()
	return w.submitPooled("etl", 1, 1, append(edit, func(r *model.Run) { r.Owner = owner })...)
}

// launch plans, and has launchers that can serve several runs claim a run's tasks. It returns their Nomad jobs.
func (w *world) launch(id string) (jobs []string) {
	w.t.Helper()
	w.plan()
	if w.State().Run(id).State != model.RunInitializing {
		w.t.Fatalf("%s is %s", id, w.State().Run(id).State)
	}
	for task := range w.State().RunTasks(id) {
		w.Must(&fsm.ClaimTask{Task: task.ID, Alloc: "alloc", Nonce: "nonce", Reuse: true})
		jobs = append(jobs, task.Job.ID)
	}
	w.Must(&fsm.SetDriver{Run: id, Attempt: 1, Driver: model.Driver{URL: "spark://driver", AppID: id}})
	w.plan()
	return jobs
}

// offer ends a task whose launcher offers its slot. It does so twice, as after a lost answer.
func (w *world) offer(task string, outcome model.Outcome) {
	w.t.Helper()
	for range 2 {
		w.Must(&fsm.EndTask{Task: task, Outcome: outcome, Slot: fsm.SlotEnd{Nonce: "next"}})
	}
}

// endDriver stops a run's SparkContext, and then its driver.
func (w *world) endDriver(id string, outcome model.Outcome) {
	w.t.Helper()
	w.Must(&fsm.SetDriver{Run: id, Attempt: 1})
	w.plan()
	w.offer(id+"-driver-1", outcome)
}

func (w *world) succeed(id string) {
	w.t.Helper()
	w.endDriver(id, model.Outcome{})
	w.offer(id+"-executor-1", model.Outcome{})
}

func (w *world) expectRetired(reason string) {
	w.t.Helper()
	w.plan()
	used := w.slots(func(t *model.Task) bool { return t.Used() && t.State != model.TaskStopping })
	retired := w.pool().Retired
	if len(used) > 0 || len(retired) != 2 || !strings.Contains(retired[0].Reason, reason) || retired[1].Reason != retired[0].Reason {
		w.t.Fatalf("%d used slots are left, and these were retired: %+v; want both for %q", len(used), retired, reason)
	}
}

func isWarming(t *model.Task) bool { return !t.Warm && t.State != model.TaskReserved }

func TestRunsInARowShareTheirSlotsUntilTheLimit(t *testing.T) {
	w := newReuseWorld(t, 2)
	id := w.submitFor("ann")
	jobs := w.launch(id)
	for n := 2; n <= model.MaxSlotRuns; n++ {
		w.Now = w.Now.Add(20 * time.Second)
		w.endDriver(id, model.Outcome{})
		// The next run is there before the executor is back, and the pool has room to start it cold.
		next := w.submitFor("ann")
		if w.plan(); w.State().Run(next).State != model.RunQueued {
			t.Fatalf("run %d did not wait for the executor: %+v", n, w.State().Run(next).Start)
		}
		w.offer(id+"-executor-1", model.Outcome{})
		if got, start := w.launch(next), w.State().Run(next).Start; !slices.Equal(got, jobs) || !start.Warm || !strings.Contains(start.Reason, "that "+id+" left") {
			t.Fatalf("run %d has the jobs %v, want %v; its start is %+v", n, got, jobs, start)
		}
		w.expectCount("slots that warm up", len(w.slots(isWarming)), 0)
		w.expectCount("the engine's CUs", w.engineCU(), 4)
		id = next
	}
	w.expectCount("tasks in used slots", w.pool().Reused, 2*(model.MaxSlotRuns-1))
	w.succeed(id)
	w.expectRetired(fmt.Sprintf("it has served %d runs", model.MaxSlotRuns))
}

func TestOnlyTheSameOwnerAndGroupGetAUsedSlot(t *testing.T) {
	for name, edit := range map[string]func(*model.Run){
		"another owner":    func(r *model.Run) { r.Owner = "bob" },
		"another group":    func(r *model.Run) { r.Group = "ads" },
		"a run with a jar": func(r *model.Run) { r.NoReuse = "it has a jar" },
	} {
		t.Run(name, func(t *testing.T) {
			w := newReuseWorld(t, 1)
			first := w.submitFor("ann")
			jobs := w.launch(first)
			other := w.submitPooled("etl", 1, 1, func(r *model.Run) { r.Owner = "ann" }, edit)
			later := w.submitFor("ann")
			w.succeed(first)

			used := w.slots((*model.Task).Used)
			step := fsm.Step{Op: fsm.OpAdmit, Run: other, Tasks: []string{used[0].ID, used[1].ID}}
			if refused := w.Do(&fsm.Plan{Steps: []fsm.Step{step}}).Refused; len(refused) != 1 || !strings.Contains(refused[0], "is not a free slot for a driver") {
				t.Fatalf("the state machine's answer to such a plan: %v", refused)
			}
			w.expectRetired("the pool needed its room")
			w.expectRun(other, model.RunRunning, 1)
			w.expectRun(later, model.RunQueued, 0)
			for task := range w.State().RunTasks(other) {
				if slices.Contains(jobs, task.Job.ID) {
					t.Errorf("%s is in the used job %s", task.ID, task.Job.ID)
				}
			}
		})
	}
}

func TestAUsedSlotIsRetired(t *testing.T) {
	secret := fsmtest.NewGroup("etl", 0, 0)
	secret.Parameters = map[string]string{"spark.db.password": "sealed"}
	granted := model.User{Name: "ann", Grants: []model.Grant{{Privilege: model.PrivilegeView, Group: "ads"}}}
	for name, c := range map[string]struct {
		change func(*world)
		reason string
	}{
		"secrets": {func(w *world) { w.PutGroups(secret) }, "parameters or secrets, changed"},
		"grants":  {func(w *world) { w.Must(&fsm.Configure{Config: model.Config{Users: []model.User{granted}}}) }, "its owner's grants"},
		"setting": {func(w *world) { w.editPool(func(p *model.PoolSpec) { p.Reuse = false }) }, "no longer has reuse"},
	} {
		for _, during := range []bool{true, false} {
			t.Run(fmt.Sprint(name, " during its run: ", during), func(t *testing.T) {
				w := newReuseWorld(t, 2)
				id := w.submitFor("ann")
				if w.launch(id); during {
					c.change(w)
				}
				if w.succeed(id); !during {
					w.plan()
					c.change(w)
				}
				w.expectRetired(c.reason)
			})
		}
	}
}

func TestAFailedRunLeavesNoSlotWhateverItsLaunchersOffer(t *testing.T) {
	w := newReuseWorld(t, 2)
	id := w.submitFor("ann")
	w.launch(id)
	w.endDriver(id, model.Outcome{Kind: model.CauseExit, Cause: "KeyError"})
	if executor := w.State().Task(id + "-executor-1"); executor.Returning() {
		t.Errorf("the executor is still left to end by itself")
	}
	w.offer(id+"-executor-1", model.Outcome{})
	w.expectRetired("did not succeed")
}

func TestAWorkerOfAnOlderLevelIsNotAskedToReuse(t *testing.T) {
	w := newReuseWorld(t, 2)
	for _, name := range []string{"w1", "w2"} {
		old := fsmtest.NewWorker(name, 8)
		old.Level = 0
		w.PutWorkers(old)
	}
	id := w.submitFor("ann")
	w.launch(id)
	if w.State().DriverTask(id).Reusable {
		t.Errorf("the driver is reusable")
	}
	w.succeed(id)
	w.expectRetired("older release")
}

func TestOtherOwnersGetWarmSlotsBesideUsedOnes(t *testing.T) {
	w := newReuseWorld(t, 2)
	id := w.submitFor("ann")
	w.launch(id)
	w.succeed(id)
	left := w.Now
	w.Now = w.settlePools()
	w.expectCount("warm slots just after the run", len(w.slots(isWarm)), 2)
	w.Now = w.settlePools()
	w.expectCount("warm slots after the pause", len(w.slots(isWarm)), 4)
	if w.Now.Sub(left) != model.UsedSlotTimeout {
		t.Fatalf("the planner wakes %s after the run", w.Now.Sub(left))
	}
	w.expectRetired("sent no run for 10 minutes")
}

func TestARunDoesNotWaitLongForAnExecutorThatHangs(t *testing.T) {
	w := newReuseWorld(t, 2)
	id := w.submitFor("ann")
	w.launch(id)
	w.endDriver(id, model.Outcome{})
	next := w.submitFor("ann")
	w.plan()
	w.Now = w.Now.Add(model.ReturnTimeout)
	w.launch(next)
}
