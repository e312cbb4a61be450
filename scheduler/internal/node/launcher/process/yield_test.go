package process

import (
	"context"
	"os"
	"slices"
	"syscall"
	"testing"
	"testing/synctest"
	"time"

	"github.com/sparkyard/sparkyard/scheduler/internal/node/launcher/procstat"
)

func TestYieldPausesOnlyWhileOthersLackTheProcessor(t *testing.T) {
	const patience = 30 * time.Second
	for name, c := range map[string]struct {
		idleCores, otherCores float64
		lasts, least, most    time.Duration
	}{
		"a quiet machine":          {idleCores: 0, otherCores: 0.1, lasts: time.Minute},
		"a machine with room":      {idleCores: 3, otherCores: 12, lasts: time.Minute},
		"a run that ends the wait": {idleCores: 0.1, otherCores: 1.9, lasts: 10 * time.Second, least: 9 * time.Second, most: 10 * time.Second},
		"a machine always busy":    {idleCores: 0, otherCores: 2, lasts: time.Hour, least: patience, most: patience + time.Second},
	} {
		synctest.Test(t, func(t *testing.T) {
			ctx, cancel := context.WithTimeout(t.Context(), c.lasts)
			defer cancel()
			began := time.Now()
			var stopped time.Time
			var paused time.Duration
			pauses := []time.Duration{0}
			yield(ctx, patience, func() usage {
				at := time.Since(began)
				return usage{at: at, idle: time.Duration(c.idleCores * float64(at)), others: time.Duration(c.otherCores * float64(at))}
			}, func(signal syscall.Signal) {
				if signal == syscall.SIGSTOP && stopped.IsZero() {
					stopped = time.Now()
				} else if signal == syscall.SIGCONT && !stopped.IsZero() {
					pauses, paused, stopped = append(pauses, time.Since(stopped)), paused+time.Since(stopped), time.Time{}
				}
			})
			if paused < c.least || paused > c.most || slices.Max(pauses) > longestPause+2*yieldCheck || !stopped.IsZero() {
				t.Errorf("%s: paused for %s in all, as %v; left paused: %t", name, paused, pauses, !stopped.IsZero())
			}
		})
	}
}

func TestAProcessesOwnTimeIsNotThatOfOthers(t *testing.T) {
	self := &Process{child: &os.Process{Pid: os.Getpid()}}
	const work = 5 * procstat.Tick
	for giveUp := time.Now().Add(time.Minute); readUsage(nil).others-readUsage([]*Process{self}).others < work; {
		if time.Now().After(giveUp) {
			t.Fatalf("the time of this loop is not seen: %+v", readUsage(nil))
		}
	}
}
