package cli

import (
	"os"
	"os/signal"
	"syscall"

	"github.com/spf13/cobra"

	"github.com/sparkyard/sparkyard/scheduler/api"
	"github.com/sparkyard/sparkyard/scheduler/internal/node/launcher"
)

func init() {
	cmd := &cobra.Command{
		Use:     "launch",
		Short:   "Run a driver or an executor, as a Nomad task",
		Example: "  sparkyard launch\n  sparkyard launch --join local/program.json",
		Args:    cobra.NoArgs,
		Hidden:  true,
	}
	join := cmd.Flags().String("join", "", "submit the program in this `FILE`, and be its driver")
	cmd.RunE = func(cmd *cobra.Command, _ []string) error {
		if err := launcher.WriteAuthority(); err != nil {
			return err
		}
		servers, err := api.ConfigFromEnv()
		if err != nil {
			return err
		}
		launcher.TuneRuntime()
		// The task goes on even if Nomad stops reading its output.
		signal.Notify(make(chan os.Signal, 1), syscall.SIGPIPE)
		code, err := launcher.Run(cmd.Context(), launcher.Config{
			Servers: api.Config{Addrs: servers.Addrs, CACert: servers.CACert},
			Environ: os.Environ(), Join: *join,
			Stdout: cmd.OutOrStdout(), Stderr: cmd.ErrOrStderr(), Timing: launcher.DefaultTiming(),
		})
		if err != nil {
			return err
		}
		return exitCode(code)
	}
	root.AddCommand(cmd)
}
