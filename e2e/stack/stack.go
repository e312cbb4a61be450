// Package stack runs `sparkyard dev` for tests and benchmarks, and drives it as a user would.
package stack

import (
	"cmp"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strconv"
	"strings"
	"sync"
	"syscall"
	"testing"
	"time"

	nomadapi "github.com/hashicorp/nomad/api"

	"github.com/sparkyard/sparkyard/jobspecs/runspec"
	"github.com/sparkyard/sparkyard/scheduler/api"
	"github.com/sparkyard/sparkyard/scheduler/dev"
)

// Options shape a stack. Zero values leave dev's defaults.
type Options struct {
	Servers, Workers, WorkerCU int
	Secure                     bool
	// ServerConfig is HCL that each server's file starts with, such as `lease_timeout = "5s"`.
	ServerConfig string
	// Prepare may change dev's command before each start on its folder.
	Prepare func(cmd *exec.Cmd, dir string)
	// Binary is a sparkyard to run in place of the one that the harness builds.
	Binary string
	// QuickJVMs gives every driver and executor the options QuickJVM.
	QuickJVMs bool
	// SteadyWarmUps keeps slots that warm up together from pausing for each other. It lowers the
	// whole stack's priority by one step, since a warm-up gives way only to work of normal priority.
	SteadyWarmUps bool
}

// QuickJVM turns off the JVM's optimizing compiler, on which a short run spends more processor time than it wins back.
const QuickJVM = "-XX:TieredStopAtLevel=1"

// QuickDefaults are the lines of spark-defaults.conf that give QuickJVM to every driver and executor.
const QuickDefaults = "spark.driver.defaultJavaOptions " + QuickJVM + "\nspark.executor.defaultJavaOptions " + QuickJVM + "\n"

func (o Options) flags() []string {
	flags := []string{"--secure=" + strconv.FormatBool(o.Secure)}
	for name, value := range map[string]int{"--servers": o.Servers, "--workers": o.Workers, "--worker-cu": o.WorkerCU} {
		if value != 0 {
			flags = append(flags, name, strconv.Itoa(value))
		}
	}
	return flags
}

// Stack is a running `sparkyard dev`.
type Stack struct {
	// Dir is dev's folder, and Binary the sparkyard under test.
	Dir, Binary string
	// API and Nomad have all rights.
	API   *api.Client
	Nomad *nomadapi.Client

	options Options
	env     []string
	dev     *Process

	mu      sync.Mutex
	revived map[string]*Process
}

// Start runs a stack until the end of the test, which fails if anything is left
// behind. If the test fails, the ends of the logs are shown.
func Start(t testing.TB, options Options) *Stack {
	t.Helper()
	s, err := Launch(options)
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() {
		if err := s.Close(); err != nil {
			t.Error(err)
		}
	})
	s.ShowLogsOnFailure(t)
	return s
}

// Launch is Start for a stack that outlives one test. The caller closes it.
func Launch(options Options) (*Stack, error) {
	binary, err := Binary()
	if err != nil {
		return nil, err
	}
	dir, err := os.MkdirTemp("", "sparkyard-e2e-")
	if err != nil {
		return nil, err
	}
	if dir, err = filepath.EvalSymlinks(dir); err != nil {
		return nil, err
	}
	s := &Stack{Dir: dir, Binary: cmp.Or(options.Binary, binary), options: options, revived: map[string]*Process{}}
	for i := range max(options.Servers, 1) {
		if err := os.WriteFile(s.Path(fmt.Sprintf("server-%d.hcl", i+1)), []byte(options.ServerConfig), 0o600); err != nil {
			return nil, err
		}
	}
	if options.QuickJVMs {
		if err := errors.Join(os.Mkdir(s.Path("spark-conf"), 0o755), os.WriteFile(s.Path("spark-conf", "spark-defaults.conf"), []byte(QuickDefaults), 0o644)); err != nil {
			return nil, err
		}
	}
	if err := s.Up(); err != nil {
		return nil, errors.Join(err, errors.New(s.logs(nil)), s.Close())
	}
	return s, nil
}

// Path is a path under dev's folder.
func (s *Stack) Path(parts ...string) string {
	return filepath.Join(append([]string{s.Dir}, parts...)...)
}

// Up starts dev on the stack's folder, as after Down, and waits until it is ready.
// It replaces the clients.
func (s *Stack) Up() error {
	cmd := exec.Command(s.Binary, append([]string{"dev", "--dir", s.Dir}, s.options.flags()...)...)
	if s.options.SteadyWarmUps {
		cmd = exec.Command("nice", append([]string{"-n", "1"}, cmd.Args...)...)
	}
	if s.options.Prepare != nil {
		s.options.Prepare(cmd, s.Dir)
	}
	var err error
	if s.dev, err = start(cmd); err != nil {
		return err
	}
	// A killed dev leaves its file behind, so its word counts and not the file's presence.
	for giveUp := time.Now().Add(Patience); !strings.Contains(s.dev.Stderr(), "Ready after"); time.Sleep(pollEvery) {
		if !s.dev.Running() || time.Now().After(giveUp) {
			return fmt.Errorf("sparkyard dev did not become ready:\n%s", s.dev.Stderr())
		}
	}
	return s.connect()
}

func (s *Stack) connect() error {
	shell := exec.Command("sh", "-c", `. "$0" && exec env -0`, s.Path("env"))
	shell.Env = dev.Environ()
	variables, err := shell.Output()
	if err != nil {
		return fmt.Errorf("source the env file: %w", err)
	}
	s.env = strings.Split(strings.TrimSuffix(string(variables), "\x00"), "\x00")
	authority, err := os.ReadFile(s.Getenv(api.EnvCACert))
	if err != nil {
		return err
	}
	if s.API, err = api.New(api.Config{Addrs: runspec.SplitAddrs(s.Getenv(api.EnvAddr)), Token: s.Getenv(api.EnvToken), CACert: authority}); err != nil {
		return err
	}
	s.Nomad, err = nomadapi.NewClient(&nomadapi.Config{
		Address:  s.Getenv("NOMAD_ADDR"),
		SecretID: s.Getenv("NOMAD_TOKEN"),
		TLSConfig: &nomadapi.TLSConfig{
			CACert: s.Getenv("NOMAD_CACERT"), ClientCert: s.Getenv("NOMAD_CLIENT_CERT"), ClientKey: s.Getenv("NOMAD_CLIENT_KEY"),
		},
	})
	return err
}

// Getenv reads a variable of a shell that has sourced dev's env file.
func (s *Stack) Getenv(name string) string {
	for _, entry := range s.env {
		if value, ok := strings.CutPrefix(entry, name+"="); ok {
			return value
		}
	}
	return ""
}

// Down stops dev as Ctrl-C does and keeps its folder. It is an error if dev fails,
// or leaves a process, a mount or its env file.
func (s *Stack) Down() error {
	if s.dev == nil {
		return nil
	}
	result := s.dev.stop(syscall.SIGINT)
	s.dev = nil
	s.mu.Lock()
	defer s.mu.Unlock()
	for _, p := range s.revived {
		p.stop(syscall.SIGKILL)
	}
	clear(s.revived)
	if result.Code != 0 {
		return fmt.Errorf("sparkyard dev ended with %s", result)
	}
	if left := Leftovers(s.Dir); len(left) > 0 {
		return fmt.Errorf("sparkyard dev left behind:\n%s", strings.Join(left, "\n"))
	}
	return nil
}

// Close is Down, and removes the folder unless that fails or KEEP_STACK is set.
func (s *Stack) Close() error {
	if err := s.Down(); err != nil || os.Getenv("KEEP_STACK") != "" {
		fmt.Fprintln(os.Stderr, "The stack's folder is kept:", s.Dir)
		return err
	}
	return os.RemoveAll(s.Dir)
}
