//go:build e2e

package e2e

import (
	"path/filepath"
	"slices"
	"testing"

	"github.com/sparkyard/sparkyard/e2e/stack"
	"github.com/sparkyard/sparkyard/fsm/model"
)

// crowdedJob is spark-submit's arguments for tasks that fit in their executor one at a time, and not two at a time.
func crowdedJob() []string {
	return []string{"--executor-cores", "4", "--executor-memory", "800m", filepath.Join(stack.Root(), "e2e/testdata/autotune/crowded.py")}
}

func TestTasksThatFitOnlyOneAtATimeFinish(t *testing.T) {
	y := newYard(t)
	// Tasks fail twice before they run alone, which Spark would not allow them here.
	id := y.detach(slices.Concat([]string{"--num-executors", "1", "--conf", "spark.task.maxFailures=2"}, crowdedJob())...)
	run := y.released(id, model.RunSucceeded)
	y.contains(y.cli("run", "logs", id).OK(t), "rows 4\n", "at most two together True\n", "parallelism 4\n")
	y.contains(y.cli("run", "status", id).OK(t), "filled its heap of 800 MiB", "each executor now runs 2 tasks at a time, in the same 4 CU")
	if run.Started != 1 || run.ExecutorsStarted < 2 || run.ExecutorCU != 4 {
		t.Errorf("the driver started %d times, with %d executors of %d CU", run.Started, run.ExecutorsStarted, run.ExecutorCU)
	}
}

func TestARetryAfterLackOfMemoryIsLarger(t *testing.T) {
	y := newYard(t)
	id := y.detach(slices.Concat([]string{"--max-attempts", "2", "--retry-backoff", "1ms"}, y.script(`
import os, sys
if not os.path.exists(sys.argv[1]):
    os.mkdir(sys.argv[1])
    bytearray(1 << 60)
`, filepath.Join(y.dir, "tried")))...)
	y.released(id, model.RunSucceeded)
	y.contains(y.cli("run", "status", id).OK(t),
		"the next attempt gets more memory: a driver of 2 CU (1 core, 8192 MiB) in place of 1 CU (1 core, 4096 MiB)", "admitted with 2 CU")
}

func TestAutotuneShrinksARecurringScript(t *testing.T) {
	y := newYard(t)
	// The name keeps a repeat of this test from finding the earlier runs.
	args := slices.Concat([]string{"--autotune", "--name", y.dir, "--driver-memory", "16g", "--driver-cores", "1"}, y.script("held = b'x' * (50 << 20)\nprint('done')"))
	for _, want := range []string{"autotune: the size asked for, since no earlier run", "autotune: a driver of 2 CU", "autotune: a driver of 1 CU"} {
		result := y.submit(args...)
		y.contains(result.OK(t), "done\n")
		y.contains(result.Stderr, want)
		y.released(y.runNamed(y.dir), model.RunSucceeded)
	}
}
