package cli

import (
	"github.com/spf13/cobra"

	"github.com/sparkyard/sparkyard/jobspecs"
)

func jobspecServer() *cobra.Command {
	job := jobspecs.DefaultServer()
	cmd := deploying(job, &job.Deployment, &cobra.Command{
		Use:     "server",
		Short:   "Print the Nomad job that runs the servers",
		Long:    "Print the Nomad job that runs the servers. Its first lines say what to prepare.",
		Example: "  sparkyard jobspec server --blob-store 's3://sparkyard?region=eu-west-1' >server.nomad.hcl",
	})
	flags := cmd.Flags()
	flags.IntVar(&job.Count, "servers", job.Count, "number of servers: 1, 3 or 5")
	flags.IntVar(&job.Port, "port", job.Port, "the servers' port; 0 lets Nomad pick, for trials on one machine")
	flags.Uint16Var(&job.ThriftPort, "thrift-port", 0, "a further `port` of the servers, for BI tools that use the binary transport of HiveServer2's protocol, such as 10000")
	flags.StringVar(&job.BlobStore, "blob-store", job.BlobStore, "an s3:// `URL`, or a folder that all servers share")
	flags.StringVar(&job.TaskNamespace, "task-namespace", job.TaskNamespace, "the Nomad namespace of drivers and executors")
	return cmd
}

func jobspecWorker() *cobra.Command {
	job := jobspecs.DefaultWorker()
	cmd := deploying(job, &job.Deployment, &cobra.Command{
		Use:     "worker",
		Short:   "Print the Nomad job that makes a worker of each node in a pool",
		Example: "  sparkyard jobspec worker --node-pool spark --runtime /opt/spark --volume opt=/opt >worker.nomad.hcl",
	})
	flags := cmd.Flags()
	flags.StringVar(&job.Engine, "engine", job.Engine, "the engine that the workers serve")
	flags.IntVar(&job.CU, "cu", 0, "CUs that each node offers (default: as many as it holds)")
	flags.StringArrayVar(&job.Runtimes, "runtime", nil, "a Spark installation on the nodes, as `SPARK_HOME[,java=DIR][,python=PROGRAM]`; repeatable (default: from the Nomad agent's SPARK_HOME or PATH)")
	flags.StringArrayVar(&job.Volumes, "volume", nil, "a Nomad host volume that isolated tasks mount read-only, as `NAME=PATH`; repeatable")
	flags.StringArrayVar(&job.Scratch, "scratch", nil, "a disk for shuffle and spill, as `NAME=PATH` of a writable Nomad host volume; repeatable")
	return cmd
}

// deploying has a command print a job, and gives it the flags that both jobs have.
func deploying(job interface{ HCL() ([]byte, error) }, d *jobspecs.Deployment, cmd *cobra.Command) *cobra.Command {
	flags := cmd.Flags()
	flags.StringVar(&d.Prefix, "prefix", d.Prefix, "the start of the job's name and of its Consul services")
	flags.StringVar(&d.Namespace, "namespace", "", "the job's Nomad namespace (default: that of \"nomad job run\")")
	flags.StringVar(&d.NodePool, "node-pool", "", "the job's Nomad node pool")
	flags.StringVar(&d.Binary, "binary", d.Binary, "`path` of sparkyard on the nodes")
	flags.StringVar(&d.Nomad, "nomad-address", d.Nomad, "`URL` at which a node reaches its Nomad agent")
	flags.StringVar(&d.Consul, "consul-address", d.Consul, "`URL` at which a node reaches its Consul agent")
	cmd.Args = cobra.NoArgs
	cmd.RunE = func(cmd *cobra.Command, _ []string) error {
		hcl, err := job.HCL()
		if err != nil {
			return err
		}
		_, err = cmd.OutOrStdout().Write(hcl)
		return err
	}
	return cmd
}
