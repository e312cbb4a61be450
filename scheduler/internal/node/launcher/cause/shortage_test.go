package cause_test

import (
	"io"
	"testing"

	"github.com/sparkyard/sparkyard/fsm/model"
	"github.com/sparkyard/sparkyard/jobspecs/runspec"
	"github.com/sparkyard/sparkyard/scheduler/internal/decide/autotune"
	"github.com/sparkyard/sparkyard/scheduler/internal/node/launcher/cause"
	"github.com/sparkyard/sparkyard/scheduler/internal/node/launcher/process"
)

// The leader reads from a cause's text which memory the next attempt needs more of.
func TestTheLeaderUnderstandsEachLackOfMemory(t *testing.T) {
	const (
		thrown = "Exception in thread \"main\" "
		lost   = thrown + "org.apache.spark.SparkException: Job aborted: Lost task 0.3 in stage 0.0 (TID 3) (host executor 2): "
		frame  = "\n\tat App.main(App.java:1)\n"
	)
	driver, executor := model.RoleDriver, model.RoleExecutor
	for _, test := range []struct {
		stderr        string
		killed, plain bool
		want          autotune.Shortage
	}{
		{stderr: thrown + "java.lang.OutOfMemoryError: Java heap space" + frame, want: autotune.Shortage{Role: driver, Heap: true}},
		{stderr: thrown + "java.lang.OutOfMemoryError: Metaspace" + frame, want: autotune.Shortage{Role: driver}},
		{stderr: "Traceback (most recent call last):\n  File \"a.py\", line 1, in <module>\nMemoryError\n", want: autotune.Shortage{Role: driver}},
		{killed: true, want: autotune.Shortage{Role: driver}},
		{killed: true, plain: true, want: autotune.Shortage{Role: driver}},
		{stderr: lost + "java.lang.OutOfMemoryError: Java heap space" + frame, want: autotune.Shortage{Role: executor, Heap: true}},
		{stderr: lost + "out of memory: the kernel killed a Python worker" + frame, want: autotune.Shortage{Role: executor}},
		{
			stderr: lost + "ExecutorLostFailure (executor 2 exited) Reason: out of memory: the executor filled its heap of 900 MiB; raise spark.executor.memory" + frame,
			want:   autotune.Shortage{Role: executor, Heap: true},
		},
	} {
		log := new(cause.Log)
		if _, err := io.WriteString(log, test.stderr); err != nil {
			t.Fatal(err)
		}
		outcome := cause.Termination{Exit: process.Exit{Code: 1, OOMKilled: test.killed}, Role: driver, Spec: runspec.Spec{Plain: test.plain}, Stderr: log}.Outcome()
		if got, _ := autotune.ShortageOf(outcome.Kind, outcome.Cause); got != test.want {
			t.Errorf("%q gives %+v, want %+v", outcome.Cause, got, test.want)
		}
	}
}
