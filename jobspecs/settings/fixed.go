package settings

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"strconv"

	"github.com/sparkyard/sparkyard/fsm/model"
	"github.com/sparkyard/sparkyard/jobspecs/runspec"
	"github.com/sparkyard/sparkyard/jobspecs/secrets"
)

// Fixed returns the settings that the cluster manager forces over whatever the
// application sets after admission. A client-mode driver started before its
// submission was resolved, so it also gets its group's parameters and the defaults.
func Fixed(spec runspec.Spec, shape model.Shape, mode model.Mode) map[string]string {
	r := reader{conf: map[string]string{}}
	if mode == model.ModeClient {
		spec.Conf = withProperties(spec.Conf, spec.ConfigFiles)
		for key, value := range spec.Conf {
			if !slices.Contains(launcherKeys, key) && !hasAnyPrefix(key, prefix, "spark.app.", keyAuth) {
				r.conf[key] = value
			}
		}
		// Its UI is open to all users of its machine, and would show the group's secrets.
		r.conf[secrets.ConfRedaction] = secrets.Redaction(spec.Conf, spec.Hidden...)
	}
	if shape.MaxExecutors == 0 {
		r.conf[keyDynamic] = "false"
		return r.conf
	}
	maps.Copy(r.conf, forced)
	size := spec.ExecutorSize
	// An executor that was resized has fewer cores than the settings say.
	r.conf["spark.executor.cores"] = cmp.Or(spec.Conf["spark.executor.cores"], strconv.Itoa(size.Cores))
	r.setMB("spark.executor.memory", size.HeapMB)
	r.setMB("spark.executor.memoryOverhead", size.OverheadMB)
	r.conf[keyOffHeap] = fmt.Sprint(size.OffHeapMB > 0)
	r.setMB(keyOffHeapSize, size.OffHeapMB)
	if size.PythonMB > 0 {
		r.setMB(keyPythonMemory, size.PythonMB)
	}
	return r.conf
}
