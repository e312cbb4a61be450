package process

import (
	"bytes"
	"context"
	"os"
	"strconv"
	"syscall"
	"time"

	"github.com/sparkyard/sparkyard/scheduler/internal/loop"
	"github.com/sparkyard/sparkyard/scheduler/internal/node/launcher/procstat"
)

const (
	// yieldCheck is about how often the machine's load is read.
	yieldCheck = 100 * time.Millisecond
	// longestPause is short enough for the timeouts between a JVM and its Python.
	longestPause = 2 * time.Second
	// Others want the processor if they use more cores than busyCores, and fewer than spareCores are idle.
	busyCores, spareCores = 0.4, 0.5
)

// Yield pauses processes whenever other work on the machine wants the processor, for at most patience in all. It
// returns, with the processes running, when patience is used up or ctx ends.
//
// A low priority cannot do this. It has no effect between cgroups, and only root may raise it again.
func Yield(ctx context.Context, patience time.Duration, processes ...*Process) {
	yield(ctx, patience, func() usage { return readUsage(processes) }, func(signal syscall.Signal) {
		for _, p := range processes {
			_ = p.child.Signal(signal)
		}
	})
}

func yield(ctx context.Context, patience time.Duration, read func() usage, signal func(syscall.Signal)) {
	defer signal(syscall.SIGCONT)
	var paused bool
	var pause time.Duration
	// Without jitter, two callers on one machine could keep pausing for each other at the same moment.
	for last := read(); patience > 0 && loop.Sleep(ctx, loop.Jitter(yieldCheck)); {
		now := read()
		if elapsed := now.at - last.at; paused {
			pause, patience = pause+elapsed, patience-elapsed
		}
		if paused = now.contendedSince(last) && pause < longestPause; paused {
			signal(syscall.SIGSTOP)
		} else {
			signal(syscall.SIGCONT)
			pause = 0
		}
		last = now
	}
}

// usage is the processor time that has been left idle, and that others have used, up to a moment.
type usage struct{ at, idle, others time.Duration }

func (u usage) contendedSince(before usage) bool {
	elapsed := float64(u.at - before.at)
	return float64(u.others-before.others) > busyCores*elapsed && float64(u.idle-before.idle) < spareCores*elapsed
}

// readUsage leaves out work at a lowered priority, which is no run's.
func readUsage(own []*Process) usage {
	const user, system, idle, ioWait = 1, 3, 4, 5
	machine, _ := os.ReadFile("/proc/stat")
	total, _, _ := bytes.Cut(machine, []byte("\n"))
	u := usage{at: Uptime(), idle: sumTicks(total, idle, ioWait), others: sumTicks(total, user, system)}
	for _, p := range own {
		stat, _ := procstat.Read(proc, p.child.Pid)
		u.others -= time.Duration(stat.Ticks) * procstat.Tick
	}
	return u
}

func sumTicks(line []byte, columns ...int) (sum time.Duration) {
	fields := bytes.Fields(line)
	for _, column := range columns {
		if column < len(fields) {
			ticks, _ := strconv.ParseInt(string(fields[column]), 10, 64)
			sum += time.Duration(ticks) * procstat.Tick
		}
	}
	return sum
}
