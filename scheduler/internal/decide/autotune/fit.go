package autotune

import (
	"fmt"
	"math"
	"strings"
	"time"

	"github.com/sparkyard/sparkyard/fsm/model"
	"github.com/sparkyard/sparkyard/jobspecs/runspec"
	"github.com/sparkyard/sparkyard/scheduler/internal/decide/sizing"
)

const (
	// plannedFactor is how long a run may be expected to take, against its usual time. It leaves room below slowFactor.
	plannedFactor = 1.08
	// A driver keeps driverCoreMargin times the cores that it used on average. Executors keep
	// executorCoreMargin times those that they used while they had tasks.
	driverCoreMargin   = 2
	executorCoreMargin = 1.25
)

// fit moves from the last run's sizes toward those that the runs needed. One step at most halves a role's CUs.
func (r Request) fit(t model.Tuning, history []*model.Run, took time.Duration) (sizes model.Sizes, why string) {
	last := history[0]
	if last.Used == nil {
		return t.Chosen, last.ID + " was not measured"
	}
	sizes, used := t.Chosen, last.Used
	// Where the driver runs the tasks itself, as with a local master, their partitions follow its cores.
	hasExecutors := last.SparkTasks.CPUs > 0 && used.Spark != nil && used.Spark.Final && used.Spark.MostSlots > 0
	driverCores, busy := sizes.Driver.Cores, float64(used.Driver.CPUMillis)/float64(max(1, used.Driver.Millis))
	if hasExecutors {
		driverCores = min(driverCores, max(1, driverCores/2, int(math.Ceil(driverCoreMargin*busy))))
	}
	sizes.Driver, _ = r.taskSize(t, model.RoleDriver, driverCores, sizes.Executors, history)
	facts := []string{fmt.Sprintf("in %s the driver used %.1f cores and %d MiB", last.ID, busy, used.Driver.PeakMemoryMB)}
	if hasExecutors {
		slots := r.slots(t, last, took)
		sizes.Executor, sizes.Executors = r.executors(t, slots, history)
		facts = append(facts, fmt.Sprintf("the executors %.1f cores together and up to %d MiB each, with room for %s at once where %d should do",
			busyCores(used), used.Executors.PeakMemoryMB, model.Plural(slotsOf(last), "task"), slots))
	}
	if t.LeastRuns > 0 {
		facts = append(facts, fmt.Sprintf("what an earlier failure or slowdown called for stays for %s", model.Plural(t.LeastRuns, "more run")))
	}
	return sizes, strings.Join(facts, ", and ")
}

// fixedCount reports whether the number of executors is autotune's to choose, and not Spark's.
func (r Request) fixedCount() bool { return r.Shape.InitialExecutors == r.Shape.MaxExecutors }

// slotsOf is how many tasks at once the executors that a run started with had room for.
func slotsOf(run *model.Run) int {
	sizes := sizesOf(run)
	return sizes.Executors * max(1, sizes.Executor.Cores/run.SparkTasks.CPUs)
}

// slots chooses how many tasks at once the executors need room for.
func (r Request) slots(t model.Tuning, last *model.Run, took time.Duration) int {
	work, had := last.Used.Spark, slotsOf(last)
	if r.Shape.ExecutorGPUs > 0 {
		return had
	}
	spare, enough := time.Duration(0), had
	// Dynamic allocation would make up for missing cores with further executors, so it only loses those that no task wanted.
	if r.fixedCount() {
		spare = max(0, time.Duration(plannedFactor*float64(t.Usual))-took)
	}
	// Tasks that use little processor time may be waiting for each other, or for something that serves no
	// more of them at once. Only a run with fewer can tell, and a slowdown ends these trials for good.
	if r.fixedCount() && !t.NeedsIdleCores {
		enough = int(math.Ceil(executorCoreMargin * busyCores(last.Used) / float64(last.SparkTasks.CPUs)))
	}
	slots := max(ceilDiv(had, 2), work.BarrierTasks)
	for slots < min(had, enough) && delayWith(work, slots) > spare {
		slots++
	}
	return min(slots, had)
}

// delayWith is the most that a run would be delayed with room for fewer tasks. Tasks that ran side by side take turns.
func delayWith(work *model.SparkWork, slots int) (delay time.Duration) {
	for _, busy := range work.Busy {
		if busy.Millis > 0 && busy.TaskMillis > 0 {
			turns := (busy.TaskMillis - 1) / (busy.Millis * int64(slots))
			delay += time.Duration(turns*busy.Millis) * time.Millisecond
		}
	}
	return delay
}

// busyCores is the executors' processor time over the time in which they had any task.
func busyCores(used *model.Used) float64 {
	var millis int64
	for _, busy := range used.Spark.Busy {
		if busy.TaskMillis > 0 {
			millis += busy.Millis
		}
	}
	return float64(used.Executors.CPUMillis) / float64(max(1000, millis))
}

// executors finds the size and number that hold so many tasks at once in the fewest CUs. Of equal ones it takes the fewest executors.
func (r Request) executors(t model.Tuning, slots int, history []*model.Run) (best model.Size, bestCount int) {
	had, cpus := t.Chosen, history[0].SparkTasks.CPUs
	fewest := had.Executors
	if r.fixedCount() {
		fewest = max(1, t.Least.Executors)
	}
	for count := had.Executors; count >= fewest && ceilDiv(slots, count)*cpus <= had.Executor.Cores; count-- {
		size, holds := r.taskSize(t, model.RoleExecutor, ceilDiv(slots, count)*cpus, count, history)
		if bestCount == 0 || holds && count*size.CU <= bestCount*best.CU {
			best, bestCount = size, count
		}
	}
	// Where no CU is saved, nothing is worth the risk.
	if bestCount == 0 || bestCount*best.CU == had.Executors*had.Executor.CU && bestCount != had.Executors {
		return had.Executor, had.Executors
	}
	return best, bestCount
}

// taskSize sizes a role's tasks, given the cores that they need and the number of executors.
// holds reports whether the size is known to hold what the runs used.
func (r Request) taskSize(t model.Tuning, role model.Role, cores, executors int, history []*model.Run) (_ model.Size, holds bool) {
	had, asked := *t.Chosen.Of(role), *r.Asked.Of(role)
	most := r.taskAtLeast(had, asked)
	need, known := r.needs(role, cores, executors, history)
	switch {
	case !known:
		return had, false
	case need.CU > most.CU, r.Pool != nil, need.CU == most.CU && had == most:
		// A pool's slots have fixed sizes, and are warm only with their own cores and heap.
		most.Cores = had.Cores
		return most, need.CU <= most.CU
	}
	leastCU := had.CU / 2
	if role == model.RoleExecutor {
		leastCU = ceilDiv(had.CU*t.Chosen.Executors/2, executors)
	}
	if leastCU > most.CU {
		return most, false
	}
	if leastCU > need.CU {
		need = addMemory(need, leastCU, true, r.Unit)
	}
	// The cores that come with the memory cost nothing.
	need.Cores = min(had.Cores, need.CU*r.Unit.Cores)
	return r.taskAtLeast(need, *t.Least.Of(role)), true
}

// needs is the smallest size that would have held each of the runs, with a margin. The latest must have been measured whole.
func (r Request) needs(role model.Role, cores, executors int, history []*model.Run) (need model.Size, known bool) {
	for i, run := range history {
		sizes, crowding := sizesOf(run), 1.0
		if role == model.RoleExecutor {
			// Those that remain must hold the cached data of all.
			crowding = max(1, float64(sizes.Executors)/float64(executors))
		}
		asked := runspec.Spec{DriverSize: run.Tuning.Asked.Driver, ExecutorSize: run.Tuning.Asked.Executor}
		size, measured := sizing.Of(run, asked, r.Unit).Needs(role, cores, crowding)
		if !measured && i == 0 {
			return need, false
		}
		if measured {
			need = r.taskAtLeast(need, size)
		}
	}
	return need, true
}
