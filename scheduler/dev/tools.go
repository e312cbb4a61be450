package dev

import (
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"

	"github.com/sparkyard/sparkyard/fsm/model"
	"github.com/sparkyard/sparkyard/scheduler/internal/node/classdata"
	"github.com/sparkyard/sparkyard/scheduler/internal/node/worker"
)

// Tools are the programs that a stack is made of.
type Tools struct {
	Sparkyard, Nomad, Consul string
	// Runtimes are the Spark installations. Clients get the first.
	Runtimes []model.Runtime
	// Cache is the folder for their class-data archives, which all of the user's stacks share. It may be empty.
	Cache string
}

// FindTools looks in what `make tools` installed, from the working directory or
// from this binary upwards, and then on PATH.
func FindTools() (Tools, error) {
	self, err := os.Executable()
	if err != nil {
		return Tools{}, err
	}
	workDir, err := os.Getwd()
	if err != nil {
		return Tools{}, err
	}
	return findTools(self, []string{workDir, filepath.Dir(self), filepath.Dir(filepath.Dir(self))})
}

func findTools(self string, roots []string) (Tools, error) {
	installed := ""
	for _, root := range roots {
		if dir, err := filepath.EvalSymlinks(filepath.Join(root, ".tools")); err == nil && exists(filepath.Join(dir, "hashicorp")) {
			installed = dir
			break
		}
	}
	tools := Tools{Sparkyard: self, Cache: userCache()}
	var err error
	if tools.Nomad, err = findProgram(installed, "nomad"); err != nil {
		return Tools{}, err
	}
	if tools.Consul, err = findProgram(installed, "consul"); err != nil {
		return Tools{}, err
	}
	tools.Runtimes, err = findRuntimes(installed)
	return tools, err
}

// userCache makes Sparkyard's folder in the user's cache folder. It is empty if that fails.
func userCache() string {
	dir, err := os.UserCacheDir()
	if dir = filepath.Join(dir, "sparkyard"); err != nil || classdata.Prepare(dir) != nil {
		return ""
	}
	return dir
}

func findProgram(installed, name string) (string, error) {
	if path := filepath.Join(installed, "hashicorp", "bin", name); installed != "" && exists(path) {
		return path, nil
	}
	path, err := exec.LookPath(name)
	if err != nil {
		return "", fmt.Errorf("found no %s: run `make tools` in Sparkyard's source folder and start from there, or put %s on PATH", name, name)
	}
	return path, nil
}

// findRuntimes returns the installed Sparks, newest first, or else the user's own.
func findRuntimes(installed string) ([]model.Runtime, error) {
	var runtimes []model.Runtime
	entries, _ := os.ReadDir(installed)
	for _, entry := range slices.Backward(entries) {
		if !strings.HasPrefix(entry.Name(), "spark") {
			continue
		}
		runtime, err := worker.RuntimeIn(filepath.Join(installed, entry.Name()))
		if err != nil {
			return nil, fmt.Errorf("%w; delete that folder and run `make tools`", err)
		}
		runtimes = append(runtimes, runtime)
	}
	if len(runtimes) > 0 {
		return runtimes, nil
	}
	runtime, err := worker.DefaultRuntime()
	if err != nil {
		return nil, fmt.Errorf("%w, or run `make tools` in Sparkyard's source folder and start from there", err)
	}
	return []model.Runtime{runtime}, nil
}

// volumes are the paths that an isolated task needs. Mounting the system's own
// folders spares Nomad from copying them into each task's chroot.
func (t Tools) volumes() []model.Volume {
	paths := []string{"/usr", "/bin", "/lib", "/lib64", t.Sparkyard, t.Cache}
	for _, runtime := range t.Runtimes {
		paths = append(paths, runtime.SparkHome, runtime.JavaHome)
		if prefix := filepath.Dir(filepath.Dir(runtime.Python)); runtime.Python != "" && prefix != "/" {
			paths = append(paths, prefix)
		}
	}
	slices.Sort(paths)
	var volumes []model.Volume
	for _, path := range paths {
		mounted := slices.ContainsFunc(volumes, func(v model.Volume) bool { return within(v.Destination, path) })
		if !mounted && exists(path) {
			volumes = append(volumes, model.Volume{Source: fmt.Sprintf("sparkyard-%d", len(volumes)+1), Destination: path, ReadOnly: true})
		}
	}
	return volumes
}

// within reports whether path is dir or lies under it.
func within(dir, path string) bool { return strings.HasPrefix(path+"/", dir+"/") }
