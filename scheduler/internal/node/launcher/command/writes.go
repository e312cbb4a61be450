package command

import (
	"path/filepath"
	"slices"
	"strings"

	"github.com/sparkyard/sparkyard/fsm/lazy"
	"github.com/sparkyard/sparkyard/plugins/spark"
)

// isolatedTaskDir is NOMAD_TASK_DIR in a task that has a root folder of its own, as under exec and docker.
const isolatedTaskDir = "/local"

// anonymousVolume is what Docker mounts for an image's VOLUME, and removes with the container.
var anonymousVolume = lazy.Regexp(`/volumes/[0-9a-f]{64}/_data$`)

// Isolated reports whether the task has a root folder of its own.
func (d Dirs) Isolated() bool { return filepath.Dir(d.Work) == isolatedTaskDir }

// writeGuard returns the JVM options that make Spark refuse output which would be deleted with the task.
func (t *Task) writeGuard() []string {
	refused, allowed := t.guardedFolders()
	return spark.WriteGuard(filepath.Join(t.Dirs.Bin, spark.JarName), refused, allowed)
}

// guardedFolders lists where output would be lost, and the folders within those that
// are mounted from outside or are meant for temporary files.
func (t *Task) guardedFolders() (refused, allowed []string) {
	allowed = append([]string{t.Dirs.Tmp, t.Dirs.Scratch, t.Dirs.Events}, t.Dirs.Disks...)
	if t.Dirs.Isolated() {
		kept := slices.DeleteFunc(volumes(t.Mounts), func(path string) bool { return slices.Contains(t.ScratchDisks(), path) })
		// Hadoop's connectors buffer their uploads in /tmp/hadoop-USER.
		return []string{"/"}, slices.Concat(allowed, []string{"/tmp/hadoop-*"}, kept)
	}
	// The task's folder is ALLOCATIONS/ID/TASK/local.
	taskDir := filepath.Dir(t.Dirs.Work)
	allocation := filepath.Dir(filepath.Dir(taskDir))
	// A catalog may still point at the folders of an earlier task on this worker.
	others := NewDirs(filepath.Join(filepath.Dir(allocation), "*", "*", filepath.Base(taskDir)), "")
	return []string{allocation, others.Work, others.Home}, allowed
}

// volumes finds the writable mounts that outlast an isolated task, in the text of /proc/self/mountinfo.
// Unlike the engine's template, that also has those which a user added to a generated job.
func volumes(mountinfo string) []string {
	unescape := strings.NewReplacer(`\040`, " ", `\011`, "\t", `\134`, `\`)
	var found []string
	for line := range strings.Lines(mountinfo) {
		// ID PARENT DEVICE SOURCE-FOLDER MOUNT-POINT OPTIONS ... - TYPE ...
		fields := strings.Fields(line)
		if len(fields) < 6 {
			continue
		}
		source, point := fields[3], unescape.Replace(fields[4])
		top, _, _ := strings.Cut(strings.TrimPrefix(point, "/"), "/")
		ofTask := slices.Contains([]string{"", "local", "alloc", "secrets", "dev", "proc", "sys"}, top)
		inMemory := source == "/" && strings.Contains(line, " - tmpfs ")
		if strings.HasPrefix(fields[5], "rw") && !ofTask && !inMemory && !anonymousVolume().MatchString(source) {
			found = append(found, point)
		}
	}
	return found
}
