package jobspecs

import (
	"bytes"
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"os"
	"slices"
	"strconv"
	"strings"

	nomadapi "github.com/hashicorp/nomad/api"

	"github.com/sparkyard/sparkyard/fsm/lazy"
	"github.com/sparkyard/sparkyard/fsm/level"
	"github.com/sparkyard/sparkyard/fsm/model"
	"github.com/sparkyard/sparkyard/jobspecs/conffiles"
	"github.com/sparkyard/sparkyard/jobspecs/runspec"
	"github.com/sparkyard/sparkyard/jobspecs/secrets"
	"github.com/sparkyard/sparkyard/jobspecs/settings"
	"github.com/sparkyard/sparkyard/jobspecs/submit"
)

// The node meta that a worker sets, by which a generated job finds and uses it.
const (
	MetaEngine   = "sparkyard_engine"
	MetaLauncher = "sparkyard_launcher"
	MetaRuntimes = "sparkyard_runtimes"
	MetaLevel    = "sparkyard_level"
)

// MaxEmbeddedBytes bounds the local files of a generated job. Nomad keeps a copy
// of a job in memory for each version, child and allocation.
const MaxEmbeddedBytes = 512 << 10

const programFile = "program.json"

// Run is a job that a user registers: its one task joins the scheduler as the driver of a run.
type Run struct {
	Command *submit.Command
	options jobOptions
	// files holds the local files, by their index in the program's resources.
	files map[int][]byte
}

// ParseRun reads submit's arguments with those of RunUsage, and the files that they name.
func ParseRun(args []string, getenv func(string) string) (*Run, error) {
	r := &Run{files: map[int][]byte{}}
	var err error
	if r.Command, err = submit.Parse(args, getenv, r.options.flags()...); err != nil {
		return nil, err
	}
	if r.Command.Action == submit.Help {
		return r, nil
	}
	if err := cmp.Or(r.options.check(), checkCommand(r.Command), r.readFiles()); err != nil {
		return nil, err
	}
	if err := r.checkSecrets(); err != nil {
		return nil, fmt.Errorf("%w, and whoever can read Nomad's jobs could see it; "+
			"put it in the group's parameters or secret_variables, or the engine's config_files, or use `sparkyard submit`", err)
	}
	return r, nil
}

func checkCommand(command *submit.Command) error {
	s := command.Submission
	switch {
	case command.Action != submit.Run:
		return errors.New("--kill, --status and --version make no job; use `sparkyard submit` for them")
	case !s.Attached:
		return errors.New("--detach has no meaning here: the run lasts as long as its Nomad job")
	case s.Key != "":
		return errors.New("--idempotency-key has no meaning here: each version of a Nomad job is one run")
	case s.Replace:
		return errors.New("--replace needs `sparkyard submit`: a new version of your Nomad job replaces the old by Nomad's rules")
	case settings.AsksForRetries(s.Conf):
		return errors.New("--supervise and --max-attempts need `sparkyard submit`: Sparkyard cannot start the driver of your Nomad job again")
	}
	return nil
}

func (r *Run) readFiles() error {
	total := int64(conffiles.Size(r.Command.Submission.ConfigFiles))
	for _, i := range slices.Sorted(maps.Keys(r.Command.Local)) {
		path := r.Command.Local[i]
		info, err := os.Stat(path)
		if err != nil {
			return err
		}
		if total += info.Size(); total > MaxEmbeddedBytes {
			return fmt.Errorf("with %s the local files take %d KiB, and a job holds %d KiB; name large files by an https, s3a or local: address",
				path, (total+1023)>>10, MaxEmbeddedBytes>>10)
		}
		if r.files[i], err = os.ReadFile(path); err != nil {
			return err
		}
	}
	return nil
}

var (
	privateKey = lazy.Regexp(`-----BEGIN [A-Z ]*PRIVATE KEY-----(\\n|\s)+[\w+/]{16}`)
	// secretFlag is stricter than the rule for settings, which would take --sort-key for one.
	secretFlag = lazy.Regexp(`(?i)^--?([\w-]*[_-])?(password|passwd|secret|token|(secret|access|api)[_-]?key)$`)
)

// checkSecrets refuses a job that would hold a secret. In code and data files it looks only for private keys,
// because much ordinary text there looks like a secret.
func (r *Run) checkSecrets() error {
	program := &r.Command.Submission.Program
	for _, key := range slices.Sorted(maps.Keys(program.Conf)) {
		if secrets.IsSecret(key, program.Conf[key]) {
			return fmt.Errorf("the setting %s holds a secret", key)
		}
	}
	if at := slices.IndexFunc(program.ConfigFiles, conffiles.HoldsSecret); at >= 0 {
		return fmt.Errorf("the file %s of HADOOP_CONF_DIR, YARN_CONF_DIR or Spark's configuration folder holds a secret", program.ConfigFiles[at].Name)
	}
	for i, arg := range program.Args {
		if secrets.IsSecret("", arg) || (i > 0 && secretFlag().MatchString(program.Args[i-1]) && !strings.HasPrefix(arg, "-")) {
			return fmt.Errorf("the application's argument %d holds a secret", i+1)
		}
	}
	for _, name := range slices.Sorted(maps.Keys(r.options.defaults)) {
		if secrets.IsSecret(name, r.options.defaults[name]) {
			return fmt.Errorf("the default of the parameter %s is a secret", name)
		}
	}
	for i, resource := range program.Resources() {
		isIvy := resource.Name == program.Conf[settings.KeyIvySettings]
		switch {
		case secrets.IsSecret("", resource.URI):
			return fmt.Errorf("the address %s holds a secret", secrets.MaskText(resource.URI))
		case privateKey().Match(r.files[i]), isIvy && secrets.IsSecret("", string(r.files[i])):
			return fmt.Errorf("the file %s holds a secret", r.Command.Local[i])
		}
	}
	return nil
}

// HCL prints the job, sized and placed as the servers' preview of the submission says.
func (r *Run) HCL(preview runspec.Preview) ([]byte, error) {
	if len(preview.Workers) == 0 {
		return nil, fmt.Errorf("engine %s has no worker for the driver yet, and the job's CPU share and volumes come from one; start a worker first", preview.Engine.Name)
	}
	// With the least CPU share, the driver fits its CUs on every worker.
	slowest := slices.MinFunc(preview.Workers, func(a, b runspec.Worker) int { return a.MHzPerCU - b.MHzPerCU })
	launch := Launch{
		Engine: preview.Engine, Template: preview.Template, GPUDevice: preview.GPUDevice,
		Servers: Servers{Addrs: preview.TaskAddrs, CACert: preview.CACert},
		// The driver does without scratch disks, which not every worker need have.
		Worker: model.Worker{MHzPerCU: slowest.MHzPerCU, Level: slowest.Level, Volumes: slices.DeleteFunc(slices.Clone(slowest.Volumes), model.Volume.Scratch)},
	}
	group := launch.group(JoinedGroup, model.RoleDriver, preview.Shape.DriverCU, preview.Shape.DriverGPUs,
		"${meta."+MetaLauncher+"}", "launch", "--join", "${NOMAD_TASK_DIR}/"+programFile)
	task := group.Tasks[0]
	task.Name = string(model.RoleDriver)
	program, err := r.program(preview)
	if err != nil {
		return nil, err
	}
	task.Templates = append(task.Templates, embed("local/"+programFile, program))
	for _, i := range slices.Sorted(maps.Keys(r.files)) {
		task.Templates = append(task.Templates, embed("local/files/"+strconv.Itoa(i), r.files[i]))
	}
	job := &nomadapi.Job{
		ID:       new(cmp.Or(r.options.name, jobName(preview.Name))),
		Type:     new(nomadapi.JobTypeBatch),
		NodePool: nodePool(preview),
		Constraints: append([]*nomadapi.Constraint{
			nomadapi.NewConstraint("${meta."+MetaEngine+"}", "=", preview.Engine.Name),
			nomadapi.NewConstraint("${meta."+MetaRuntimes+"}", nomadapi.ConstraintSetContains, preview.Runtime),
		}, constraints(preview.Template)...),
		TaskGroups: []*nomadapi.TaskGroup{group},
	}
	// An older launcher would read the program, and silently leave out what is new.
	if need := level.Of(r.Command.Submission.Program); need.Level > level.Oldest {
		job.Constrain(nomadapi.NewConstraint("${meta."+MetaLevel+"}", ">=", strconv.Itoa(need.Level)))
	}
	if launch.downloadsLauncher() {
		job.Constrain(nomadapi.NewConstraint("${meta."+MetaLauncherURL+"}", nomadapi.ConstraintAttributeIsSet, ""))
	}
	r.options.applyTo(job)
	return HCL(fmt.Sprintf(runComment, preview.Shape.DriverCU, preview.Group, preview.Engine.Name), job), nil
}

const runComment = `A Spark application, printed by "sparkyard jobspec run". Start it with "nomad job run".
Its one task is a driver of %d CU, which waits for admission to group %s
of engine %s and then gets its executors from Sparkyard.
local/files/N is the application's file, then its jars, py_files, files and archives, from 0.`

// program returns the program as JSON, with the engine, group and runtime fixed to those for which the job was
// sized.
func (r *Run) program(preview runspec.Preview) ([]byte, error) {
	program := r.Command.Submission.Program
	program.Conf = map[string]string{}
	maps.Copy(program.Conf, r.Command.Submission.Conf)
	maps.Copy(program.Conf, map[string]string{runspec.ConfEngine: preview.Engine.Name, runspec.ConfGroup: preview.Group, runspec.ConfRuntime: preview.Runtime})
	var text bytes.Buffer
	encoder := json.NewEncoder(&text)
	encoder.SetEscapeHTML(false)
	encoder.SetIndent("", "  ")
	err := encoder.Encode(program)
	return text.Bytes(), err
}

var notInName = lazy.Regexp(`[^A-Za-z0-9_-]+`)

func jobName(application string) string {
	name := strings.TrimSuffix(strings.TrimSuffix(application, ".py"), ".jar")
	name = strings.Trim(notInName().ReplaceAllString(name, "-"), "-")
	return cmp.Or(name[:min(len(name), maxName)], "spark")
}

func nodePool(preview runspec.Preview) *string {
	pool := preview.Workers[0].NodePool
	if slices.ContainsFunc(preview.Workers, func(w runspec.Worker) bool { return w.NodePool != pool }) {
		pool = nomadapi.NodePoolAll
	}
	return optional(cmp.Or(preview.Template.NodePool, pool))
}
