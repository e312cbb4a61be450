// Package procstat lists the processes in /proc, and reads the file "stat" of each.
package procstat

import (
	"io/fs"
	"strconv"
	"strings"
	"time"
)

// Tick is the unit of the times in /proc, which is the same on every Linux that Go runs on.
const Tick = 10 * time.Millisecond

// Stat is what the launcher needs to know of a process.
type Stat struct {
	Name   string
	Parent int
	// Ticks is its own processor time, and ReapedTicks that of the descendants that it has waited for.
	Ticks, ReapedTicks int64
}

// IDs lists all processes.
func IDs(proc fs.FS) []int {
	entries, _ := fs.ReadDir(proc, ".")
	var ids []int
	for _, entry := range entries {
		if pid, err := strconv.Atoi(entry.Name()); err == nil {
			ids = append(ids, pid)
		}
	}
	return ids
}

// Read reports false for a process that has gone.
func Read(proc fs.FS, pid int) (Stat, bool) {
	content, _ := fs.ReadFile(proc, strconv.Itoa(pid)+"/stat")
	// The name is in parentheses and may hold any character. The fields after it start with the third, as proc(5) counts.
	_, stat, _ := strings.Cut(string(content), "(")
	end := strings.LastIndexByte(stat, ')')
	fields := strings.Fields(stat[end+1:])
	if end < 0 || len(fields) < 15 {
		return Stat{}, false
	}
	field := func(n int) int64 {
		value, _ := strconv.ParseInt(fields[n-3], 10, 64)
		return value
	}
	return Stat{Name: stat[:end], Parent: int(field(4)), Ticks: field(14) + field(15), ReapedTicks: field(16) + field(17)}, true
}

// Descendants follows parents' IDs among the given processes, because a process can leave its process group or its
// session. Parents come before their children.
func Descendants(proc fs.FS, root int, among []int) []int {
	children := map[int][]int{}
	for _, pid := range among {
		if stat, ok := Read(proc, pid); ok {
			children[stat.Parent] = append(children[stat.Parent], pid)
		}
	}
	all := children[root]
	for i := 0; i < len(all); i++ {
		all = append(all, children[all[i]]...)
	}
	return all
}
