//go:build e2e

package e2e

import (
	"errors"
	"flag"
	"maps"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"testing"

	"github.com/sparkyard/sparkyard/e2e/stack"
	"github.com/sparkyard/sparkyard/fsm/model"
	"github.com/sparkyard/sparkyard/scheduler/api"
)

var doctestStep = flag.Int("doctest-step", 16, "run every Nth of PySpark's docstrings; 1 runs them all")

// Spark standalone is the oracle: an example that fails there says nothing about Sparkyard.
// The executor has 4 cores, since the barrier examples need that many tasks at once.
func TestPySparksDocumentedExamplesPassAsOnStandalone(t *testing.T) {
	y := newYard(t)
	// The pool warms up during the runs that do not use it.
	y.apply(withReuse(poolOf("examples", 4, 1, 1)))
	t.Cleanup(func() { y.cli("pool", "delete", "examples") })
	y.cli("pool", "start", "examples").OK(t)
	run := func(t *testing.T, command ...string) (passed []string, failed map[string]string) {
		cmd := y.Command(command[0], slices.Concat(command[1:], []string{
			"--conf", "spark.sql.warehouse.dir=" + t.TempDir(), "--conf", "spark.sql.shuffle.partitions=4",
			filepath.Join(stack.Root(), "e2e/testdata/doctests.py"), strconv.Itoa(*doctestStep),
		})...)
		cmd.Dir = t.TempDir()
		return doctestResults(t, stack.Background(t, cmd))
	}

	var expected []string
	t.Run("standalone", func(t *testing.T) {
		passed, failed := run(t, "spark-submit", "--master", standalone(t, y.Stack, 4), "--total-executor-cores", "4",
			"--driver-java-options", stack.QuickJVM, "--conf", "spark.executor.extraJavaOptions="+stack.QuickJVM)
		if len(failed)*5 > len(passed) {
			t.Fatalf("too many fail for an oracle: %v", failed)
		}
		expected = passed
		t.Logf("%d docstrings pass, and these fail: %v", len(passed), slices.Sorted(maps.Keys(failed)))
	})
	if len(expected) == 0 {
		t.Fatal("no docstring passed on standalone")
	}
	compare := func(t *testing.T, options ...string) api.Run {
		passed, failed := run(t, append([]string{y.Binary, "submit", "--name", t.Name(), "--num-executors", "1"}, options...)...)
		for _, name := range expected {
			if !slices.Contains(passed, name) {
				t.Errorf("%s passes on standalone, and not here: %s", name, failed[name])
			}
		}
		t.Logf("%d docstrings pass", len(passed))
		return y.released(y.runNamed(t.Name()), model.RunSucceeded)
	}

	t.Run("cold", func(t *testing.T) { compare(t, "--executor-cu", "4") })
	t.Run("warm and reused", func(t *testing.T) {
		awaitPool(t, y.Stack, "examples", "is warm", func(p api.Pool) bool { return p.Warm == 2 })
		for reused, name := range []string{"warm", "reused"} {
			t.Run(name, func(t *testing.T) {
				start := compare(t, "--pool", "examples").Start
				pool, err := y.API.Pool(t.Context(), "examples")
				if err != nil || start == nil || !start.Warm || pool.Reused != 2*reused {
					t.Errorf("the run started %+v, with %d used slots (%v). These were retired: %+v", start, pool.Reused, err, pool.Retired)
				}
			})
		}
	})
}

// doctestResults waits for as long as results keep coming. It returns the docstrings
// that passed, and doctest's report for each of the others.
func doctestResults(t *testing.T, p *stack.Process) (passed []string, failed map[string]string) {
	t.Helper()
	for p.Running() {
		seen := p.Stdout()
		stack.Eventually(t, "another docstring has run", func() error {
			if p.Running() && p.Stdout() == seen {
				return errors.New("none has, after:\n" + seen)
			}
			return nil
		})
	}
	failed = map[string]string{}
	for line := range strings.Lines(p.Wait(t).OK(t)) {
		switch fields := strings.SplitN(line, " ", 3); fields[0] {
		case "passed":
			passed = append(passed, fields[1])
		case "failed":
			failed[fields[1]] = fields[2]
		}
	}
	return passed, failed
}
