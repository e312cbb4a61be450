package sizing

import (
	"cmp"
	"fmt"
	"math"
	"slices"
	"strconv"

	"github.com/sparkyard/sparkyard/fsm/model"
	"github.com/sparkyard/sparkyard/scheduler/internal/text"
)

const (
	// A task whose peak is this share of its limit is about to be killed.
	nearLimit = 0.95
	// Tasks lack heap if collections take this share of their time, and at least leastGCMillis, while it is half full.
	mostGCShare   = 0.2
	leastGCMillis = 5_000
	// Executors are idle if half of their room for tasks is, and that adds up to leastIdleMillis.
	leastIdleMillis = 30_000
	// allowedSlowdown is how much longer a run may take with fewer executors.
	allowedSlowdown = 1.1
	// Fewer executors are worth a change if they book at most this share of the CUs.
	worthwhileShare = 0.75
	// A driver keeps twice the cores that it used on average, after the processor time that Spark's start takes.
	coreMargin  = 2
	startMillis = 20_000
)

func (r Run) tooLittleMemory(role model.Role) []Finding {
	use, size, work := r.Used.Of(role), r.Booked(role), r.Used.Spark
	asked := map[model.Role]model.Size{model.RoleDriver: r.Asked.Driver, model.RoleExecutor: r.Asked.Executor}[role]
	var evidence string
	switch {
	case size.CU == 0:
		return nil
	case use.OutOfMemory > 0 && r.Succeeded && (size.HeapMB > asked.HeapMB || size.OverheadMB > asked.OverheadMB || size.LimitMB > asked.LimitMB):
		return []Finding{{
			Rule: TooLittleMemory, Role: role,
			Evidence: model.Plural(use.OutOfMemory, string(role)) + " ran out of memory, and the run succeeded with more than it asked for. " + r.memoryEvidence(role),
			Remedy:   "Ask for that size from the start.", Flags: r.sizeFlags(role, size),
		}}
	case use.OutOfMemory > 0:
		evidence = model.Plural(use.OutOfMemory, string(role)) + " ran out of memory. "
	case float64(use.PeakMemoryMB) >= nearLimit*float64(size.LimitMB):
		evidence = "Memory came close to the limit at which a task is killed. "
	case role == model.RoleExecutor && work != nil && 2*use.LiveHeapMB >= size.HeapMB &&
		work.GCMillis >= leastGCMillis && float64(work.GCMillis) >= mostGCShare*float64(work.TaskMillis):
		evidence = fmt.Sprintf("Garbage collection took %s of the tasks' time. ", text.Percent(work.GCMillis, work.TaskMillis))
	default:
		return nil
	}
	switch {
	case size.HeapMB == 0:
		size.PythonMB *= 2
	case use.OutsideHeapMB > size.OverheadMB+size.PythonMB+size.OffHeapMB && 2*use.LiveHeapMB < size.HeapMB:
		// A larger heap would not help Python or native code.
		size.OverheadMB = 2 * use.OutsideHeapMB
	default:
		size.HeapMB, size.OverheadMB = 2*size.HeapMB, 2*size.OverheadMB
	}
	size = r.fill(size)
	return []Finding{{
		Rule: TooLittleMemory, Role: role, Evidence: evidence + r.memoryEvidence(role),
		Remedy: r.resizeText(role, size), Flags: r.sizeFlags(role, size),
	}}
}

func (r Run) oversizedDriver() []Finding {
	use := r.Used.Driver
	if r.Driver.HeapMB > 0 {
		use.CPUMillis -= startMillis
	}
	wanted := max(r.taskCores(), int(math.Ceil(coreMargin*use.Cores())))
	// The cores of the last CU cost nothing.
	cores := min(r.Driver.Cores, r.Unit.Cores*ceilDiv(wanted, r.Unit.Cores))
	size, known := r.Needs(model.RoleDriver, cores, 1)
	if !known || size.CU >= r.Driver.CU {
		return nil
	}
	findings := r.tooMuchMemory(model.RoleDriver, size)
	if size.Cores < r.Driver.Cores {
		findings = append(findings, Finding{
			Rule: IdleCores, Role: model.RoleDriver,
			Evidence: fmt.Sprintf("The driver used %.1f of its %d cores on average.", r.Used.Driver.Cores(), r.Driver.Cores),
			Remedy:   r.resizeText(model.RoleDriver, size), Flags: r.sizeFlags(model.RoleDriver, size),
		})
	}
	return findings
}

func (r Run) oversizedExecutors() []Finding {
	// Executors that spilled have used all the memory that Spark lets tasks have, whatever their heap shows.
	work := r.Used.Spark
	if work == nil || r.spill() != nil {
		return nil
	}
	if findings := r.idleExecutors(work); findings != nil {
		return findings
	}
	if size, known := r.Needs(model.RoleExecutor, r.Executor.Cores, 1); known && size.CU < r.Executor.CU {
		return r.tooMuchMemory(model.RoleExecutor, size)
	}
	return nil
}

// idleExecutors looks for fewer executors, or failing that one with fewer cores, that would do the same work.
func (r Run) idleExecutors(work *model.SparkWork) []Finding {
	var busy int64
	for _, part := range work.Busy {
		busy += part.TaskMillis
	}
	idle := work.SlotMillis - busy
	if r.skew() != nil {
		// Cores that wait for one long task are put to work by mending the skew.
		idle -= (work.Skewed.LongestMillis - work.Skewed.MedianMillis) * int64(work.MostSlots-1)
	}
	// With GPUs, it is not the cores that decide how many tasks run at once.
	if r.Shape.ExecutorGPUs > 0 || idle < leastIdleMillis || 2*idle < work.SlotMillis {
		return nil
	}
	slots, each := SlotsNeeded(work, allowedSlowdown), r.executorSlots()
	had, cores := min(ceilDiv(work.MostSlots, each), r.ExecutorsStarted), r.Executor.Cores
	if slots < each {
		cores, each = slots*r.taskCores(), slots
	}
	for count := max(1, ceilDiv(slots, each)); count <= had; count++ {
		// Those that remain must hold the cached data of all.
		size, known := r.Needs(model.RoleExecutor, cores, float64(had)/float64(count))
		if !known || size.CU > r.Executor.CU || float64(count*size.CU) > worthwhileShare*float64(had*r.Executor.CU) {
			continue
		}
		finding := Finding{
			Rule: IdleCores, Role: model.RoleExecutor,
			Evidence: fmt.Sprintf("The executors had room for %d tasks at once, and %s of that room was idle. With room for %d, the %s would have been about %s.",
				work.MostSlots, text.Percent(work.SlotMillis-busy, work.SlotMillis), count*each,
				seconds(TimeWith(work, work.MostSlots).Milliseconds()), seconds(TimeWith(work, count*each).Milliseconds())),
			Remedy: "Use " + model.Plural(count, "executor") + ".", Flags: r.countFlags(count),
		}
		if size.CU == r.Executor.CU {
			return []Finding{finding}
		}
		finding.Remedy += " " + r.resizeText(model.RoleExecutor, size)
		finding.Flags = slices.Concat(finding.Flags, r.sizeFlags(model.RoleExecutor, size))
		return append(r.tooMuchMemory(model.RoleExecutor, size), finding)
	}
	return nil
}

func (r Run) tooMuchMemory(role model.Role, size model.Size) []Finding {
	return []Finding{{
		Rule: TooMuchMemory, Role: role, Evidence: r.memoryEvidence(role), Remedy: r.resizeText(role, size), Flags: r.sizeFlags(role, size),
	}}
}

func (r Run) memoryEvidence(role model.Role) string {
	use, size := r.Used.Of(role), r.Booked(role)
	if use.PeakMemoryMB == 0 {
		return fmt.Sprintf("The limit was %s.", megabytes(size.LimitMB))
	}
	sentence := fmt.Sprintf("The peak was %s of %s", megabytes(use.PeakMemoryMB), megabytes(size.LimitMB))
	if use.LiveHeapMB > 0 {
		sentence += fmt.Sprintf(", with at most %s live in a heap of %s, and %s outside it",
			megabytes(use.LiveHeapMB), megabytes(size.HeapMB), megabytes(use.OutsideHeapMB))
	}
	return sentence + "."
}

func (r Run) resizeText(role model.Role, size model.Size) string {
	subject := map[model.Role]string{model.RoleDriver: "the driver", model.RoleExecutor: "each executor"}[role]
	was := r.Booked(role).CU
	if size.CU == was {
		return fmt.Sprintf("Let %s use all the memory of its %d CU.", subject, was)
	}
	sentence := fmt.Sprintf("Give %s %d CU (%s, %s) in place of %d.", subject, size.CU, model.Plural(size.Cores, "core"), megabytes(size.LimitMB), was)
	if r.Pool != "" {
		sentence += " Pool " + r.Pool + " needs slots of that size."
	}
	return sentence
}

// sizeFlags set every part of a size, so that it does not matter which of them the run or its group had set.
func (r Run) sizeFlags(role model.Role, size model.Size) []string {
	flags := []string{fmt.Sprintf("--%s-cores %d", role, size.Cores), fmt.Sprintf("--%s-memory %dm", role, cmp.Or(size.HeapMB, size.LimitMB))}
	if overhead := "spark." + string(role) + ".memoryOverhead"; size.HeapMB > 0 || r.Conf[overhead] != "" {
		flags = append(flags, conf(overhead, strconv.Itoa(size.OverheadMB)+"m"))
	}
	if r.Conf["spark.sparkyard."+string(role)+".cu"] != "" {
		flags = append(flags, fmt.Sprintf("--%s-cu %d", role, size.CU))
	}
	return flags
}

func (r Run) countFlags(count int) []string {
	const dynamic = "spark.dynamicAllocation."
	fixed := "--num-executors " + strconv.Itoa(count)
	if r.Conf[dynamic+"enabled"] != "true" {
		return []string{fixed}
	}
	flags := []string{conf(dynamic+"maxExecutors", count)}
	// No other number may be above the maximum.
	for _, other := range [][2]string{
		{dynamic + "minExecutors", conf(dynamic+"minExecutors", count)},
		{dynamic + "initialExecutors", conf(dynamic+"initialExecutors", count)},
		{"spark.executor.instances", fixed},
	} {
		if n, _ := strconv.Atoi(r.Conf[other[0]]); n > count {
			flags = append(flags, other[1])
		}
	}
	return flags
}
