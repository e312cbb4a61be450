// Package runs holds what the commands do with runs: submit, list and follow them, and copy their logs.
package runs

import (
	"cmp"
	"context"
	"fmt"
	"maps"
	"slices"
	"time"

	"github.com/sparkyard/sparkyard/jobspecs/secrets"
	"github.com/sparkyard/sparkyard/jobspecs/submit"
	"github.com/sparkyard/sparkyard/scheduler/api"
	"github.com/sparkyard/sparkyard/scheduler/cli/login"
	"github.com/sparkyard/sparkyard/scheduler/cli/render"
	"github.com/sparkyard/sparkyard/scheduler/internal/loop"
)

const (
	// exitInterrupted is what shells report for a command that Ctrl-C ended.
	exitInterrupted = 130
	// renewals is how often a lease is renewed in the time that it lasts.
	renewals = 12
	// firstRenewalPause is the time between tries until the first renewal succeeds.
	firstRenewalPause = 250 * time.Millisecond
	// interruptedCallTimeout bounds a call that has to be made although the user has interrupted.
	interruptedCallTimeout = 20 * time.Second
	// interruptedStopLimit bounds the wait for tasks after an interruption. It exceeds the time that a task gets to stop.
	interruptedStopLimit = 45 * time.Second
)

// Submit carries out a spark-submit command line other than a call for help, and
// returns its exit code. When ctx ends, a run that it waits for is cancelled.
func Submit(ctx context.Context, command *submit.Command, console *render.Console) (int, error) {
	if command.Action == submit.Version {
		_, err := fmt.Fprintln(console.Out, "Sparkyard", api.Version())
		return 0, err
	}
	client, err := clientFor(command)
	if err != nil {
		return 0, err
	}
	defer client.Close()
	switch command.Action {
	case submit.Kill:
		run, err := client.CancelRun(ctx, command.Run)
		if err != nil {
			return 0, err
		}
		return 0, render.RunCancelled(console.Out, run)
	case submit.Status:
		run, err := client.Run(ctx, command.Run)
		if err != nil {
			return 0, err
		}
		return 0, render.RunStatus(console.Out, run)
	}

	run, err := start(ctx, client, command, console)
	switch {
	case err != nil && ctx.Err() != nil:
		console.Notef("interrupted: %v", err)
		return exitInterrupted, nil
	case err != nil:
		return 0, err
	case !command.Submission.Attached:
		_, err := fmt.Fprintln(console.Out, run.ID)
		return 0, err
	}
	return runAttached(ctx, client, console, run)
}

// previewOf has the servers check a submission, and shows all warnings.
func previewOf(ctx context.Context, client *api.Client, command *submit.Command, console *render.Console) (api.Preview, error) {
	for _, warning := range command.Warnings {
		console.Notef("warning: %s", warning)
	}
	if command.Verbose {
		describe(console, command)
	}
	preview, err := client.Preview(ctx, command.Submission)
	for _, warning := range preview.Warnings {
		console.Notef("warning: %s", warning)
	}
	return preview, err
}

// start has the submission checked, so that a refusal does not wait for uploads, and then queues it.
func start(ctx context.Context, client *api.Client, command *submit.Command, console *render.Console) (api.Run, error) {
	preview, err := previewOf(ctx, client, command, console)
	if err != nil {
		return api.Run{}, err
	}
	uploads := map[string]api.Upload{}
	for i, resource := range command.Submission.Resources() {
		path, local := command.Local[i]
		if _, sent := uploads[path]; local && !sent {
			if uploads[path], err = uploadFile(ctx, client, console, path); err != nil {
				return api.Run{}, err
			}
		}
		resource.Upload = uploads[path].ID
	}
	if err := ctx.Err(); err != nil {
		return api.Run{}, err
	}

	// An interruption must not cut this call short at once: without its answer,
	// there could be a run with no ID to cancel it by.
	call, stop := context.WithCancel(context.WithoutCancel(ctx))
	defer stop()
	defer context.AfterFunc(ctx, func() { time.AfterFunc(interruptedCallTimeout, stop) })()
	submitted, err := client.Submit(call, command.Submission)
	if err != nil {
		return api.Run{}, err
	}
	for _, warning := range submitted.Warnings {
		if !slices.Contains(preview.Warnings, warning) {
			console.Notef("warning: %s", warning)
		}
	}
	run := submitted.Run
	console.Notef("%s in group %s, on Spark %s: %s", run.ID, run.Group, run.Runtime, render.Shape(run.Shape))
	// An attached client prints the timeline, which says this too.
	if run.Autotune != "" && !run.Attached {
		console.Notef("autotune: %s", run.Autotune)
	}
	return run, nil
}

func describe(console *render.Console, command *submit.Command) {
	conf := secrets.Mask(command.Submission.Conf)
	for _, key := range slices.Sorted(maps.Keys(conf)) {
		console.Notef("setting %s=%s", key, conf[key])
	}
	for i, resource := range command.Submission.Resources() {
		console.Notef("file %s from %s", cmp.Or(resource.Alias, resource.Name), cmp.Or(command.Local[i], secrets.MaskText(resource.URI)))
	}
	console.Notef("arguments of the application: %d", len(command.Submission.Args))
}

// runAttached follows a run to its end: it renews the lease and relays the driver's output.
func runAttached(ctx context.Context, client *api.Client, console *render.Console, run api.Run) (int, error) {
	f := newFollower(client, console, run)
	lease, release := context.WithCancel(ctx)
	defer release()
	if run.Attached {
		go f.renewLease(lease)
	}
	progress := reporter{console: console}
	run, err := f.follow(ctx, progress.report,
		f.driverLogs(api.LogQuery{Stream: api.Stdout}, console.Out), f.driverLogs(api.LogQuery{Stream: api.Stderr}, console.Err))
	if err == nil {
		run, err = f.awaitStop(ctx, run, stopLimit)
	}
	switch {
	case err == nil:
		return reportEnd(console, run), nil
	case ctx.Err() == nil:
		return 0, fmt.Errorf("%w; with no client, an attached run is cancelled when its lease lapses", err)
	}

	call, stop := context.WithTimeout(context.WithoutCancel(ctx), interruptedCallTimeout)
	defer stop()
	if run, err = client.CancelRun(call, f.id); err != nil {
		console.Notef("could not cancel %s: %v; it ends when its lease lapses, or with `sparkyard run cancel %[1]s`", f.id, err)
		return exitInterrupted, nil
	}
	console.Notef("interrupted; %s %s", f.id, outcome(run))
	if _, err := f.awaitStop(context.WithoutCancel(ctx), run, interruptedStopLimit); err != nil {
		console.Notef("could not see the tasks of %s stop: %v", f.id, err)
	}
	return exitInterrupted, nil
}

// renewLease keeps an attached run alive. It ignores failures: the next renewal may succeed, and if none does the run's status says so.
func (f *follower) renewLease(ctx context.Context) {
	// Until the servers have said how long the lease is, it may be short.
	for every := firstRenewalPause; ; {
		call, stop := context.WithTimeout(ctx, api.LeaseTimeout/3)
		lease, _ := f.client.RenewLease(call, f.id)
		stop()
		every = cmp.Or(lease.Timeout/renewals, every)
		if !loop.Sleep(ctx, every) {
			return
		}
	}
}

// clientFor returns a client of the servers that the master URL, or else the environment, names.
func clientFor(c *submit.Command) (*api.Client, error) {
	config, err := api.ConfigFromEnv()
	if err != nil {
		return nil, err
	}
	if len(c.Addrs) > 0 {
		config.Addrs = c.Addrs
	}
	return login.NewClient(config)
}
