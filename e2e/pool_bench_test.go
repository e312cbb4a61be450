//go:build e2e

package e2e

import (
	"bufio"
	"flag"
	"fmt"
	"io"
	"os/exec"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/sparkyard/sparkyard/e2e/stack"
	"github.com/sparkyard/sparkyard/scheduler/api"
)

var startRounds = flag.Int("start-rounds", 5, "how often BenchmarkFirstResult measures each way")

// BenchmarkFirstResult measures the time from the start of the submit command to the first result on its stdout, for
// a driver and one executor of 2 cores. Standalone and the pool take turns, and each begins with the pool warm and at
// rest. The processor time is the whole machine's until that is so again. With -short there is one round.
func BenchmarkFirstResult(b *testing.B) {
	rounds := *startRounds
	if testing.Short() {
		rounds = 1
	}
	s := startWithClassData(b)
	commands := map[string][]string{"standalone": standaloneSubmit(b, s), "warm": {s.Binary, "submit", "--num-executors", "1", "--pool", "fast"}}
	script := []string{poolFile("first_result.py")}
	jar := []string{"--class", "FirstResult", poolJar(b, s, "FirstResult")}
	ways := []struct {
		application, start, baseline string
		args                         []string
	}{
		{"pyspark", "standalone", "", script},
		{"pyspark", "warm", "pyspark-standalone", script},
		// A variable of the run's own costs it the preloaded Python.
		{"new-python", "warm", "pyspark-standalone", append([]string{"--conf", api.ConfDriverEnvPrefix + "TEAM=data"}, script...)},
		{"jar", "standalone", "", jar},
		{"jar", "warm", "jar-standalone", jar},
	}
	startPool(b, s, "fast", poolOf("fast", 2, 1, 1))
	awaitRest(b, s)

	seconds, used := map[string][]float64{}, map[string][]float64{}
	var pool api.Pool
	for range rounds {
		for _, way := range ways {
			name, command, before := way.application+"-"+way.start, slices.Concat(commands[way.start], way.args), machineTime(b)
			seconds[name] = append(seconds[name], firstResult(b, s.Command(command[0], command[1:]...), "residues 6").Seconds())
			pool = awaitWarm(b, s, "fast")
			awaitRest(b, s)
			used[name] = append(used[name], (machineTime(b) - before).Seconds())
		}
	}
	if stored := s.CLI(b, "run", "list", "--json").OK(b); strings.Count(stored, `"warm": true`) != 3*rounds {
		b.Fatalf("not all of the pool's runs started warm:\n%s", stored)
	}
	b.ReportMetric(0, "ns/op")
	median := func(values []float64) float64 { return slices.Sorted(slices.Values(values))[rounds/2] }
	for _, way := range ways {
		name := way.application + "-" + way.start
		b.Logf("%s: %.2f s, and %.1f s of processor time", name, seconds[name], used[name])
		if b.ReportMetric(median(seconds[name]), name+"-s"); way.baseline != "" {
			b.ReportMetric(median(seconds[way.baseline])/median(seconds[name]), name+"-speedup")
			b.ReportMetric(median(used[name])/median(used[way.baseline]), name+"-cpu-ratio")
		}
	}
	for _, slots := range pool.Slots {
		b.ReportMetric(float64(slots.MemoryMB), string(slots.Role)+"-slot-MiB")
	}
}

// awaitRest waits until every run is released, and then for the JVMs' compilers to fall quiet.
func awaitRest(b *testing.B, s *stack.Stack) {
	stack.Eventually(b, "all runs are released", func() error {
		page, err := s.API.Runs(b.Context(), api.RunFilter{})
		if slices.ContainsFunc(page.Runs, func(r api.Run) bool { return r.ReleasedAt.IsZero() }) {
			return fmt.Errorf("one of %d is not", len(page.Runs))
		}
		return err
	})
	time.Sleep(3 * time.Second)
}

// firstResult runs a command to its end, and returns how long it took to print a line.
func firstResult(b *testing.B, cmd *exec.Cmd, line string) (took time.Duration) {
	b.Helper()
	var errors strings.Builder
	cmd.Stderr, cmd.Dir = &errors, b.TempDir()
	out, err := cmd.StdoutPipe()
	if err != nil {
		b.Fatal(err)
	}
	began := time.Now()
	if err := cmd.Start(); err != nil {
		b.Fatal(err)
	}
	for lines := bufio.NewScanner(out); took == 0 && lines.Scan(); {
		if lines.Text() == line {
			took = time.Since(began)
		}
	}
	_, _ = io.Copy(io.Discard, out)
	if err := cmd.Wait(); err != nil || took == 0 {
		b.Fatalf("%s gave no result: %v\n%s", cmd, err, &errors)
	}
	return took
}
