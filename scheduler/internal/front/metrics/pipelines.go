package metrics

import (
	"maps"
	"slices"
	"time"

	"github.com/sparkyard/sparkyard/fsm"
	"github.com/sparkyard/sparkyard/fsm/model"
)

const (
	// namedPerGroup bounds the runs of one group that a metric names, so that no user can swamp Prometheus or hide another group's runs.
	namedPerGroup = 10
	// failedFor is how long a failed supervised run is named if it is not submitted again.
	failedFor = 24 * time.Hour
)

// pipelines names the saved applications, and the runs that need someone's attention.
func (c collector) pipelines(out series) {
	state, now := c.service.State(), time.Now()
	for application := range state.Applications() {
		out := out.with("application", application.Name).with("group", application.Group)
		last := lastResult(state, application.Name)
		out.flag("application_failed", "Whether the application's latest run that succeeded or failed is one that failed.", last != nil && last.State == model.RunFailed)
		if last != nil {
			out.put("application_last_end_timestamp_seconds", "When that run ended.", float64(last.EndedAt.Unix()))
		}
	}
	nameRuns(out, state.CrashLoops(now), "group_crash_looping_runs", "The group's runs that are in a crash loop, if it has any.", func(out series, run *model.Run) {
		out.count("run_crash_loop_failures", "The failures in a row of a run that is in a crash loop.", run.Restarts.Streak)
	})
	nameRuns(out, givenUp(state, now), "group_failed_supervised_runs", "The group's supervised runs that have failed and were not submitted again, if it has any.", func(out series, run *model.Run) {
		out.with("cause", string(run.CauseKind)).
			put("supervised_run_failed_timestamp_seconds", "When a supervised run failed that has not been submitted again.", float64(run.EndedAt.Unix()))
	})
}

// nameRuns writes the series of the first runs of each group, and counts all of a group's runs in a metric of its own.
func nameRuns(out series, runs []*model.Run, total, help string, write func(series, *model.Run)) {
	counts := map[string]int{}
	for _, run := range runs {
		if counts[run.Group]++; counts[run.Group] <= namedPerGroup {
			write(out.with("group", run.Group).with("run", run.ID).with("name", run.ShownName()).with("application", run.Application), run)
		}
	}
	for _, group := range slices.Sorted(maps.Keys(counts)) {
		out.with("group", group).count(total, help, counts[group])
	}
}

// lastResult is the newest run of an application that succeeded or failed, or nil.
func lastResult(state *fsm.State, application string) *model.Run {
	for run := range state.ApplicationRuns(application) {
		if run.State == model.RunSucceeded || run.State == model.RunFailed {
			return run
		}
	}
	return nil
}

// givenUp returns, newest first, the supervised runs that failed lately and that no later submission of the same
// owner and name has taken over from.
func givenUp(state *fsm.State, now time.Time) (failed []*model.Run) {
	type key struct{ owner, name string }
	submitted := map[key]time.Time{}
	for run := range state.SupervisedRuns() {
		names := []key{{run.Owner, run.Name}, {run.Owner, run.ShownName()}}
		again := slices.ContainsFunc(names, func(k key) bool { return !submitted[k].Before(run.EndedAt) })
		if run.State == model.RunFailed && now.Sub(run.EndedAt) < failedFor && !again {
			failed = append(failed, run)
		}
		// Runs of one file that their code names differently are different streams.
		if shown := names[1]; now.Sub(run.SubmittedAt) < failedFor && submitted[shown].IsZero() {
			submitted[shown] = run.SubmittedAt
		}
	}
	return failed
}
