package cause_test

import (
	"strings"
	"syscall"
	"testing"

	"github.com/sparkyard/sparkyard/fsm/model"
	"github.com/sparkyard/sparkyard/jobspecs/runspec"
	"github.com/sparkyard/sparkyard/scheduler/internal/node/launcher/cause"
	"github.com/sparkyard/sparkyard/scheduler/internal/node/launcher/process"
)

func TestOutcome(t *testing.T) {
	const shutdown = "30/01/07 12:00:01 INFO ShutdownHookManager: Shutdown hook called\n"
	for name, c := range map[string]struct {
		exit   process.Exit
		stderr string
		kind   model.CauseKind
		want   string
	}{
		"success after a recovered error": {stderr: "java.lang.OutOfMemoryError: Java heap space\n"},
		"a bare code":                     {process.Exit{Code: 3}, shutdown, model.CauseExit, "exit code 3"},
		"a Python exception": {
			process.Exit{Code: 1}, "Traceback (most recent call last):\n  File \"app.py\", line 1\n    x\nKeyError: 'day'\n" + shutdown,
			model.CauseExit, "exit code 1: KeyError: 'day'",
		},
		"the innermost Java exception": {
			process.Exit{Code: 1}, "Exception in thread \"main\" a.b.OuterException: x\n\tat a.B\nCaused by: java.io.IOException: no such table\n\t... 3 more\n" + shutdown,
			model.CauseExit, "exit code 1: java.io.IOException: no such table",
		},
		"a full heap": {
			process.Exit{Code: 1}, "Exception in thread \"main\" java.lang.OutOfMemoryError: Java heap space\n",
			model.CauseOutOfMemory, "the driver filled its heap of 1000 MiB; raise spark.driver.memory ",
		},
		"an executor's full heap, passed on": {
			process.Exit{Code: 1}, "Exception in thread \"main\" a.SparkException: Lost task 0.3 (executor 2)\nCaused by: java.lang.OutOfMemoryError: Java heap space\n",
			model.CauseOutOfMemory, "the executor filled its heap of 2000 MiB; raise spark.executor.memory ",
		},
		"the kernel's kill": {
			process.Exit{Code: 137, Signal: syscall.SIGKILL, OOMKilled: true}, "", model.CauseOutOfMemory,
			"its limit of 4096 MiB; raise spark.driver.memoryOverhead",
		},
		"a Python worker that the kernel killed": {
			process.Exit{Code: 1}, "Exception in thread \"main\" a.SparkException: Lost task 0.3 (10.0.0.7 executor 2)\n" +
				"Caused by: a.SparkException: out of memory: the kernel killed a Python worker\n\tSuppressed: a.SparkException: crashed\n\tCaused by: java.io.EOFException\n",
			model.CauseOutOfMemory, "the kernel killed a Python worker of executor-2 at the limit of",
		},
		"an executor's full disk, passed on": {
			process.Exit{Code: 1}, "Exception in thread \"main\" a.SparkException: Lost task 0.3 (10.0.0.7 executor 2): java.io.IOException: No space left on device\n",
			model.CauseDiskFull, "disk full: executor-2 ran out of disk space",
		},
		"a full disk": {
			process.Exit{Code: 1}, "Exception in thread \"main\" java.io.IOException: No space left on device\n", model.CauseDiskFull, "disk full",
		},
		"an executor that the kernel killed, passed on": {
			process.Exit{Code: 1}, "Exception in thread \"main\" a.SparkException: Lost task 0.3 (executor 2): ExecutorLostFailure (executor 2 exited) " +
				"Reason: out of memory: the kernel killed the executor\n", model.CauseOutOfMemory, "out of memory: the kernel killed the executor",
		},
		"a log line inside a traceback": {
			process.Exit{Code: 1}, "Traceback (most recent call last):\r\n  File \"app.py\", line 1, in <module>\r\n" + shutdown + "    x\r\nKeyError: 'day'",
			model.CauseExit, "exit code 1: KeyError: 'day'",
		},
		"other threads after the uncaught exception": {
			process.Exit{Code: 1}, "Traceback (most recent call last):\n  File \"app.py\", line 1, in <module>\nKeyError: 'day'\n" +
				"30/01/07 12:00:01 INFO SparkContext: Starting job: start\nbye\n" +
				"Exception ignored in: <function close>\nTraceback (most recent call last):\n  File \"db.py\", line 9, in close\nOSError: closed\n",
			model.CauseExit, "exit code 1: KeyError: 'day'",
		},
		"a script that does not compile": {
			process.Exit{Code: 1}, "  File \"app.py\", line 1\n    x = (\n        ^\nSyntaxError: '(' was never closed\n" + shutdown,
			model.CauseExit, "exit code 1: SyntaxError: '(' was never closed",
		},
		"a JVM that does not start": {
			process.Exit{Code: 1}, "Unrecognized VM option 'Fast'\nError: Could not create the Java Virtual Machine.\nError: A fatal exception has occurred. Program will exit.\n",
			model.CauseExit, "exit code 1: Unrecognized VM option 'Fast'",
		},
		"an error in a JSON log": {
			process.Exit{Code: 1}, `{"ts":"2030-01-07T12:00:01Z","level":"ERROR","msg":"no room for a block","logger":"Executor"}`,
			model.CauseExit, "exit code 1: no room for a block",
		},
		"a credential": {
			process.Exit{Code: 2}, "cannot reach jdbc:x://db?password=dummy-value\n", model.CauseExit, "password=*****",
		},
	} {
		spec := runspec.Spec{DriverSize: model.Size{HeapMB: 1000, LimitMB: 4096}, ExecutorSize: model.Size{HeapMB: 2000}}
		got := cause.Termination{Exit: c.exit, Role: model.RoleDriver, Spec: spec, Stderr: cause.Read(c.stderr)}.Outcome()
		if got.Kind != c.kind || !strings.Contains(got.Cause, c.want) || *got.ExitCode != c.exit.Code {
			t.Errorf("%s: got %s: %q", name, got.Kind, got.Cause)
		}
	}
}
