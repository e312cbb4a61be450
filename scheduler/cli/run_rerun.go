package cli

import (
	"github.com/spf13/cobra"

	"github.com/sparkyard/sparkyard/jobspecs/submit"
	"github.com/sparkyard/sparkyard/scheduler/cli/runs"
)

func runRerun() *cobra.Command {
	return &cobra.Command{
		Use:   "rerun ID [OPTIONS] [-- ARGS...]",
		Short: "Submit a finished run of yours again, with any options changed",
		Long: `Submit a finished run again, with the files, settings and arguments that you gave it. The options are
those of "sparkyard submit", and replace the run's own. So do arguments after "--". Like submit, the
command relays the driver's output and exits with the driver's code, unless you add --detach.`,
		Example: `  sparkyard run rerun run-7
  sparkyard run rerun run-7 --executor-memory 8g --detach
  sparkyard run rerun run-7 -- --date 2030-01-31`,
		DisableFlagParsing:    true,
		DisableFlagsInUseLine: true,
		RunE: func(cmd *cobra.Command, args []string) error {
			command, err := submit.ParseRerun(args)
			if err != nil {
				return err
			}
			if command.Action == submit.Help {
				return cmd.Help()
			}
			return exit(runs.Submit(cmd.Context(), command, console(cmd)))
		},
	}
}
