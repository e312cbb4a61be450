package meter

import (
	"io/fs"
	"slices"
	"strconv"
	"strings"

	"github.com/sparkyard/sparkyard/scheduler/internal/node/launcher/procstat"
)

// process is one sample of a process.
type process struct {
	procstat.Stat
	// residentKB is all that it has in memory, and peakKB the most that this has been. mappedKB is the part
	// that files back, which the kernel takes away before it would kill, and heldKB is its share of the rest.
	residentKB, peakKB, mappedKB, heldKB int64
}

func (p process) jvm() bool { return p.Name == "java" }

// tree samples a process and its descendants.
type tree struct {
	proc fs.FS
	root int
	// childless reports whether the root has no child at present.
	childless func() bool
	// foreign remembers the machine's other processes, so that each is read at most once.
	foreign map[int]bool
}

// members finds the root and its descendants. Every launcher of a worker does this, so reading all of the machine's
// processes would cost the square of its tasks.
func (t *tree) members() []int {
	all, members := procstat.IDs(t.proc), []int{t.root}
	if !t.childless() {
		unknown := slices.DeleteFunc(slices.Clone(all), func(pid int) bool { return t.foreign[pid] })
		members = append(members, procstat.Descendants(t.proc, t.root, unknown)...)
	}
	t.foreign = make(map[int]bool, len(all))
	for _, pid := range all {
		t.foreign[pid] = true
	}
	for _, pid := range members {
		delete(t.foreign, pid)
	}
	return members
}

func (t *tree) read() map[int]process {
	processes, forks := map[int]process{}, 0
	// Parents are read before their children, so a child that ends meanwhile is not seen in both.
	for _, pid := range t.members() {
		stat, ok := procstat.Read(t.proc, pid)
		if !ok {
			continue
		}
		status := t.sizes(pid, "status")
		p := process{Stat: stat, residentKB: status["VmRSS"], peakKB: status["VmHWM"], mappedKB: status["RssFile"]}
		p.heldKB = p.residentKB - p.mappedKB
		if processes[pid] = p; pid != t.root && !p.jvm() {
			forks++
		}
	}
	// Python's workers are forks, which share pages. Dividing those among them is slow, so the JVM is spared it.
	for pid, p := range processes {
		if forks > 1 && !p.jvm() {
			if shares := t.sizes(pid, "smaps_rollup"); shares["Pss_Anon"] > 0 {
				p.heldKB = shares["Pss_Anon"] + shares["Pss_Shmem"]
				processes[pid] = p
			}
		}
	}
	return processes
}

// sizes reads the lines of a file that are of the form "Name: 12 kB".
func (t *tree) sizes(pid int, name string) map[string]int64 {
	content, _ := fs.ReadFile(t.proc, strconv.Itoa(pid)+"/"+name) // A process that has just gone reads as empty.
	sizes := map[string]int64{}
	for line := range strings.Lines(string(content)) {
		if fields := strings.Fields(line); len(fields) == 3 && fields[2] == "kB" {
			sizes[strings.TrimSuffix(fields[0], ":")], _ = strconv.ParseInt(fields[1], 10, 64)
		}
	}
	return sizes
}
