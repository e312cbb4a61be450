//go:build e2e

package e2e

import (
	"fmt"
	"path/filepath"
	"strings"
	"testing"

	"github.com/sparkyard/sparkyard/e2e/stack"
	"github.com/sparkyard/sparkyard/fsm/model"
	"github.com/sparkyard/sparkyard/scheduler/api"
)

// poolOf is a pool of drivers and executors, with the same min and max for both.
func poolOf(name string, executorCU, least, most int) string {
	const shape = "  shape {\n    role = %q\n    cu = %d\n    min = %d\n    max = %d\n  }\n"
	return fmt.Sprintf("pool %q {\n"+shape+shape+"}\n", name, "driver", 1, least, most, "executor", executorCU, least, most)
}

const tenants = `
role "tenants" {
  grant {
    group      = "default-job-rg-default"
    privileges = ["usage"]
  }
  grant {
    pool       = "fast"
    privileges = ["usage"]
  }
}
user "alice" { roles = ["tenants"] }
user "bob" { roles = ["tenants"] }
`

func poolFile(name string) string { return filepath.Join(stack.Root(), "e2e/testdata/pools", name) }

// poolJar compiles one of the test's Java files.
func poolJar(t testing.TB, s *stack.Stack, class string) string {
	t.Helper()
	bin, out := filepath.Join(s.Getenv("JAVA_HOME"), "bin"), t.TempDir()
	s.Run(t, filepath.Join(bin, "javac"), "-J-XX:TieredStopAtLevel=1", "--release", "17", "-proc:none", "-d", out,
		"-cp", s.Getenv("SPARK_HOME")+"/jars/*", poolFile(class+".java")).OK(t)
	jar := filepath.Join(t.TempDir(), class+".jar")
	s.Run(t, filepath.Join(bin, "jar"), "cf", jar, "-C", out, ".").OK(t)
	return jar
}

// awaitPool returns the first status of a pool that meets a condition.
func awaitPool(t testing.TB, s *stack.Stack, name, what string, met func(api.Pool) bool) (pool api.Pool) {
	t.Helper()
	stack.Eventually(t, "the pool "+what, func() (err error) {
		if pool, err = s.API.Pool(t.Context(), name); err != nil || met(pool) {
			return err
		}
		if pool.State == model.PoolFailed {
			t.Fatalf("the pool failed: %s", pool.Reason)
		}
		return fmt.Errorf("it is %+v", pool)
	})
	return pool
}

// submitAs starts an attached run as a user, under a name.
func (y *yard) submitAs(user, name string, args ...string) *stack.Process {
	y.t.Helper()
	token, err := y.API.CreateToken(y.t.Context(), api.TokenRequest{User: user})
	y.check(err)
	cmd := y.Command(y.Binary, append([]string{"submit", "--pool", "fast", "--name", name}, args...)...)
	cmd.Env = append(cmd.Env, api.EnvToken+"="+token.Secret)
	return stack.Background(y.t, cmd)
}

// finished waits for a run that fails with a code, and checks how it started.
func (y *yard) finished(p *stack.Process, name string, code int, start string) (stack.Result, api.Run) {
	y.t.Helper()
	result := p.Wait(y.t)
	if result.Code != code {
		y.t.Fatalf("%s ended with %s", name, result)
	}
	run := y.released(y.runNamed(name), model.RunFailed)
	y.contains(y.cli("run", "status", run.ID).OK(y.t), start)
	y.t.Logf("%s took %s from its admission", name, run.EndedAt.Sub(run.AdmittedAt))
	return result, run
}

// One pool goes through its life in order, since each warm slot costs a rehearsal.
func TestAPoolServesTenantsWarmAsItWouldCold(t *testing.T) {
	y := newYard(t)
	y.apply(poolOf("fast", 1, 1, 1) + tenants)
	t.Cleanup(func() { y.cli("pool", "delete", "fast") })
	y.file("sales.csv", "Bern,3\nOslo,4\nBern,5\n")
	probe := []string{
		"--jars", poolJar(t, y.Stack, "Vault"), "--py-files", y.zip("lib.zip", "helper.py", "def shout(text): return text.upper()\n"),
		"--conf", "spark.hadoop.fs.vault.impl=Vault", "--conf", "spark.hadoop.fs.vault.secret.key=alice-was-here",
		"--conf", "spark.hadoop.fs.permissions.umask-mode=077", "--conf", "spark.sql.shuffle.partitions=2",
		"--conf", "spark.sparkyard.driverEnv.SPARKYARD_TEAM=Zürich", "--conf", "spark.executorEnv.SPARKYARD_TEAM=alice's", "--num-executors", "1",
		poolFile("probe.py"), y.dir, "", "a b", "${x}",
	}
	search := []string{"--num-executors", "1", "--class", "Search", poolJar(t, y.Stack, "Search"), y.dir}
	warm := func(p api.Pool) bool { return p.Warm == 2 && p.State == model.PoolActive }
	admitted := func(r api.Run) bool { return r.Attempt > 0 }

	y.cli("pool", "start", "fast").OK(t)
	awaitPool(t, y.Stack, "fast", "is warm", warm)
	probed, probedRun := y.finished(y.submitAs("alice", "warm probe", probe...), "warm probe", 1, "warm: the driver took a warm slot")
	y.contains(probed.Stdout, `"rows": [["Bern", 8, "ALICE'S", "alice's/alice's"], ["Oslo", 4, "ALICE'S", "alice's/alice's"]]`,
		`"arguments": ["", "a b", "${x}"], "team": ["Z\u00dcRICH", "Z\u00fcrich"], "umask": ["0o600"], "hadoop": "077"`)
	y.contains(probed.Stderr, "preloaded: True true")
	y.contains(probedRun.Cause, "LookupError: no such day")
	if strings.Contains(probed.Stderr, "rehearsal") || strings.Contains(probed.Stderr, "standby.py") {
		t.Errorf("the run's log shows the slot's past:\n%s", probed.Stderr)
	}

	// A run that comes in the middle of the rehearsals keeps the slots' processes, and cannot tell.
	awaitPool(t, y.Stack, "fast", "has a rehearsal with a SparkContext", func(p api.Pool) bool {
		begun, _ := filepath.Glob(y.Path("node-*", "alloc", "*", "*", "local", "downloads", "rehearsal.py"))
		logging, _ := filepath.Glob(y.Path("node-*", "alloc", "*", "*", "local", "events", "*rehearsal*"))
		return len(begun)+p.Warm >= 2 && (len(logging) > 0 || p.Warm == 2)
	})
	early, _ := y.finished(y.submitAs("alice", "early probe", probe...), "early probe", 1, "slot")
	if early.Stdout != probed.Stdout || strings.Contains(early.Stderr, "rehearsal") {
		t.Errorf("warm:\n%s\nhalf-warm:\n%s", probed.Stdout, early)
	}
	y.contains(early.Stderr, "preloaded: True true")

	// The next tenant gets new slots, and keeps working while a run behind it gives up and the engine's runtime changes.
	awaitPool(t, y.Stack, "fast", "has refilled", warm)
	second := y.submitAs("bob", "warm search", search...)
	y.contains(y.says(y.runNamed("warm search"), "traces"), "traces [][]")
	late := y.submitAs("bob", "late", append([]string{"--conf", "spark.dataflow.acquireQuotaTimeout=1s"}, search...)...).Wait(t)
	y.contains(late.Stderr, "queue timeout of 1s", "pool fast")
	y.apply(poolOf("fast", 1, 1, 2))
	awaitPool(t, y.Stack, "fast", "warms more slots", func(p api.Pool) bool { return p.Slots[0].Warming+p.Slots[0].Warm > 0 })
	restore := y.setEngine(func(e *model.Engine) { e.Runtime = "3.5" })
	defer restore()
	awaitPool(t, y.Stack, "fast", "is patched", func(p api.Pool) bool { return warm(p) && p.Runtime == "3.5.5" })
	y.file("patched", "")
	searched, run := y.finished(second, "warm search", 7, "warm: the driver took a warm slot")
	if searched.Stdout != "traces [][]\n4.1.2 [(0,6), (1,4)]\n" || run.ExecutorsStarted != 1 {
		t.Errorf("with %d executors, the run printed %q", run.ExecutorsStarted, searched.Stdout)
	}
	awaitPool(t, y.Stack, "fast", "is warm", warm)
	older, run := y.finished(y.submitAs("alice", "older probe", probe...), "older probe", 1, "warm: the driver took a warm slot")
	if rows, _, _ := strings.Cut(probed.Stdout, `"files"`); run.Runtime != "3.5.5" || !strings.HasPrefix(older.Stdout, rows) {
		t.Errorf("on Spark %s the probe printed %s", run.Runtime, older.Stdout)
	}
	y.contains(older.Stderr, "preloaded: True true")

	// With nothing warm, the same runs start cold in the pool, and the second queues for the first.
	y.apply(poolOf("fast", 1, 0, 1))
	awaitPool(t, y.Stack, "fast", "has nothing warm", func(p api.Pool) bool { return p.Slots[0].Spare+p.Slots[1].Spare == 2 })
	restore()
	first := y.submitAs("alice", "cold probe", probe...)
	y.await(y.runNamed("cold probe"), "is admitted", admitted)
	second = y.submitAs("bob", "cold search", search...)
	y.contains(y.cli("run", "explain", y.runNamed("cold search")).OK(t), "1 of its 1 are in use")
	y.contains(y.cli("pool", "stop", "fast").OK(t), "Pool fast is stopping. Its runs (2) finish first.")
	if cold, run := y.finished(first, "cold probe", 1, "cold: pool fast had no warm driver"); cold.Stdout != probed.Stdout || run.Cause != probedRun.Cause {
		t.Errorf("warm:\n%s%s\ncold:\n%s%s", probed.Stdout, probedRun.Cause, cold.Stdout, run.Cause)
	}
	if cold, _ := y.finished(second, "cold search", 7, "cold: pool fast had no warm driver"); cold.Stdout != searched.Stdout {
		t.Errorf("warm:\n%s\ncold:\n%s", searched.Stdout, cold.Stdout)
	}
	awaitPool(t, y.Stack, "fast", "has stopped", func(p api.Pool) bool { return p.State == model.PoolStopped && p.ReservedCU == 0 })
}
