package meter

import (
	"io"
	"os"
	"strconv"
	"strings"

	"github.com/sparkyard/sparkyard/fsm/lazy"
)

// maxLogBytes is the length at which a log that has been read is emptied. The JVM appends, so it goes on at the start.
const maxLogBytes = 1 << 20

// collection matches the end of a line such as "GC(7) Pause Young (Normal) (G1 Evacuation Pause) 310M->52M(512M) 9.1ms".
// ZGC gives a percentage in place of the heap's size.
var collection = lazy.Regexp(`->(\d+)M\((?:(\d+)M)?`)

// heapLog follows a JVM's log of garbage collections. Unlike Spark's own metrics, it misses none, and outlives a JVM that is killed.
type heapLog struct {
	path   string
	offset int64
	// committedMB is the size of the heap after the last collection.
	committedMB int
}

// read returns the most that a collection since the last call left in the heap.
func (h *heapLog) read() (liveMB int) {
	file, err := os.OpenFile(h.path, os.O_RDWR, 0)
	if err != nil {
		return 0
	}
	defer file.Close()
	if info, err := file.Stat(); err == nil && info.Size() < h.offset {
		h.offset = 0 // Another JVM has started.
	}
	added, _ := io.ReadAll(io.NewSectionReader(file, h.offset, 2*maxLogBytes))
	for line := range strings.Lines(string(added)) {
		if !strings.HasSuffix(line, "\n") {
			break
		}
		h.offset += int64(len(line))
		match := collection().FindStringSubmatch(line)
		if match == nil {
			continue
		}
		h.committedMB, _ = strconv.Atoi(match[2])
		// These two pauses of G1 leave the young objects alone, dead or alive.
		if left, _ := strconv.Atoi(match[1]); !strings.Contains(line, "Pause Remark") && !strings.Contains(line, "Pause Cleanup") {
			liveMB = max(liveMB, left)
		}
	}
	if h.offset > maxLogBytes && file.Truncate(0) == nil {
		h.offset = 0
	}
	return liveMB
}
