package command

import (
	"fmt"
	"maps"
	"path/filepath"

	"github.com/sparkyard/sparkyard/fsm/model"
	"github.com/sparkyard/sparkyard/jobspecs/runspec"
	"github.com/sparkyard/sparkyard/jobspecs/settings"
	"github.com/sparkyard/sparkyard/plugins/spark"
	"github.com/sparkyard/sparkyard/scheduler/api"
	"github.com/sparkyard/sparkyard/scheduler/internal/node/launcher/process"
	"github.com/sparkyard/sparkyard/scheduler/internal/node/launcher/stage"
	"github.com/sparkyard/sparkyard/scheduler/internal/node/protocol"
)

const (
	// Ready is the line with which a slot's JVM ends its rehearsal, on stdout and on stderr.
	Ready = "sparkyard: this slot is warm\n"

	standbyClass   = "io.sparkyard.spark.warm.Standby"
	rehearsalClass = "io.sparkyard.spark.warm.Rehearsal"
)

// Slot is how to start the processes of a pool's idle slot.
type Slot struct {
	// JVM has the class path and the options of a task that starts cold, apart from a minimum heap size.
	JVM Launch
	// Python is the interpreter that stands by, unless the runtime has none.
	Python *Launch
	// Rounds are the applications that the JVM rehearses, and Files what only they need.
	Rounds []Call
	Files  []File
}

// round is one application of a rehearsal. With all, it also exercises Parquet files, or Python workers.
type round struct{ python, all bool }

// rounds are repeated because a JVM compiles code only once it has run often.
// Most of a start is the driver's work.
var rounds = map[model.Role][]round{
	model.RoleDriver:   {{all: true}, {python: true, all: true}, {python: true}},
	model.RoleExecutor: {{all: true}},
}

// Slot prepares a task that has no run yet. secret authenticates the rehearsal's RPC.
func (t Task) Slot(r protocol.Rehearsal, secret string) (slot Slot, err error) {
	t.Standby = r.Runtime.Python != ""
	t.Assignment = protocol.Assignment{Role: r.Role, Runtime: r.Runtime, Spec: runspec.Spec{DriverSize: r.Size, ExecutorSize: r.Size}}
	atStart := t.startDefaults()
	t.Spec.Conf = atStart
	options, err := t.userOptions()
	if err != nil {
		return slot, err
	}
	options = append([]string{leastHeap(r.Size)}, options...)
	if slot.JVM, err = t.jvm(call{name: "standby", class: standbyClass, options: options, env: t.environment()}); err != nil {
		return slot, err
	}
	if t.Standby {
		slot.Python = t.standby()
	}

	// The rehearsal leaves the task's ports alone, so that the run finds them free.
	t.Environ = maps.Clone(t.Environ)
	maps.Copy(t.Environ, map[string]string{"NOMAD_PORT_rpc": "0", "NOMAD_PORT_blocks": "0", "NOMAD_PORT_ui": "0"})
	t.Role, t.Spec.Secret = model.RoleDriver, secret
	t.Spec.Conf = settings.WithEncryption(settings.Fixed(t.Spec, model.Shape{MaxExecutors: 1}, model.ModeCluster))
	for key, value := range atStart {
		// Either role rehearses as a driver.
		if name, ok := settings.Variable(key, r.Role); ok {
			key = api.ConfDriverEnvPrefix + name
		}
		t.Spec.Conf[key] = value
	}
	maps.Copy(t.Spec.Conf, map[string]string{
		// The worker's configuration may name the site's file system.
		"spark.hadoop.fs.defaultFS":       "file:///",
		"spark.dynamicAllocation.enabled": "true", "spark.dynamicAllocation.minExecutors": "1", "spark.dynamicAllocation.maxExecutors": "1",
		// A JVM takes one such factory in its life, and it must have the run's Hadoop settings.
		"spark.sql.defaultUrlStreamHandlerFactory.enabled": "false",
	})
	if r.Role == model.RoleExecutor {
		t.Spec.Conf["spark.ui.enabled"], t.Spec.Conf["spark.eventLog.enabled"] = "false", "false"
	}
	script := File{Path: filepath.Join(t.Dirs.Downloads, "rehearsal.py"), Content: spark.Rehearsal}
	jar := File{Path: filepath.Join(t.Dirs.Downloads, "rehearsal.jar"), Content: spark.Jar}
	slot.Files = []File{script, jar}
	for _, round := range rounds[r.Role] {
		main := jar.Path
		t.Spec.Class, t.Spec.Args = rehearsalClass, nil
		if round.python && t.Standby {
			main, t.Spec.Class = script.Path, ""
		}
		if round.all {
			t.Spec.Args = []string{"all"}
		}
		launch, err := t.Driver(stage.Staged{Main: main, MainURI: stage.FileURI(main)})
		if err != nil {
			return slot, err
		}
		// The JVM must outlive its rehearsal.
		launch.Call.Class = sparkSubmitClass
		if r.Role == model.RoleExecutor {
			// A driver's system properties must not stay behind in an executor.
			clear(launch.Call.Properties)
		}
		// The rounds share one file of settings. The last one's suits all, since Python's rounds come last.
		slot.Rounds, slot.Files = append(slot.Rounds, launch.Call), append(slot.Files, launch.Files...)
	}
	return slot, nil
}

// leastHeap keeps a JVM from shrinking to what its rehearsal leaves. The first tasks' memory
// pages would then set off a collection.
func leastHeap(size model.Size) string {
	return fmt.Sprintf("-Xms%dm", max(size.HeapMB/8, min(size.HeapMB, initialHeapMB)))
}

// standby starts the interpreter with the variables that Spark will give its Python.
func (t *Task) standby() *Launch {
	env := t.environment()
	env["PYTHONUNBUFFERED"] = "YES"
	if t.Role == model.RoleExecutor {
		env["PYTHONHASHSEED"], env["OMP_NUM_THREADS"] = "0", "1"
	}
	script := File{Path: filepath.Join(t.Dirs.Bin, "sparkyard-standby.py"), Content: spark.Standby}
	files := []File{script, {Path: t.relayPath(), Content: spark.Relay}}
	for name, content := range spark.StandbyModules {
		files = append(files, File{Path: filepath.Join(t.Dirs.Bin, name), Content: content})
	}
	args := []string{script.Path, t.Dirs.Secrets, string(t.Role)}
	return &Launch{
		Command: process.Command{Path: t.Runtime.Python, Args: args, Env: environ(env), Dir: t.Dirs.Work, Helper: true},
		Files:   files,
	}
}

func (t *Task) relayPath() string { return filepath.Join(t.Dirs.Bin, "sparkyard-relay.py") }

// relay is a line of shell that hands a script's arguments to the interpreter that stands by.
func (t *Task) relay() string {
	return shellCommand(t.Runtime.Python, "-I", "-S", t.relayPath(), t.Dirs.Secrets) + ` "$@"`
}
