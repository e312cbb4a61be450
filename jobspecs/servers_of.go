package jobspecs

import (
	nomadapi "github.com/hashicorp/nomad/api"

	"github.com/sparkyard/sparkyard/jobspecs/runspec"
)

// ServersOf reads from a task's job how its launcher reaches and trusts the servers.
func ServersOf(job *nomadapi.Job) (servers Servers) {
	for _, group := range job.TaskGroups {
		for _, task := range group.Tasks {
			servers.Addrs = append(servers.Addrs, runspec.SplitAddrs(task.Env[runspec.EnvAddr])...)
			if pem, found := authorityInVariable(task); found {
				servers.CACert = pem
			}
			for _, template := range task.Templates {
				if template.DestPath != nil && *template.DestPath == "local/"+caFile && template.EmbeddedTmpl != nil {
					servers.CACert = *template.EmbeddedTmpl
				}
			}
		}
	}
	return servers
}
