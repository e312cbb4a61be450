//go:build e2e

package e2e

import (
	"bufio"
	"errors"
	"fmt"
	"math/rand/v2"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/sparkyard/sparkyard/e2e/stack"
	"github.com/sparkyard/sparkyard/fsm/model"
	"github.com/sparkyard/sparkyard/scheduler/api"
)

// recurringJobs are those of testdata/autotune/jobs.py, each with the size that it asks for.
var recurringJobs = []struct {
	name, size string
	// doubles gives the third run twice the input.
	doubles bool
}{
	{name: "extract", size: "--driver-cores 4 --driver-memory 16g --num-executors 2 --executor-cores 4 --executor-memory 16g"},
	{name: "words", size: "--num-executors 4 --executor-cores 2 --executor-memory 6g"},
	{name: "model", size: "--driver-cores 4 --driver-memory 16g --num-executors 1 --executor-cores 4 --executor-memory 16g"},
	{name: "report", size: "--driver-cu 1 --num-executors 1 --executor-cu 1"},
	{name: "sessions", size: "--num-executors 2 --executor-cores 4 --executor-memory 16g", doubles: true},
}

// measuredRun is what a run printed, how long it took from admission to its end, and what it booked.
type measuredRun struct {
	output             string
	seconds, cuSeconds float64
}

// BenchmarkAutotune runs each job three times with --autotune. It compares the third run with one that has the same
// input and the size asked for: the first run or, where the input doubles, a further one without --autotune.
func BenchmarkAutotune(b *testing.B) {
	s, dir := stack.Start(b, stack.Options{WorkerCU: 16}), b.TempDir()
	const rows = 600_000
	input, doubled := writeOrders(b, dir, rows), writeOrders(b, dir, 2*rows)
	run := func(b *testing.B, job, flags, input string) measuredRun {
		return measureRun(b, s, slices.Concat(strings.Fields(flags),
			[]string{"--name", job, filepath.Join(stack.Root(), "e2e/testdata/autotune/jobs.py"), job, input, filepath.Join(dir, "out")}))
	}
	// The first JVM reads Spark's jars from disk, which would make a first run look slow.
	run(b, "report", "--num-executors 1", writeOrders(b, dir, 10))

	var asked, tuned, slowest float64
	for _, job := range recurringJobs {
		b.Run(job.name, func(b *testing.B) {
			first, second := run(b, job.name, "--autotune "+job.size, input), run(b, job.name, "--autotune "+job.size, input)
			untuned, lastInput := first, input
			if job.doubles {
				untuned, lastInput = run(b, job.name, job.size, doubled), doubled
			}
			third := run(b, job.name, "--autotune "+job.size, lastInput)
			if second.output != first.output || third.output != untuned.output {
				b.Errorf("the results differ: %q, then %q; and %q, then %q", first.output, second.output, untuned.output, third.output)
			}
			b.ReportMetric(0, "ns/op")
			b.ReportMetric(untuned.cuSeconds, "asked-CU-s")
			b.ReportMetric(third.cuSeconds, "tuned-CU-s")
			b.ReportMetric(100*(1-third.cuSeconds/untuned.cuSeconds), "saved-%")
			b.ReportMetric(third.seconds/untuned.seconds, "time-ratio")
			asked, tuned, slowest = asked+untuned.cuSeconds, tuned+third.cuSeconds, max(slowest, third.seconds/untuned.seconds)
		})
	}
	b.Run("all", func(b *testing.B) {
		if asked == 0 {
			b.Skip("no job was selected")
		}
		b.ReportMetric(0, "ns/op")
		b.ReportMetric(100*(1-tuned/asked), "saved-%")
		b.ReportMetric(slowest, "worst-time-ratio")
	})
}

// measureRun submits a run, which must succeed without losing an executor.
func measureRun(b *testing.B, s *stack.Stack, args []string) measuredRun {
	output := s.CLI(b, append([]string{"submit"}, args...)...).OK(b)
	var run api.Run
	stack.Eventually(b, "the run is released", func() error {
		page, err := s.API.Runs(b.Context(), api.RunFilter{Limit: 1})
		if err != nil {
			return err
		}
		if run = page.Runs[0]; run.ReleasedAt.IsZero() {
			return errors.New("it has tasks")
		}
		return nil
	})
	if run.State != model.RunSucceeded || len(run.Lost) > 0 {
		b.Fatalf("%s is %s, and lost the executors %v", run.ID, run.State, run.Lost)
	}
	m := measuredRun{output: output, seconds: run.EndedAt.Sub(run.AdmittedAt).Seconds(), cuSeconds: float64(run.CUMillis) / 1000}
	b.Logf("%s: %d CU, %.1f s, %.0f CU-s; %s", run.ID, run.MinCU(), m.seconds, m.cuSeconds, run.Autotune)
	return m
}

// writeOrders writes a CSV file whose content depends only on the number of rows, and returns its path.
func writeOrders(b *testing.B, dir string, rows int) string {
	file, err := os.Create(filepath.Join(dir, fmt.Sprintf("orders-%d.csv", rows)))
	if err != nil {
		b.Fatal(err)
	}
	out, random := bufio.NewWriter(file), rand.New(rand.NewPCG(1, 2)) //nolint:gosec // The input must be repeatable.
	for at := range rows {
		product := random.IntN(500)
		fmt.Fprintf(out, "%d,%d,%d,%d,word%d word%d word%d\n",
			at, random.IntN(20_000), product, 3*product+random.IntN(100), random.IntN(5000), random.IntN(500), random.IntN(50))
	}
	if err := errors.Join(out.Flush(), file.Close()); err != nil {
		b.Fatal(err)
	}
	return file.Name()
}

// BenchmarkCrowdedStandalone shows that the job of TestTasksThatFitOnlyOneAtATimeFinish fails on Spark standalone.
func BenchmarkCrowdedStandalone(b *testing.B) {
	s := shared(b)
	result := s.Run(b, "spark-submit", slices.Concat([]string{
		"--master", standalone(b, s, 4), "--conf", "spark.driver.host=127.0.0.1", "--conf", "spark.ui.enabled=false",
		"--driver-java-options", stack.QuickJVM, "--conf", "spark.executor.extraJavaOptions=" + stack.QuickJVM,
	}, crowdedJob())...)
	if strings.Contains(result.Stdout, "rows 4") || !strings.Contains(result.Stderr, "OutOfMemoryError") || !strings.Contains(result.Stderr, "failed 4 times") {
		b.Fatalf("the job did not fail for lack of heap: %s", result)
	}
	b.ReportMetric(0, "ns/op")
	b.ReportMetric(1, "failed")
}
