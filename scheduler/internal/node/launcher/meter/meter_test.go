package meter

import (
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"strings"
	"testing"
	"testing/fstest"

	"github.com/sparkyard/sparkyard/fsm/model"
)

// machine is a /proc whose process 10 is the launcher.
type machine struct {
	fstest.MapFS
	opened map[string]int
}

func newMachine() machine {
	m := machine{fstest.MapFS{}, map[string]int{}}
	m.set(1, 0, "init", 9000, 0, 900, 900)
	m.set(10, 1, "sparkyard", 0, 0, 10, 10)
	return m
}

func (m machine) ReadFile(name string) ([]byte, error) {
	m.opened[name]++
	return m.MapFS.ReadFile(name)
}

// tree takes process 11 for the launcher's only child.
func (m machine) tree() tree {
	return tree{proc: m, root: 10, childless: func() bool { return m.MapFS["11/stat"] == nil }}
}

// set describes a process that also has 50 MiB of files in memory.
func (m machine) set(pid, parent int, name string, seconds, reapedSeconds, heldMB, peakMB int) {
	m.MapFS[fmt.Sprint(pid, "/stat")] = &fstest.MapFile{
		Data: fmt.Appendf(nil, "%d (%s) S %d 0 0 0 0 0 0 0 0 0 %d 0 %d 0 20", pid, name, parent, 100*seconds, 100*reapedSeconds),
	}
	m.MapFS[fmt.Sprint(pid, "/status")] = &fstest.MapFile{
		Data: fmt.Appendf(nil, "Name:\t%s\nVmHWM:\t%d kB\nVmRSS:\t%d kB\nRssFile:\t%d kB\n", name, (peakMB+50)<<10, (heldMB+50)<<10, 50<<10),
	}
}

func (m machine) end(pid int) {
	delete(m.MapFS, fmt.Sprint(pid, "/stat"))
	delete(m.MapFS, fmt.Sprint(pid, "/status"))
}

func expect(t *testing.T, m *Meter, want model.ProcessUse) {
	t.Helper()
	m.sample()
	got := m.Use().ProcessUse
	if got.Millis = 0; got != want {
		t.Fatalf("got %+v, want %+v", got, want)
	}
}

func appendTo(t *testing.T, path, text string) {
	t.Helper()
	file, err := os.OpenFile(path, os.O_APPEND|os.O_CREATE|os.O_WRONLY, 0o600)
	if err != nil {
		t.Fatal(err)
	}
	defer file.Close()
	if _, err := file.WriteString(text); err != nil {
		t.Fatal(err)
	}
}

func TestWhatAWarmJVMDidBeforeItsRunDoesNotCount(t *testing.T) {
	host, log := newMachine(), filepath.Join(t.TempDir(), "gc.log")
	host.set(11, 10, "java", 60, 5, 700, 2000)
	appendTo(t, log, "GC(9) Pause Full (System.gc()) 1900M->1500M(512M) 90ms\n")
	m := newMeter(host.tree(), log)
	host.set(11, 10, "java", 62, 5, 712, 2000)
	expect(t, m, model.ProcessUse{PeakMemoryMB: 722, OutsideHeapMB: 210, CPUMillis: 2000})
}

func TestTheWholeTreeIsMeasured(t *testing.T) {
	host := newMachine()
	m := newMeter(host.tree(), "")
	host.set(11, 10, "java", 4, 0, 500, 500)
	host.set(12, 11, "a) (b", 1, 0, 100, 100)
	host.set(13, 12, "python", 3, 0, 300, 300)
	host.MapFS["13/smaps_rollup"] = &fstest.MapFile{Data: []byte("Pss_Anon: 204800 kB\nPss_Shmem: 0 kB\n")}
	want := model.ProcessUse{PeakMemoryMB: 810, OutsideHeapMB: 310, CPUMillis: 8000}
	expect(t, m, want)

	// Nobody waits for the worker, so its time is in no parent's.
	delete(host.MapFS, "13/smaps_rollup")
	host.end(13)
	expect(t, m, want)
	expect(t, m, want)

	// The JVM grew and shrank between two samples.
	host.set(11, 10, "java", 5, 0, 500, 1500)
	want.PeakMemoryMB, want.CPUMillis = 1610, 9000
	expect(t, m, want)

	// A child is seen to be gone a sample before its parent has its time, with one second more.
	host.end(12)
	expect(t, m, want)
	host.set(11, 10, "java", 5, 2, 500, 1500)
	want.CPUMillis += 1000
	expect(t, m, want)

	host.end(11)
	host.set(10, 1, "sparkyard", 0, 9, 10, 10)
	want.CPUMillis += 2000
	expect(t, m, want)
}

func TestOtherTasksProcessesAreReadAtMostOnce(t *testing.T) {
	host := newMachine()
	m := newMeter(host.tree(), "")
	host.set(11, 10, "java", 4, 0, 500, 500)
	host.set(20, 1, "java", 7, 0, 900, 900)
	for range 3 {
		expect(t, m, model.ProcessUse{PeakMemoryMB: 510, OutsideHeapMB: 10, CPUMillis: 4000})
	}
	if older, newer := host.opened["1/stat"], host.opened["20/stat"]; older != 0 || newer != 1 {
		t.Errorf("a process from before the task was read %d times, and a later one %d times; want 0 and 1", older, newer)
	}
}

func TestTheLogOfCollections(t *testing.T) {
	h := heapLog{path: filepath.Join(t.TempDir(), "gc.log")}
	for _, c := range []struct {
		added           string
		live, committed int
	}{
		{"Using G1\n", 0, 0},
		{"GC(0) Pause Young (Normal) (G1 Evacuation Pause) 300M->40M(512M) 4ms\nGC(1) Pause Remark 400M->390M(600M) 1ms\nGC(2) Pause Full 500M->7", 40, 600},
		{"0M(700M) 8ms\n", 70, 700},
		{strings.Repeat("GC(3) Concurrent Mark Cycle\n", maxLogBytes/20), 0, 700},
		{"GC(4) Major Collection (Warmup) 100M(10%)->50M(5%) 0.1s\n", 50, 0},
	} {
		appendTo(t, h.path, c.added)
		if live := h.read(); live != c.live || h.committedMB != c.committed {
			t.Errorf("after %.80q: %d MiB live of %d, want %d of %d", c.added, live, h.committedMB, c.live, c.committed)
		}
	}
	if info, err := os.Stat(h.path); err != nil || info.Size() > 100 {
		t.Errorf("the log was not emptied: %v, %v", info, err)
	}
}

func TestThePeakOfAProcessThatIsKilledAtOnce(t *testing.T) {
	if runtime.GOOS != "linux" {
		t.Skip("tasks run on Linux only")
	}
	m := Start("", func() bool { return false })
	if err := exec.Command("sh", "-c", `dd if=/dev/zero of=/dev/null bs=200M count=1; kill -9 $$`).Run(); err == nil {
		t.Fatal("the process was not killed")
	}
	m.Finish()
	if use := m.Use(); !use.Final || use.PeakMemoryMB < 150 || use.PeakMemoryMB > 400 {
		t.Errorf("measured %+v, want a peak of about 200 MiB", use)
	}
}
