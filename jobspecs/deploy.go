package jobspecs

import (
	"cmp"
	"fmt"
	"net/url"
	"path"
	"slices"
	"strconv"
	"strings"
	"time"

	nomadapi "github.com/hashicorp/nomad/api"

	"github.com/sparkyard/sparkyard/fsm/model"
	"github.com/sparkyard/sparkyard/jobspecs/secrets"
)

// MetaDataDir is the node meta that marks a server's host, and names its data folder.
const MetaDataDir = "sparkyard_data_dir"

// Deployment is what the jobs that run Sparkyard itself have in common. They use
// raw_exec, since both work with the host's own folders and agents.
type Deployment struct {
	// Prefix starts the names of the jobs and of their Consul services.
	Prefix              string
	Namespace, NodePool string
	// Binary is sparkyard's path on the nodes.
	Binary string
	// Nomad and Consul are the agents' URLs as each node reaches them. They may hold Nomad's ${...} variables.
	Nomad, Consul string
}

// defaultDeployment suits agents with their default settings.
var defaultDeployment = Deployment{Prefix: "sparkyard", Binary: "/usr/local/bin/sparkyard", Nomad: "http://127.0.0.1:4646", Consul: "http://127.0.0.1:8500"}

func (d Deployment) check() error {
	if err := checkName(d.Prefix); err != nil {
		return fmt.Errorf("--prefix: %w", err)
	}
	if !path.IsAbs(d.Binary) {
		return fmt.Errorf("--binary %q is not an absolute path", d.Binary)
	}
	for _, address := range []string{d.Nomad, d.Consul} {
		if scheme, _, _ := strings.Cut(address, "://"); (scheme != "http" && scheme != "https") || strings.Contains(address, "@") {
			return fmt.Errorf("the agent's address %q is not of the form https://HOST:PORT", secrets.MaskText(address))
		}
	}
	return nil
}

// job builds a job that runs the binary, with secrets from the job's Nomad Variable. A change to the variable
// restarts nothing, since otherwise all servers would restart at once.
func (d Deployment) job(id, name string, resources nomadapi.Resources, args ...string) (*nomadapi.Job, *nomadapi.Task) {
	for i, arg := range args {
		if !strings.HasPrefix(arg, "${NOMAD_TASK_DIR}/") {
			args[i] = escapeHCL(arg)
		}
	}
	task := &nomadapi.Task{
		Name: name, Driver: model.DriverRawExec, Resources: &resources, KillTimeout: new(killTimeout),
		Config: map[string]any{"command": escapeHCL(d.Binary), "args": args},
		Env:    map[string]string{"NOMAD_ADDR": d.Nomad, "CONSUL_HTTP_ADDR": d.Consul},
	}
	environment := fmt.Sprintf(environmentTemplate, variablePath(id))
	for _, agent := range []struct{ name, address string }{{"nomad", d.Nomad}, {"consul", d.Consul}} {
		if !strings.HasPrefix(agent.address, "https:") {
			continue
		}
		for _, file := range [][2]string{{"ca", "CACERT"}, {"cert", "CLIENT_CERT"}, {"cert_key", "CLIENT_KEY"}} {
			item := agent.name + "_" + file[0]
			task.Templates = append(task.Templates, secretFile(item, fmt.Sprintf(optionalItem, variablePath(id), item)))
			environment += fmt.Sprintf("{{- if .%s }}\n%s_%s={{ env \"NOMAD_SECRETS_DIR\" }}/%[1]s\n{{- end }}\n", item, strings.ToUpper(agent.name), file[1])
		}
	}
	variables := secretFile("env", environment+"{{ end }}{{ end }}\n")
	variables.Envvars = new(true)
	task.Templates = append(task.Templates, variables)
	return &nomadapi.Job{
		ID: new(id), Namespace: optional(d.Namespace), NodePool: optional(d.NodePool),
		TaskGroups: []*nomadapi.TaskGroup{{
			Name: new(name), Tasks: []*nomadapi.Task{task},
			RestartPolicy: &nomadapi.RestartPolicy{Attempts: new(10), Interval: new(time.Minute), Delay: new(5 * time.Second), Mode: new("delay")},
		}},
	}, task
}

const (
	environmentTemplate = `{{ if nomadVarExists %[1]q }}{{ with nomadVar %[1]q }}
{{- range $name, $item := . }}{{ if eq $name (toUpper $name) }}
{{ $name }}={{ $item.Value | trimSpace | toJSON }}
{{- end }}{{ end }}
`
	optionalItem = "{{ if nomadVarExists %[1]q }}{{ with nomadVar %[1]q }}{{ .%[2]s }}{{ end }}{{ end }}"
	requiredItem = "{{ with nomadVar %q }}{{ .%s }}{{ end }}"
)

// variablePath is the path of the Nomad Variable that a job may read without an ACL policy.
func variablePath(job string) string { return "nomad/jobs/" + job }

func secretFile(name, template string) *nomadapi.Template {
	return &nomadapi.Template{DestPath: new("secrets/" + name), EmbeddedTmpl: &template, ChangeMode: new("noop"), Perms: new("0600")}
}

// Worker is the job that offers every node of a pool to an engine.
type Worker struct {
	Deployment
	Engine string
	// CU, Runtimes, Volumes and Scratch are passed to `sparkyard worker`.
	CU                         int
	Runtimes, Volumes, Scratch []string
}

// DefaultWorker is the job with no options.
func DefaultWorker() *Worker { return &Worker{Deployment: defaultDeployment, Engine: "default"} }

// HCL prints the job.
func (w Worker) HCL() ([]byte, error) {
	if err := w.check(); err != nil {
		return nil, err
	}
	if err := checkName(w.Engine); err != nil {
		return nil, fmt.Errorf("--engine: %w", err)
	}
	if w.CU < 0 {
		return nil, fmt.Errorf("--cu is %d: give a positive number, or 0 for all that a node holds", w.CU)
	}
	// The job's memory would not hold the JVM that builds a class-data archive.
	args := []string{"worker", "--engine", w.Engine, "--consul-prefix", w.Prefix, "--cache="}
	if w.CU > 0 {
		args = append(args, "--cu", strconv.Itoa(w.CU))
	}
	for _, runtime := range w.Runtimes {
		args = append(args, "--runtime", runtime)
	}
	for _, volume := range w.Volumes {
		args = append(args, "--volume", volume)
	}
	for _, disk := range w.Scratch {
		args = append(args, "--scratch", disk)
	}
	id := w.Prefix + "-worker-" + w.Engine
	job, _ := w.job(id, "worker", nomadapi.Resources{CPU: new(20), MemoryMB: new(128)}, args...)
	job.Type = new(nomadapi.JobTypeSystem)
	job.Update = &nomadapi.UpdateStrategy{MaxParallel: new(4), Stagger: new(5 * time.Second), MinHealthyTime: new(5 * time.Second)}
	return HCL(fmt.Sprintf(workerComment, w.Engine, variablePath(id)), job), nil
}

const workerComment = `Offers each node of the pool to Sparkyard's engine %s. A worker keeps its own
health check in Consul, and stopping or updating it leaves Spark's tasks running.
Where the agents have ACLs, first:

  nomad var put %s NOMAD_TOKEN=@FILE CONSUL_HTTP_TOKEN=@FILE`

// Server is the job that runs the servers, one on each host that has MetaDataDir.
type Server struct {
	Deployment
	Count int
	// Port is fixed, so that running tasks find a server again after an update. With 0 Nomad picks one.
	Port int
	// ThriftPort, unless zero, is the port for the binary transport of HiveServer2's protocol.
	ThriftPort uint16
	// BlobStore is an s3:// URL, or a folder that all servers share.
	BlobStore string
	// TaskNamespace is the Nomad namespace of drivers and executors.
	TaskNamespace string
}

// DefaultServer is the job with no options.
func DefaultServer() *Server {
	return &Server{Deployment: defaultDeployment, Count: 3, Port: 4747, BlobStore: "/mnt/sparkyard", TaskNamespace: "sparkyard"}
}

func (s Server) check() error {
	store, err := url.Parse(s.BlobStore)
	switch {
	case !slices.Contains([]int{1, 3, 5}, s.Count):
		return fmt.Errorf("--servers is %d and must be 1, 3 or 5", s.Count)
	case s.Port < 0 || s.Port > 65535:
		return fmt.Errorf("--port is %d and must be from 0 to 65535", s.Port)
	case s.ThriftPort != 0 && int(s.ThriftPort) == s.Port:
		return fmt.Errorf("--thrift-port and --port are both %d", s.Port)
	case secrets.IsSecret("", s.BlobStore):
		return fmt.Errorf("--blob-store holds a secret; put AWS_ACCESS_KEY_ID and AWS_SECRET_ACCESS_KEY in the variable %s", variablePath(s.Prefix+"-server"))
	case strings.Contains(s.BlobStore, "{"), !path.IsAbs(s.BlobStore) && (err != nil || (store.Scheme != "s3" && store.Scheme != "file")):
		return fmt.Errorf("--blob-store %q is neither an s3:// URL nor an absolute path, with no braces", s.BlobStore)
	case cmp.Or(s.Namespace, nomadapi.DefaultNamespace) == s.TaskNamespace:
		return fmt.Errorf("the servers and their secrets cannot be in namespace %q with Spark's tasks; change --namespace or --task-namespace", s.TaskNamespace)
	}
	if err := checkName(s.TaskNamespace); err != nil {
		return fmt.Errorf("--task-namespace: %w", err)
	}
	return s.Deployment.check()
}

// HCL prints the job.
func (s Server) HCL() ([]byte, error) {
	if err := s.check(); err != nil {
		return nil, err
	}
	id := s.Prefix + "-server"
	job, task := s.job(id, "server", nomadapi.Resources{CPU: new(1000), MemoryMB: new(2048)}, "server", "--config", "${NOMAD_TASK_DIR}/server.hcl")
	for _, item := range []string{"key", "admin_token", "ca", "cert", "cert_key"} {
		file := secretFile(item, fmt.Sprintf(requiredItem, variablePath(id), item))
		// A missing item would be written as "<no value>", a key that anyone could guess.
		file.ErrMissingKey = new(true)
		task.Templates = append(task.Templates, file)
	}
	task.Templates = append(task.Templates, secretFile("key.new", fmt.Sprintf(optionalItem, variablePath(id), "key_new")))
	settings := fmt.Sprintf(serverSettings, quote(s.BlobStore), s.Count, s.TaskNamespace, s.Prefix)
	ports := []nomadapi.Port{{Label: "api", Value: s.Port}}
	if s.ThriftPort != 0 {
		settings += thriftSetting
		ports = append(ports, nomadapi.Port{Label: "thrift", Value: int(s.ThriftPort)})
	}
	task.Templates = slices.Insert(task.Templates, 0, &nomadapi.Template{DestPath: new("local/server.hcl"), EmbeddedTmpl: &settings, ChangeMode: new("noop")})

	job.Type = new(nomadapi.JobTypeService)
	job.Update = &nomadapi.UpdateStrategy{MaxParallel: new(1), HealthCheck: new("checks"), MinHealthyTime: new(3 * time.Second), AutoRevert: new(true)}
	group := job.TaskGroups[0]
	group.Count = new(s.Count)
	group.Constraints = []*nomadapi.Constraint{
		nomadapi.NewConstraint("", nomadapi.ConstraintDistinctHosts, "true"),
		nomadapi.NewConstraint("${meta."+MetaDataDir+"}", nomadapi.ConstraintRegex, "^/"),
		// Left to itself Nomad asks for Consul 1.8, which a plain service does not need.
		nomadapi.NewConstraint("${attr.consul.version}", nomadapi.ConstraintSemver, ">= 1.7.0"),
	}
	group.Networks = []*nomadapi.NetworkResource{{DynamicPorts: ports}}
	group.Disconnect = &nomadapi.DisconnectStrategy{LostAfter: new(lostAfter), Reconcile: new(nomadapi.ReconcileOption(nomadapi.ReconcileOptionKeepReplacement))}
	group.Services = []*nomadapi.Service{{
		Name: s.Prefix + "-api", PortLabel: "api",
		Checks: []nomadapi.ServiceCheck{{
			Name: "ready", Type: "http", Protocol: "https", Path: "/v1/ready", TLSSkipVerify: true, Interval: 2 * time.Second, Timeout: 2 * time.Second,
		}},
	}}
	return HCL(fmt.Sprintf(serverComment, s.TaskNamespace, MetaDataDir, variablePath(id)), job), nil
}

const serverSettings = `name       = {{ env "node.unique.name" | toJSON }}
data_dir   = {{ env "meta.` + MetaDataDir + `" | toJSON }}
bind       = {{ env "NOMAD_ADDR_api" | toJSON }}
blob_store = %s

key_file         = "../secrets/key"
admin_token_file = "../secrets/admin_token"

tls {
  ca_file   = "../secrets/ca"
  cert_file = "../secrets/cert"
  key_file  = "../secrets/cert_key"
}

cluster {
  expect = %d
}

nomad {
  namespace = %q
}

consul {
  prefix = %q
}
`

const thriftSetting = `
thrift_bind = {{ env "NOMAD_ADDR_thrift" | toJSON }}
`

const serverComment = `Sparkyard's servers. An update takes one at a time, and a leader hands over before it stops.
Before the first "nomad job run":

  nomad namespace apply %s
  nomad node meta apply -node-id ID %s=/var/lib/sparkyard    # for each server's host
  sparkyard tls create ADDRESS...                                            # of all those hosts
  openssl rand -hex 32 >key; openssl rand -hex 32 >admin_token
  nomad var put %s key=@key admin_token=@admin_token \
    ca=@ca.pem cert=@server.pem cert_key=@server-key.pem

Items in capitals, such as NOMAD_TOKEN, CONSUL_HTTP_TOKEN and AWS_SECRET_ACCESS_KEY,
become the servers' environment.`
