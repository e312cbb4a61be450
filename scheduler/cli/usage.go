package cli

import (
	"fmt"
	"io"

	"github.com/spf13/cobra"

	"github.com/sparkyard/sparkyard/scheduler/api"
	"github.com/sparkyard/sparkyard/scheduler/cli/render"
)

func init() {
	cmd := &cobra.Command{
		Use:   "usage",
		Short: "Report CU-seconds by group, user and label, for chargeback",
		Long: `Report the CU-seconds that runs booked in a period, and apart from them the idle time
of pools. Days are those of UTC, and --from and --to are both included. An admin sees
everything; others see their own runs and pools, and the groups that they may view.

The groups and pipelines that booked the most without using it are ranked at the end.`,
		Example: `  sparkyard usage                       # this month so far, by group
  sparkyard usage --from 2030-01-01 --to 2030-01-15 --by group,user,label
  sparkyard usage --from 2030-01 --to 2030-01 --by label:team --format csv >january.csv`,
		Args: cobra.NoArgs,
	}
	var query api.UsageQuery
	flags := cmd.Flags()
	flags.StringVar(&query.From, "from", "", "the first `day` or month (default: the start of the month of --to)")
	flags.StringVar(&query.To, "to", "", "the last `day` or month (default: today)")
	flags.StringSliceVar(&query.By, "by", []string{api.ByGroup}, "split by a `list` of group, user, label (all of a run's labels) and label:NAME")
	format := flags.String("format", "table", "table, csv or json")
	writers := map[string]func(io.Writer, api.Usage) error{
		"table": render.Usage, "csv": render.UsageCSV, "json": func(w io.Writer, report api.Usage) error { return printJSON(w, report) },
	}
	root.AddCommand(reading(cmd, func(cmd *cobra.Command, client *api.Client, _ []string) (api.Usage, error) {
		if writers[*format] == nil {
			return api.Usage{}, fmt.Errorf("--format is %q: want table, csv or json", *format)
		}
		return client.Usage(cmd.Context(), query)
	}, func(w io.Writer, report api.Usage) error { return writers[*format](w, report) }))
	cmd.MarkFlagsMutuallyExclusive("format", "json")
}
