// Package settings turns a submission and its group into all that a run needs:
// final Spark settings, sizes in CUs and the scheduler's own options. It does no I/O.
package settings

import (
	"cmp"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"
	"time"

	"github.com/sparkyard/sparkyard/fsm/model"
	"github.com/sparkyard/sparkyard/jobspecs/runspec"
	"github.com/sparkyard/sparkyard/jobspecs/secrets"
)

// HistoryServerClass comes with Spark, so its run needs no file.
const HistoryServerClass = "org.apache.spark.deploy.history.HistoryServer"

// thriftServerClass comes with Spark, and serves on after its main method has returned.
const thriftServerClass = "org.apache.spark.sql.hive.thriftserver.HiveThriftServer2"

// Input is a submission and where it goes. Resolve changes none of it.
type Input struct {
	Program runspec.Program
	Mode    model.Mode
	Engine  *model.Engine
	Group   *model.GroupSpec
	// Pool is nil for a run outside pools.
	Pool *model.PoolSpec
	// GroupConf holds the group's parameters, with their secrets decrypted.
	GroupConf map[string]string
	Now       time.Time
}

// Resolved is a submission with all defaults and sizes filled in. Only its runtime and, outside client mode, its
// RPC secret remain to be chosen.
type Resolved struct {
	Spec runspec.Spec
	Name string
	// Runtime is the Spark version that the run, or else its engine, asks for. It may be a prefix such as 3.5, or
	// empty.
	Runtime string
	// Image is the image that the run asks for, if any. Whether it may have it is not checked yet.
	Image        string
	Shape        model.Shape
	Labels       map[string]string
	Priority     int
	AllOrNothing bool
	Autotune     bool
	Preemptible  bool
	Deadline     time.Time
	MaxRunTime   time.Duration
	QueueTimeout time.Duration
	Retry        model.Retry
	Warnings     []string
}

// Target is the engine and group that a submission names. Either may be empty.
func Target(conf map[string]string) (engine, group string) {
	r := reader{conf: conf}
	return r.text(runspec.ConfEngine), cmp.Or(r.text(runspec.ConfGroup), r.text(keyQueue))
}

// Resolve checks and sizes a submission. Every error is the submitter's to mend.
func Resolve(in Input) (Resolved, error) {
	in.Mode = cmp.Or(in.Mode, model.ModeCluster)
	changed := changes{containers: in.Engine.TaskDriver == model.DriverDocker}
	r := &reader{conf: overlayRun(changed.layer(in.GroupConf, in.Mode), changed.layer(in.Program.Conf, in.Mode)), pool: in.Pool}
	if changed.refused != nil {
		return Resolved{}, changed.refused
	}
	out := Resolved{Spec: runspec.Spec{Program: clone(in.Program, r.conf)}}
	if warning := changed.warning(); warning != "" {
		out.Warnings = []string{warning}
	}
	if err := r.program(in, &out); err != nil {
		return Resolved{}, err
	}
	out.Name = r.name(&out.Spec.Program)
	out.Image = r.text(runspec.ConfImage)
	r.scheduling(in, &out)
	r.autotune(in, &out)
	r.boolean(ConfFewerTasks, true) // A bad value is refused now, though only the driver's orders need it.
	r.shape(in, &out)
	r.declareGPUs(in.Engine, out.Shape)
	if r.err != nil {
		return Resolved{}, r.err
	}
	return out, nil
}

func clone(p runspec.Program, conf map[string]string) runspec.Program {
	p.Conf = conf
	for _, list := range fileLists {
		*list.of(&p) = slices.Clone(*list.of(&p))
	}
	return p
}

// program completes what the run executes with its group's packages and Python.
func (r *reader) program(in Input, out *Resolved) error {
	p := &out.Spec.Program
	if in.Mode == model.ModeClient {
		if err := r.clientProgram(in, out); err != nil {
			return err
		}
	} else {
		// A sql group's server is a class in Sparkyard's own jar.
		if p.Main == (model.Resource{}) && p.Class != HistoryServerClass && in.Group.Type != model.GroupSQL {
			return errors.New("the submission names no application: give a Python file or a jar")
		}
		err := MoveFiles(p, func(entry string) ([]model.Resource, error) {
			resource, err := RemoteResource(entry)
			return []model.Resource{resource}, err
		})
		if err != nil {
			return err
		}
		out.Spec.Plain = r.plain(in.Group, p)
		if !r.boolean(keyExit, p.Class != thriftServerClass) {
			r.conf[keyExit] = "false"
		}
	}
	out.addPackages(in.Group.Packages)
	if in.Group.Python != "" {
		r.setDefault(keyPython, in.Group.Python)
	}
	return CheckProgram(*p)
}

func (r *reader) clientProgram(in Input, out *Resolved) error {
	if r.boolean(runspec.ConfDriverOnly, false) {
		return fmt.Errorf("%s leaves nothing to schedule in client mode; use --master local", runspec.ConfDriverOnly)
	}
	if r.boolean(keyAuth, false) {
		if out.Spec.Secret = r.conf[keySecret]; out.Spec.Secret == "" {
			return fmt.Errorf("%s is true, so in client mode %s must be set", keyAuth, keySecret)
		}
	}
	delete(r.conf, keySecret)
	if len(in.Group.Packages) > 0 {
		out.warn("the packages of group %s do not reach a driver in client mode; give it those that it needs", in.Group.Name)
	}
	return nil
}

// plain decides whether the program is a script for the interpreter alone.
func (r *reader) plain(group *model.GroupSpec, p *runspec.Program) bool {
	possible := group.Type == model.GroupML && isPython(p) && r.boolean(runspec.ConfDriverOnly, false) &&
		len(p.Jars) == 0 && !r.has(keyPackages)
	plain := r.boolean(ConfPlain, possible)
	if plain && !possible {
		r.fail("%s is for a Python file with --driver-only, no jars and no --packages, in a group of type ml", ConfPlain)
	}
	return plain && possible
}

// shape sizes and counts the run's tasks.
func (r *reader) shape(in Input, out *Resolved) {
	unit := model.CUSize{
		Cores:    cmp.Or(in.Engine.CU.Cores, model.DefaultCUCores),
		MemoryMB: cmp.Or(in.Engine.CU.MemoryMB, model.DefaultCUMemoryMB),
	}
	spec, group := &out.Spec, in.Group
	driverOnly := r.boolean(runspec.ConfDriverOnly, false)
	// A client-mode driver does not say whether it uses Python, so assume that it does.
	python := in.Mode == model.ModeClient || isPython(&spec.Program)

	if in.Mode != model.ModeClient {
		fit := r.fit
		if spec.Plain {
			fit = r.fitPlain
		}
		w := r.sizeRequest(model.RoleDriver, python, driverOnly)
		spec.DriverSize = fit(w, unit, r.defaultCU(w, unit, group.Executors.DriverCU))
		out.Shape.DriverCU = spec.DriverSize.CU
		out.Shape.DriverGPUs = r.gpus(model.RoleDriver, group, group.GPU.Driver)
	}
	if driverOnly {
		if own := (reader{conf: in.Program.Conf}); own.has(keyInstances) && own.text(keyInstances) != "0" {
			r.fail("the run is driver-only, but %s is %s", keyInstances, secrets.Quote(own.text(keyInstances)))
		}
		delete(r.conf, keyInstances)
		r.conf[keyDynamic] = "false"
		return
	}
	w := r.sizeRequest(model.RoleExecutor, python, true)
	spec.ExecutorSize = r.fit(w, unit, r.defaultCU(w, unit, group.Executors.ExecutorCU))
	defaults, first := r.defaultCounts(group.Executors, spec.ExecutorSize.CU)
	c := r.counts(spec.ExecutorSize.Cores, defaults, first)
	out.Shape.ExecutorCU = spec.ExecutorSize.CU
	out.Shape.MinExecutors, out.Shape.InitialExecutors, out.Shape.MaxExecutors = c.least, c.initial, c.most
	out.Shape.ExecutorGPUs = r.gpus(model.RoleExecutor, group, group.GPU.Executor)
	maps.Copy(r.conf, forced)
}

// CheckParameters refuses a group's parameters that would fail each of its runs.
func CheckParameters(conf map[string]string) error {
	for _, key := range slices.Sorted(maps.Keys(conf)) {
		switch {
		case !strings.HasPrefix(key, "spark."):
			return fmt.Errorf("parameter %s is not a Spark setting: its name must start with \"spark.\"", secrets.Quote(key))
		case key == runspec.ConfEngine, key == runspec.ConfGroup, key == runspec.ConfApplication, key == keyQueue:
			return fmt.Errorf("%s chooses a group, so it cannot be a parameter of one", key)
		case slices.ContainsFunc(fileLists, func(l fileList) bool { return l.kind != "" && slices.Contains(l.keys, key) }):
			return fmt.Errorf("%s cannot be a parameter, since a run's own list would replace it; add the files as packages", key)
		}
	}
	// Whether sizes fit depends on the engine's CU, so only what fails at both extremes is refused.
	var err error
	for _, cores := range []int{1, maxCores} {
		if _, err = Resolve(Input{
			Program:   runspec.Program{Main: model.Resource{Name: "parameters.py"}},
			Engine:    &model.Engine{CU: model.CUSize{Cores: cores, MemoryMB: maxMB}},
			Group:     &model.GroupSpec{Type: model.GroupML},
			GroupConf: conf,
		}); err == nil {
			break
		}
	}
	return err
}
