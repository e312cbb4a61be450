//go:build e2e

package ha

import (
	"encoding/json"
	"errors"
	"fmt"
	"net/url"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"sync"
	"syscall"

	nomadapi "github.com/hashicorp/nomad/api"

	"github.com/sparkyard/sparkyard/fsm/model"
	"github.com/sparkyard/sparkyard/scheduler/api"
)

// The query never pauses, so each fault hits it in the middle of a batch.
func streamWritesExactlyOnce(y *yard) {
	id := y.cli("submit", "--detach", "--supervise", "--retry-backoff", "1s", "--num-executors", "1", testdata("counting.py"), y.dir)
	var driver, executor int
	_, err := fmt.Sscanf(y.awaitOutput(id, "pids"), "pids %d %d", &driver, &executor)
	y.check(err)
	goesOn := func(after string, attempt int) api.Run {
		y.await(id, "runs "+after, func(r api.Run) bool { return r.State == model.RunRunning && r.Started >= attempt })
		// One batch may have been under way already.
		target := len(y.sinkFiles()) + 4
		return y.await(id, "writes "+after, func(r api.Run) bool { return r.State == model.RunRunning && len(y.sinkFiles()) >= target })
	}

	goesOn("at first", 1)
	y.check(syscall.Kill(executor, syscall.SIGKILL))
	goesOn("after its executor was killed", 1)
	y.check(syscall.Kill(driver, syscall.SIGKILL))
	// The next attempt falls to the next leader.
	leader := y.awaitServers(3)
	y.Kill(y.t, leader)
	run := goesOn("after its driver and the leader were killed", 2)
	y.revive(leader)

	restore := y.drain(run.TaskList[0])
	drained := goesOn("after a drain", run.Started+1)
	restore()
	if drained.Restarts.Excused != 1 || len(drained.Restarts.FailedAt) != drained.Started-2 {
		y.t.Errorf("after %d starts the record is %+v, want all ends but the drain's counted: %v", drained.Started, drained.Restarts, drained.Events)
	}
	y.contains(y.cli("run", "list", "--name", "all numbers", "--since", "1h"), id, "all numbers")
	y.cli("run", "cancel", id)
	y.await(id, "is released", func(r api.Run) bool { return !r.ReleasedAt.IsZero() })

	var numbers []int
	for _, path := range y.sinkFiles() {
		for line := range strings.FieldsSeq(y.read(path)) {
			n, err := strconv.Atoi(line)
			y.check(err)
			numbers = append(numbers, n)
		}
	}
	slices.Sort(numbers)
	for i, n := range numbers {
		if n != i {
			y.t.Fatalf("of %d numbers, %d is where %d should be", len(numbers), n, i)
		}
	}
	if len(numbers) < 800 || len(numbers)%100 != 0 {
		y.t.Errorf("there are %d numbers, want at least eight whole batches", len(numbers))
	}
}

// sinkFiles lists the files that the stream's sink has committed, which are those that Spark would read.
func (y *yard) sinkFiles() (files []string) {
	y.t.Helper()
	logs, err := filepath.Glob(filepath.Join(y.dir, "out", "_spark_metadata", "[0-9]*"))
	y.check(err)
	for _, log := range logs {
		_, entries, _ := strings.Cut(y.read(log), "\n") // The first line is a version.
		for line := range strings.Lines(entries) {
			var entry struct{ Path string }
			y.check(json.Unmarshal([]byte(line), &entry))
			file, err := url.Parse(entry.Path)
			y.check(err)
			files = append(files, file.Path)
		}
	}
	// Every tenth log repeats the entries of those before it.
	slices.Sort(files)
	return slices.Compact(files)
}

// drain has Nomad empty a task's node at once. The function that it returns puts the node back in service.
func (y *yard) drain(task api.Task) (restore func()) {
	y.t.Helper()
	alloc, _, err := y.Nomad.Allocations().Info(task.Alloc, &nomadapi.QueryOptions{Namespace: "sparkyard"})
	y.check(err)
	_, err = y.Nomad.Nodes().UpdateDrain(alloc.NodeID, &nomadapi.DrainSpec{Deadline: -1}, false, nil)
	y.check(err)
	return func() {
		_, err := y.Nomad.Nodes().UpdateDrain(alloc.NodeID, nil, true, nil)
		y.check(err)
		y.eventually("the node takes tasks again", func() error {
			workers, err := y.API.Workers(y.t.Context())
			return errors.Join(err, want(!slices.ContainsFunc(workers, func(w api.Worker) bool { return !w.Usable() }), "the workers are %+v", workers))
		})
	}
}

func replacedTwiceThroughAFailover(y *yard) {
	old := y.begin("app", 0, supervised...)
	// Frozen, the old program outlasts the request to stop.
	first := y.starts("app")[0].pid
	y.check(syscall.Kill(first, syscall.SIGSTOP))
	var (
		ids      [2]string
		failures [2]error
		both     sync.WaitGroup
	)
	for i := range ids {
		submission, client := y.program("app", forever, 0), y.client(i, i+1, i+2)
		submission.Replace = true
		both.Go(func() {
			submitted, err := client.Submit(y.t.Context(), submission)
			ids[i], failures[i] = submitted.Run.ID, err
		})
	}
	both.Wait()
	y.check(errors.Join(failures[:]...))
	if model.RunSeq(ids[0]) > model.RunSeq(ids[1]) {
		slices.Reverse(ids[:])
	}
	leader := y.awaitServers(3)
	y.Kill(y.t, leader)
	y.revive(leader)
	if err := syscall.Kill(first, syscall.SIGCONT); !errors.Is(err, syscall.ESRCH) {
		y.check(err)
	}

	if y.awaitStarts("app", 2); alive(first) {
		y.t.Error("the new program started beside the old one")
	}
	y.end("app")
	gone, overtaken, last := y.ended(old, model.RunCancelled, 2), y.ended(ids[0], model.RunCancelled, 2), y.ended(ids[1], model.RunSucceeded, 2)
	if overtaken.Cause != "replaced by "+last.ID || last.AdmittedAt.Before(gone.ReleasedAt) {
		y.t.Errorf("the timelines are\n%v\n%v\n%v", gone.Events, overtaken.Events, last.Events)
	}

	again := y.cli("run", "rerun", old, "--detach", "--label", "try=2")
	y.ended(again, model.RunSucceeded, 3)
	if tail := y.cli("run", "logs", again, "--tail", "1"); tail != "app ended" {
		y.t.Errorf("the last line is %q", tail)
	}
	y.contains(y.cli("run", "list", "--label", "try=2"), again)
}
