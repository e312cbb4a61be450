package cli

import (
	"github.com/spf13/cobra"

	"github.com/sparkyard/sparkyard/scheduler/internal/edge/consul"
	"github.com/sparkyard/sparkyard/scheduler/internal/node/classdata"
	"github.com/sparkyard/sparkyard/scheduler/internal/node/worker"
)

func init() {
	var options worker.Options
	var prefix string
	cmd := &cobra.Command{
		Use:   "worker",
		Short: "Offer this Nomad client node to the servers",
		Long: `Announces this node, its CUs and its Spark installations in Consul until it is stopped.
Stopping it leaves running tasks alone.

It finds the node's Nomad and Consul agents through NOMAD_ADDR and CONSUL_HTTP_ADDR,
and reads the usual variables for their tokens and certificates.`,
		Example: `  sparkyard worker --engine default
  sparkyard worker --cu 16 --runtime /opt/spark4 --runtime /opt/spark3,java=/opt/jdk17 --volume opt=/opt`,
		Args: cobra.NoArgs,
		RunE: func(cmd *cobra.Command, _ []string) error {
			return worker.RunFromEnv(cmd.Context(), options, prefix)
		},
	}
	flags := cmd.Flags()
	flags.StringVar(&options.Engine, "engine", "default", "the engine that this worker serves")
	flags.IntVar(&options.CU, "cu", 0, "CUs to offer (default: as many as the node holds)")
	flags.StringArrayVar(&options.Runtimes, "runtime", nil, "a Spark installation, as `SPARK_HOME[,java=DIR][,python=PROGRAM]`, or \"image\" if it is in the container; repeatable (default: from SPARK_HOME or PATH)")
	flags.StringArrayVar(&options.Volumes, "volume", nil, "a Nomad host volume that isolated tasks mount read-only, as `NAME=PATH`; repeatable")
	flags.StringArrayVar(&options.Scratch, "scratch", nil, "a disk for shuffle and spill, as `NAME=PATH` of a writable Nomad host volume; repeatable")
	flags.StringVar(&options.Cache, "cache", classdata.DefaultCache, "`folder` for the class-data archives that make Spark start sooner; empty for none")
	flags.StringVar(&options.Launcher, "launcher", "", "`path` of the sparkyard binary that tasks start (default: this one)")
	flags.StringVar(&prefix, "consul-prefix", consul.DefaultPrefix, "the servers' consul.prefix")
	cmd.AddCommand(workerListCommand())
	root.AddCommand(cmd)
}
