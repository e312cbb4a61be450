//go:build !linux

package process

import (
	"errors"
	"syscall"
	"time"
)

func becomeSubreaper() (*syscall.SysProcAttr, error) {
	return nil, errors.New("tasks run on Linux workers only")
}

// Uptime is the wall clock on systems that run no tasks.
func Uptime() time.Duration { return time.Duration(time.Now().UnixNano()) }

// Childless is true on systems that run no tasks.
func Childless() bool { return true }
