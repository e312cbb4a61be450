package meter

// totals turns one sample of processes after another into figures for them all.
type totals struct {
	last map[int]process
	// unmatchedTicks is the time of processes that had just gone at the last sample, and was not yet seen in a parent.
	unmatchedTicks int64
	// highestKB is the highest peak seen of one process, and mappedKB what that process had of files.
	highestKB, mappedKB int64
}

// begin takes note of processes whose past is not to be counted.
func (t *totals) begin(processes map[int]process) {
	t.memoryKB(processes)
	t.last = processes
}

// cpuSince is the processor time used since the last sample.
//
// The time of a process that ends is added to its parent's, unless the parent does not wait for its children, as PySpark's
// daemon does not. So each living process is counted by itself, and a parent adds only what was not counted that way.
func (t *totals) cpuSince(processes map[int]process) (ticks int64) {
	var reaped, gone int64
	for pid, p := range processes {
		ticks += max(0, p.Ticks-t.last[pid].Ticks)
		reaped += max(0, p.ReapedTicks-t.last[pid].ReapedTicks)
	}
	for pid, p := range t.last {
		if _, lives := processes[pid]; !lives {
			gone += p.Ticks + p.ReapedTicks
		}
	}
	unseen := reaped - gone - t.unmatchedTicks
	t.unmatchedTicks = min(gone, max(0, -unseen))
	return ticks + max(0, unseen)
}

// memoryKB is what the JVM and the other processes hold. If one of them has had a new peak since
// the last sample, it counts with that. Only one does, since the peaks of several need not have coincided.
func (t *totals) memoryKB(processes map[int]process) (jvm, other int64) {
	var jvmSpike, otherSpike int64
	for pid, p := range processes {
		sum, spike := &other, &otherSpike
		if p.jvm() {
			sum, spike = &jvm, &jvmSpike
		}
		*sum += p.heldKB
		if p.peakKB > t.last[pid].peakKB {
			*spike = max(*spike, p.peakKB-p.residentKB)
		}
		if p.peakKB >= t.highestKB {
			t.highestKB, t.mappedKB = p.peakKB, p.mappedKB
		}
	}
	if jvmSpike > otherSpike {
		return jvm + jvmSpike, other
	}
	return jvm, other + otherSpike
}
