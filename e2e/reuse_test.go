//go:build e2e

package e2e

import (
	"os"
	"strings"
	"testing"

	"github.com/sparkyard/sparkyard/fsm/model"
	"github.com/sparkyard/sparkyard/scheduler/api"
)

// withReuse turns reuse on in the HCL of a pool.
func withReuse(pool string) string { return strings.Replace(pool, "{\n", "{\n  reuse = true\n", 1) }

// The pool keeps nothing warm, so the first run has new JVMs, and what it finds is what the others must find.
func TestAReusedSlotKeepsNothingOfItsLastRun(t *testing.T) {
	for _, version := range []string{"4.1", "3.5"} {
		t.Run(version, func(t *testing.T) {
			y := newYard(t)
			defer y.setEngine(func(e *model.Engine) {
				if e.Runtime = version; version == "4.1" && os.Geteuid() == 0 {
					e.TaskDriver = model.DriverExec
				}
			})()
			pool := "again-" + version[:1]
			y.apply(withReuse(poolOf(pool, 1, 0, 1)))
			t.Cleanup(func() { y.cli("pool", "delete", pool) })
			submit := func(name string, options ...string) (stdout string, run api.Run) {
				args := append([]string{"submit", "--pool", pool, "--name", pool + name, "--num-executors", "1"}, options...)
				stdout = y.cli(append(args, poolFile("traces.py"), name)...).OK(t)
				return stdout, y.released(y.runNamed(pool+name), model.RunSucceeded)
			}

			want, last := submit("first", "--conf", "spark.first=1", "--conf", "spark.sparkyard.driverEnv.FIRST=1", "--conf", "spark.executorEnv.FIRST=1")
			y.contains(want, `"tables": [], "databases": ["default"]`, `"executor": [[[[], [], []], null, null]]`)
			for _, name := range []string{"second", "last"} {
				got, run := submit(name)
				if got != want {
					t.Fatalf("the %s run found:\n%sand the first:\n%s%s", name, got, want, y.cli("run", "status", last.ID).OK(t))
				}
				y.contains(y.cli("run", "status", run.ID).OK(t), "warm: the driver reused the slot of pool "+pool+" that "+last.ID+" left",
					"executor-1 starts warm, in the slot that "+last.ID+" left")
				for _, task := range []string{"driver-1", "executor-1"} {
					var log strings.Builder
					_, err := y.API.CopyLog(t.Context(), &log, run.ID, api.LogQuery{Task: task, Stream: api.Stderr}, false)
					y.check(err)
					if y.contains(log.String(), "a line of "+run.ID+"-"); strings.Contains(log.String(), last.ID+"-") {
						t.Errorf("the log of %s names %s:\n%s", task, last.ID, &log)
					}
				}
				last = run
			}

			const reason = "its run's Python called Java code whose effects may last"
			y.contains(y.cli("run", "status", last.ID).OK(t), "the slot of driver-1 is retired: "+reason+": org.apache.hadoop.security.UserGroupInformation")
			y.contains(y.cli("pool", "status", pool).OK(t), "slots were reused 4 times", "1 (1 used)", reason)
		})
	}
}
