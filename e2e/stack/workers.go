package stack

import (
	"fmt"
	"os"
	"os/exec"
	"strings"
	"syscall"
	"testing"
)

// RestartWorker ends a worker-N with a signal, and starts it again from Binary, with further flags.
func (s *Stack) RestartWorker(t testing.TB, name string, signal syscall.Signal, flags ...string) {
	t.Helper()
	read := func(file string) []string {
		content, err := os.ReadFile(fmt.Sprintf("/proc/%d/%s", s.PID(t, name), file))
		if err != nil {
			t.Fatal(err)
		}
		return strings.Split(strings.TrimSuffix(string(content), "\x00"), "\x00")
	}
	cmd := exec.Command(s.Binary, append(read("cmdline")[1:], flags...)...)
	cmd.Env = read("environ")
	s.end(t, name, signal)
	s.startInPlaceOf(t, name, cmd)
}
