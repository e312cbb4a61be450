// Package sizing judges a run by what it used: which sizes would have done, and what was wrong with it.
package sizing

import (
	"cmp"
	"math"
	"sort"
	"strconv"
	"time"

	"github.com/sparkyard/sparkyard/fsm/model"
	"github.com/sparkyard/sparkyard/jobspecs/runspec"
	"github.com/sparkyard/sparkyard/jobspecs/settings"
)

// Run is what a run booked, and what it used.
type Run struct {
	Used             model.Used
	Shape            model.Shape
	Driver, Executor model.Size
	Unit             model.CUSize
	// DriversStarted and ExecutorsStarted tell whether every task was measured.
	DriversStarted, ExecutorsStarted int
	// Conf holds the run's Spark settings.
	Conf      map[string]string
	Pool      string
	Succeeded bool
	// Asked are the sizes that were submitted, before autotune or a retry changed them.
	Asked model.Sizes
}

// Of describes a stored run, on an engine whose CU has the size unit.
func Of(run *model.Run, spec runspec.Spec, unit model.CUSize) Run {
	asked := settings.SizesOf(spec, run.InitialExecutors)
	spec = settings.Resized(spec, run.Sizes)
	r := Run{
		Shape: run.Shape, Driver: spec.DriverSize, Executor: spec.ExecutorSize, Unit: unit,
		DriversStarted: run.Started, ExecutorsStarted: run.ExecutorsStarted,
		Conf: spec.Conf, Pool: run.Pool, Succeeded: run.State == model.RunSucceeded, Asked: asked,
	}
	if run.Used != nil {
		r.Used = *run.Used
	}
	return r
}

// Booked is the size of each task of a role. It is zero if the run has no such task.
func (r Run) Booked(role model.Role) model.Size {
	if role == model.RoleDriver {
		return r.Driver
	}
	return r.Executor
}

// Unmeasured counts the tasks of a role that started and were not measured to their end.
func (r Run) Unmeasured(role model.Role) int {
	started := r.ExecutorsStarted
	if role == model.RoleDriver {
		started = r.DriversStarted
	}
	return max(0, started-r.Used.Of(role).Measured)
}

const (
	// A heap should have twice the room of its live data, beside the part that Spark reserves.
	heapMargin     = 2
	reservedHeapMB = 300
	leastHeapMB    = 512
	// The JVM's own memory is partly hidden from the measure, so it gets leastOverheadMB on top.
	outsideMargin   = 1.25
	leastOverheadMB = 384
)

// Needs is the smallest size that holds what a role's tasks used, with a margin. The answer is false if that
// is not known, because a task was not measured or ran out of memory.
//
// More cores than before need more memory. Fewer are not taken to need less, since cached and broadcast data do not
// shrink with them. crowding is how many times as much the heap must hold, as when fewer executors share a cache.
func (r Run) Needs(role model.Role, cores int, crowding float64) (model.Size, bool) {
	use, size := r.Used.Of(role), r.Booked(role)
	if use.PeakMemoryMB == 0 || use.OutOfMemory > 0 || r.Unmeasured(role) > 0 {
		return size, false
	}
	growth := max(1, float64(cores)/float64(size.Cores))
	size.Cores = cores
	if size.HeapMB == 0 {
		size.PythonMB = times(use.PeakMemoryMB, outsideMargin*growth)
		return r.fill(size), true
	}
	// Without a collection, any part of the peak may have been live.
	live := cmp.Or(use.LiveHeapMB, use.PeakMemoryMB)
	size.HeapMB = max(leastHeapMB, reservedHeapMB+times(live, heapMargin*growth*crowding))
	size.OverheadMB = leastOverheadMB + max(0, times(use.OutsideHeapMB, outsideMargin*growth)-size.PythonMB-size.OffHeapMB)
	return r.fill(size), true
}

// fill rounds a size up to whole CUs, and shares out the memory that this adds, since it costs nothing.
func (r Run) fill(size model.Size) model.Size {
	parts := size.HeapMB + size.OverheadMB
	size.CU = max(ceilDiv(size.Cores, r.Unit.Cores), ceilDiv(parts+size.PythonMB+size.OffHeapMB, r.Unit.MemoryMB))
	size.LimitMB = size.CU * r.Unit.MemoryMB
	if size.HeapMB == 0 {
		size.PythonMB = size.LimitMB
		return size
	}
	room := size.LimitMB - size.PythonMB - size.OffHeapMB
	size.HeapMB = size.HeapMB * room / parts
	size.OverheadMB = room - size.HeapMB
	return size
}

// TimeWith estimates how long the run would have had executors, if they had had room for so many tasks at once.
// It is never less than the time that it did have them.
func TimeWith(work *model.SparkWork, slots int) time.Duration {
	var millis int64
	for _, busy := range work.Busy {
		millis += max(busy.Millis, busy.TaskMillis/int64(max(1, slots)))
	}
	return time.Duration(millis) * time.Millisecond
}

// SlotsNeeded is the fewest tasks at once with which the run would have taken at most slowdown times as long, such as 1.1.
func SlotsNeeded(work *model.SparkWork, slowdown float64) int {
	limit := slowdown * TimeWith(work, work.MostSlots).Seconds()
	slots := sort.Search(work.MostSlots, func(slots int) bool { return TimeWith(work, slots).Seconds() <= limit })
	return max(1, slots, work.BarrierTasks)
}

// taskCores is how many cores each of Spark's tasks takes.
func (r Run) taskCores() int {
	cores, _ := strconv.Atoi(r.Conf["spark.task.cpus"]) // Submission has checked it, and it may be unset.
	return max(1, cores)
}

// executorSlots is how many tasks an executor runs at once.
func (r Run) executorSlots() int { return max(1, r.Executor.Cores/r.taskCores()) }

func times(n int, factor float64) int { return int(math.Ceil(float64(n) * factor)) }

func ceilDiv(a, b int) int { return (a + b - 1) / b }
