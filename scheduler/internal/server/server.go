// Package server puts a server together from its subpackages.
package server

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"net/http"
	"os"
	"slices"
	"sync"
	"time"

	"github.com/sparkyard/sparkyard/fsm"
	"github.com/sparkyard/sparkyard/plugins/policy/registry"
	"github.com/sparkyard/sparkyard/scheduler/internal/edge/blobs"
	"github.com/sparkyard/sparkyard/scheduler/internal/edge/consul"
	"github.com/sparkyard/sparkyard/scheduler/internal/edge/nomad"
	"github.com/sparkyard/sparkyard/scheduler/internal/front/connect"
	"github.com/sparkyard/sparkyard/scheduler/internal/front/httpapi"
	"github.com/sparkyard/sparkyard/scheduler/internal/front/metrics"
	"github.com/sparkyard/sparkyard/scheduler/internal/front/thrift"
	"github.com/sparkyard/sparkyard/scheduler/internal/front/ui"
	"github.com/sparkyard/sparkyard/scheduler/internal/leader"
	"github.com/sparkyard/sparkyard/scheduler/internal/leader/commit"
	"github.com/sparkyard/sparkyard/scheduler/internal/leader/reports"
	"github.com/sparkyard/sparkyard/scheduler/internal/server/config"
	"github.com/sparkyard/sparkyard/scheduler/internal/server/keyring"
	"github.com/sparkyard/sparkyard/scheduler/internal/server/raftnode"
)

// drainTimeout is how long a stopping server lets requests finish.
const drainTimeout = 2 * time.Second

// bodyTimeout lets the largest request through a slow link.
const bodyTimeout = 2 * time.Minute

// Run is a server. It returns nil once ctx has ended and it has stopped cleanly.
func Run(ctx context.Context, settings config.Server, logger *slog.Logger) error {
	options := leader.Options{Config: settings, FSM: fsm.New(), Logger: logger}
	key, err := config.ReadSecret(settings.KeyFile)
	if err == nil {
		options.Keys, err = keyring.New(key)
	}
	if err != nil {
		return fmt.Errorf("key_file: %w", err)
	}
	authority, err := os.ReadFile(settings.TLS.CAFile)
	if err != nil {
		return fmt.Errorf("ca_file: %w", err)
	}
	options.CACert = string(authority)
	catalog, err := consul.New(settings.Consul)
	if err != nil {
		return err
	}
	jobs, err := nomad.New(settings.Nomad, logger)
	if err != nil {
		return err
	}
	if options.Blobs, err = blobs.Open(ctx, settings.BlobStore); err != nil {
		return err
	}
	defer options.Blobs.Close()
	if options.Policies, err = registry.Open(settings.Plugins.Dir, settings.Plugins.Checksums, logger); err != nil {
		return err
	}
	defer options.Policies.Close()
	if options.Providers, err = openProviders(settings, logger); err != nil {
		return err
	}
	defer options.Providers.Close()
	node, err := openRaft(ctx, options, catalog)
	if err != nil {
		return err
	}
	options.Log, options.Nomad, options.WatchWorkers = node, jobs, catalog.WatchWorkers
	options.Servers, options.ServerWarnings = servers{node}, node.CertificateWarnings
	options.TaskAddrs = func() []string { return urls(node.Addrs()) }
	options.NewReconciler = func(log *commit.Log, store *reports.Store) leader.Reconciler {
		return nomad.NewReconciler(jobs, log, nomad.Options{
			// Only the leader registers jobs, and a task that calls it first needs no forwarding.
			Addrs:  func() []string { return urls(first(node.Addr(), node.Addrs())) },
			CACert: options.CACert, LaunchTimeout: settings.LaunchTimeout, Lease: settings.LeaseTimeout,
			Alive: store.LastContact, Complete: store.Complete, Logger: logger,
		})
	}
	return serve(ctx, leader.New(options), node, catalog)
}

func serve(outer context.Context, service *leader.Service, node *raftnode.Node, catalog *consul.Client) error {
	// ctx outlives outer, so that a stopping leader serves until it has a successor.
	ctx, stop := context.WithCancelCause(context.WithoutCancel(outer))
	forwarded := httpapi.LocalMembers(service, node, node.Forward(httpapi.New(service, node)))
	biTools := thrift.NewFront(forwarded)
	server := &http.Server{
		Handler: handler(service, node, forwarded, biTools), ReadHeaderTimeout: 10 * time.Second, IdleTimeout: 5 * time.Minute,
		MaxHeaderBytes: 64 << 10, ErrorLog: slog.NewLogLogger(service.Logger.Handler(), slog.LevelDebug),
		// A follower carries all of its clients' long polls to the leader on few connections.
		// Pings find clients that have gone, and keep a silent statement alive through a proxy.
		HTTP2: &http.HTTP2Config{MaxConcurrentStreams: 4096, SendPingTimeout: 30 * time.Second, PingTimeout: time.Minute},
	}
	connect.WatchConnections(outer, server)
	var work sync.WaitGroup
	failing := func(err error) {
		if err != nil {
			stop(err)
		}
	}
	work.Go(func() { _ = server.Serve(node.Listener()) }) // Ends with the node, which knows why.
	work.Go(func() { failing(serveThrift(ctx, service, biTools)) })
	work.Go(func() { failing(catalog.AnnounceServer(ctx, service.Config.Name, node.Addr())) })
	work.Go(func() { node.Lead(ctx, func(term context.Context) { failing(lead(term, service, node)) }) })
	service.Logger.Info("serving", "name", service.Config.Name, "addr", "https://"+node.Addr())

	var err error
	select {
	case <-outer.Done():
		if node.StepDown(ctx) == nil {
			drain, cancel := context.WithTimeout(ctx, drainTimeout)
			_ = server.Shutdown(drain) // Long polls outlast it, and their clients try elsewhere.
			cancel()
		}
	case <-ctx.Done():
		err = context.Cause(ctx)
	case <-node.Done():
		err = node.Err()
	}
	stop(nil)
	_ = server.Close()
	err = errors.Join(err, node.Close())
	work.Wait()
	return err
}

// handler serves the UI's files, metrics and readiness from this server, and forwards all else to the leader.
func handler(service *leader.Service, node *raftnode.Node, forwarded, biTools http.Handler) http.Handler {
	mux := http.NewServeMux()
	mux.Handle("/", forwarded)
	for _, route := range thrift.Routes {
		mux.Handle(route, biTools)
	}
	ui.Mount(mux)
	mux.Handle("GET /metrics", metrics.Handler(service, node.Stats))
	mux.HandleFunc("GET /v1/ready", func(w http.ResponseWriter, _ *http.Request) {
		if !node.Stats().HasLeader {
			http.Error(w, "this server knows no leader", http.StatusServiceUnavailable)
		}
	})
	return httpapi.BodyDeadline(connect.Wrap(mux), bodyTimeout)
}

// first moves one of the addresses to the front.
func first(addr string, addrs []string) []string {
	return slices.Insert(slices.DeleteFunc(addrs, func(other string) bool { return other == addr }), 0, addr)
}

func urls(addrs []string) []string {
	for i, addr := range addrs {
		addrs[i] = "https://" + addr
	}
	return addrs
}
