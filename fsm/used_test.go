package fsm_test

import (
	"testing"

	"github.com/sparkyard/sparkyard/fsm"
	"github.com/sparkyard/sparkyard/fsm/fsmtest"
	"github.com/sparkyard/sparkyard/fsm/model"
)

func TestWhatTasksUsedIsAddedUp(t *testing.T) {
	unit := model.CUSize{Cores: 1, MemoryMB: 4096}
	var role model.RoleUse
	// The first needed one CU's memory, the second half of its cores, and the third was lost after a tenth of its time.
	role.Add(model.TaskUse{Final: true, ProcessUse: model.ProcessUse{PeakMemoryMB: 4096, LiveHeapMB: 10, CPUMillis: 100, Millis: 1000}}, 4, unit, 1000)
	role.Add(model.TaskUse{Final: true, ProcessUse: model.ProcessUse{PeakMemoryMB: 100, LiveHeapMB: 50, CPUMillis: 2000, Millis: 1000}}, 4, unit, 1000)
	role.Add(model.TaskUse{ProcessUse: model.ProcessUse{OutsideHeapMB: 7, CPUMillis: 400, Millis: 100}}, 4, unit, 1000)
	same(t, role, model.RoleUse{
		ProcessUse: model.ProcessUse{PeakMemoryMB: 4096, LiveHeapMB: 50, OutsideHeapMB: 7, CPUMillis: 2500, Millis: 2100},
		Measured:   2, CUMillis: 8400, UnusedCUMillis: 3000 + 2000,
	})
}

func TestAnEndingTaskLeavesItsMeasureWithItsRun(t *testing.T) {
	y := newYard(t)
	id := y.start(fsmtest.NewRun("etl", 2, 2))
	use := &model.TaskUse{Final: true, ProcessUse: model.ProcessUse{PeakMemoryMB: 4000}}
	killed := &fsm.EndTask{Task: executorOf(id, 1), Outcome: failure(model.CauseOutOfMemory), Used: use}
	y.Must(killed)
	y.Must(killed)
	before := y.State()
	y.Must(&fsm.EndTask{Task: driverOf(id, 1), Used: use, Spark: &model.SparkWork{Tasks: 5}})
	y.Must(&fsm.EndTask{Task: executorOf(id, 2), Used: use})

	used := y.run(id).Used
	same(t, []int{used.Driver.Measured, used.Executors.Measured, used.Executors.OutOfMemory, int(used.Spark.Tasks)}, []int{1, 2, 1, 5})
	same(t, before.Run(id).Used.Executors.Measured, 1)
}
