package cli

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"reflect"

	"github.com/spf13/cobra"

	"github.com/sparkyard/sparkyard/fsm/model"
	"github.com/sparkyard/sparkyard/scheduler/api"
	"github.com/sparkyard/sparkyard/scheduler/cli/render"
	"github.com/sparkyard/sparkyard/scheduler/cli/runs"
)

// runAction is something that can be done to runs, named by their IDs or by filters.
type runAction struct {
	// filter and states are the runs that it applies to.
	filter api.RunFilter
	states []model.RunState
	many   func(*api.Client, context.Context, []string) ([]api.ItemResult, error)
	// one, if set, serves a single ID, and gives the whole run for show to write.
	one  func(*api.Client, context.Context, string) (api.Run, error)
	show func(io.Writer, api.Run) error
}

func runCancel() *cobra.Command {
	return actOnRuns(&cobra.Command{
		Use:     "cancel ID...",
		Short:   "Cancel runs; a finished one stays as it is",
		Example: "  sparkyard run cancel run-7 run-8\n  sparkyard run cancel --group etl --state queued --yes",
	}, runAction{
		// Queued runs go first, or they would start in the room that the others leave.
		states: []model.RunState{model.RunQueued, model.RunInitializing, model.RunRunning},
		many:   (*api.Client).CancelRuns, one: (*api.Client).CancelRun, show: render.RunCancelled,
	})
}

func runRelease() *cobra.Command {
	return actOnRuns(&cobra.Command{
		Use:     "release ID...",
		Short:   "Let runs start that have been held since a restore",
		Example: "  sparkyard run release run-7\n  sparkyard run release --group etl --yes",
	}, runAction{
		filter: api.RunFilter{Held: true}, states: []model.RunState{model.RunQueued},
		many: (*api.Client).ReleaseRuns, one: (*api.Client).ReleaseRun, show: render.RunReleased,
	})
}

func runDelete() *cobra.Command {
	return actOnRuns(&cobra.Command{
		Use:     "delete ID...",
		Short:   "Delete finished runs and their logs",
		Example: "  sparkyard run delete run-7\n  sparkyard run delete --state cancelled --yes",
	}, runAction{states: []model.RunState{model.RunSucceeded, model.RunFailed, model.RunCancelled}, many: (*api.Client).DeleteRuns})
}

func actOnRuns(cmd *cobra.Command, action runAction) *cobra.Command {
	var filter api.RunFilter
	cmd.Flags().StringVar((*string)(&filter.State), "state", "", "in place of IDs: the runs in this state")
	cmd.Flags().StringVar(&filter.Group, "group", "", "in place of IDs: the runs of this group")
	cmd.Flags().StringVar(&filter.Owner, "owner", "", "in place of IDs: the runs of this user")
	cmd.Flags().BoolVar(&filter.Held, "held", false, "in place of IDs: the runs that wait for a decision since a restore")
	yes := cmd.Flags().Bool("yes", false, "act on the runs that the filters match; without it, they are only counted")
	asJSON := cmd.Flags().Bool("json", false, "print JSON")
	cmd.Args = func(_ *cobra.Command, ids []string) error {
		if (len(ids) == 0) == reflect.ValueOf(filter).IsZero() {
			return errors.New("give either the IDs of runs, or filters such as --group")
		}
		return nil
	}
	cmd.RunE = withClient(func(cmd *cobra.Command, client *api.Client, ids []string) (err error) {
		switch {
		case len(ids) == 1 && action.one != nil:
			run, err := action.one(client, cmd.Context(), ids[0])
			if err != nil {
				return err
			}
			if *asJSON {
				return printJSON(cmd.OutOrStdout(), run)
			}
			return action.show(cmd.OutOrStdout(), run)
		case len(ids) == 0:
			filter.Held = filter.Held || action.filter.Held
			if ids, err = runs.Select(cmd.Context(), client, filter, action.states); err != nil {
				return err
			}
			if len(ids) == 0 {
				console(cmd).Notef("no run matches")
			} else if !*yes {
				return fmt.Errorf("this would %s %s; add --yes to go ahead", cmd.Name(), model.Plural(len(ids), "run"))
			}
		}
		results, err := action.many(client, cmd.Context(), ids)
		return cmp.Or(err, reportResults(cmd, *asJSON, results))
	})
	return cmd
}

// reportResults prints what became of each item, and fails if any was refused.
func reportResults(cmd *cobra.Command, asJSON bool, results []api.ItemResult) (err error) {
	if asJSON {
		err = printJSON(cmd.OutOrStdout(), results)
	} else {
		err = render.ItemResults(console(cmd), results)
	}
	refused := 0
	for _, result := range results {
		if result.Error != "" {
			refused++
		}
	}
	if refused > 0 {
		return fmt.Errorf("refused: %d of %d", refused, len(results))
	}
	return err
}
