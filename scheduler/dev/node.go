package dev

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"log/slog"
	"net"
	"os"
	"path/filepath"
	"runtime"
	"slices"
	"strconv"
	"time"

	nomadapi "github.com/hashicorp/nomad/api"

	"github.com/sparkyard/sparkyard/fsm/model"
	"github.com/sparkyard/sparkyard/scheduler/internal/node/worker"
	"github.com/sparkyard/sparkyard/scheduler/internal/server/config"
)

const (
	mhzPerCU = 1000
	// taskStopTimeout is Nomad's longest kill timeout, and a margin.
	taskStopTimeout = 40 * time.Second
	// envNode marks the processes of a node with its folder. Tasks inherit it.
	envNode = "SPARKYARD_DEV_NODE"
)

// NodeSpec describes a node to start.
type NodeSpec struct {
	// Number, from 1 to MaxNodes, names the node. A node started again under the
	// same number has its old ID.
	Number int
	// Name, if set, replaces the name that Number gives.
	Name   string
	Engine string
	CU     int
}

func (s NodeSpec) name() string { return cmp.Or(s.Name, "node-"+strconv.Itoa(s.Number)) }

// Node is a Nomad client agent and the worker that announces it.
type Node struct {
	// ID is the Nomad node's ID.
	ID   string
	Name string

	dir           string
	nomad         *nomadapi.Client
	agent, worker *process
}

// StartNode adds a node to the stack, and returns when Nomad can place tasks on
// it. If it fails, it leaves nothing behind.
func (s *Site) StartNode(ctx context.Context, spec NodeSpec) (*Node, error) {
	if spec.Number < 1 || spec.Number > MaxNodes {
		return nil, fmt.Errorf("node number %d is not between 1 and %d", spec.Number, MaxNodes)
	}
	nomad, err := nomadClient(s.Nomad)
	if err != nil {
		return nil, err
	}
	n := &Node{Name: spec.name(), dir: s.path(spec.name()), nomad: nomad}
	if err := n.start(ctx, s, spec); err != nil {
		return nil, errors.Join(err, n.Stop(context.WithoutCancel(ctx)))
	}
	return n, nil
}

func (n *Node) start(ctx context.Context, site *Site, spec NodeSpec) error {
	first := firstNodePort + (spec.Number-1)*nodeChoices
	port, release, err := claimPort(first, first+nodeChoices, nil)
	if err != nil {
		return err
	}
	defer release()
	settings, err := site.nomadConfig(n.Name)
	if err != nil {
		return err
	}
	settings["ports"] = object{"http": port}
	settings["client"] = site.clientConfig(spec)
	inherited := []string{envNode + "=" + n.dir}
	if conf := site.path("spark-conf"); exists(conf) {
		inherited = append(inherited, "SPARK_CONF_DIR="+conf)
	}
	if n.agent, err = site.startNomadAgent(n.Name, settings, inherited...); err != nil {
		return err
	}

	nomad, consul := site.endpoints(roleWorker)
	nomad.Address = site.agentURL(port)
	if err := n.awaitAgent(ctx, nomad); err != nil {
		return err
	}
	env, err := agentVariables(nomad, consul)
	if err != nil {
		return err
	}
	n.worker, err = site.start("worker-"+strconv.Itoa(spec.Number), env, site.Tools.Sparkyard, site.workerArgs(spec)...)
	return err
}

// awaitAgent waits for the node to register, and makes it eligible again if Stop drained it.
func (n *Node) awaitAgent(ctx context.Context, agent config.Endpoint) error {
	local, err := nomadClient(agent)
	if err != nil {
		return err
	}
	defer local.Close()
	return await(ctx, startTimeout, n.Name, func(ctx context.Context) error {
		self, err := worker.LocalNode(ctx, local)
		if err != nil {
			return err
		}
		node, _, err := n.nomad.Nodes().Info(self.ID, queryOptions(ctx))
		if err != nil {
			return err
		}
		if node.Status != nomadapi.NodeStatusReady {
			return fmt.Errorf("its status is %s", node.Status)
		}
		n.ID = node.ID
		_, err = n.nomad.Nodes().UpdateDrain(n.ID, nil, true, writeOptions(ctx))
		return err
	}, n.agent)
}

// isolates reports whether Nomad's exec driver can work here.
func isolates() bool { return runtime.GOOS == "linux" && os.Geteuid() == 0 }

func (s *Site) clientConfig(spec NodeSpec) object {
	first, last := taskPorts(s.Dir, spec.Number)
	options := object{
		// These would call a cloud's metadata address, and Vault.
		"fingerprint.denylist": "env_aws,env_gce,env_azure,env_digitalocean,vault",
		"driver.allowlist":     model.DriverRawExec,
	}
	client := object{
		"enabled":                  true,
		"servers":                  []string{s.NomadRPC},
		"network_interface":        loopbackInterface(),
		"preferred_address_family": "ipv4",
		"min_dynamic_port":         first,
		"max_dynamic_port":         last,
		"cpu_total_compute":        spec.CU * mhzPerCU,
		"memory_total_mb":          spec.CU * model.DefaultCUMemoryMB,
		// By default this lies beside the data folder, where all nodes would share it.
		"alloc_mounts_dir": s.path(spec.name(), "alloc_mounts"),
		// A workstation's disk is often fuller than the 80% at which Nomad deletes logs.
		"gc_disk_usage_threshold": 98,
		"options":                 options,
	}
	if isolates() {
		options["driver.allowlist"] = model.DriverRawExec + "," + model.DriverExec
		var volumes []object
		for _, v := range s.Tools.volumes() {
			volumes = append(volumes, object{v.Source: object{"path": v.Destination, "read_only": true}})
		}
		client["host_volume"], client["chroot_env"] = volumes, chrootFiles()
	}
	return client
}

// chrootFiles are the few settings that the C library and a system's JDK read.
func chrootFiles() object {
	paths, _ := filepath.Glob("/etc/java*")
	files := object{}
	for _, path := range append(paths, "/etc/passwd", "/etc/group", "/etc/hosts", "/etc/nsswitch.conf", "/etc/resolv.conf", "/etc/ld.so.cache", "/etc/ssl/certs") {
		files[path] = path
	}
	return files
}

func loopbackInterface() string {
	interfaces, _ := net.Interfaces()
	for _, i := range interfaces {
		if i.Flags&net.FlagLoopback != 0 {
			return i.Name
		}
	}
	return "lo"
}

func (s *Site) workerArgs(spec NodeSpec) []string {
	args := []string{"worker", "--engine", spec.Engine, "--cu", strconv.Itoa(spec.CU), "--cache=" + s.Tools.Cache}
	for _, r := range s.Tools.Runtimes {
		args = append(args, "--runtime", worker.FormatRuntime(r))
	}
	if isolates() {
		for _, v := range s.Tools.volumes() {
			args = append(args, "--volume", v.Source+"="+v.Destination)
		}
	}
	return args
}

// Stop takes the node out of the stack: it stops its tasks and its two processes,
// and removes whatever processes, mounts and cgroups Nomad left.
func (n *Node) Stop(ctx context.Context) error {
	defer n.nomad.Close()
	if n.ID != "" && n.agent.running() {
		if err := n.drain(ctx); err != nil {
			slog.Warn("killing the node's tasks", "node", n.Name, "error", err)
		}
	}
	stopAll(n.worker)
	stopAll(n.agent)
	return cleanUpNode(n.dir)
}

func (n *Node) drain(ctx context.Context) error {
	call, cancel := context.WithTimeout(ctx, callTimeout)
	defer cancel()
	if _, err := n.nomad.Nodes().UpdateDrain(n.ID, &nomadapi.DrainSpec{Deadline: -1}, false, writeOptions(call)); err != nil {
		return err
	}
	return await(ctx, taskStopTimeout, "its tasks to end", func(ctx context.Context) error {
		allocations, _, err := n.nomad.Nodes().Allocations(n.ID, queryOptions(ctx))
		if err != nil {
			return err
		}
		if live := slices.DeleteFunc(allocations, (*nomadapi.Allocation).ClientTerminalStatus); len(live) > 0 {
			return fmt.Errorf("%s is %s", live[0].Name, live[0].ClientStatus)
		}
		return nil
	}, n.agent)
}

// cleanUpNodes removes what a killed dev left on nodes that have not been started since.
func (s *Site) cleanUpNodes() error {
	entries, err := os.ReadDir(s.Dir)
	for _, entry := range entries {
		if dir := s.path(entry.Name()); exists(dir+".json") && exists(filepath.Join(dir, "alloc")) {
			err = errors.Join(err, cleanUpNode(dir))
		}
	}
	return err
}
