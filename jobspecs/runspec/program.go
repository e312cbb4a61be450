// Package runspec declares what a run executes: the program as it is submitted, and the
// specification that the servers make of it. Clients, servers and launchers share these types.
package runspec

import "github.com/sparkyard/sparkyard/fsm/model"

// MaxSubmissionBytes bounds a submission as JSON. Files do not count toward it.
const MaxSubmissionBytes = 384 << 10

// Program is what a run executes.
type Program struct {
	// Main is the application's jar or Python file. Client mode has none.
	Main  model.Resource `json:"main,omitzero"`
	Class string         `json:"class,omitempty"`
	Args  Arguments      `json:"args,omitempty"`
	// Conf holds every other option under its Spark key, such as spark.app.name,
	// spark.executor.memory and spark.jars.packages.
	Conf     map[string]string `json:"conf,omitempty"`
	Jars     []model.Resource  `json:"jars,omitempty"`
	PyFiles  []model.Resource  `json:"py_files,omitempty"`
	Files    []model.Resource  `json:"files,omitempty"`
	Archives []model.Resource  `json:"archives,omitempty"`
	// ConfigFiles are the submitter's Hadoop and Spark configuration files, which lie over the engine's.
	// They may take 512 KiB, which does not count toward MaxSubmissionBytes.
	ConfigFiles []model.ConfigFile `json:"config_files,omitempty" since:"2"`
}

// Resources points at each file of the program.
func (p *Program) Resources() []*model.Resource {
	var all []*model.Resource
	if p.Main != (model.Resource{}) {
		all = append(all, &p.Main)
	}
	for _, list := range [][]model.Resource{p.Jars, p.PyFiles, p.Files, p.Archives} {
		for i := range list {
			all = append(all, &list[i])
		}
	}
	return all
}

// Submission asks for a run.
type Submission struct {
	Program
	// Mode is cluster, the default, or client.
	Mode model.Mode `json:"mode,omitempty"`
	// Attached has the run cancelled once RenewLease has not been called for
	// LeaseTimeout. In client mode the driver's reports renew the lease.
	Attached bool `json:"attached,omitempty"`
	// Key is the user's own idempotency key. While the run that was submitted with
	// it is kept, the same owner's repeat returns that run. A repeat with another
	// application or other arguments gets 409 Conflict.
	Key string `json:"key,omitempty"`
	// Replace cancels the owner's runs of the same name. The new run starts only once their tasks are gone.
	Replace bool `json:"replace,omitempty"`
	// Rerun is the ID of a finished run of the caller's, whose submission is made again. Program then
	// holds only the settings, lists of files, class and arguments that change.
	Rerun string `json:"rerun,omitempty"`
}
