package plan_test

import (
	"testing"

	"github.com/sparkyard/sparkyard/fsm"
	"github.com/sparkyard/sparkyard/fsm/fsmtest"
	"github.com/sparkyard/sparkyard/scheduler/internal/decide/plan"
)

// A cycle that visits a running run reads its report.
func TestACycleVisitsOnlyTheRunningRunsThatChanged(t *testing.T) {
	w := newWorld(t, 400)
	w.addWorkers(4, 100)
	w.PutGroups(fsmtest.NewGroup("etl", 0, 0))
	var last string
	for i := range 100 {
		last = w.Submit(fsmtest.NewRun("etl", 1, 1+i%2))
	}
	w.plan()
	w.start()
	w.plan()
	visits := func() (visited map[string]bool, steps []fsm.Step) {
		visited = map[string]bool{}
		in := w.input()
		report := in.Report
		in.Report = func(run string) (plan.Report, bool) {
			visited[run] = true
			return report(run)
		}
		for _, command := range w.planner.Cycle(in).Commands {
			w.Must(command)
			steps = append(steps, command.(*fsm.Plan).Steps...)
		}
		return visited, steps
	}

	w.Submit(fsmtest.NewRun("etl", 1, 1))
	if visited, steps := visits(); len(visited) > 0 || len(steps) != 1 || steps[0].Op != fsm.OpAdmit {
		t.Errorf("for a new run, the cycle visited %v and decided %+v", visited, steps)
	}
	w.reports[last] = plan.Report{Wanted: 2}
	w.planner.Reconsider(last)
	if visited, steps := visits(); len(visited) != 1 || len(steps) != 1 || steps[0].Op != fsm.OpGrow {
		t.Errorf("for a run that wants more, the cycle visited %v and decided %+v", visited, steps)
	}
}
