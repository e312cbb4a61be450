package views

import (
	"cmp"
	"slices"
	"time"

	"github.com/sparkyard/sparkyard/fsm"
	"github.com/sparkyard/sparkyard/fsm/model"
	"github.com/sparkyard/sparkyard/scheduler/api"
	"github.com/sparkyard/sparkyard/scheduler/internal/leader/access"
)

// waste ranks the measured runs that the caller may see, of those that ended in a period and are still kept.
func waste(state *fsm.State, caller access.Caller, from, to time.Time) api.Waste {
	groups, pipelines := wasteSums{}, wasteSums{}
	for _, run := range caller.VisibleRuns(state, access.RunQuery{Match: func(run *model.Run) bool {
		return run.Used != nil && run.History == "" && !run.EndedAt.Before(from) && run.EndedAt.Before(to)
	}}) {
		groups.add(model.Pipeline{Group: run.Group}, run)
		pipelines.add(run.Pipeline(), run)
	}
	ranked := pipelines.ranked()
	return api.Waste{Groups: groups.ranked(), Pipelines: ranked[:min(len(ranked), api.MaxWastePipelines)]}
}

type wasteSums map[model.Pipeline]wasteSum

type wasteSum struct {
	runs                   int
	latest                 uint64
	cuMillis, unusedMillis int64
}

func (w wasteSums) add(key model.Pipeline, run *model.Run) {
	driver, executors, sum := run.Used.Driver, run.Used.Executors, w[key]
	if booked := driver.CUMillis + executors.CUMillis; booked > 0 {
		w[key] = wasteSum{
			runs: sum.runs + 1, latest: max(sum.latest, run.Seq),
			cuMillis: sum.cuMillis + booked, unusedMillis: sum.unusedMillis + driver.UnusedCUMillis + executors.UnusedCUMillis,
		}
	}
}

func (w wasteSums) ranked() []api.WasteRow {
	rows := make([]api.WasteRow, 0, len(w))
	for key, sum := range w {
		rows = append(rows, api.WasteRow{
			Pipeline: key, Runs: sum.runs, LatestRun: model.RunID(sum.latest),
			CUSeconds: float64(sum.cuMillis) / 1000, UnusedCUSeconds: float64(sum.unusedMillis) / 1000,
		})
	}
	slices.SortFunc(rows, func(a, b api.WasteRow) int {
		return cmp.Or(cmp.Compare(b.UnusedCUSeconds, a.UnusedCUSeconds), cmp.Compare(a.LatestRun, b.LatestRun))
	})
	return rows
}
