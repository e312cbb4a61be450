package sim

import (
	"fmt"
	"os"
	"slices"
	"sort"
	"testing"
	"time"

	"github.com/sparkyard/sparkyard/fsm/model"
	"github.com/sparkyard/sparkyard/scheduler/internal/sim/trace"
)

// contenders add one enhancement each to the one before. The last is the server's autoscaler.
var contenders = []struct {
	name     string
	baseline *Baseline
}{
	{"baseline", &Baseline{}},
	{"cancel", &Baseline{Cancel: true}},
	{"choose", &Baseline{Cancel: true, Choose: true}},
	{"delete-each", &Baseline{Cancel: true, Choose: true, DeleteEach: true}},
	{"migrate", &Baseline{Cancel: true, Choose: true, DeleteEach: true, Migrate: true}},
	{"sparkyard", nil},
}

func BenchmarkAutoscaleBursts(b *testing.B) {
	compare(b, scaled(burstSecondaries), burstTrace(1), burstTrace(2), burstTrace(3), burstTrace(4), burstTrace(5))
}

// BenchmarkAutoscaleSWIM needs FB-2010_samples_24_times_1hr_0.tsv of the SWIM project.
func BenchmarkAutoscaleSWIM(b *testing.B) {
	path := os.Getenv("SWIM_TRACE")
	if path == "" {
		b.Skip("set SWIM_TRACE to the trace's absolute path; docs/benchmarks.md says where to get it")
	}
	t, err := trace.Load(path)
	if err != nil {
		b.Fatal(err)
	}
	// The autoscaler was tuned on the first half only.
	half := sort.Search(len(t.Jobs), func(i int) bool { return t.Jobs[i].Submit >= 12*time.Hour })
	second := slices.Clone(t.Jobs[half:])
	for i := range second {
		second[i].Submit -= t.Jobs[half].Submit
	}
	b.Run("day", func(b *testing.B) { compare(b, scaled(swimSecondaries), t) })
	b.Run("first-half", func(b *testing.B) { compare(b, scaled(swimSecondaries), &trace.Trace{Jobs: t.Jobs[:half]}) })
	b.Run("second-half", func(b *testing.B) { compare(b, scaled(swimSecondaries), &trace.Trace{Jobs: second}) })
}

// BenchmarkReplayGrid times the simulator itself, on an engine that is never full and on one that is full every day.
func BenchmarkReplayGrid(b *testing.B) {
	jobs := 200_000
	if testing.Short() {
		jobs /= 10
	}
	for _, swing := range []float64{0, 0.6} {
		b.Run(fmt.Sprint("swing=", swing), func(b *testing.B) {
			t := gridTrace(jobs, swing)
			for b.Loop() {
				b.ReportMetric(simulate(b, t, Options{}).Wait.Mean, "mean-wait-s")
			}
			b.ReportMetric(b.Elapsed().Seconds()/float64(b.N), "s/replay")
		})
	}
}

// compare reports each contender's means over the traces, which get the seeds 1, 2 and so on.
func compare(b *testing.B, config model.Config, traces ...*trace.Trace) {
	var baseline map[string]float64
	for _, contender := range contenders {
		b.Run(contender.name, func(b *testing.B) {
			var means map[string]float64
			for b.Loop() {
				means = map[string]float64{}
				for i, t := range traces {
					r := simulate(b, t, Options{Config: config, Seed: uint64(i + 1), Baseline: contender.baseline})
					for unit, x := range map[string]float64{
						"worker-hours": r.WorkerHours, "least-worker-hours": r.LeastWorkerHours,
						"job-hours": r.JobTime.Total / 3600, "least-job-hours": r.LeastJobSeconds / 3600,
						"recomputed-tasks": float64(r.RecomputedTasks),
					} {
						means[unit] += x / float64(len(traces))
					}
				}
			}
			if contender.name == contenders[0].name {
				baseline = means
			}
			for unit, mean := range means {
				b.ReportMetric(mean, unit)
			}
			if baseline != nil {
				b.ReportMetric(100*(1-means["worker-hours"]/baseline["worker-hours"]), "%-fewer-worker-hours")
				b.ReportMetric(100*(1-means["job-hours"]/baseline["job-hours"]), "%-less-job-time")
			}
		})
	}
}
