//go:build e2e

package e2e

import (
	"os/exec"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"testing"

	"github.com/sparkyard/sparkyard/e2e/stack"
)

// BenchmarkColdStart measures the time from the start of the submit command to the first result, with no pool.
func BenchmarkColdStart(b *testing.B) {
	c, rounds := newComparison(b), 5
	if testing.Short() {
		rounds = 2
	}
	first := func(cmd *exec.Cmd) float64 { return firstResult(b, cmd, "residues 6").Seconds() }
	c.compare("pyspark", rounds, first, poolFile("first_result.py"))
	c.compare("jar", rounds, first, "--class", "FirstResult", poolJar(b, c.s, "FirstResult"))
}

// BenchmarkSteady measures the time of the queries alone, in a job of about 20 s and in one of 5 minutes or more.
func BenchmarkSteady(b *testing.B) {
	c, job := newComparison(b), filepath.Join(stack.Root(), "e2e/testdata/steady.py")
	queries := func(cmd *exec.Cmd) float64 {
		var log strings.Builder
		cmd.Dir, cmd.Stderr = b.TempDir(), &log
		output, err := cmd.Output()
		if err != nil {
			b.Fatalf("%s: %v\n%s", cmd, err, &log)
		}
		seconds, err := strconv.ParseFloat(strings.TrimSpace(string(output)), 64)
		if err != nil {
			b.Fatal(err)
		}
		return seconds
	}
	shortRounds, longRounds := 6, 2
	if testing.Short() {
		shortRounds, longRounds = 2, 1
	}
	c.compare("short", shortRounds, queries, job, "2")
	c.compare("long", longRounds, queries, job, "48")
}

// comparison runs applications on Spark standalone and on Sparkyard, each with a driver and one executor of 2 cores.
type comparison struct {
	b *testing.B
	s *stack.Stack
	// commands submit to standalone and to Sparkyard.
	commands [2][]string
}

func newComparison(b *testing.B) comparison {
	s := startWithClassData(b)
	b.ReportMetric(0, "ns/op")
	return comparison{b, s, [2][]string{standaloneSubmit(b, s), {s.Binary, "submit", "--num-executors", "1", "--executor-cu", "2"}}}
}

// compare reports the medians of the seconds that measure returns, and their ratio. The two take turns at going first.
func (c comparison) compare(name string, rounds int, measure func(*exec.Cmd) float64, args ...string) {
	var seconds [2][]float64
	for round := range rounds {
		for _, side := range []int{round % 2, 1 - round%2} {
			awaitRest(c.b, c.s)
			command := slices.Concat(c.commands[side], args)
			seconds[side] = append(seconds[side], measure(c.s.Command(command[0], command[1:]...)))
		}
	}
	c.b.Logf("%s: standalone %.2f, Sparkyard %.2f", name, seconds[0], seconds[1])
	var medians [2]float64
	for side, all := range seconds {
		slices.Sort(all)
		medians[side] = (all[(rounds-1)/2] + all[rounds/2]) / 2
	}
	c.b.ReportMetric(medians[0], name+"-standalone-s")
	c.b.ReportMetric(medians[1], name+"-sparkyard-s")
	c.b.ReportMetric(medians[1]/medians[0], name+"-x-standalone")
}
