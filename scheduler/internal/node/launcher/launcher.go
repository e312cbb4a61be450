// Package launcher is the process that every Nomad task of a run starts with. It
// claims its task, fetches the run's files, starts Spark, ships its output and
// reports how it ended.
package launcher

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"log/slog"
	"net/http"
	"os"
	"path/filepath"
	"runtime"
	"runtime/debug"
	"strings"
	"time"

	"github.com/sparkyard/sparkyard/fsm/model"
	"github.com/sparkyard/sparkyard/scheduler/api"
	"github.com/sparkyard/sparkyard/scheduler/internal/node/launcher/cause"
	"github.com/sparkyard/sparkyard/scheduler/internal/node/launcher/command"
	"github.com/sparkyard/sparkyard/scheduler/internal/node/launcher/process"
	"github.com/sparkyard/sparkyard/scheduler/internal/node/protocol"
)

// Config is what a launcher starts from.
type Config struct {
	// Servers has no token: the launcher gets one by claiming its task.
	Servers api.Config
	// Environ is the environment that Nomad gave the task.
	Environ []string
	// Join is the path of the program of a job that a user registered, if this is one.
	Join string
	// Stdout and Stderr get a copy of the process's output.
	Stdout, Stderr io.Writer
	Timing         Timing
}

// Timing bounds the launcher's waits.
type Timing struct {
	// Claim is how long a claim is retried while the servers are unreachable or have no room. Download is the same for
	// fetching an uploaded file.
	Claim, Download time.Duration
	// Rehearsal is how long a slot may take to warm up, and Yield for how much of that it may pause for other tasks.
	// StopRehearsal is how long a run that takes the slot meanwhile waits for it to stop, before it starts cold.
	Rehearsal, Yield, StopRehearsal time.Duration
	// Poll is the longest that the servers may wait before they answer a heartbeat.
	Poll time.Duration
	// Grace is the time between asking a process to end and killing it.
	Grace time.Duration
	// StopNotice is how long a failed executor waits to learn whether the scheduler had asked it to stop.
	StopNotice time.Duration
	// Return is how long an executor whose SparkContext has stopped may take to become an idle slot.
	Return time.Duration
	// Report is how long sending the logs and the outcome is retried.
	Report time.Duration
	// Signalled is all the time that is left after a signal, Grace included.
	Signalled time.Duration
}

// DefaultTiming fits in the 30 s that Nomad leaves between its signal and SIGKILL.
func DefaultTiming() Timing {
	return Timing{
		Claim: 10 * time.Minute, Download: 10 * time.Minute, Poll: 10 * time.Second,
		Rehearsal: 20 * time.Minute, Yield: 30 * time.Second, StopRehearsal: time.Minute, Return: model.ReturnTimeout,
		Grace: 15 * time.Second, StopNotice: 2 * time.Second, Report: 24 * time.Hour, Signalled: 27 * time.Second,
	}
}

// TuneRuntime sets up the Go runtime for a process that is only a launcher. A worker has one for each task and
// they mostly wait, so more threads and an early garbage collection would only slow each start.
func TuneRuntime() {
	runtime.GOMAXPROCS(1)
	debug.SetGCPercent(200)
}

// Run carries out a task and returns the code to exit with. The end of ctx stands
// for Nomad's signal to stop. An error means that the task was not claimed.
//
// Run takes over the program's child processes, as package process describes.
func Run(ctx context.Context, config Config) (int, error) {
	environ := map[string]string{}
	for _, variable := range config.Environ {
		name, value, _ := strings.Cut(variable, "=")
		environ[name] = value
	}
	if environ["NOMAD_TASK_DIR"] == "" || environ["NOMAD_SECRETS_DIR"] == "" {
		return 0, errors.New("launch runs only as a Nomad task; to run an application, use `sparkyard submit`")
	}
	dirs := command.NewDirs(environ["NOMAD_TASK_DIR"], environ["NOMAD_SECRETS_DIR"])
	client, err := api.New(config.Servers)
	if err != nil {
		return 0, err
	}
	defer client.Close()
	job, err := readJob(config.Join)
	if err != nil {
		return 0, err
	}
	claimer := newClaimer(client, filepath.Join(dirs.Secrets, identityFile), job, config)

	// Calls to the servers may go on for a short time after Nomad's signal, to deliver the logs and the outcome.
	calls, cancelCalls := context.WithCancel(context.WithoutCancel(ctx))
	defer cancelCalls()
	defer context.AfterFunc(ctx, func() { time.AfterFunc(config.Timing.Signalled, cancelCalls) })()
	var mounts []byte
	if dirs.Isolated() {
		// Any other task would read the mounts of every task on its worker, and needs none.
		mounts, _ = os.ReadFile("/proc/self/mountinfo")
	}
	t := &task{
		Task:   command.Task{Dirs: dirs, Environ: environ, Mounts: string(mounts), OOMCounter: process.OOMCounter(), Servers: client.Config().Addrs},
		config: config,
		job:    job,
		client: client,
		log:    slog.New(slog.NewTextHandler(config.Stderr, nil)),
	}
	defer t.releaseScratch()
	if err := t.probe(ctx); err != nil {
		return 0, err
	}
	ending, err := t.serve(ctx, calls, claimer)
	for err == nil && ending.Nonce != "" {
		t.report(calls, cancelCalls, ending)
		t.forgetRun()
		claimer.join.Nonce = ending.Nonce
		ending, err = t.serve(ctx, calls, claimer)
	}
	t.killSlot()
	if err != nil {
		t.clean()
		if t.reuse.used != nil && api.Status(err) == http.StatusGone {
			// The servers did not take the slot back, which is no failure.
			return 0, nil
		}
		return 0, err
	}
	cleaned := make(chan struct{})
	go func() {
		defer close(cleaned)
		t.clean()
	}()
	t.report(calls, cancelCalls, ending)
	<-cleaned
	return exitCode(ending.Outcome), nil
}

// serve claims the task and carries it out. A slot claims twice: as itself, and
// as the task of the run that takes it.
func (t *task) serve(ctx, calls context.Context, claimer *claimer) (protocol.Ending, error) {
	for {
		claimed, sent, err := claimer.claim(ctx)
		if err != nil {
			return protocol.Ending{}, err
		}
		t.client, t.Token = t.client.WithToken(claimed.Token), claimed.Token
		t.heartbeats = startHeartbeats(ctx, calls, t.client, t.config.Timing.Poll, t.log, claimed, sent)
		if claimed.Rehearsal == nil {
			return t.ending(t.run(calls, claimed.Assignment)), nil
		}
		if outcome, taken := t.runSlot(*claimed.Rehearsal); !taken {
			return protocol.Ending{Outcome: outcome}, nil
		}
	}
}

// clean removes the task's files, which Nomad would keep until it collects the allocation.
func (t *task) clean() {
	for _, dir := range t.Dirs.Disposable() {
		_ = os.RemoveAll(dir)
	}
}

// report sends the rest of the logs and then the ending. If that takes too long, it ends all calls with cancel.
func (t *task) report(ctx context.Context, cancel context.CancelFunc, ending protocol.Ending) {
	defer time.AfterFunc(t.config.Timing.Report, cancel).Stop()
	if ending.Failed() {
		t.log.Error("the task failed", "cause", ending.Cause)
	}
	t.endEvents()
	if t.output != nil {
		if err := t.output.finish(); err != nil && api.Status(err) != http.StatusGone {
			t.log.Error("the servers do not have all of the logs", "error", err)
		}
	}
	// A task whose process never started has used nothing.
	ending.Used = cmp.Or(t.heartbeats.meter.Load().Use(), &model.TaskUse{Final: true})
	err := retry(ctx, func() error { return protocol.ReportEnding(ctx, t.client, ending) })
	if err != nil && api.Status(err) != http.StatusGone {
		t.log.Error("the servers were not told how the task ended", "error", err)
	}
}

// exitCode makes Nomad's view of the task agree with the outcome.
func exitCode(outcome model.Outcome) int {
	switch {
	case !outcome.Failed():
		return 0
	case outcome.ExitCode != nil && *outcome.ExitCode != 0:
		return *outcome.ExitCode
	}
	return 1
}

// stopReason says why a task has to end while its process still runs.
type stopReason struct {
	kind model.CauseKind
	text string
	// now says that the process is killed at once, with no grace period.
	now bool
	// gone says that the servers no longer know the task by its token.
	gone bool
}

func (s *stopReason) Error() string { return s.text }

// stopReasonOf says why the context of the heartbeats ended.
func stopReasonOf(ctx context.Context) *stopReason {
	if s, ok := errors.AsType[*stopReason](context.Cause(ctx)); ok {
		return s
	}
	return &stopReason{kind: model.CauseStopped, text: fmt.Sprintf("stopped from Nomad (%v): its job or allocation was stopped, or its node drained", context.Cause(ctx))}
}

func (s *stopReason) outcome() model.Outcome { return cause.Failure(s.kind, s.text) }
