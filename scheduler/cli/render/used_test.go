package render_test

import (
	"errors"
	"strings"
	"testing"

	"github.com/sparkyard/sparkyard/fsm/model"
	"github.com/sparkyard/sparkyard/scheduler/api"
	"github.com/sparkyard/sparkyard/scheduler/cli/render"
)

func TestUsedAdviceAndWaste(t *testing.T) {
	var out strings.Builder
	err := errors.Join(
		render.RunStatus(&out, api.Run{Shape: model.Shape{DriverCU: 1}, ExecutorsStarted: 3, Used: &api.Used{
			Executors: &api.RoleUse{
				RoleUse:    model.RoleUse{ProcessUse: model.ProcessUse{PeakMemoryMB: 2048, CPUMillis: 90_000, Millis: 60_000}},
				Unmeasured: 1, Booked: api.Booked{Cores: 4, MemoryMB: 16384, HeapMB: 12000},
			},
			Spark: &model.SparkWork{Tasks: 4, TaskMillis: 50_000, GCMillis: 5000},
		}}),
		render.RunAdvice(&out, api.Advice{Run: "run-1", Unknown: []string{"No report."}}),
		render.RunAdvice(&out, api.Advice{Findings: []api.RunFinding{{Rule: "idle_cores", Role: model.RoleDriver, Evidence: "Idle.", Remedy: "Less.", Flags: []string{"--a 1", "--b 2"}}}}),
		render.Usage(&out, api.Usage{By: []string{api.ByGroup}, Waste: api.Waste{Pipelines: []api.WasteRow{
			{Pipeline: model.Pipeline{Group: "etl", Owner: "ana", Name: "a\nb"}, Runs: 2, LatestRun: "run-9", CUSeconds: 400, UnusedCUSeconds: 100},
		}}}),
	)
	if err != nil {
		t.Fatal(err)
	}
	got := strings.Join(strings.Fields(out.String()), " ")
	for _, want := range []string{
		"driver - - - - not measured", "executors 2.0 GiB of 16.0 GiB - 1.5 of 4 1m30s 1 not measured in full", "5s, 10% of the task time",
		"No advice for run-1. No report.", "idle cores (driver) Idle. Less. --a 1 --b 2", `a\nb (ana in etl) run-9 2 400 100 25%`,
	} {
		if !strings.Contains(got, want) {
			t.Errorf("%q is not in:\n%s", want, &out)
		}
	}
}
