// Package command works out how to start a driver or an executor: the command
// line, the environment and the files that they name. It does no I/O.
package command

import (
	"path/filepath"
	"slices"

	"github.com/sparkyard/sparkyard/fsm/model"
	"github.com/sparkyard/sparkyard/scheduler/internal/node/launcher/process"
	"github.com/sparkyard/sparkyard/scheduler/internal/node/protocol"
)

// Dirs are a task's folders.
type Dirs struct {
	Work, Home, Tmp, Scratch, Downloads, Bin, Logs, Events string
	// Secrets is kept in memory by Nomad, and hidden from its file API.
	Secrets string
	// Conf, inside Secrets, holds the run's Hadoop and Spark configuration files.
	Conf string
	// Disks take the place of Scratch on a worker that has scratch disks.
	Disks []string
}

// NewDirs lays the folders out in those that Nomad gave the task.
func NewDirs(task, secrets string) Dirs {
	in := func(name string) string { return filepath.Join(task, name) }
	return Dirs{
		Work: in("work"), Home: in("home"), Tmp: in("tmp"), Scratch: in("scratch"),
		Downloads: in("downloads"), Bin: in("bin"), Logs: in("logs"), Events: in("events"), Secrets: secrets,
		Conf: filepath.Join(secrets, "conf"),
	}
}

// Disposable lists the folders that are of no use once the process has ended.
func (d Dirs) Disposable() []string {
	return append([]string{d.Work, d.Home, d.Tmp, d.Scratch, d.Downloads, d.Bin, d.Conf}, d.Disks...)
}

// GCLog is the file in which the task's JVM logs its garbage collections, for the launcher to read.
func (d Dirs) GCLog() string { return filepath.Join(d.Bin, "gc.log") }

// Local lists the folders for Spark's shuffle and spill.
func (d Dirs) Local() []string {
	if len(d.Disks) > 0 {
		return slices.Clone(d.Disks)
	}
	return []string{d.Scratch}
}

// Task is what a command is made from.
type Task struct {
	protocol.Assignment
	Dirs   Dirs
	Worker Worker
	// Environ is the launcher's own environment.
	Environ map[string]string
	// Mounts is the text of the launcher's /proc/self/mountinfo, if the task is isolated.
	Mounts string
	// OOMCounter is the file in which the kernel counts the processes that it kills for want of memory.
	OOMCounter string
	// Servers are the servers' URLs, and Token the task's credential for them.
	Servers []string
	Token   string
	// Standby says that an interpreter with PySpark imported stands by, as in a slot.
	Standby bool
}

// Launch is a command, and the files to write before it starts. A Path with no
// slash is to be looked up in the command's own PATH.
type Launch struct {
	process.Command
	Files []File
	// Python is the interpreter that a driver's JVM will start, if any.
	Python string
	// Call is what a JVM that is already up would do in place of the command.
	Call Call
}

// Call is a main class with its arguments, system properties and environment, as the class Standby reads it.
type Call struct {
	Class      string            `json:"class"`
	Args       []string          `json:"args"`
	Properties map[string]string `json:"properties"`
	Env        map[string]string `json:"env"`
}

// File is a file for the task's user alone.
type File struct {
	Path       string
	Content    []byte
	Executable bool
}

// Size is the size of the task's own process.
func (t *Task) Size() model.Size {
	if t.Role == model.RoleExecutor {
		return t.Spec.ExecutorSize
	}
	return t.Spec.DriverSize
}

// setting reads spark.driver.NAME or spark.executor.NAME, by the task's role.
func (t *Task) setting(name string) string { return t.Spec.Conf["spark."+string(t.Role)+"."+name] }
