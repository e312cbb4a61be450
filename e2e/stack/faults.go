package stack

import (
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strconv"
	"strings"
	"syscall"
	"testing"

	"github.com/sparkyard/sparkyard/scheduler/dev"
)

// Signal sends a signal to one of the stack's processes, which are named as their
// pid files are: consul, nomad, server-N, node-N (a Nomad client) and worker-N.
func (s *Stack) Signal(t testing.TB, name string, signal syscall.Signal) {
	t.Helper()
	if err := syscall.Kill(s.PID(t, name), signal); err != nil {
		t.Fatalf("signal %s: %v", name, err)
	}
}

// PID reads a process's pid file.
func (s *Stack) PID(t testing.TB, name string) int {
	t.Helper()
	text, err := os.ReadFile(s.Path(name + ".pid"))
	if err != nil {
		t.Fatal(err)
	}
	pid, err := strconv.Atoi(strings.TrimSpace(string(text)))
	if err != nil {
		t.Fatal(err)
	}
	return pid
}

// Kill ends a process with SIGKILL and waits until it is gone.
func (s *Stack) Kill(t testing.TB, name string) {
	t.Helper()
	s.end(t, name, syscall.SIGKILL)
}

func (s *Stack) end(t testing.TB, name string, signal syscall.Signal) {
	t.Helper()
	pid := s.PID(t, name)
	s.Signal(t, name, signal)
	Eventually(t, name+" is gone", func() error {
		if syscall.Kill(pid, 0) == nil {
			return fmt.Errorf("process %d exists", pid)
		}
		return nil
	})
}

// Crash ends dev with SIGKILL. Its agents and servers go with it, and their tasks stay.
func (s *Stack) Crash(t testing.TB) {
	t.Helper()
	files, _ := filepath.Glob(s.Path("*.pid"))
	s.dev.stop(syscall.SIGKILL)
	s.dev = nil
	for _, file := range files {
		name := strings.TrimSuffix(filepath.Base(file), ".pid")
		Eventually(t, name+" is gone", func() error {
			// An orphan that nobody has waited for yet has no command line.
			if command, _ := os.ReadFile(fmt.Sprintf("/proc/%d/cmdline", s.PID(t, name))); len(command) > 0 {
				return fmt.Errorf("it runs as %q", command)
			}
			return nil
		})
	}
}

// Revive starts consul, nomad or a server-N again from its file, once it has
// ended. It does not wait for it to be ready.
func (s *Stack) Revive(t testing.TB, name string) {
	t.Helper()
	var cmd *exec.Cmd
	switch {
	case name == "consul":
		cmd = s.Command("consul", "agent", "-config-file", s.Path("consul.json"))
	case name == "nomad":
		cmd = s.Command("nomad", "agent", "-config", s.Path("nomad.json"))
	case strings.HasPrefix(name, "server-"):
		cmd = s.Command(s.Binary, "server", "--config", s.Path(name+".hcl"))
	default:
		t.Fatalf("%s cannot be revived: use Down and Up", name)
	}
	log, err := os.OpenFile(s.Path("logs", name+".log"), os.O_WRONLY|os.O_APPEND, 0)
	if err != nil {
		t.Fatal(err)
	}
	defer log.Close()
	cmd.Env, cmd.Stdout, cmd.Stderr = dev.Environ(), log, log
	s.startInPlaceOf(t, name, cmd)
}

// startInPlaceOf starts a process under the name of one that has ended.
func (s *Stack) startInPlaceOf(t testing.TB, name string, cmd *exec.Cmd) {
	t.Helper()
	p, err := start(cmd)
	if err != nil {
		t.Fatal(err)
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	s.revived[name] = p
	if err := os.WriteFile(s.Path(name+".pid"), []byte(strconv.Itoa(p.cmd.Process.Pid)+"\n"), 0o600); err != nil {
		t.Fatal(err)
	}
}

// Leader waits for a leader and returns its name.
func (s *Stack) Leader(t testing.TB) string {
	t.Helper()
	var leader string
	Eventually(t, "there is a leader", func() error {
		members, err := s.API.Members(t.Context())
		if err != nil {
			return err
		}
		for _, member := range members {
			if member.Leader {
				leader = member.Name
				return nil
			}
		}
		return fmt.Errorf("none of %v leads", members)
	})
	return leader
}
