// Package meter measures the memory and processor time of the calling program and all its descendants.
//
// It reads /proc and not the task's cgroup, which Nomad's exec driver hides, and whose
// peak includes the page cache and whatever a warm slot did before its run.
package meter

import (
	"os"
	"sync"
	"syscall"
	"time"

	"github.com/sparkyard/sparkyard/fsm/model"
	"github.com/sparkyard/sparkyard/scheduler/internal/node/launcher/procstat"
)

const (
	// The pause between samples is costFactor times what the last one took, within these bounds.
	leastPause = time.Second
	mostPause  = 10 * time.Second
	costFactor = 50
)

// Meter measures from its start, and so leaves out what the processes did before. It is safe for concurrent use.
type Meter struct {
	began time.Time
	stop  chan struct{}

	mu     sync.Mutex
	tree   tree
	heap   heapLog
	totals totals
	use    model.TaskUse
}

// Start begins to measure. gcLog is the file in which the JVM, if there is one, logs its collections. childless
// reports whether the program has no child at present.
func Start(gcLog string, childless func() bool) *Meter {
	m := newMeter(tree{proc: os.DirFS("/proc"), root: os.Getpid(), childless: childless}, gcLog)
	m.totals.highestKB = max(m.totals.highestKB, largestReapedKB())
	go func() {
		for pause := leastPause; ; {
			select {
			case <-m.stop:
				return
			case <-time.After(pause):
			}
			began := time.Now()
			m.sample()
			pause = min(max(leastPause, costFactor*time.Since(began)), mostPause)
		}
	}()
	return m
}

func newMeter(processes tree, gcLog string) *Meter {
	m := &Meter{began: time.Now(), stop: make(chan struct{}), tree: processes, heap: heapLog{path: gcLog}}
	m.totals.begin(m.tree.read())
	m.heap.read()
	return m
}

// Use returns the measure so far, and nil for a nil Meter.
func (m *Meter) Use() *model.TaskUse {
	if m == nil {
		return nil
	}
	m.mu.Lock()
	defer m.mu.Unlock()
	return new(m.use)
}

// Finish takes the last sample. It is called once the processes have ended and have been reaped.
func (m *Meter) Finish() {
	close(m.stop)
	m.sample()
	m.mu.Lock()
	defer m.mu.Unlock()
	// The kernel remembers the peak of a process that grew and ended, or was killed, between two samples.
	if reaped := largestReapedKB(); reaped > m.totals.highestKB {
		m.use.PeakMemoryMB = max(m.use.PeakMemoryMB, megabytes(reaped-m.totals.mappedKB))
	}
	m.use.Final = true
}

func (m *Meter) sample() {
	m.mu.Lock()
	defer m.mu.Unlock()
	if m.use.Final {
		return
	}
	processes := m.tree.read()
	use := &m.use
	use.LiveHeapMB = max(use.LiveHeapMB, m.heap.read())
	use.CPUMillis += m.totals.cpuSince(processes) * procstat.Tick.Milliseconds()
	use.Millis = time.Since(m.began).Milliseconds()
	jvm, other := m.totals.memoryKB(processes)
	use.PeakMemoryMB = max(use.PeakMemoryMB, megabytes(jvm+other))
	outside := megabytes(other)
	if m.heap.committedMB > 0 {
		outside += max(0, megabytes(jvm)-m.heap.committedMB)
	}
	use.OutsideHeapMB = max(use.OutsideHeapMB, outside)
	m.totals.last = processes
}

// largestReapedKB is the highest peak among the descendants that have been reaped.
func largestReapedKB() int64 {
	var usage syscall.Rusage
	_ = syscall.Getrusage(syscall.RUSAGE_CHILDREN, &usage) // It fails only for bad arguments.
	return usage.Maxrss
}

func megabytes(kb int64) int { return int((kb + 1023) / 1024) }
