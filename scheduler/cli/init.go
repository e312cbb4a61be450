package cli

import (
	"cmp"
	"fmt"
	"os"
	"strings"

	"github.com/spf13/cobra"

	"github.com/sparkyard/sparkyard/jobspecs"
	"github.com/sparkyard/sparkyard/scheduler/internal/server/install"
)

const initNextSteps = `Wrote %[2]s in %[1]s.
Back up %[1]s, and keep it private: it holds the installation's keys. Next:

  %[1]s/admin/grant.sh
  %[1]s/admin/deploy.sh WORKER_HOST...
  source %[1]s/admin/env
  sparkyard apply %[1]s/admin/engine.hcl
  sparkyard doctor
  sparkyard submit --num-executors 2 %[1]s/admin/first_job.py

deploy.sh restarts the workers' Nomad clients with %[1]s/worker/nomad-client.hcl.
Read that file first if other jobs run on them.
`

func init() {
	var options install.Options
	cmd := &cobra.Command{
		Use:   "init SERVER...",
		Short: "Write the files of a new installation",
		Long: `Write the files of a new installation, in a folder for each role: keys, certificates, the servers' files,
systemd units, the ACL policies, the Nomad clients' settings and a first engine.

Give the addresses of 1, 3 or 5 servers, as HOST or HOST:PORT. It overwrites nothing, and calls no host.`,
		Example: "  sparkyard init --blob-store 's3://sparkyard?region=eu-west-1' --runtime /opt/spark 10.0.0.11 10.0.0.12 10.0.0.13",
		Args:    cobra.MinimumNArgs(1),
	}
	flags := cmd.Flags()
	dir := flags.String("dir", "yard", "the `folder` to write in")
	flags.StringVar(&options.BlobStore, "blob-store", jobspecs.DefaultServer().BlobStore, "an s3:// `URL`, or a folder that all servers share")
	flags.StringArrayVar(&options.Names, "name", nil, "a further `HOST` for the servers' certificates, such as a load balancer's; repeatable")
	flags.Uint16Var(&options.ThriftPort, "thrift-port", 0, "a further `port` of the servers, for BI tools that use the binary transport of HiveServer2's protocol, such as 10000")
	flags.StringArrayVar(&options.Runtimes, "runtime", []string{"/opt/spark"}, "a Spark installation on the workers, as `SPARK_HOME[,java=DIR][,python=PROGRAM]`, or \"image\" under Docker; repeatable")
	flags.StringArrayVar(&options.Volumes, "volume", nil, "a further `folder` of the workers that tasks need to read; repeatable")
	agents := map[string]*install.Agent{"Nomad": &options.Nomad, "Consul": &options.Consul}
	for title, agent := range agents {
		name := strings.ToLower(title)
		flags.StringVar(&agent.Address, name+"-address", "", "`URL` at which a host reaches its "+title+" agent (default: its usual port on loopback)")
		flags.StringVar(&agent.CAFile, name+"-ca", "", "`file` of "+title+"'s certificate authority (default: "+strings.ToUpper(title)+"_CACERT)")
		flags.StringVar(&agent.CertFile, name+"-cert", "", "`file` of a client certificate for all hosts, if "+title+" asks for one")
		flags.StringVar(&agent.KeyFile, name+"-key", "", "`file` of that certificate's key")
	}
	cmd.RunE = func(cmd *cobra.Command, servers []string) (err error) {
		options.Servers = servers
		for title, agent := range agents {
			agent.CAFile = cmp.Or(agent.CAFile, os.Getenv(strings.ToUpper(title)+"_CACERT"))
		}
		if options.Binary, err = os.Executable(); err != nil {
			return err
		}
		folders, err := install.Write(*dir, options)
		if err != nil {
			return err
		}
		_, err = fmt.Fprintf(cmd.OutOrStdout(), initNextSteps, *dir, strings.Join(folders, ", "))
		return err
	}
	root.AddCommand(cmd)
}
