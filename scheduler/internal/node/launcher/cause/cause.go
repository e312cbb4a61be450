// Package cause says in one line why a task's process failed.
package cause

import (
	"fmt"
	"strings"
	"syscall"

	"github.com/sparkyard/sparkyard/fsm/lazy"
	"github.com/sparkyard/sparkyard/fsm/model"
	"github.com/sparkyard/sparkyard/jobspecs/runspec"
	"github.com/sparkyard/sparkyard/scheduler/api"
	"github.com/sparkyard/sparkyard/scheduler/internal/node/launcher/process"
	"github.com/sparkyard/sparkyard/scheduler/internal/text"
)

const (
	// Spark's handler of uncaught exceptions exits with these codes.
	codeUncaught, codeUncaughtTwice, codeOutOfMemory = 50, 51, 52
	// unreadResult is all that is left of an OutOfMemoryError in Java's deserialization, whose clean-up throws over it.
	unreadResult = "Exception while getting task result: java.lang.IllegalStateException: unread block data"
)

var (
	javaOutOfMemory   = lazy.Regexp(`\.(Spark)?OutOf(Direct)?MemoryError|Not enough memory to build and broadcast`)
	pythonOutOfMemory = lazy.Regexp(`^[\w.]*MemoryError\b`)
	// lostToMemory finds the cause that an executor's own launcher gave, in the driver's exception.
	lostToMemory = lazy.Regexp(`ExecutorLostFailure.*?(out of memory: .*)`)
	lostToDisk   = lazy.Regexp(`ExecutorLostFailure.*?(disk full: .*)`)
	// killedPython is the message of PythonKills.java.
	killedPython = lazy.Regexp(`out of memory(, most likely)?: the kernel killed a Python worker`)
	// afterOutOfMemory is what a driver's main thread sees when another of its threads has run out of memory.
	afterOutOfMemory = lazy.Regexp(`^$|TaskResultLost|getting task result|SparkContext (was|has been) shut ?down|stopped SparkContext|^py4j\.|^Connection\w+Error`)
)

// Termination is what is known of a process that ended by itself.
type Termination struct {
	process.Exit
	Role model.Role
	// Number is the driver's attempt, or the executor's ID.
	Number int
	Spec   runspec.Spec
	// Stderr has read its error output.
	Stderr *Log
	// DiskFull says that the launcher itself ran out of disk.
	DiskFull bool
}

// Failure is an outcome with a cause of one line.
func Failure(kind model.CauseKind, cause string) model.Outcome {
	return model.Outcome{Kind: kind, Cause: text.OneLine(cause)}
}

// Launch is the outcome of a task whose process could not be started.
func Launch(err error) model.Outcome {
	if mentionsFullDisk(err.Error()) {
		return Failure(model.CauseDiskFull, "disk full: "+err.Error())
	}
	return Failure(model.CauseLaunch, err.Error())
}

// Outcome says why the process ended.
func (t Termination) Outcome() model.Outcome {
	var outcome model.Outcome
	if t.Code != 0 {
		outcome = Failure(t.explain())
	}
	outcome.ExitCode = &t.Code
	return outcome
}

// LostDriver reports whether an executor says that it left because its driver had.
func (t Termination) LostDriver() bool {
	return t.Code == 1 && t.Stderr.failure(true).lostDriver
}

func (t Termination) explain() (model.CauseKind, string) {
	crashed := t.Code == 1 || t.Code == codeUncaught || t.Code == codeUncaughtTwice || t.Code == codeOutOfMemory
	found := t.Stderr.failure(crashed)
	// A driver's exception may only pass on what happened to a task.
	role := t.Role
	if found.onExecutor {
		role = model.RoleExecutor
	}
	switch {
	case t.OOMKilled:
		return model.CauseOutOfMemory, t.killedByKernel()
	case lostToMemory().MatchString(found.line):
		return model.CauseOutOfMemory, lostToMemory().FindStringSubmatch(found.line)[1]
	case lostToDisk().MatchString(found.line):
		return model.CauseDiskFull, lostToDisk().FindStringSubmatch(found.line)[1]
	case killedPython().MatchString(found.line):
		return model.CauseOutOfMemory, fmt.Sprintf("%s of %s at the limit of %d MiB; raise spark.%s.memoryOverhead (now %d MiB), which is for Python and all else outside the heap",
			killedPython().FindString(found.line), t.culprit(found), t.size(role).LimitMB, role, t.size(role).OverheadMB)
	case javaOutOfMemory().MatchString(found.line):
		return model.CauseOutOfMemory, outOfJavaMemory(role, t.size(role), found.line)
	case t.Code == codeOutOfMemory && (found.outOfMemory != "" || t.Role == model.RoleExecutor),
		crashed && found.outOfMemory != "" && afterOutOfMemory().MatchString(found.line):
		return model.CauseOutOfMemory, outOfJavaMemory(t.Role, t.size(t.Role), found.outOfMemory)
	case strings.Contains(found.line, unreadResult):
		return model.CauseOutOfMemory, fmt.Sprintf("out of memory, most likely: the driver could not read a task's result into its heap of %d MiB; "+
			"raise spark.driver.memory%s", t.Spec.DriverSize.HeapMB, detail(found.line))
	case found.python && pythonOutOfMemory().MatchString(found.line):
		return model.CauseOutOfMemory, fmt.Sprintf("out of memory: Python on the %s asked for more than it could get%s", role, detail(found.line))
	case t.DiskFull, found.diskFull:
		return model.CauseDiskFull, fmt.Sprintf("disk full: %s ran out of disk space; free some on its worker, or spill less to disk%s", t.culprit(found), detail(found.line))
	case t.Signal == syscall.SIGKILL:
		return model.CauseExit, fmt.Sprintf("killed by SIGKILL (exit code %d), by someone on the worker or because the worker ran out of memory", t.Code)
	case t.Signal != 0:
		return model.CauseExit, fmt.Sprintf("ended by signal %d, %s (exit code %d)", int(t.Signal), t.Signal, t.Code)
	case found.line == "":
		return model.CauseExit, fmt.Sprintf("exit code %d", t.Code)
	}
	return model.CauseExit, fmt.Sprintf("exit code %d: %s", t.Code, found.line)
}

// culprit names the task to which a failure happened.
func (t Termination) culprit(found finding) string {
	switch {
	case found.executor != "":
		return "executor-" + found.executor
	case t.Role == model.RoleExecutor && t.Number > 0:
		return model.TaskName(t.Role, t.Number)
	case found.onExecutor:
		return "the executor"
	}
	return "the " + string(t.Role)
}

func (t Termination) size(role model.Role) model.Size {
	if role == model.RoleExecutor {
		return t.Spec.ExecutorSize
	}
	return t.Spec.DriverSize
}

// killedByKernel does not advise more heap: the JVM keeps within that by itself.
func (t Termination) killedByKernel() string {
	size, setting := t.size(t.Role), "spark."+string(t.Role)+".memoryOverhead"
	text := fmt.Sprintf("out of memory: the kernel killed the %s at its limit of %d MiB; raise ", t.Role, size.LimitMB)
	if t.Spec.Plain {
		return text + api.ConfDriverCU
	}
	return fmt.Sprintf("%s%s (now %d MiB), which is for Python and all else outside the heap", text, setting, size.OverheadMB)
}

func outOfJavaMemory(role model.Role, size model.Size, line string) string {
	for _, outside := range []string{"direct buffer", "direct memory", "metaspace", "native thread"} {
		if strings.Contains(strings.ToLower(line), outside) {
			return fmt.Sprintf("out of memory: the %s ran out outside its heap, within a limit of %d MiB; raise spark.%s.memoryOverhead%s",
				role, size.LimitMB, role, detail(line))
		}
	}
	return fmt.Sprintf("out of memory: the %s filled its heap of %d MiB; raise spark.%s.memory%s", role, size.HeapMB, role, detail(line))
}

func detail(line string) string {
	if line == "" {
		return ""
	}
	return " (" + line + ")"
}

func mentionsFullDisk(text string) bool {
	text = strings.ToLower(text)
	return strings.Contains(text, "no space left on device") || strings.Contains(text, "disk quota exceeded")
}
