package process

import (
	"slices"
	"syscall"
	"time"
)

// KillOthers ends all descendants of the program but the given children, and reports whether they are gone. It
// repeats, since they may still be forking. A nil child is ignored.
func KillOthers(keep ...*Process) bool {
	kept := func(pid int) bool {
		return slices.ContainsFunc(keep, func(p *Process) bool { return p != nil && p.child.Pid == pid })
	}
	for giveUp := time.Now().Add(drainTimeout); time.Now().Before(giveUp); time.Sleep(5 * time.Millisecond) {
		others := slices.DeleteFunc(descendants(), kept)
		if len(others) == 0 {
			return true
		}
		for _, pid := range others {
			_ = syscall.Kill(pid, syscall.SIGKILL)
		}
	}
	return false
}

// SawOOMKill reports whether the kernel has killed a process of the task for want of memory since this child started.
func (p *Process) SawOOMKill() bool { return p.oomKilled(Exit{}) }
