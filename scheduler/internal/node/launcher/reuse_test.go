package launcher_test

import (
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/sparkyard/sparkyard/fsm"
	"github.com/sparkyard/sparkyard/fsm/model"
	"github.com/sparkyard/sparkyard/plugins/spark"
	"github.com/sparkyard/sparkyard/scheduler/api"
	"github.com/sparkyard/sparkyard/scheduler/internal/node/launcher/command"
	"github.com/sparkyard/sparkyard/scheduler/internal/node/protocol"
)

// reusable plays a JVM that takes one run after another. For each it does what the test has written to run.sh.
const reusable = `
read -r rounds; printf '` + command.Ready + `'; printf '` + command.Ready + `' >&2
while read -r call; do
  marker=$(printf '%s' "$call" | sed 's/.*u0000\([A-Z0-9]*\).*/\1/')
  mark() { printf '\000%s' "$marker"; printf '\000%s' "$marker" >&2; }
  echo before; mark; . "$OUT/run.sh"; mark; echo after; echo after >&2
done`

// newReuseRig has a started pool with reuse and one slot for each role, none of them warm.
func newReuseRig(t *testing.T) *rig {
	r := newRig(t, reusable)
	r.write("app.py", "")
	r.Declare(model.Config{Pools: []model.PoolSpec{{Name: "fast", Reuse: true, Shapes: []model.PoolShape{
		{Role: model.RoleDriver, CU: 1, Max: 1}, {Role: model.RoleExecutor, CU: 1, Max: 1},
	}}}})
	return r
}

// submitScript submits a Python run, for which the JVM runs a shell script.
func (r *rig) submitScript(script string, conf ...string) string {
	r.write("run.sh", script)
	p := r.program(append(conf, api.ConfPool, "fast", "spark.pyspark.python", "/bin/sh")...)
	p.Main, p.Class = model.Resource{Name: "app.py", URI: "local:" + r.dir + "/app.py"}, ""
	return r.submit(p)
}

func (r *rig) timeline(id string) (text string) {
	for _, event := range r.State().Run(id).Events {
		text += event.Text + "\n"
	}
	return text
}

func TestADriversSlotServesRunAfterRunAndKeepsNothingOfThem(t *testing.T) {
	r := newReuseRig(t)
	first := r.submitScript(`echo $$ > "$OUT/jvm"; printf 'one\000'; echo first >&2
mkdir -p "$TMPDIR/deep/er"; touch mine "$HOME/mine" "$TMPDIR/deep/er/mine" ../mine "$SPARK_LOCAL_DIRS/mine"
sh -c 'sleep 600 & echo $! > "$0/stray"' "$OUT"`)
	l := r.launch(first + "-driver-1")
	if run := r.ended(first); run.State != model.RunSucceeded || run.Start.Warm {
		t.Fatalf("the first run is %s (%s), and started %+v", run.State, run.Cause, run.Start)
	}
	r.gone("stray")

	r.Elect()
	second := r.submitScript(`echo $$; find .. -name mine -o -name deep; echo second >&2`)
	r.contains(r.ended(second).Start.Reason, "no warm executor")
	r.contains(r.timeline(second), "driver-1 starts warm, in the slot that "+first+" left")
	for id, want := range map[string][]string{first: {"one\x00", "first\n"}, second: {r.read("jvm"), "second\n"}} {
		if got := []string{r.log(id, "", api.Stdout), r.log(id, "", api.Stderr)}; !slices.Equal(got, want) {
			t.Errorf("the logs of %s are %q, want %q", id, got, want)
		}
	}

	third := r.submitScript(`echo 'its run left threads at work: mailer' > ../bin/retired; exit 0`)
	if code, run := l.wait(), r.ended(third); code != 0 || run.State != model.RunSucceeded {
		t.Fatalf("exit code %d (%v), and the run is %s", code, l.err, run.State)
	}
	r.contains(r.timeline(third), "the slot of driver-1 is retired: its run left threads at work: mailer")
	pool, err := r.Admin.Pool(t.Context(), "fast")
	r.Check(err)
	if retired := pool.Retired; pool.Reused != 2 || len(retired) != 1 || retired[0].Runs != 3 || retired[0].Reason != "its run left threads at work" {
		t.Errorf("the pool has reused %d slots, and retired %+v", pool.Reused, retired)
	}
	if left, _ := os.ReadDir(filepath.Join(l.local, "work")); len(left) > 0 {
		t.Errorf("these are left: %v", left)
	}
}

func TestARunWithOtherSecretsGetsANewJVM(t *testing.T) {
	r := newReuseRig(t)
	var jvms, ids []string
	for i, password := range []string{"plum-4-orchard", "plum-4-orchard", "pear-5-orchard", "1234", "5678"} {
		id := r.submitScript(`echo $$`, "spark.db.password", password)
		if i == 0 {
			r.launch(id + "-driver-1")
		}
		r.ended(id)
		jvms, ids = append(jvms, r.log(id, "", api.Stdout)), append(ids, id)
	}
	// The last two are too short to be masked in logs, and count all the same.
	if jvms[0] != jvms[1] || jvms[1] == jvms[2] || jvms[3] == jvms[4] {
		t.Errorf("the runs had the JVMs %q", jvms)
	}
	if start := r.State().Run(ids[2]).Start; start.Warm || !strings.Contains(start.Reason, "secrets") {
		t.Errorf("the last start is %+v", start)
	}
}

func TestAFailureEndsAUsedSlot(t *testing.T) {
	r := newReuseRig(t)
	first := r.submitScript("")
	l := r.launch(first + "-driver-1")
	r.ended(first)
	second := r.submitScript(`echo why >&2; exit 4`)
	if code, run := l.wait(), r.ended(second); code != 4 || run.Cause != "exit code 4: why" {
		t.Errorf("exit code %d, and the cause is %q", code, run.Cause)
	}
	r.contains(r.timeline(second), "is retired: its run or task did not succeed")
}

func TestAnExecutorsSlotComesBackOnlyOnceItsRunHasSucceeded(t *testing.T) {
	r := newReuseRig(t)
	var l *launched
	// The second run makes no SparkContext, and the third fails after its context has stopped.
	for i, outcome := range []model.Outcome{{}, {}, {Kind: model.CauseExit, Cause: "KeyError"}} {
		id := r.submitScript(`echo $$ > "$OUT/$marker"; mv "$OUT/$marker" "$OUT/jvm"; ` + until("stop") + `; rm "$OUT/stop"`)
		if i == 0 {
			l = r.launch(id + "-executor-1")
		}
		driver, _ := r.Launch(id, "driver-1")
		r.Await("the executor has started", func(s *fsm.State) bool { return s.Run(id).ExecutorsStarted == 1 })
		if i != 1 {
			report := spark.DriverReport{Driver: model.Driver{URL: "spark://driver:1", AppID: id}, Wanted: 1}
			_, err := protocol.SyncDriver(t.Context(), driver, report)
			r.Check(err)
			r.read("jvm")
			report.Stopped = true
			_, err = protocol.SyncDriver(t.Context(), driver, report)
			r.Check(err)
			r.write("stop", "")
		}
		r.Check(protocol.ReportExit(t.Context(), driver, outcome))
		state := r.Await("the run is released", func(s *fsm.State) bool { return !s.Run(id).Live() })
		if kept := slices.ContainsFunc(slices.Collect(state.PoolTasks("fast")), (*model.Task).Used); kept == outcome.Failed() {
			t.Fatalf("run %d left a used slot: %t\n%s", i+1, kept, r.timeline(id))
		}
		if i == 0 {
			r.Check(os.Remove(filepath.Join(r.dir, "jvm")))
		}
	}
	if code := l.wait(); code != 0 || r.State().Pool("fast").Reused != 2 {
		t.Errorf("exit code %d (%v), after %d runs in a used slot", code, l.err, r.State().Pool("fast").Reused)
	}
	r.gone("jvm")
}
