package dev

import (
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"syscall"
)

const lockName = "dev.lock"

// lockDir makes the folder if need be and locks it until the file is closed. It
// returns the real path, which is what the kernel's list of mounts shows.
func lockDir(dir string) (string, *os.File, error) {
	dir, err := filepath.Abs(dir)
	if err != nil {
		return "", nil, err
	}
	if err := os.MkdirAll(filepath.Join(dir, "logs"), 0o755); err != nil {
		return "", nil, err
	}
	if dir, err = filepath.EvalSymlinks(dir); err != nil {
		return "", nil, err
	}
	// In a folder that dev has never used, files with these names belong to the user.
	if !exists(filepath.Join(dir, lockName)) {
		for _, name := range []string{"env", stateName} {
			if path := filepath.Join(dir, name); exists(path) {
				return "", nil, fmt.Errorf("`sparkyard dev` would overwrite %s: choose another --dir", path)
			}
		}
	}
	lock, err := os.OpenFile(filepath.Join(dir, lockName), os.O_CREATE|os.O_RDWR, 0o600)
	if err != nil {
		return "", nil, err
	}
	if err := syscall.Flock(int(lock.Fd()), syscall.LOCK_EX|syscall.LOCK_NB); err != nil {
		lock.Close()
		if errors.Is(err, syscall.EWOULDBLOCK) {
			return "", nil, fmt.Errorf("another `sparkyard dev` is running in %s: stop it, or choose another --dir", dir)
		}
		return "", nil, fmt.Errorf("lock %s: %w", dir, err)
	}
	return dir, lock, nil
}

const stateName = "dev.json"

// state is what dev remembers of a folder between starts.
type state struct {
	Servers int            `json:"servers"`
	Secure  bool           `json:"secure"`
	Ports   map[string]int `json:"ports"`
	// EngineCU is the ceiling that dev last gave the engine, and 0 before it made one.
	EngineCU int `json:"engine_cu"`

	file string
}

// The ports of the agents. Each server has one too, under its name.
const (
	portConsulHTTP = "consul-http"
	portConsulRPC  = "consul-rpc"
	portConsulSerf = "consul-serf"
	portNomadHTTP  = "nomad-http"
	portNomadRPC   = "nomad-rpc"
	portNomadSerf  = "nomad-serf"
)

// loadState reads the folder's state, or begins one, and replaces the ports that are taken.
func loadState(dir string, options Options) (*state, error) {
	s := &state{Servers: cmp.Or(options.Servers, 1), Secure: options.Secure, Ports: map[string]int{}, file: filepath.Join(dir, stateName)}
	saved, err := os.ReadFile(s.file)
	if err == nil {
		err = json.Unmarshal(saved, s)
	}
	switch {
	case err != nil && !errors.Is(err, fs.ErrNotExist):
		return nil, fmt.Errorf("%s: %w", s.file, err)
	case options.Servers != 0 && options.Servers != s.Servers:
		return nil, fmt.Errorf("%s was made with --servers %d, not %d: keep that, or choose another --dir", dir, s.Servers, options.Servers)
	case options.Secure && !s.Secure:
		return nil, fmt.Errorf("%s was made without --secure: choose another --dir", dir)
	}
	names := []string{portConsulHTTP, portConsulRPC, portConsulSerf, portNomadHTTP, portNomadRPC, portNomadSerf, portCatalog}
	for _, server := range s.serverNames() {
		names = append(names, server, thriftPort(server))
	}
	for _, name := range names {
		var release func()
		if port := s.Ports[name]; port != 0 {
			release = claim(port)
		}
		if release == nil {
			if s.Ports[name], release, err = claimPort(firstAgentPort, firstTaskPort, s.Ports); err != nil {
				return nil, err
			}
		}
		release()
	}
	return s, s.save()
}

func (s *state) save() error { return writeJSON(s.file, s) }

func (s *state) serverNames() []string {
	names := make([]string, s.Servers)
	for i := range names {
		names[i] = fmt.Sprintf("server-%d", i+1)
	}
	return names
}

func (s *state) addr(port string) string { return loopbackAddr(s.Ports[port]) }
