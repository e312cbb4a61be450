package command

import (
	"encoding/json"
	"path/filepath"

	"github.com/sparkyard/sparkyard/jobspecs/settings"
)

const reuseClass = "io.sparkyard.spark.warm.Reuse"

// Reuse wraps the call of a driver or an executor, so that the JVM can take another afterwards. The JVM prints the
// marker on both outputs before the run. After it, it either prints the marker again, or writes RetiredFile and exits.
func (t *Task) Reuse(c Call, marker string) Call {
	order, _ := json.Marshal(map[string]any{ // These types cannot fail.
		"role": t.Role, "marker": marker, "reason_file": t.RetiredFile(), "properties": c.Properties, "static_settings": settings.StaticSettings(),
	})
	return Call{Class: reuseClass, Args: append([]string{string(order)}, c.Args...), Env: c.Env}
}

// RetiredFile is where a slot's JVM says why it serves no further run.
func (t *Task) RetiredFile() string { return filepath.Join(t.Dirs.Bin, "retired") }

// PrivateFolders are the usual places for temporary files, if no other task shares them.
func (t *Task) PrivateFolders() []string {
	if !t.Dirs.Isolated() {
		return nil
	}
	return []string{"/tmp", "/var/tmp", "/dev/shm"}
}
