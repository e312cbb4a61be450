package process

import (
	"errors"
	"fmt"
	"syscall"
	"time"

	"golang.org/x/sys/unix"
)

// becomeSubreaper makes orphans our children, so that none escapes, and returns what makes
// a child die with us. The child stays in our process group, which Nomad kills.
func becomeSubreaper() (*syscall.SysProcAttr, error) {
	if err := unix.Prctl(unix.PR_SET_CHILD_SUBREAPER, 1, 0, 0, 0); err != nil {
		return nil, fmt.Errorf("becoming a subreaper: %w", err)
	}
	return &syscall.SysProcAttr{Pdeathsig: syscall.SIGKILL}, nil
}

// Uptime is a monotonic clock that, unlike Go's, runs on while the machine is suspended.
func Uptime() time.Duration {
	var now unix.Timespec
	_ = unix.ClockGettime(unix.CLOCK_BOOTTIME, &now) // Every kernel that Go runs on has it.
	return time.Duration(now.Nano())
}

// Childless reports whether the program has no child, not even one that waits to be reaped.
func Childless() bool {
	return errors.Is(unix.Waitid(unix.P_ALL, 0, nil, unix.WEXITED|unix.WNOHANG|unix.WNOWAIT, nil), unix.ECHILD)
}
