package settings

import (
	"maps"

	"github.com/sparkyard/sparkyard/fsm/model"
	"github.com/sparkyard/sparkyard/jobspecs/runspec"
)

// ConfFewerTasks says whether executors run fewer tasks at once after they have run out of memory. It is on by default.
const ConfFewerTasks = prefix + "fewerTasksOnOutOfMemory"

// FewerTasks reads ConfFewerTasks from settings that have been resolved.
func FewerTasks(conf map[string]string) bool {
	r := reader{conf: conf}
	return r.boolean(ConfFewerTasks, true)
}

// SizesOf returns the sizes in a specification.
func SizesOf(spec runspec.Spec, executors int) model.Sizes {
	return model.Sizes{Driver: spec.DriverSize, Executor: spec.ExecutorSize, Executors: executors}
}

// Resized returns a specification with the sizes that autotune or a retry gave its run, which are nil if neither did.
//
// The settings keep the cores and the number of executors that were asked for. Spark's default parallelism follows
// those, as does code that reads them, and with it the partitions on which rand(), sample() and output files depend.
func Resized(spec runspec.Spec, sizes *model.Sizes) runspec.Spec {
	if sizes == nil {
		return spec
	}
	r := reader{conf: map[string]string{}}
	maps.Copy(r.conf, spec.Conf)
	spec.DriverSize, spec.ExecutorSize, spec.Conf = sizes.Driver, sizes.Executor, r.conf
	for role, size := range map[model.Role]model.Size{model.RoleDriver: sizes.Driver, model.RoleExecutor: sizes.Executor} {
		if size.HeapMB > 0 {
			r.setMB(roleKey(role, "memory"), size.HeapMB)
			r.setMB(roleKey(role, "memoryOverhead"), size.OverheadMB)
		}
	}
	if sizes.Executor.PythonMB > 0 {
		r.setMB(keyPythonMemory, sizes.Executor.PythonMB)
	}
	return spec
}

// autotune reads whether the run is to be sized from its earlier runs.
func (r *reader) autotune(in Input, out *Resolved) {
	wanted := r.boolean(runspec.ConfAutotune, in.Group.Autotune)
	out.Autotune = wanted && in.Mode == model.ModeCluster && in.Group.Type != model.GroupSQL && in.Program.Class != HistoryServerClass
	if wanted && in.Mode != model.ModeCluster {
		out.warn("autotune leaves the run as it is: in %s mode Sparkyard does not start the driver", in.Mode)
	}
}
