package worker

import (
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"

	"github.com/sparkyard/sparkyard/fsm/model"
)

// Options are the flags of `sparkyard worker`.
type Options struct {
	Engine string
	// CU is what the worker offers. With 0 the servers derive it from the node's size.
	CU int
	// Runtimes are in the form of ParseRuntime, or image[:VERSION]. With none, DefaultRuntime is used.
	Runtimes []string
	// Volumes are NAME=PATH: a Nomad host volume, and where isolated tasks mount it.
	Volumes []string
	// Scratch are NAME=PATH too: the disks for shuffle and spill.
	Scratch []string
	// Launcher is the sparkyard binary as tasks see it; by default this one.
	Launcher string
	// Cache is the folder for class-data archives. With none, the worker builds none.
	Cache string
}

// Describe checks the options and returns the worker that they describe, less
// what only Nomad knows.
func (o Options) Describe() (model.Worker, error) {
	if o.Engine == "" {
		return model.Worker{}, errors.New("--engine is empty: name the engine that this worker serves")
	}
	if o.CU < 0 {
		return model.Worker{}, fmt.Errorf("--cu is %d: give a positive number, or 0 for all that the node holds", o.CU)
	}
	w := model.Worker{Engine: o.Engine, CU: o.CU, Launcher: o.Launcher}
	var err error
	if w.Launcher == "" {
		if w.Launcher, err = os.Executable(); err != nil {
			return model.Worker{}, err
		}
	}
	if w.Launcher, err = filepath.Abs(w.Launcher); err != nil {
		return model.Worker{}, err
	}
	if w.Runtimes, err = parseRuntimes(o.Runtimes); err != nil {
		return model.Worker{}, err
	}
	if w.Runtimes, err = usableRuntimes(w.Runtimes); err != nil {
		return model.Worker{}, err
	}
	addCache(w.Runtimes, o.Cache)
	for _, text := range o.Volumes {
		name, path, _ := strings.Cut(text, "=")
		if name == "" || !filepath.IsAbs(path) {
			return model.Worker{}, fmt.Errorf("--volume %q is not NAME=PATH with an absolute path", text)
		}
		if slices.ContainsFunc(w.Volumes, func(v model.Volume) bool { return v.Source == name }) {
			return model.Worker{}, fmt.Errorf("--volume names %q twice", name)
		}
		w.Volumes = append(w.Volumes, model.Volume{Source: name, Destination: path, ReadOnly: true})
	}
	if err := addScratch(&w, o.Scratch); err != nil {
		return model.Worker{}, err
	}
	return w, checkFiles(w)
}

func parseRuntimes(texts []string) ([]model.Runtime, error) {
	if len(texts) == 0 {
		runtime, err := DefaultRuntime()
		if err != nil {
			return nil, fmt.Errorf("%w; if Spark is only in the engine's container image, give --runtime image", err)
		}
		return []model.Runtime{runtime}, nil
	}
	var known model.Worker
	for _, text := range texts {
		offered, err := parseOffer(text)
		if err != nil {
			return nil, err
		}
		for _, runtime := range offered {
			if other, ok := known.Runtime(runtime.Version); ok {
				return nil, fmt.Errorf("%s and %s both hold Spark %s, and runs choose by version: keep one", other.SparkHome, runtime.SparkHome, runtime.Version)
			}
			known.Runtimes = append(known.Runtimes, runtime)
		}
	}
	return known.Runtimes, nil
}

// checkFiles reports whether all that tasks start from is in place.
func checkFiles(w model.Worker) error {
	if _, err := exec.LookPath(w.Launcher); err != nil {
		return fmt.Errorf("the launcher: %w", err)
	}
	for _, runtime := range w.Runtimes {
		if err := checkRuntime(runtime); err != nil {
			return err
		}
	}
	return nil
}
