package jobspecs

import (
	"encoding/base64"

	nomadapi "github.com/hashicorp/nomad/api"

	"github.com/sparkyard/sparkyard/jobspecs/runspec"
)

const (
	// readsAuthority is the level from which launchers read runspec.EnvCACertData.
	readsAuthority = 2
	// maxAuthorityBytes keeps that variable well below the 128 KiB that Linux allows.
	maxAuthorityBytes = 32 << 10
)

// authorityTemplate has Nomad write the servers' certificate authority into a task's folder.
func authorityTemplate(pem string) *nomadapi.Template { return embed("local/"+caFile, []byte(pem)) }

// passAuthorityInVariable replaces a task's template, if its launcher can write that file itself.
// Nomad starts a further process to render a template.
func (l Launch) passAuthorityInVariable(task *nomadapi.Task) {
	if pem := l.Servers.CACert; pem != "" && len(pem) <= maxAuthorityBytes && l.Worker.Level >= readsAuthority {
		task.Templates, task.Env[runspec.EnvCACertData] = nil, base64.StdEncoding.EncodeToString([]byte(pem))
	}
}

// authorityInVariable returns the authority that passAuthorityInVariable gave a task, if it did.
func authorityInVariable(task *nomadapi.Task) (pem string, found bool) {
	data, err := base64.StdEncoding.DecodeString(task.Env[runspec.EnvCACertData])
	return string(data), err == nil && len(data) > 0
}
