package autoscale

import (
	"testing"
	"time"

	"github.com/sparkyard/sparkyard/fsm"
	"github.com/sparkyard/sparkyard/fsm/fsmtest"
	"github.com/sparkyard/sparkyard/fsm/model"
	"github.com/sparkyard/sparkyard/scheduler/internal/decide/plan"
)

// startFixed runs a driver, and the one executor that its run may have.
func (w *world) startFixed(driver, executor string) string {
	id := w.Submit(fsmtest.NewRun(group, 1, 1))
	w.Must(&fsm.Plan{Steps: []fsm.Step{{Op: fsm.OpAdmit, Run: id, Driver: driver, Workers: []string{executor}}}})
	w.Claim(id + "-driver-1")
	w.Claim(executorID(id, 1))
	w.Must(&fsm.SetDriver{Run: id, Attempt: 1, Driver: model.Driver{URL: "spark://driver", AppID: id}})
	w.reports[id] = plan.Report{Wanted: 1, Executors: map[int]plan.Load{1: {}}}
	return id
}

// An evaluation that visits a running run reads its report.
func TestAnEvaluationVisitsNoRunOfFixedSize(t *testing.T) {
	w := newWorld(t)
	w.PutGroups(fsmtest.NewGroup(group, 0, 30))
	var runs []string
	for _, m := range w.boot(5) {
		w.pass(time.Second)
		runs = append(runs, w.startFixed(m, m), w.startFixed(m, m))
	}
	w.want(w.start("primary", "primary"), 100)
	for _, ending := range runs[:3] {
		in, visits := w.input(), 0
		report := in.Report
		in.Report = func(run string) (plan.Report, bool) {
			if w.State().Run(run).MaxExecutors == 1 && w.State().Run(run).State.Active() {
				visits++
			}
			return report(run)
		}
		w.scaler.Evaluate(in)
		if visits > 0 {
			t.Errorf("%d visits", visits)
		}
		got := measure(w.input(), w.State().Engine(fsmtest.Engine), w.scaler.runs.of(fsmtest.Engine))
		if want := w.survey(); got.ScaleInputs != want.ScaleInputs {
			t.Errorf("it measures %+v, and from the whole state %+v", got.ScaleInputs, want.ScaleInputs)
		}
		w.Must(&fsm.EndRun{Run: ending, State: model.RunCancelled})
	}
}

func TestAScaleDownMovesAFixedRunsExecutorAndSparesItsDriver(t *testing.T) {
	w := newWorld(t)
	m := w.boot(2)
	run := w.startFixed(m[0], m[1])
	w.cool()
	w.expect(model.MachineUp, m[0])
	w.said(model.ScaleDown, "holding 1 executor")
	if task := w.executor(run, 1); task.State != model.TaskDraining {
		t.Errorf("the executor is %s", task.State)
	}
}
