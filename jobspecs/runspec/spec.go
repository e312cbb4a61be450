package runspec

import "github.com/sparkyard/sparkyard/fsm/model"

// Spec is a run's program after the group's settings and packages were added
// and its sizes settled. The servers keep it sealed.
type Spec struct {
	Program
	DriverSize   model.Size `json:"driver_size,omitzero"`
	ExecutorSize model.Size `json:"executor_size,omitzero"`
	// Plain runs a Python script with the interpreter alone, without a JVM.
	Plain bool `json:"plain,omitempty"`
	// Hidden names the settings whose values are secrets, whatever they look like.
	Hidden []string `json:"hidden,omitempty"`
	// History runs Spark's History Server on the event logs that DownloadEvents gives.
	History bool `json:"history,omitempty"`
	// Origin is a digest of the application and arguments as submitted, by which a repeat is recognized.
	// For a sql group's server it is a digest of the engine's parameters and files.
	Origin string `json:"origin,omitempty"`
	// ConfigUpload holds ConfigFiles, sealed, in the blob store. Only an Assignment has the files themselves.
	ConfigUpload string `json:"config_upload,omitempty" since:"2"`
	// Secret authenticates Spark's RPC. Empty means that it is off, which only a
	// client-mode driver can choose.
	Secret string `json:"secret,omitempty"`
}
