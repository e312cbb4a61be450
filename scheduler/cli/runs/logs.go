package runs

import (
	"cmp"
	"context"
	"encoding/json"
	"fmt"
	"io"
	"net/http"
	"slices"
	"strings"
	"time"

	"github.com/sparkyard/sparkyard/fsm/model"
	"github.com/sparkyard/sparkyard/scheduler/api"
	"github.com/sparkyard/sparkyard/scheduler/cli/render"
	"github.com/sparkyard/sparkyard/scheduler/internal/loop"
)

const (
	logWait = 10 * time.Second
	// logGrace is how long a task that should be over may stay silent before its
	// log is taken as complete. It exceeds the time that a task gets to stop.
	logGrace = time.Minute
)

// LogOptions pick one of a run's logs.
type LogOptions struct {
	// Executor is an executor's number and Attempt a driver's. With neither, the
	// log is the latest driver's, and Follow carries on into later attempts.
	Executor, Attempt uint32
	Stderr, Follow    bool
	// Tail, if set, leaves out all but so many last lines of what there is now.
	Tail *int
	// JSON gathers the log, and writes it as the text of one object.
	JSON bool
}

// Logs writes a log to the console's Out, and returns an exit code.
func Logs(ctx context.Context, client *api.Client, console *render.Console, id string, o LogOptions) (int, error) {
	err := formatLog(ctx, client, console, id, o)
	if err != nil && ctx.Err() != nil {
		return exitInterrupted, nil
	}
	return 0, err
}

func formatLog(ctx context.Context, client *api.Client, console *render.Console, id string, o LogOptions) error {
	stream := api.Stdout
	if o.Stderr {
		stream = api.Stderr
	}
	if !o.JSON {
		return writeLog(ctx, client, console, id, stream, o)
	}
	var text strings.Builder
	if err := writeLog(ctx, client, &render.Console{Out: &text, Err: console.Err}, id, stream, o); err != nil {
		return err
	}
	return json.NewEncoder(console.Out).Encode(map[string]string{"id": id, "stream": string(stream), "text": text.String()})
}

func writeLog(ctx context.Context, client *api.Client, console *render.Console, id string, stream api.Stream, o LogOptions) error {
	query := api.LogQuery{Stream: stream, Tail: o.Tail}
	run, err := client.Run(ctx, id)
	switch {
	case err != nil:
		return err
	case int(o.Executor) > run.LastExecutor:
		return fmt.Errorf("%s has no executor %d; it has had %d", id, o.Executor, run.LastExecutor)
	case o.Executor > 0:
		query.Task = model.TaskName(model.RoleExecutor, int(o.Executor))
	case run.Mode == model.ModeClient:
		return fmt.Errorf("the driver of %s ran in client mode and wrote to its own terminal; for an executor's log, add --executor N", id)
	case int(o.Attempt) > run.Attempt:
		return fmt.Errorf("%s has no attempt %d; it has had %d", id, o.Attempt, run.Attempt)
	case o.Attempt > 0:
		query.Task = model.TaskName(model.RoleDriver, int(o.Attempt))
	case run.Attempt == 0 && (!o.Follow || run.State.Terminal()):
		console.Notef("%s has no output: it is %s, and no driver has started", id, run.State)
		return nil
	case run.Attempt == 0:
		query.Tail = nil // All of the log is yet to come.
	}

	f := newFollower(client, console, run)
	switch {
	case !o.Follow:
		_, err = client.CopyLog(ctx, console.Out, id, query, false)
	case query.Task != "":
		err = f.copyLog(ctx, query, console.Out, func() bool { return true }, 0)
	default:
		_, err = f.follow(ctx, func(api.Run) {}, f.driverLogs(query, console.Out))
	}
	if err == nil && o.Executor > 0 {
		noteIfLogless(ctx, client, console, id, query.Task)
	}
	return err
}

// noteIfLogless explains the empty log of an executor that was only reserved, or has not started yet.
func noteIfLogless(ctx context.Context, client *api.Client, console *render.Console, id, task string) {
	tasks, err := client.LogTasks(ctx, id)
	if err == nil && len(tasks) < api.MaxLogTasks && !slices.Contains(tasks, task) {
		console.Notef("%s of %s has no log: it has not started, or wrote nothing. These have one: %s", task, id, cmp.Or(strings.Join(tasks, ", "), "none"))
	}
}

// driverLogs returns a reader that copies the query's stream of the present attempt, and of each one after it.
// The query's Tail is for the present attempt alone.
func (f *follower) driverLogs(query api.LogQuery, to io.Writer) func(context.Context) error {
	first := max(1, f.run.Load().Attempt)
	return func(ctx context.Context) error {
		for attempt := first; ; {
			run := f.run.Load()
			if run.Attempt < attempt {
				if run.State.Terminal() {
					return nil
				}
				select {
				case <-ctx.Done():
					return ctx.Err()
				case <-run.stale:
					continue
				}
			}
			over := func() bool { run := f.run.Load(); return run.Attempt > attempt || run.State.Terminal() }
			query.Task = model.TaskName(model.RoleDriver, attempt)
			if err := f.copyLog(ctx, query, to, over, logGrace); err != nil {
				return err
			}
			attempt, query.Tail = attempt+1, nil
		}
	}
}

// copyLog copies a log until its task ends. Once over reports true, a missing log
// is an empty one, and silence for as long as a grace above zero is the end.
func (f *follower) copyLog(ctx context.Context, query api.LogQuery, to io.Writer, over func() bool, grace time.Duration) error {
	query.Wait = logWait
	for lastActive := time.Now(); ; {
		wasOver := over()
		chunk, err := retry(ctx, f, func() (api.LogChunk, error) { return f.client.ReadLog(ctx, f.id, query) })
		missing := api.Status(err) == http.StatusNotFound
		switch {
		case missing && wasOver:
			return nil
		case err != nil && !missing:
			return err
		}
		if err := f.console.Print(to, chunk.Data); err != nil {
			return fmt.Errorf("writing the %s of %s: %w", query.Stream, f.id, err)
		}
		query.Advance(chunk)
		if len(chunk.Data) > 0 || !wasOver {
			lastActive = time.Now()
		}
		switch {
		case chunk.Done && chunk.Missing != "":
			f.console.Notef("%v: %s", api.ErrLogMissing, chunk.Missing)
			return nil
		case chunk.Done:
			return nil
		case grace > 0 && time.Since(lastActive) > grace:
			f.console.Notef("%s never reported its end, so its %s may be cut short", query.Task, query.Stream)
			return nil
		case len(chunk.Data) == 0:
			if !loop.Sleep(ctx, retryPause) {
				return ctx.Err()
			}
		}
	}
}
