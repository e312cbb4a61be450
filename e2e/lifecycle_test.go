//go:build e2e

package e2e

import (
	"fmt"
	"os"
	"path/filepath"
	"strconv"
	"strings"
	"syscall"
	"testing"

	nomadapi "github.com/hashicorp/nomad/api"

	"github.com/sparkyard/sparkyard/e2e/stack"
	"github.com/sparkyard/sparkyard/fsm/model"
	"github.com/sparkyard/sparkyard/scheduler/api"
)

func TestBadInputIsRefusedBeforeAnythingIsBooked(t *testing.T) {
	y := newYard(t)
	before := y.cli("run", "list", "--json").OK(t)
	app := y.file("app.py", "")
	for want, args := range map[string][]string{
		"missing.py": {filepath.Join(y.dir, "missing.py")},
		`"etll"`:     {"--queue", "etll", app},
		"12 apples":  {"--executor-memory", "12 apples", app},
		"overhead":   {"--num-executors", "1", "--executor-memory", "31g", app},
		"41 CU":      {"--num-executors", "40", app},
		"--keytab":   {"--keytab", "x", app},
	} {
		if result := y.submit(args...); result.Code == 0 || !strings.Contains(result.Stderr, want) {
			t.Errorf("%v: want a refusal with %s, got %s", args, want, result)
		}
	}
	if after := y.cli("run", "list", "--json").OK(t); strings.Count(after, `"id"`) != strings.Count(before, `"id"`) {
		t.Errorf("a run was made:\n%s", after)
	}
}

func TestInterruptingSubmitCancelsTheRunAndEndsItsChildren(t *testing.T) {
	y := newYard(t)
	submit := stack.Background(t, y.Command(y.Binary, append([]string{"submit", "--name", "interrupted"}, y.script(gates+`
import subprocess
child = subprocess.Popen([sys.executable, "-c", "import signal, time; signal.signal(15, signal.SIG_IGN); time.sleep(999)"], start_new_session=True)
print(child.pid)
gate("never")`, y.dir)...)...))
	id := y.runNamed("interrupted")
	child, err := strconv.Atoi(strings.Fields(y.says(id, "at never"))[0])
	y.check(err)
	submit.Signal(t, os.Interrupt)
	if result := submit.Wait(t); result.Code != 130 {
		t.Errorf("submit ended with %s", result)
	}
	y.released(id, model.RunCancelled)
	stack.Eventually(t, "the child is gone", func() error {
		if syscall.Kill(child, 0) == nil {
			return fmt.Errorf("process %d exists", child)
		}
		return nil
	})
	y.cli("run", "cancel", id).OK(t)
	if waited := y.cli("run", "wait", id); waited.Code == 0 {
		t.Errorf("run wait ended with %s", waited)
	}
}

// appendsARow counts how often its code starts.
const appendsARow = gates + `
with open(os.path.join(folder, "rows"), "a") as rows:
    rows.write("row\n")
gate("end")
print("done")`

func (y *yard) checkOneRow() {
	y.t.Helper()
	if rows, err := os.ReadFile(filepath.Join(y.dir, "rows")); string(rows) != "row\n" {
		y.t.Errorf("rows: %q, %v", rows, err)
	}
}

func TestARepeatedSubmissionAttachesToTheLiveRun(t *testing.T) {
	y := newYard(t)
	args := append([]string{"submit", "--name", "repeated", "--idempotency-key", y.dir}, y.script(appendsARow, y.dir)...)
	first := stack.Background(t, y.Command(y.Binary, args...))
	id := y.runNamed("repeated")
	y.says(id, "at end")
	first.Signal(t, os.Kill)
	y.file("end", "")
	if out := y.cli(args...).OK(t); out != "at end\ndone\n" {
		t.Errorf("the repeat printed %q", out)
	}
	y.released(id, model.RunSucceeded)
	y.check(y.Nomad.System().GarbageCollect())
	y.checkOneRow()
}

func TestADriverThatNomadStopsOrDrainsFailsAndNeverStartsAgain(t *testing.T) {
	for name, harm := range map[string]func(*yard, *nomadapi.Allocation){
		"stopped from Nomad": func(y *yard, alloc *nomadapi.Allocation) {
			y.Run(y.t, "nomad", "alloc", "stop", "-namespace", "sparkyard", "-detach", alloc.ID).OK(y.t)
		},
		"an operator drained": func(y *yard, alloc *nomadapi.Allocation) {
			y.Run(y.t, "nomad", "node", "drain", "-enable", "-force", "-yes", alloc.NodeID).OK(y.t)
			y.Run(y.t, "nomad", "node", "eligibility", "-enable", alloc.NodeID).OK(y.t)
		},
	} {
		t.Run(name, func(t *testing.T) {
			y := newYard(t)
			id := y.detach(y.script("import signal; signal.signal(15, lambda *_: exit(0))"+appendsARow, y.dir)...)
			y.says(id, "at end")
			harm(y, y.driverAllocation(id))
			y.contains(y.released(id, model.RunFailed).Cause, name)
			y.checkOneRow()
			y.awaitWorkers("are usable", func(w api.Worker) bool { return w.Usable() })
		})
	}
}

// Nomad waits for a task that was already stopping when the drain began, but does not notice its end.
func TestADrainEndsWithTheWorkersLastTask(t *testing.T) {
	y := newYard(t)
	id := y.detach(y.script(gates+`
import signal
signal.signal(15, lambda *_: (gate("exit"), exit(0)))
gate("never")`, y.dir)...)
	y.says(id, "at never")
	node := y.driverAllocation(id).NodeID
	y.cli("run", "cancel", id).OK(t)
	y.says(id, "at exit")

	y.Run(t, "nomad", "node", "drain", "-enable", "-detach", "-yes", "-deadline", "1h", node).OK(t)
	defer func() {
		y.Run(t, "nomad", "node", "drain", "-disable", "-yes", node).OK(t)
		y.awaitWorkers("are usable", func(w api.Worker) bool { return w.Usable() })
	}()
	y.file("exit", "")
	stack.Eventually(t, "the drain is complete", func() error {
		info, _, err := y.Nomad.Nodes().Info(node, nil)
		if err == nil && info.LastDrain.Status != nomadapi.DrainStatusComplete {
			return fmt.Errorf("it is %s", info.LastDrain.Status)
		}
		return err
	})
}

func (y *yard) driverAllocation(id string) *nomadapi.Allocation {
	y.t.Helper()
	alloc, _, err := y.Nomad.Allocations().Info(y.status(id).TaskList[0].Alloc, &nomadapi.QueryOptions{Namespace: "sparkyard"})
	y.check(err)
	return alloc
}

func (y *yard) awaitWorkers(what string, met func(api.Worker) bool) {
	y.t.Helper()
	stack.Eventually(y.t, "the workers "+what, func() error {
		workers, err := y.API.Workers(y.t.Context())
		for _, worker := range workers {
			if !met(worker) {
				return fmt.Errorf("%+v", worker)
			}
		}
		return err
	})
}

func TestOtherJobsOnTheWorkersAreAllowedFor(t *testing.T) {
	y := newYard(t)
	y.Run(t, "nomad", "job", "run", "-detach", y.file("other.nomad.hcl", `job "other" {
  type = "system"
  group "other" {
    task "other" {
      driver = "raw_exec"
      config {
        command = "sleep"
        args    = ["999"]
      }
      resources { memory = 20000 }
    }
  }
}`)).OK(t)
	stop := func() { y.Run(t, "nomad", "job", "stop", "-purge", "-detach", "other") }
	defer stop()
	y.awaitWorkers("have 3 CU left", func(w api.Worker) bool { return w.FreeCU() == 3 })
	id := y.detach(append([]string{"--driver-cu", "4"}, y.script("print('started')")...)...)
	y.contains(y.cli("run", "explain", id).OK(t), "4 CU", "at most 3")
	stop()
	y.released(id, model.RunSucceeded)
	y.awaitWorkers("are free", func(w api.Worker) bool { return w.ForeignCU == 0 })
}

func TestRunsGoOnWhileConsulIsDown(t *testing.T) {
	y := newYard(t)
	warned := func(want bool) {
		stack.Eventually(t, "health tells of Consul", func() error {
			health, err := y.API.Health(t.Context())
			if strings.Contains(strings.Join(health.Warnings, ""), "Consul is out of reach") != want {
				return fmt.Errorf("%+v", health)
			}
			return err
		})
	}
	before := y.detach(y.script(appendsARow, y.dir)...)
	y.says(before, "at end")
	y.Kill(t, "consul")
	warned(true)
	y.contains(y.submit(y.script("print(6 * 7)")...).OK(t), "42")
	y.Revive(t, "consul")
	warned(false)
	y.awaitWorkers("are usable", func(w api.Worker) bool { return w.Usable() })
	y.file("end", "")
	y.released(before, model.RunSucceeded)
}

func TestNoMoreRunsAreAdmittedThanTheGroupHolds(t *testing.T) {
	y := newYard(t)
	y.apply("group \"narrow\" {\n type = \"ml\"\n max_cu = 4\n}")
	var ids []string
	for range 6 {
		ids = append(ids, y.detach("--group", "narrow", "--driver-only", "--driver-cu", "2", y.file("wait.py", gates+`gate("end")`), y.dir))
	}
	y.says(ids[1], "at end")
	want := model.RunCounts{Queued: 4, Running: 2}
	stack.Eventually(t, "two run and four wait", func() error {
		if group, err := y.API.Group(t.Context(), "narrow"); group.Runs != want || group.OccupiedCU != 4 || group.RemainingCU != 0 {
			return fmt.Errorf("%+v, %w", group, err)
		}
		return nil
	})
	y.contains(y.cli("run", "explain", ids[3]).OK(t), "narrow", "maximum of 4", ids[0])
	y.contains(y.cli("group", "delete", "narrow").Stderr, "busy")
	y.cli("run", "cancel", ids[5]).OK(t)
	y.file("end", "")
	for _, id := range ids[:5] {
		y.released(id, model.RunSucceeded)
	}
	if run := y.await(ids[5], "is cancelled", func(r api.Run) bool { return r.State == model.RunCancelled }); run.Started != 0 {
		t.Errorf("the cancelled run started")
	}
	y.cli("group", "delete", "narrow").OK(t)
}
