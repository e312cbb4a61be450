package settings

import (
	"cmp"
	"fmt"
	"math"
	"sort"
	"strings"

	"github.com/sparkyard/sparkyard/fsm/model"
	"github.com/sparkyard/sparkyard/jobspecs/secrets"
)

const (
	// Spark's memory manager does not start on a smaller heap.
	leastHeapMB = 450
	// The smallest heap that is derived from CUs.
	leastDerivedHeapMB = 512
	leastOverheadMB    = 384
	overheadFactor     = 0.1
	// Python's processes live outside the heap. This is the room that Spark leaves
	// them on Kubernetes, where memory limits are enforced as they are here.
	pythonOverheadFactor = 0.4
	maxCores             = 1 << 16
	maxCU                = 1 << 16

	keyPythonMemory = "spark.executor.pyspark.memory"
	keyOffHeap      = "spark.memory.offHeap.enabled"
	keyOffHeapSize  = "spark.memory.offHeap.size"
	keyTaskCPUs     = "spark.task.cpus"
)

// roleKey names a Spark setting that drivers and executors each have.
func roleKey(role model.Role, name string) string { return "spark." + string(role) + "." + name }

func cuKey(role model.Role) string { return prefix + string(role) + ".cu" }

// sizeRequest is what the settings ask for one task. A zero field is left for Sparkyard to choose.
type sizeRequest struct {
	role                model.Role
	cu, cores, heapMB   int
	pythonMB, offHeapMB int
	// overheadMB is negative where it follows from the heap.
	overheadMB, leastOverheadMB int
	factor                      float64
	// If cores is not set, it is chosen within these bounds.
	leastCores, mostCores int
}

// sizeRequest reads a role's settings. python says that the task may run Python, and
// runsTasks that it runs Spark's tasks, as executors and lone drivers do.
func (r *reader) sizeRequest(role model.Role, python, runsTasks bool) sizeRequest {
	w := sizeRequest{
		role:            role,
		cu:              r.integer(cuKey(role), 0, 1, maxCU),
		cores:           r.integer(roleKey(role, "cores"), 0, 1, maxCores),
		heapMB:          r.megabytes(roleKey(role, "memory"), 0, mib),
		overheadMB:      r.megabytes(roleKey(role, "memoryOverhead"), -1, mib),
		leastOverheadMB: r.megabytes(roleKey(role, "minMemoryOverhead"), leastOverheadMB, mib),
		leastCores:      1,
		mostCores:       math.MaxInt32,
	}
	if key := roleKey(role, "memory"); r.has(key) && w.heapMB < leastHeapMB {
		r.fail("%s is %s (%d MiB), and Spark needs at least %d MiB; a number with no unit counts in MiB",
			key, secrets.Quote(r.conf[key]), w.heapMB, leastHeapMB)
	}
	if runsTasks {
		w.leastCores = r.integer(keyTaskCPUs, 1, 1, maxCores)
		if r.boolean(keyOffHeap, false) {
			if w.offHeapMB = r.megabytes(keyOffHeapSize, 0, 1); w.offHeapMB == 0 {
				r.fail("%s is true, so %s must be above 0", keyOffHeap, keyOffHeapSize)
			}
		}
	}
	if role == model.RoleExecutor {
		w.mostCores = max(w.leastCores, r.integer(keyCoresMax, math.MaxInt32, 1, math.MaxInt32))
		if size := r.megabytes(keyPythonMemory, 0, mib); python {
			w.pythonMB = size
		}
	}
	if w.cores != 0 && w.cores < w.leastCores {
		r.fail("%s is %d, so no task fits in %s = %d", keyTaskCPUs, w.leastCores, roleKey(role, "cores"), w.cores)
	}
	w.factor = overheadFactor
	// In a pool, leave room for Python always: a slot's JVM starts before the run's language is known.
	if (python || r.pool != nil) && w.heapMB == 0 && w.pythonMB == 0 {
		w.factor = pythonOverheadFactor
	}
	w.factor = r.factor(roleKey(role, "memoryOverheadFactor"), w.factor)
	return w
}

// withHeap returns the requested size with a given heap, before it is rounded up to CUs.
func (w sizeRequest) withHeap(heapMB int) model.Size {
	size := model.Size{
		Cores: cmp.Or(w.cores, w.leastCores), HeapMB: heapMB,
		OverheadMB: w.overheadMB, PythonMB: w.pythonMB, OffHeapMB: w.offHeapMB,
	}
	if w.overheadMB < 0 {
		size.OverheadMB = max(w.leastOverheadMB, int(w.factor*float64(heapMB)))
	}
	return size
}

// fit rounds a request up to whole CUs. If the cores or the heap are not set, they get all that those CUs hold.
func (r *reader) fit(w sizeRequest, unit model.CUSize, groupCU int) model.Size {
	size := r.roundUp(w, w.withHeap(cmp.Or(w.heapMB, leastDerivedHeapMB)), unit, groupCU)
	if w.heapMB == 0 {
		heap := sort.Search(size.LimitMB+1, func(heap int) bool { return usedMB(w.withHeap(heap)) > size.LimitMB }) - 1
		size.HeapMB, size.OverheadMB = heap, w.withHeap(heap).OverheadMB
	}
	r.setInt(roleKey(w.role, "cores"), size.Cores)
	r.setMB(roleKey(w.role, "memory"), size.HeapMB)
	r.setMB(roleKey(w.role, "memoryOverhead"), size.OverheadMB)
	return size
}

// fitPlain sizes a script with no JVM, which gets all of its CUs' memory.
func (r *reader) fitPlain(w sizeRequest, unit model.CUSize, groupCU int) model.Size {
	size := r.roundUp(w, model.Size{Cores: max(1, w.cores), PythonMB: w.heapMB + max(0, w.overheadMB)}, unit, groupCU)
	size.PythonMB = size.LimitMB
	return size
}

// roundUp chooses the CUs and cores of a task that needs at least the given size.
func (r *reader) roundUp(w sizeRequest, size model.Size, unit model.CUSize, groupCU int) model.Size {
	size.CU = max(ceilDiv(size.Cores, unit.Cores), ceilDiv(usedMB(size), unit.MemoryMB))
	switch {
	case w.cu != 0 && w.cu < size.CU:
		r.fail("%s is %d, which holds %s and %d MiB, but %s; raise it or leave it out",
			cuKey(w.role), w.cu, model.Plural(w.cu*unit.Cores, "core"), w.cu*unit.MemoryMB, Describe(w.role, size))
	case w.cu != 0:
		size.CU = w.cu
	case w.cores == 0 && w.heapMB == 0:
		size.CU = max(size.CU, groupCU)
	}
	size.LimitMB = size.CU * unit.MemoryMB
	if w.cores == 0 {
		size.Cores = min(size.CU*unit.Cores, w.mostCores)
	}
	return size
}

func usedMB(s model.Size) int { return s.HeapMB + s.OverheadMB + s.PythonMB + s.OffHeapMB }

func ceilDiv(a, b int) int { return (a + b - 1) / b }

// Describe gives a task's size with its parts, for a refusal: "each executor
// needs 2 CU (2 cores, 4505 MiB = 4096 heap + 409 overhead)".
func Describe(role model.Role, size model.Size) string {
	subject := "each executor"
	if role == model.RoleDriver {
		subject = "the driver"
	}
	var parts []string
	add := func(mb int, name string) {
		if mb > 0 {
			parts = append(parts, fmt.Sprintf("%d %s", mb, name))
		}
	}
	add(size.HeapMB, "heap")
	add(size.OverheadMB, "overhead")
	add(size.PythonMB, "Python")
	add(size.OffHeapMB, "off-heap")
	memory := fmt.Sprintf("%d MiB", usedMB(size))
	if len(parts) > 1 {
		memory += " = " + strings.Join(parts, " + ")
	}
	return fmt.Sprintf("%s needs %d CU (%s, %s)", subject, size.CU, model.Plural(size.Cores, "core"), memory)
}
