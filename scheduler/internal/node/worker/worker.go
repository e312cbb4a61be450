// Package worker offers a Nomad client node, and the Spark on it, to the servers.
// It runs no task itself: Nomad does that.
package worker

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"net/http"
	"os"
	"strconv"
	"strings"
	"sync"
	"time"

	nomadapi "github.com/hashicorp/nomad/api"

	"github.com/sparkyard/sparkyard/fsm/level"
	"github.com/sparkyard/sparkyard/fsm/model"
	"github.com/sparkyard/sparkyard/jobspecs"
	"github.com/sparkyard/sparkyard/scheduler/internal/edge/consul"
	"github.com/sparkyard/sparkyard/scheduler/internal/loop"
	"github.com/sparkyard/sparkyard/scheduler/internal/node/classdata"
	"github.com/sparkyard/sparkyard/scheduler/internal/server/config"
)

const (
	// agentTimeout is how long a starting worker waits for the Nomad agent, which
	// may be booting beside it.
	agentTimeout = time.Minute
	callTimeout  = 5 * time.Second
)

// Announcer lists a worker, healthy whenever health returns nil, until ctx ends.
type Announcer interface {
	AnnounceWorker(ctx context.Context, worker model.Worker, health func(context.Context) error) error
}

// RunFromEnv is Run with the agents that the NOMAD_ and CONSUL_ variables name.
func RunFromEnv(ctx context.Context, options Options, consulPrefix string) error {
	worker, err := options.Describe()
	if err != nil {
		return err
	}
	worker.Level = level.Current
	nomad, err := nomadapi.NewClient(nomadapi.DefaultConfig())
	if err != nil {
		return fmt.Errorf("nomad: %w", err)
	}
	announcer, err := consul.New(config.Consul{Prefix: consulPrefix})
	if err != nil {
		return err
	}
	download, err := serveLauncher(ctx, worker.Launcher)
	if err != nil {
		return fmt.Errorf("offer the launcher to containers: %w", err)
	}
	go sweepScratch(ctx, worker.ScratchDisks())
	// The worker's end must wait until a build's JVM has been killed.
	var archives sync.WaitGroup
	defer archives.Wait()
	ctx, stop := context.WithCancel(ctx)
	defer stop()
	archives.Go(func() { classdata.Keep(ctx, worker.Runtimes) })
	return Run(ctx, worker, download, nomad, checking{Announcer: announcer, nomad: nomad, servers: announcer.Servers})
}

// Run offers the node of the Nomad agent as worker until ctx ends. Containers get the launcher from the URL download.
func Run(ctx context.Context, worker model.Worker, download string, nomad *nomadapi.Client, announcer Announcer) error {
	for ctx.Err() == nil {
		node, err := awaitNode(ctx, nomad)
		if err == nil {
			worker.ID, worker.Name = node.ID, node.Name
			err = offer(ctx, worker, download, nomad, announcer)
		}
		if err != nil && ctx.Err() == nil {
			return err
		}
	}
	return nil
}

// offer returns when ctx ends, or when the agent has lost its data and come back as another node.
func offer(ctx context.Context, worker model.Worker, download string, nomad *nomadapi.Client, announcer Announcer) error {
	ctx, withdraw := context.WithCancel(ctx)
	defer withdraw()
	var versions []string
	for _, runtime := range worker.Runtimes {
		versions = append(versions, runtime.Version)
	}
	if err := setMeta(ctx, nomad, &worker.Engine, &worker.Launcher, &download, new(strings.Join(versions, ",")), new(strconv.Itoa(worker.Level))); err != nil {
		return fmt.Errorf("set the Nomad node's meta, which takes node:write: %w", err)
	}
	defer func() {
		if err := setMeta(context.WithoutCancel(ctx), nomad, nil, nil, nil, nil, nil); err != nil {
			slog.Warn("cannot clear the Nomad node's meta", "error", err)
		}
	}()
	slog.Info("offering the node", "node", worker.Name, "id", worker.ID, "engine", worker.Engine, "runtimes", worker.Runtimes)
	return announcer.AnnounceWorker(ctx, worker, func(ctx context.Context) error {
		node, err := LocalNode(ctx, nomad)
		if err != nil {
			return err
		}
		if node.ID != worker.ID {
			withdraw()
			return fmt.Errorf("the Nomad agent is now node %s", node.ID)
		}
		return checkFiles(worker)
	})
}

func setMeta(ctx context.Context, nomad *nomadapi.Client, engine, launcher, download, runtimes, level *string) error {
	ctx, cancel := context.WithTimeout(ctx, callTimeout)
	defer cancel()
	request := &nomadapi.NodeMetaApplyRequest{Meta: map[string]*string{
		jobspecs.MetaEngine: engine, jobspecs.MetaLauncher: launcher, jobspecs.MetaRuntimes: runtimes, jobspecs.MetaLevel: level,
		jobspecs.MetaLauncherURL: download,
	}}
	_, err := nomad.Nodes().Meta().Apply(request, new(nomadapi.QueryOptions).WithContext(ctx))
	return err
}

// Node identifies a Nomad client node.
type Node struct{ ID, Name string }

var errNoClient = errors.New("runs no client: set NOMAD_ADDR to the client agent on this host")

// LocalNode asks a Nomad agent which node it is.
func LocalNode(ctx context.Context, nomad *nomadapi.Client) (Node, error) {
	ctx, cancel := context.WithTimeout(ctx, callTimeout)
	defer cancel()
	var self struct {
		Config struct{ NodeName string }
		Stats  map[string]map[string]string
	}
	// Agent().Self takes no context.
	if _, err := nomad.Raw().Query("/v1/agent/self", &self, new(nomadapi.QueryOptions).WithContext(ctx)); err != nil {
		return Node{}, fmt.Errorf("the Nomad agent at %s: %w", nomad.Address(), err)
	}
	node := Node{ID: self.Stats["client"]["node_id"], Name: self.Config.NodeName}
	if node.ID == "" {
		return Node{}, fmt.Errorf("the Nomad agent at %s %w", nomad.Address(), errNoClient)
	}
	if node.Name == "" {
		// As Nomad does for an agent with no name.
		node.Name, _ = os.Hostname()
	}
	return node, nil
}

func awaitNode(ctx context.Context, nomad *nomadapi.Client) (Node, error) {
	giveUp := time.Now().Add(agentTimeout)
	for try := 0; ; try++ {
		node, err := LocalNode(ctx, nomad)
		refusal, _ := errors.AsType[nomadapi.UnexpectedResponseError](err)
		switch {
		case err == nil || errors.Is(err, errNoClient):
			return node, err
		case refusal.StatusCode() == http.StatusForbidden:
			return Node{}, fmt.Errorf("%w: set NOMAD_TOKEN to a token with agent:read and node:write", err)
		case time.Now().After(giveUp):
			return Node{}, fmt.Errorf("no answer for %s (is NOMAD_ADDR right?): %w", agentTimeout, err)
		case try == 0:
			slog.Warn("waiting for Nomad", "error", err)
		}
		if !loop.Sleep(ctx, 250*time.Millisecond) {
			return Node{}, ctx.Err()
		}
	}
}
