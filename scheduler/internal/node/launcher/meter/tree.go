package meter

import (
	"io/fs"
	"strconv"
	"strings"
)

// millisPerTick is the unit of times in /proc, which is the same on every Linux that Go runs on.
const millisPerTick = 10

// process is one sample of a process.
type process struct {
	parent int
	jvm    bool
	// ticks is its own processor time, and reapedTicks that of the descendants that it has waited for.
	ticks, reapedTicks int64
	// residentKB is all that it has in memory, and peakKB the most that this has been. mappedKB is the part
	// that files back, which the kernel takes away before it would kill, and heldKB is its share of the rest.
	residentKB, peakKB, mappedKB, heldKB int64
}

// tree samples a process and its descendants.
type tree struct {
	proc fs.FS
	root int
	// foreign remembers the machine's other processes, so that each is read only once.
	foreign map[int]bool
}

func (t *tree) read() map[int]process {
	entries, _ := fs.ReadDir(t.proc, ".")
	foreign, read, children := make(map[int]bool, len(entries)), map[int]process{}, map[int][]int{}
	for _, entry := range entries {
		pid, err := strconv.Atoi(entry.Name())
		if err != nil {
			continue
		}
		if t.foreign[pid] {
			foreign[pid] = true
		} else if p, ok := t.stat(pid); ok {
			foreign[pid], read[pid], children[p.parent] = true, p, append(children[p.parent], pid)
		}
	}
	members, forks := []int{t.root}, 0
	for i := 0; i < len(members); i++ {
		members = append(members, children[members[i]]...)
		if i > 0 && !read[members[i]].jvm {
			forks++
		}
	}
	processes := make(map[int]process, len(members))
	for _, pid := range members {
		// Parents are read before their children, so a child that ends meanwhile is not seen in both.
		p, ok := t.stat(pid)
		if delete(foreign, pid); !ok {
			continue
		}
		status := t.sizes(pid, "status")
		p.residentKB, p.peakKB, p.mappedKB = status["VmRSS"], status["VmHWM"], status["RssFile"]
		p.heldKB = p.residentKB - p.mappedKB
		// Python's workers are forks, which share pages. Dividing those among them is slow, so the JVM is spared it.
		if forks > 1 && !p.jvm {
			if shares := t.sizes(pid, "smaps_rollup"); shares["Pss_Anon"] > 0 {
				p.heldKB = shares["Pss_Anon"] + shares["Pss_Shmem"]
			}
		}
		processes[pid] = p
	}
	t.foreign = foreign
	return processes
}

func (t *tree) file(pid int, name string) string {
	content, _ := fs.ReadFile(t.proc, strconv.Itoa(pid)+"/"+name) // A process that has just gone reads as empty.
	return string(content)
}

func (t *tree) stat(pid int) (process, bool) {
	stat := t.file(pid, "stat")
	// The name is in parentheses and may hold any character. The fields after it start with the third, as proc(5) counts.
	end := strings.LastIndexByte(stat, ')') + 1
	fields := strings.Fields(stat[end:])
	if len(fields) < 15 {
		return process{}, false
	}
	field := func(n int) int64 {
		value, _ := strconv.ParseInt(fields[n-3], 10, 64)
		return value
	}
	return process{
		parent: int(field(4)), jvm: strings.HasSuffix(stat[:end], "(java)"), ticks: field(14) + field(15), reapedTicks: field(16) + field(17),
	}, true
}

// sizes reads the lines of a file that are of the form "Name: 12 kB".
func (t *tree) sizes(pid int, name string) map[string]int64 {
	sizes := map[string]int64{}
	for line := range strings.Lines(t.file(pid, name)) {
		if fields := strings.Fields(line); len(fields) == 3 && fields[2] == "kB" {
			sizes[strings.TrimSuffix(fields[0], ":")], _ = strconv.ParseInt(fields[1], 10, 64)
		}
	}
	return sizes
}
