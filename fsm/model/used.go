package model

// Used is what a run really used of what it booked. Its size does not depend on how many executors or stages the run had.
// A part that was not measured is left out, and is never shown as zero.
type Used struct {
	// Driver and Executors add up the tasks that have ended, over all attempts. A driver in client mode is not measured.
	Driver    RoleUse `json:"driver,omitzero"`
	Executors RoleUse `json:"executors,omitzero"`
	// Spark is what the driver of the latest attempt last reported.
	Spark *SparkWork `json:"spark,omitempty"`
}

// Of returns the part of a role.
func (u *Used) Of(role Role) *RoleUse {
	if role == RoleDriver {
		return &u.Driver
	}
	return &u.Executors
}

// ProcessUse is what launchers measured of processes: those of one task, or of all tasks of a role.
type ProcessUse struct {
	// PeakMemoryMB is the most memory that one task's processes held at once, Python's included.
	PeakMemoryMB int `json:"peak_memory_mb,omitempty"`
	// LiveHeapMB is the most that a garbage collection left in one task's heap. It is zero if there was no collection.
	LiveHeapMB int `json:"live_heap_mb,omitempty"`
	// OutsideHeapMB is the most that one task held beside its heap: in Python, in other programs, and in the JVM itself.
	OutsideHeapMB int `json:"outside_heap_mb,omitempty"`
	// CPUMillis is processor time, and Millis the time for which the processes ran. Both are sums over the tasks.
	CPUMillis int64 `json:"cpu_millis"`
	Millis    int64 `json:"millis"`
}

// Cores is how many cores a task kept busy on average.
func (p ProcessUse) Cores() float64 { return float64(p.CPUMillis) / float64(max(1, p.Millis)) }

// TaskUse is a launcher's measure of its task, from the start of the run's own process until now.
type TaskUse struct {
	ProcessUse
	// Final says that the processes have ended. A task that is lost leaves only the measure of its last heartbeat.
	Final bool `json:"final,omitempty"`
}

// RoleUse adds up the measures of a run's drivers, or of its executors.
type RoleUse struct {
	ProcessUse
	// Measured counts the tasks that were measured to their end. If more have started, the figures are lower bounds.
	Measured int `json:"measured"`
	// OutOfMemory counts the tasks that failed for lack of memory.
	OutOfMemory int `json:"out_of_memory,omitempty"`
	// CUMillis is what the tasks booked while they were measured, and UnusedCUMillis the part of it
	// that neither their processor time nor their peak memory needed.
	CUMillis       int64 `json:"cu_millis"`
	UnusedCUMillis int64 `json:"unused_cu_millis"`
}

// Add counts a task of cu CUs, which was booked for bookedMillis.
func (r *RoleUse) Add(use TaskUse, cu int, unit CUSize, bookedMillis int64) {
	r.PeakMemoryMB, r.LiveHeapMB = max(r.PeakMemoryMB, use.PeakMemoryMB), max(r.LiveHeapMB, use.LiveHeapMB)
	r.OutsideHeapMB = max(r.OutsideHeapMB, use.OutsideHeapMB)
	r.CPUMillis += use.CPUMillis
	r.Millis += use.Millis
	if use.Final {
		r.Measured++
	} else {
		// Nothing is known of the rest of its time.
		bookedMillis = min(bookedMillis, use.Millis)
	}
	booked := int64(cu) * bookedMillis
	needed := max(use.CPUMillis/int64(unit.Cores), int64(use.PeakMemoryMB)*use.Millis/int64(unit.MemoryMB))
	r.CUMillis += booked
	r.UnusedCUMillis += max(0, booked-needed)
}

// SparkWork sums up Spark's own tasks, over all SparkContexts of one driver.
type SparkWork struct {
	// Final says that the last SparkContext had stopped. Otherwise later work may be missing.
	Final bool  `json:"final,omitempty"`
	Tasks int64 `json:"tasks"`
	// TaskMillis is the time that the tasks took, and GCMillis the part of it in which their JVM was collecting garbage.
	TaskMillis int64 `json:"task_millis"`
	GCMillis   int64 `json:"gc_millis"`
	// SlotMillis is the task time that the registered executors had room for, and MostSlots the most tasks
	// that they had room for at once.
	SlotMillis int64 `json:"slot_millis"`
	MostSlots  int   `json:"most_slots"`
	// BarrierTasks is the width of the widest barrier stage, all of whose tasks must run at once.
	BarrierTasks int `json:"barrier_tasks,omitempty"`
	// Busy splits the time in which the run had executors by how many tasks were running: none, 1, 2, 3 to 4, 5 to 8, and so on.
	Busy []BusyTime `json:"busy,omitempty"`

	InputBytes        int64 `json:"input_bytes"`
	OutputBytes       int64 `json:"output_bytes"`
	ShuffleReadBytes  int64 `json:"shuffle_read_bytes"`
	ShuffleWriteBytes int64 `json:"shuffle_write_bytes"`
	// SpillBytes is what tasks wrote to disk for lack of memory.
	SpillBytes int64 `json:"spill_bytes"`
	// FilesRead and FilesWritten are those of DataFrames and SQL, in the scan and in the write with the most small files.
	FilesRead    Files `json:"files_read,omitzero"`
	FilesWritten Files `json:"files_written,omitzero"`

	// Of all stages, at most three are kept: the one whose longest task most outlasted its median, the one
	// that spilled most, and the one with the most short tasks. Each is nil if no stage came near that fault.
	Skewed  *Stage `json:"skewed_stage,omitempty"`
	Spilled *Stage `json:"spilled_stage,omitempty"`
	Finest  *Stage `json:"finest_stage,omitempty"`
}

// MaxBusyTimes bounds SparkWork.Busy.
const MaxBusyTimes = 24

// BusyTime is a length of time, and the task time that was done in it.
type BusyTime struct {
	Millis     int64 `json:"millis"`
	TaskMillis int64 `json:"task_millis"`
}

// Files is a number of files and their total size.
type Files struct {
	Count int64 `json:"count"`
	Bytes int64 `json:"bytes"`
}

// Stage describes the successful tasks of one of Spark's stages.
type Stage struct {
	// ID is the stage's number in Spark's UI.
	ID    int `json:"id"`
	Tasks int `json:"tasks"`
	// MostAtOnce is the most tasks that ran at the same time.
	MostAtOnce int `json:"most_at_once"`
	// These are the running times of three tasks.
	MedianMillis      int64 `json:"median_millis"`
	LongestMillis     int64 `json:"longest_millis"`
	NextLongestMillis int64 `json:"next_longest_millis"`
	// MedianRecords is the median of what the tasks read, from files and shuffles, and LongestRecords what the longest read.
	MedianRecords  int64 `json:"median_records"`
	LongestRecords int64 `json:"longest_records"`
	// The bytes are sums over the tasks. SpilledMemoryBytes is the size that SpillBytes had in memory.
	InputBytes         int64 `json:"input_bytes,omitempty"`
	ShuffleReadBytes   int64 `json:"shuffle_read_bytes,omitempty"`
	SpillBytes         int64 `json:"spill_bytes,omitempty"`
	SpilledMemoryBytes int64 `json:"spilled_memory_bytes,omitempty"`
}

// Pipeline identifies the runs that are repeats of one job: those of a saved application or, without
// one, those that one owner submitted to one group under one name. A name defaults to that of the main file.
type Pipeline struct {
	Application string `json:"application,omitempty"`
	Group       string `json:"group,omitempty"`
	Owner       string `json:"owner,omitempty"`
	Name        string `json:"name,omitempty"`
}

// Pipeline is the same from the run's submission on.
func (r *Run) Pipeline() Pipeline {
	if r.Application != "" {
		return Pipeline{Application: r.Application}
	}
	return Pipeline{Group: r.Group, Owner: r.Owner, Name: r.Name}
}
