//go:build e2e

package e2e

import (
	"encoding/json"
	"fmt"
	"os"
	"slices"
	"strings"
	"syscall"
	"testing"

	nomadapi "github.com/hashicorp/nomad/api"

	"github.com/sparkyard/sparkyard/e2e/stack"
	"github.com/sparkyard/sparkyard/fsm/model"
	"github.com/sparkyard/sparkyard/scheduler/api"
)

func TestOneBadWorkerFailsNoRun(t *testing.T) {
	y := &yard{Stack: stack.Start(t, stack.Options{Secure: true, QuickJVMs: true}), t: t, dir: t.TempDir()}
	y.apply(`group "light" { type = "ml" }`)
	hello := []string{"--group", "light", "--driver-only", y.file("hello.py", `print("hello")`)}
	doctor := y.cli("doctor").OK(t)
	if y.contains(doctor, "none without a token", "servers listed: 1"); strings.Contains(doctor, "anyone who reaches") {
		t.Errorf("doctor takes the ACLs for off:\n%s", doctor)
	}

	restsTheWorkerUntilItIsWell(y, hello)
	failsARunThatStartsNowhere(y)
	waitsWhileNomadRejectsJobs(y, hello)

	y.Signal(t, "worker-2", syscall.SIGTERM)
	y.awaitWorkerState("node-2", "departed")
	y.contains(y.cli("doctor").Stdout, "worker node-2 is departed since")
}

func (y *yard) awaitWorkerState(name, want string) {
	y.t.Helper()
	stack.Eventually(y.t, name+" is "+want, func() error {
		var workers []api.Worker
		y.check(json.Unmarshal([]byte(y.cli("worker", "list", "--json").OK(y.t)), &workers))
		if !slices.ContainsFunc(workers, func(w api.Worker) bool { state, _ := w.State(); return w.Name == name && state == want }) {
			return fmt.Errorf("the workers are %+v", workers)
		}
		return nil
	})
}

// restsTheWorkerUntilItIsWell gives the worker that placement prefers a launcher that passes its check and starts no task.
func restsTheWorkerUntilItIsWell(y *yard, hello []string) {
	workers, err := y.API.Workers(y.t.Context())
	y.check(err)
	bad := workers[0]
	launcher := y.file("launcher", fmt.Sprintf("#!/bin/sh\n[ $1 = launch -a ! -e %q ] && { echo 'no room in /tmp' >&2; exit 1; }\nexec %q \"$@\"\n", y.dir+"/mended", y.Binary))
	y.check(os.Chmod(launcher, 0o700))
	y.RestartWorker(y.t, strings.Replace(bad.Name, "node", "worker", 1), syscall.SIGKILL, "--launcher", launcher)
	y.awaitWorkers("have the new launcher", func(w api.Worker) bool { return w.Usable() && (w.ID != bad.ID || w.Launcher == launcher) })

	run := y.released(y.detach(hello...), model.RunSucceeded)
	if y.contains(fmt.Sprint(run.Events), "the start on "+bad.Name+" failed", "no room in /tmp"); run.Started != 1 {
		y.t.Errorf("the run has used %d attempts", run.Started)
	}
	y.awaitWorkerState(bad.Name, "rested")
	y.contains(y.cli("worker", "list").OK(y.t), bad.Name+" is rested since", "no room in /tmp")
	if run := y.released(y.detach(hello...), model.RunSucceeded); run.Attempt != 1 {
		y.t.Errorf("the next run tried the rested worker: %v", run.Events)
	}
	y.file("mended", "")
	y.awaitWorkerState(bad.Name, "ready")
}

func failsARunThatStartsNowhere(y *yard) {
	id := y.detach("--driver-only", "--driver-java-options", "-javaagent:no.jar", y.file("app.py", ""))
	run := y.released(id, model.RunFailed)
	if y.contains(fmt.Sprint(run.Events), "the start on node-1 failed", "the start on node-2 failed"); run.Started != 0 {
		y.t.Errorf("the run has used %d attempts", run.Started)
	}
	y.t.Log(run.Cause)
	y.awaitWorkers("are usable", func(w api.Worker) bool { return w.Usable() })
}

func waitsWhileNomadRejectsJobs(y *yard, hello []string) {
	reject := func(on bool) {
		current, _, err := y.Nomad.Operator().SchedulerGetConfiguration(nil)
		y.check(err)
		current.SchedulerConfig.RejectJobRegistration = on
		_, _, err = y.Nomad.Operator().SchedulerSetConfiguration(current.SchedulerConfig, &nomadapi.WriteOptions{})
		y.check(err)
	}
	reject(true)
	id := y.detach(hello...)
	y.await(id, "says why it waits", func(api.Run) bool {
		return strings.Contains(y.cli("run", "status", id).Stdout, "reject_job_registration")
	})
	if doctor := y.cli("doctor"); doctor.Code != 1 || !strings.Contains(doctor.Stdout, "it takes no new jobs") {
		y.t.Errorf("doctor gave %s", doctor)
	}
	reject(false)
	y.released(id, model.RunSucceeded)
}
