package process

import (
	"bytes"
	"os"
	"strconv"
	"syscall"

	"github.com/sparkyard/sparkyard/scheduler/internal/node/launcher/procstat"
)

var proc = os.DirFS("/proc")

func signalDescendants(signal syscall.Signal) {
	for _, pid := range descendants() {
		_ = syscall.Kill(pid, signal)
	}
}

// MemoryMB is the resident memory of the program and all its descendants.
func MemoryMB() int {
	pages := 0
	for _, pid := range append(descendants(), os.Getpid()) {
		statm, _ := os.ReadFile("/proc/" + strconv.Itoa(pid) + "/statm")
		if fields := bytes.Fields(statm); len(fields) > 1 {
			resident, _ := strconv.Atoi(string(fields[1]))
			pages += resident
		}
	}
	return pages * os.Getpagesize() >> 20
}

func descendants() []int { return descendantsOf(os.Getpid()) }

func descendantsOf(root int) []int { return procstat.Descendants(proc, root, procstat.IDs(proc)) }
