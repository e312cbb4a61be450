package cli

import (
	"errors"
	"strconv"
	"time"

	"github.com/spf13/cobra"

	"github.com/sparkyard/sparkyard/scheduler/api"
	"github.com/sparkyard/sparkyard/scheduler/cli/render"
	"github.com/sparkyard/sparkyard/scheduler/cli/runs"
)

func init() {
	root.AddCommand(family(
		&cobra.Command{Use: "run", Short: "List, watch and cancel runs", Example: "  sparkyard run list\n  sparkyard run status run-7"},
		runList(), runRerun(), runWait(), runLogs(), runUI(), runExport(),
		byName(&cobra.Command{
			Use:     "status ID",
			Short:   "Show a run's state, size, timeline and tasks",
			Example: "  sparkyard run status run-7\n  sparkyard run status run-7 --json    # with its Spark settings",
		}, (*api.Client).Run, render.RunStatus),
		byName(&cobra.Command{
			Use:     "explain ID",
			Short:   "Say why a run waits, and who holds the capacity",
			Example: "  sparkyard run explain run-7",
		}, (*api.Client).ExplainRun, render.RunExplanation),
		byName(&cobra.Command{
			Use:     "advise ID",
			Short:   "Say what is wrong with a run's sizes, and which flags to change",
			Example: "  sparkyard run advise run-7",
		}, (*api.Client).Advise, render.RunAdvice),
		runCancel(), runRelease(), runDelete(),
	))
}

func runList() *cobra.Command {
	cmd := &cobra.Command{
		Use:     "list",
		Short:   "List the runs that you may see, newest first",
		Example: "  sparkyard run list --state queued --group etl\n  sparkyard run list --name revenue --label team=risk --since 7d\n  sparkyard run list --limit 0 --json",
		Args:    cobra.NoArgs,
	}
	var filter api.RunFilter
	cmd.Flags().StringVar((*string)(&filter.State), "state", "", "only runs in this state")
	cmd.Flags().StringVar(&filter.Group, "group", "", "only runs of this group")
	cmd.Flags().StringVar(&filter.Owner, "owner", "", "only runs of this user")
	cmd.Flags().StringVar(&filter.Name, "name", "", "only runs whose name holds this text, in either case")
	cmd.Flags().StringArrayVar(&filter.Labels, "label", nil, "only runs with this label, as `NAME=VALUE` or NAME; may be repeated")
	cmd.Flags().Func("since", "only runs submitted since this `time`: a duration such as 24h, a day in UTC, or RFC 3339", func(text string) (err error) {
		filter.Since, err = runs.ParseSince(text, time.Now())
		return err
	})
	cmd.Flags().BoolVar(&filter.Held, "held", false, "only runs that wait for a decision since a restore")
	limit := cmd.Flags().Uint32("limit", 100, "most runs to list; 0 is all")
	return reading(cmd, func(cmd *cobra.Command, client *api.Client, _ []string) ([]api.Run, error) {
		filter.Limit = int(*limit)
		return runs.List(cmd.Context(), client, filter)
	}, render.RunList)
}

func runWait() *cobra.Command {
	cmd := &cobra.Command{
		Use:     "wait ID",
		Short:   "Wait for a run to end, and exit with its driver's code",
		Example: `  sparkyard run wait "$(sparkyard submit --detach app.py)"`,
		Args:    cobra.ExactArgs(1),
	}
	asJSON := cmd.Flags().Bool("json", false, "print the finished run as JSON")
	cmd.RunE = withClient(func(cmd *cobra.Command, client *api.Client, args []string) error {
		run, code, err := runs.Wait(cmd.Context(), client, console(cmd), args[0])
		if err == nil && *asJSON {
			err = printJSON(cmd.OutOrStdout(), run)
		}
		return exit(code, err)
	})
	return cmd
}

func runLogs() *cobra.Command {
	cmd := &cobra.Command{
		Use:     "logs ID",
		Short:   "Print the output of a run's driver, or of an executor",
		Example: "  sparkyard run logs run-7 --follow\n  sparkyard run logs run-7 --executor 2 --stderr --tail 50",
		Args:    cobra.ExactArgs(1),
	}
	var options runs.LogOptions
	cmd.Flags().BoolVarP(&options.Follow, "follow", "f", false, "keep printing until the end")
	cmd.Flags().BoolVar(&options.Stderr, "stderr", false, "print stderr, which holds Spark's own log, in place of stdout")
	cmd.Flags().BoolVar(&options.JSON, "json", false, "print the log as one JSON object")
	cmd.Flags().Uint32Var(&options.Executor, "executor", 0, "print the log of this executor")
	cmd.Flags().Uint32Var(&options.Attempt, "attempt", 0, "print the driver's log of this attempt, not the latest")
	cmd.Flags().Func("tail", "begin with this `number` of last lines", func(text string) error {
		lines, err := strconv.ParseUint(text, 10, 31)
		if err != nil {
			return errors.New("want a number of lines, from 0")
		}
		options.Tail = new(int(lines))
		return nil
	})
	cmd.MarkFlagsMutuallyExclusive("executor", "attempt")
	cmd.RunE = withClient(func(cmd *cobra.Command, client *api.Client, args []string) error {
		return exit(runs.Logs(cmd.Context(), client, console(cmd), args[0], options))
	})
	return cmd
}
