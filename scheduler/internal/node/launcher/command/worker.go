package command

import (
	"cmp"
	"maps"
	"path/filepath"
	"slices"
	"strings"

	"github.com/sparkyard/sparkyard/fsm/model"
	"github.com/sparkyard/sparkyard/jobspecs/settings"
)

// Worker is what the worker's own Spark configuration gives a task, beneath all of the run's settings.
type Worker struct {
	// Env holds the variables that spark-env.sh sets, and Defaults the settings of spark-defaults.conf.
	Env, Defaults map[string]string
}

// taskOwn lists the variables that spark-env.sh cannot set: they choose a task's folders, size, address or master.
var taskOwn = []string{
	"HOME", "TMPDIR", "SPARK_EXECUTOR_DIRS", "LOCAL_DIRS", "SPARK_PUBLIC_DNS", "SPARK_LOCAL_HOSTNAME",
	"SPARK_DRIVER_MEMORY", "SPARK_EXECUTOR_MEMORY", "SPARK_EXECUTOR_CORES", "SPARK_EXECUTOR_INSTANCES",
	"MASTER", "DEPLOY_MODE", "SPARK_REMOTE", "SPARK_CONNECT_MODE", "SPARK_API_MODE",
}

// SparkConfDir is the worker's folder of Spark configuration.
func (t *Task) SparkConfDir() string {
	return cmp.Or(t.Environ["SPARK_CONF_DIR"], filepath.Join(t.Runtime.SparkHome, "conf"))
}

// ScriptEnviron is the environment in which the worker's spark-env.sh runs.
func (t *Task) ScriptEnviron() []string { return environ(t.baseEnvironment()) }

// workerVariables are those of spark-env.sh that apply.
func (t *Task) workerVariables() map[string]string {
	env := maps.Clone(t.Worker.Env)
	maps.DeleteFunc(env, func(name, _ string) bool {
		return slices.Contains(taskOwn, name) || strings.HasPrefix(name, "SPARKYARD_")
	})
	return env
}

// TakeWorkerDefaults lays the worker's spark-defaults.conf beneath the run's settings and configuration files.
func (t *Task) TakeWorkerDefaults() {
	conf := settings.Beneath(settings.WorkerDefaults(t.Worker.Defaults), settings.Site{Conf: t.Spec.Conf, Files: t.Spec.ConfigFiles})
	if t.Spec.DriverSize == (model.Size{}) {
		// A client-mode driver has not read this file, and both ends of a connection must agree.
		maps.DeleteFunc(conf, func(key, _ string) bool { return settings.NeededToConnect(key) })
	}
	maps.Copy(conf, t.Spec.Conf)
	t.Spec.Conf = conf
}

// startDefaults are those of the worker's defaults that the task's JVM reads only as it
// starts, so a slot must have them. The others stay out of a rehearsal, which
// would otherwise write to the site's catalog, event logs and metrics.
func (t *Task) startDefaults() map[string]string {
	conf := settings.WorkerDefaults(t.Worker.Defaults)
	maps.DeleteFunc(conf, func(key, value string) bool { return !settings.ReadAtStart(key, value, t.Role) })
	return conf
}

// SuitsSlot reports whether the run can use its slot's JVM, which started with the worker's defaults. It cannot if
// it overrides one of those. The servers cannot check this, since they do not see the worker's files.
func (t *Task) SuitsSlot() bool {
	for key, value := range t.startDefaults() {
		if own, set := t.Spec.Conf[key]; set && own != value || strings.Contains(value, "_ID}}") {
			return false
		}
	}
	return true
}
