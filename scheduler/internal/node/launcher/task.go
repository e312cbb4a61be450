package launcher

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"log/slog"
	"net"
	"os"
	"path/filepath"
	"runtime"
	"syscall"
	"time"

	"github.com/sparkyard/sparkyard/fsm/model"
	"github.com/sparkyard/sparkyard/scheduler/api"
	"github.com/sparkyard/sparkyard/scheduler/internal/node/launcher/cause"
	"github.com/sparkyard/sparkyard/scheduler/internal/node/launcher/command"
	"github.com/sparkyard/sparkyard/scheduler/internal/node/launcher/meter"
	"github.com/sparkyard/sparkyard/scheduler/internal/node/launcher/process"
	"github.com/sparkyard/sparkyard/scheduler/internal/node/launcher/stage"
	"github.com/sparkyard/sparkyard/scheduler/internal/node/protocol"
	"github.com/sparkyard/sparkyard/scheduler/internal/node/scratch"
)

// task is a claimed task, from its assignment to its outcome.
type task struct {
	command.Task
	config     Config
	job        api.Program
	client     *api.Client
	log        *slog.Logger
	heartbeats *heartbeats
	output     *output
	// finishEvents is set while an event log is being sent.
	finishEvents func() error
	// driver is the SparkContext that an executor was started for.
	driver model.Driver
	// slot is set while the launcher holds rehearsed processes.
	slot  *slot
	reuse reuse
	// early is set while an executor's JVM waits for its driver.
	early *earlyJVM
	// scratch holds the task's folder on each of the worker's scratch disks.
	scratch []scratch.Folder
	// ports are those on which the launcher takes TLS for a driver.
	ports []net.Listener
}

// run prepares and runs the task, and returns once its process has exited or has failed to start.
func (t *task) run(calls context.Context, assignment *protocol.Assignment) model.Outcome {
	ctx := t.heartbeats.ctx
	var exit process.Exit
	var stopped bool
	var unstarted func() bool
	defer t.dropEarly()
	wanted, cancel := t.untilReturning()
	defer cancel()
	launch, err := t.prepare(wanted, calls, assignment)
	if err == nil {
		defer t.closePorts()
		err = t.servePorts()
	}
	if err == nil {
		unstarted = t.markStart(launch)
		defer t.guardDisks()()
		exit, stopped, err = t.execute(ctx, launch, t.output.stdout)
	}
	var outcome model.Outcome
	var termination cause.Termination
	switch {
	case stopped:
		outcome = stopReasonOf(ctx).outcome()
		outcome.ExitCode = &exit.Code
	case err != nil && ctx.Err() != nil:
		outcome = stopReasonOf(ctx).outcome()
	case err != nil && wanted.Err() != nil:
		// The run has no more use for this executor.
	case err != nil:
		outcome = cause.Launch(errors.New(t.mask(err.Error())))
		if t.output != nil {
			_, _ = fmt.Fprintln(t.output.stderr, "sparkyard:", outcome.Cause)
		}
	default:
		t.output.stderr.Flush()
		termination = cause.Termination{
			Exit: exit, Role: t.Role, Number: t.Number, Spec: t.Spec, Stderr: &t.output.stderr.causes,
			DiskFull: errors.Is(errors.Join(t.output.stdout.spool.Err(), t.output.stderr.spool.Err()), syscall.ENOSPC),
		}
		outcome = termination.Outcome()
		outcome.Unstarted = unstarted()
	}
	if t.Role == model.RoleExecutor && t.stoppedOnPurpose(calls, outcome, termination) {
		return model.Outcome{ExitCode: outcome.ExitCode}
	}
	return outcome
}

// stoppedOnPurpose reports whether an executor that seems to have failed was in fact being stopped. It may see its
// driver stop, or get Nomad's signal, before a heartbeat says so.
func (t *task) stoppedOnPurpose(ctx context.Context, outcome model.Outcome, termination cause.Termination) bool {
	if outcome.Kind != model.CauseExit && outcome.Kind != model.CauseStopped && outcome.Kind != model.CauseLost {
		return false
	}
	if termination.LostDriver() {
		return true
	}
	ctx, cancel := context.WithTimeout(ctx, t.config.Timing.StopNotice)
	defer cancel()
	_, leaving := t.heartbeats.await(ctx, func(status protocol.TaskStatus) bool {
		return status.State == model.TaskStopping || status.State == model.TaskDraining ||
			(t.driver.URL != "" && (status.Driver.URL != t.driver.URL || status.Driver.AppID != t.driver.AppID))
	})
	return leaving
}

// prepare does all that comes before the process starts.
func (t *task) prepare(ctx, calls context.Context, assignment *protocol.Assignment) (launch command.Launch, err error) {
	if assignment == nil {
		if assignment, err = t.awaitAdmission(ctx); err != nil {
			return launch, err
		}
	}
	t.Assignment = *assignment
	t.adoptForReuse(ctx)
	if t.Lease > 0 {
		t.heartbeats.enforceLease(calls, t.Lease)
	}
	if err := cmp.Or(t.makeDirs(), t.inspectImage()); err != nil {
		return launch, err
	}
	// The worker's settings come before the output, so that their secrets are masked there.
	var printed bytes.Buffer
	workerErr := t.applyWorkerConfig(ctx, &printed)
	if t.output, err = t.openOutput(calls); err != nil {
		return launch, err
	}
	if _, _ = printed.WriteTo(t.output.stderr); workerErr != nil {
		return launch, workerErr
	}
	if err := t.startEvents(ctx, calls); err != nil {
		return launch, err
	}
	if len(t.Spec.Archives) > 1 {
		// TuneRuntime allows one thread, which is too few to unpack several archives at once.
		runtime.SetDefaultGOMAXPROCS()
	}
	stager := stage.Stager{
		Work: t.Dirs.Work, Downloads: t.Dirs.Downloads, Embedded: filepath.Join(t.Environ["NOMAD_TASK_DIR"], "files"),
		Job: t.job, Download: t.download, Hadoop: t.hadoopCopy,
	}
	if t.Role == model.RoleExecutor {
		if err := stager.Executor(ctx, t.Spec.Program); err != nil {
			return launch, err
		}
		t.startEarly()
		status, up := t.heartbeats.await(ctx, func(status protocol.TaskStatus) bool { return status.Driver.URL != "" })
		if !up {
			return launch, ctx.Err()
		}
		t.driver = status.Driver
		if err := t.adoptDriverSettings(ctx, &stager); err != nil {
			return launch, err
		}
		return t.Executor(t.driver)
	}
	staged, err := stager.Driver(ctx, t.Spec.Program)
	switch {
	case err != nil:
		return launch, err
	case t.Spec.Plain:
		return t.Plain(staged)
	}
	return t.Driver(staged)
}

func (t *task) makeDirs() error {
	if err := t.takeScratch(); err != nil {
		return err
	}
	for _, dir := range append(t.Dirs.Disposable(), t.Dirs.Logs) {
		if err := os.MkdirAll(dir, 0o700); err != nil {
			return err
		}
	}
	return nil
}

func (t *task) awaitAdmission(ctx context.Context) (*protocol.Assignment, error) {
	t.log.Info("waiting for admission")
	t.heartbeats.await(ctx, func(status protocol.TaskStatus) bool { return status.State == model.TaskRunning })
	var assignment protocol.Assignment
	err := retry(ctx, func() (err error) {
		assignment, err = protocol.TaskAssignment(ctx, t.client)
		return err
	})
	return &assignment, err
}

// download bounds its retries, not the transfer, which may rightly take longer.
func (t *task) download(ctx context.Context, id string, to *os.File) error {
	retries, cancel := context.WithTimeout(ctx, t.config.Timing.Download)
	defer cancel()
	return retry(retries, func() error { return protocol.DownloadUpload(ctx, t.client, id, to) })
}

func (t *task) hadoopCopy(ctx context.Context, uris []string, dir string) error {
	launch, err := t.HadoopCopy(uris, dir)
	if err != nil {
		return err
	}
	launch.Helper = true
	exit, _, err := t.execute(ctx, launch, t.output.stderr)
	if err == nil && exit.Code != 0 {
		return fmt.Errorf("copying with Hadoop failed: %s", cause.Summary(t.output.stderr.spool.Tail()))
	}
	return err
}

// execute runs a process to its end, and reports whether the end of ctx brought that about.
func (t *task) execute(ctx context.Context, launch command.Launch, stdout io.Writer) (exit process.Exit, stopped bool, err error) {
	defer uninstall(launch)
	if err := install(&launch); err != nil {
		return exit, false, err
	}
	if err := ctx.Err(); err != nil {
		return exit, false, err
	}
	if !launch.Helper {
		// This comes before the watchdog, since it costs less while the launcher has no child.
		measure := meter.Start(t.Dirs.GCLog(), process.Childless)
		t.heartbeats.meter.Store(measure)
		defer measure.Finish()
	}
	if t.Lease > 0 && !launch.Helper {
		stopWatchdog, err := process.StartWatchdog(t.heartbeats.watchdogDeadline)
		if err != nil {
			return exit, false, fmt.Errorf("starting the lease's watchdog: %w", err)
		}
		defer stopWatchdog()
	}
	child := t.continueEarly(launch, stdout)
	if child == nil {
		child, err = t.start(launch, stdout)
	}
	if err != nil {
		return exit, false, fmt.Errorf("starting the %s: %w", t.Role, err)
	}
	select {
	case <-t.reuse.finished:
		return exit, false, nil
	case <-child.Exited():
		// If the launcher was frozen, the watchdog may have ended the child.
		lapsed := t.heartbeats.stopIfLapsed()
		exit = child.Wait()
		return exit, lapsed && exit.Signal == syscall.SIGKILL, nil
	case <-ctx.Done():
	}
	if !stopReasonOf(ctx).now {
		// A driver's Python gets the signal too, so that it can clean up. An executor's Python workers do not, or Spark
		// would count their tasks as failed.
		child.Terminate(t.Role == model.RoleDriver)
		select {
		case <-child.Exited():
		case <-t.heartbeats.lapsed:
		case <-time.After(t.config.Timing.Grace):
		}
	}
	child.Kill()
	return child.Wait(), true, nil
}
