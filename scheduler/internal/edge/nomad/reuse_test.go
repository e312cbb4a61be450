package nomad

import (
	"testing"

	"github.com/sparkyard/sparkyard/fsm"
	"github.com/sparkyard/sparkyard/fsm/fsmtest"
	"github.com/sparkyard/sparkyard/fsm/level"
	"github.com/sparkyard/sparkyard/fsm/model"
)

func TestAnExecutorThatMayBecomeASlotIsGivenTime(t *testing.T) {
	for name, offered := range map[string]bool{"it comes back": true, "it hangs": false} {
		t.Run(name, func(t *testing.T) {
			bubble(t, func(r *rig) {
				r.do(&fsm.RaiseLevel{Level: level.Current})
				r.reconciler.SetAnnounced([]model.Worker{announced("a")})
				r.wait(moment)
				r.do(&fsm.Configure{Config: model.Config{Pools: []model.PoolSpec{
					{Name: "fast", Reuse: true, Shapes: []model.PoolShape{{Role: model.RoleExecutor, CU: 1, Max: 1}}},
				}}})
				r.do(&fsm.MovePool{Pool: "fast", To: model.PoolCreating})
				r.do(&fsm.AdjustSlots{Pool: "fast", Book: []fsm.SlotPlacement{{Role: model.RoleExecutor, CU: 1, Worker: "a"}}})
				run := fsmtest.NewRun(jobGroup, 1, 1)
				run.Pool, run.Mode, run.DriverCU = "fast", model.ModeClient, 0
				id := r.do(&fsm.Submit{Run: run})
				r.do(&fsm.Plan{Steps: []fsm.Step{{Op: fsm.OpAdmit, Run: id, Tasks: []string{model.SlotID(1)}}}})
				r.wait(moment)
				task := r.State().Task(id + "-executor-1")
				r.do(&fsm.ClaimTask{Task: task.ID, Alloc: task.Job.ID, Nonce: "n", Reuse: true})
				r.do(&fsm.SetDriver{Run: id, Attempt: 1, Driver: model.Driver{URL: "spark://driver"}})
				r.do(&fsm.EndRun{Run: id, State: model.RunSucceeded})

				if r.wait(model.ReturnTimeout); r.stopped(task) {
					r.Fatal("its job was stopped before its launcher would have given up")
				}
				if offered {
					r.do(&fsm.EndTask{Task: task.ID, Slot: fsm.SlotEnd{Nonce: "next"}})
				}
				if r.wait(2 * model.ReturnTimeout); r.stopped(task) == offered {
					r.Errorf("its job is stopped: %t", r.stopped(task))
				}
			})
		})
	}
}
