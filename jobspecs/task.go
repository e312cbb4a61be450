// Package jobspecs builds the Nomad jobs that Sparkyard registers or prints. It makes no network calls.
package jobspecs

import (
	"cmp"
	"encoding/json"
	"maps"
	"slices"
	"strconv"
	"strings"
	"time"

	nomadapi "github.com/hashicorp/nomad/api"

	"github.com/sparkyard/sparkyard/fsm/model"
	"github.com/sparkyard/sparkyard/jobspecs/runspec"
)

const (
	// MetaTask is the job meta that names the task of a job that the scheduler registers.
	MetaTask = "sparkyard_task"
	// JoinedGroup names the task group of a generated job's driver.
	JoinedGroup = "sparkyard-driver"
	// DefaultGPUDevice matches any vendor's GPU.
	DefaultGPUDevice = "gpu"

	// killTimeout is the most that a Nomad client allows by default.
	killTimeout = 30 * time.Second
	// lostAfter keeps Nomad from replacing a task, or killing it on its node's return,
	// while the node is out of touch. The scheduler decides when a task is lost.
	lostAfter   = 7 * 24 * time.Hour
	identityTTL = time.Hour
	caFile      = "ca.pem"
)

// Servers says how tasks reach and trust the servers.
type Servers struct {
	Addrs []string
	// CACert is PEM. Without it tasks trust the system's roots.
	CACert string
}

// Launch holds the inputs for a task group that starts a launcher, in the scheduler's job or a user's.
type Launch struct {
	Engine model.Engine
	// Template is the engine's template with the group's overrides.
	Template  model.Template
	Worker    model.Worker
	GPUDevice string
	Servers   Servers
}

// TaskJob is the job of a driver attempt or an executor. Nothing in it comes from the run's owner, but
// the name of an image that the template allows.
func (l Launch) TaskJob(task *model.Task) *nomadapi.Job {
	group := l.group(string(task.Role), task.Role, task.CU, task.GPUs, escapeHCL(l.Worker.Launcher), "launch")
	l.passAuthorityInVariable(group.Tasks[0])
	pin := nomadapi.NewConstraint("${node.unique.id}", "=", l.Worker.ID)
	return &nomadapi.Job{
		ID:          new(task.Job.ID),
		Name:        new(task.ID),
		Namespace:   optional(task.Job.Namespace),
		Type:        new(nomadapi.JobTypeBatch),
		NodePool:    optional(l.Worker.NodePool),
		Constraints: append([]*nomadapi.Constraint{pin}, constraints(l.Template)...),
		Meta:        map[string]string{MetaTask: task.ID},
		TaskGroups:  []*nomadapi.TaskGroup{group},
	}
}

// group builds a task group that starts a launcher once: Nomad neither restarts, reschedules nor replaces it.
func (l Launch) group(name string, role model.Role, cu, gpus int, launcher string, args ...string) *nomadapi.TaskGroup {
	task := &nomadapi.Task{
		Name:        name,
		Driver:      l.Engine.TaskDriver,
		User:        l.Template.User,
		Config:      map[string]any{"command": launcher, "args": args},
		Env:         map[string]string{runspec.EnvAddr: strings.Join(l.Servers.Addrs, ","), runspec.EnvCACert: ""},
		KillTimeout: new(killTimeout),
		Resources:   &nomadapi.Resources{CPU: new(cu * l.Worker.MHzPerCU), MemoryMB: new(cu * l.Engine.CU.MemoryMB)},
		Identities: []*nomadapi.WorkloadIdentity{
			{Name: runspec.IdentityAudience, Audience: []string{runspec.IdentityAudience}, File: true, TTL: identityTTL},
		},
		// The servers store the whole logs, so Nomad keeps only the last few megabytes.
		LogConfig: &nomadapi.LogConfig{MaxFiles: new(2), MaxFileSizeMB: new(10)},
	}
	if l.Engine.TaskDriver == model.DriverDocker {
		l.containerize(task, launcher, args)
	}
	if l.Servers.CACert != "" {
		task.Env[runspec.EnvCACert] = "${NOMAD_TASK_DIR}/" + caFile
		task.Templates = append(task.Templates, authorityTemplate(l.Servers.CACert))
	}
	if gpus > 0 {
		task.Resources.Devices = []*nomadapi.RequestedDevice{{Name: cmp.Or(l.GPUDevice, DefaultGPUDevice), Count: new(uint64(gpus))}}
	}
	ports := []nomadapi.Port{{Label: "rpc"}, {Label: "blocks"}}
	if role == model.RoleDriver {
		ports = append(ports, nomadapi.Port{Label: "ui"}, nomadapi.Port{Label: "connect"})
	}
	group := &nomadapi.TaskGroup{
		Name:             new(name),
		Tasks:            []*nomadapi.Task{task},
		Networks:         []*nomadapi.NetworkResource{{DynamicPorts: ports}},
		RestartPolicy:    &nomadapi.RestartPolicy{Attempts: new(0), Mode: new(nomadapi.RestartPolicyModeFail)},
		ReschedulePolicy: &nomadapi.ReschedulePolicy{Attempts: new(0), Unlimited: new(false)},
		Disconnect:       &nomadapi.DisconnectStrategy{LostAfter: new(lostAfter), Replace: new(false)},
	}
	mount(group, l.Volumes())
	l.reserveDisk(group, cu)
	return group
}

// Volumes are the host volumes that a task mounts. Under raw_exec it sees the worker's files as they are.
func (l Launch) Volumes() []model.Volume {
	if l.Engine.TaskDriver == model.DriverRawExec {
		return l.Template.Volumes
	}
	return l.Template.Over(model.Template{Volumes: l.Worker.Volumes}).Volumes
}

// mount adds volumes to a group of one task.
func mount(group *nomadapi.TaskGroup, volumes []model.Volume) {
	task := group.Tasks[0]
	for i, v := range volumes {
		// One source may be mounted twice, so it cannot serve as the name.
		name := "volume-" + strconv.Itoa(i+1)
		if group.Volumes == nil {
			group.Volumes = map[string]*nomadapi.VolumeRequest{}
		}
		group.Volumes[name] = &nomadapi.VolumeRequest{Name: name, Type: "host", Source: v.Source, ReadOnly: v.ReadOnly}
		task.VolumeMounts = append(task.VolumeMounts, &nomadapi.VolumeMount{Volume: new(name), Destination: new(v.Destination), ReadOnly: new(v.ReadOnly)})
	}
}

func constraints(template model.Template) []*nomadapi.Constraint {
	var all []*nomadapi.Constraint
	for _, c := range template.Constraints {
		all = append(all, nomadapi.NewConstraint(c.Attribute, cmp.Or(c.Operator, "="), c.Value))
	}
	return all
}

func optional(text string) *string {
	if text == "" {
		return nil
	}
	return &text
}

// SameProcess reports whether two jobs start the same program on the same files.
// The servers' addresses may differ: they change, and only a server has the certificate.
func SameProcess(a, b *nomadapi.Job) bool {
	described := describeProcess(a)
	return described != "" && described == describeProcess(b)
}

// describeProcess leaves out the defaults that Nomad fills in.
func describeProcess(job *nomadapi.Job) string {
	if len(job.TaskGroups) != 1 || len(job.TaskGroups[0].Tasks) != 1 {
		return ""
	}
	group, task := job.TaskGroups[0], job.TaskGroups[0].Tasks[0]
	if len(group.Services)+len(task.Services)+len(task.Actions) > 0 {
		return ""
	}
	env := maps.Clone(task.Env)
	delete(env, runspec.EnvAddr)
	// The reservation may change while a slot waits, and gives access to nothing.
	delete(env, runspec.EnvDiskMB)
	// The authority may come in either way, since a worker may be upgraded while its slot waits.
	templates := slices.Clone(task.Templates)
	if pem, found := authorityInVariable(task); found {
		delete(env, runspec.EnvCACertData)
		templates = append(templates, authorityTemplate(pem))
	}
	parts := []any{task.Driver, task.User, task.Config, env}
	for _, a := range task.Artifacts {
		parts = append(parts, a.GetterSource, a.RelativeDest, len(a.GetterOptions), len(a.GetterHeaders))
	}
	for _, s := range task.Secrets {
		parts = append(parts, s.Name, s.Provider, s.Path, len(s.Config), len(s.Env))
	}
	for _, t := range templates {
		parts = append(parts, t.DestPath, t.EmbeddedTmpl, t.Envvars != nil && *t.Envvars, t.ChangeMode)
	}
	for _, m := range task.VolumeMounts {
		parts = append(parts, m.Volume, m.Destination)
	}
	sources := map[string]string{}
	for name, volume := range group.Volumes {
		sources[name] = volume.Source
	}
	described, _ := json.Marshal(append(parts, sources))
	return string(described)
}
