// Package metrics serves a server's figures to Prometheus.
//
// Each server reports on its own Raft and plugins without calling the others, so a scrape works without a quorum. Only
// the leader adds the figures of the replicated state, so a sum over all servers counts them once. A label's values are
// declared objects or fixed words. Only a worker or a run that is in trouble is named, and a user never.
package metrics

import (
	"compress/gzip"
	"io"
	"net/http"
	"strings"

	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/client_golang/prometheus/collectors"
	"github.com/prometheus/client_golang/prometheus/promhttp"

	"github.com/sparkyard/sparkyard/fsm"
	"github.com/sparkyard/sparkyard/plugins/host"
	"github.com/sparkyard/sparkyard/scheduler/api"
	"github.com/sparkyard/sparkyard/scheduler/internal/leader"
	"github.com/sparkyard/sparkyard/scheduler/internal/leader/views"
	"github.com/sparkyard/sparkyard/scheduler/internal/server/raftnode"
)

// Leader is what a scrape needs of leader.Service. Of its term it uses Access and Views.
type Leader interface {
	Ready() error
	State() *fsm.State
	Cycles() uint64
	Term() *leader.Term
}

// Handler serves only admins and monitors, because the figures name every group whatever the caller's grants.
func Handler(service Leader, raft func() raftnode.Stats) http.Handler {
	registry := prometheus.NewRegistry()
	registry.MustRegister(collectors.NewGoCollector(), collectors.NewProcessCollector(collectors.ProcessCollectorOpts{}))
	process, scrapes := promhttp.HandlerFor(registry, promhttp.HandlerOpts{}), make(chan struct{}, maxScrapes)
	scrape := func(w http.ResponseWriter, r *http.Request) {
		select {
		case scrapes <- struct{}{}:
			defer func() { <-scrapes }()
		default:
			http.Error(w, "too many scrapes at once", http.StatusServiceUnavailable)
			return
		}
		if strings.Contains(r.Header.Get("Accept-Encoding"), "gzip") {
			packed, _ := gzip.NewWriterLevel(w, gzip.BestSpeed) // Fails only for a level that does not exist.
			defer packed.Close()
			w.Header().Set("Content-Encoding", "gzip")
			w = bodyWriter{w, packed}
		}
		// With no headers, the library answers in plain text, to which more can be added.
		process.ServeHTTP(w, &http.Request{Method: http.MethodGet, URL: r.URL})
		collector{service, raft}.collect().writeTo(w)
	}
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		switch caller, err := service.Term().Access.Authenticate(strings.TrimPrefix(r.Header.Get("Authorization"), "Bearer ")); {
		case err != nil:
			w.Header().Set("WWW-Authenticate", "Bearer")
			http.Error(w, err.Error(), http.StatusUnauthorized)
		case !caller.Admin && !caller.Monitor:
			http.Error(w, "metrics are for admins and for users with monitor = true, and "+caller.Name+" is neither", http.StatusForbidden)
		default:
			scrape(w, r)
		}
	})
}

const maxScrapes = 8

// bodyWriter sends a response's body through another writer.
type bodyWriter struct {
	http.ResponseWriter
	body io.Writer
}

func (w bodyWriter) Write(p []byte) (int, error) { return w.body.Write(p) }

type collector struct {
	service Leader
	raft    func() raftnode.Stats
}

func (c collector) views() *views.Service { return c.service.Term().Views }

func (c collector) collect() families {
	out := series{families: families{}}
	c.server(out)
	if c.service.Ready() == nil {
		c.health(out)
		c.engines(out)
		c.workers(out)
		c.groups(out)
		c.pools(out)
		c.budgets(out)
		c.pipelines(out)
	}
	return out.families
}

func (c collector) server(out series) {
	out.with("version", api.Version()).put("build_info", "The server's version.", 1)
	stats := c.raft()
	out.flag("raft_leader", "Whether this server leads.", stats.Leader)
	out.flag("raft_has_leader", "Whether this server knows a leader.", stats.HasLeader)
	out.put("raft_term", "The Raft term, which rises with each election.", float64(stats.Term))
	out.put("raft_last_index", "The last entry in this server's log.", float64(stats.LastIndex))
	out.put("raft_commit_index", "The last entry that this server knows to be committed.", float64(stats.CommitIndex))
	out.put("raft_applied_index", "The last entry that this server has applied.", float64(stats.AppliedIndex))
	out.count("raft_servers", "The servers in the cluster, as this one knows it.", stats.Servers)
	out.count("raft_voters", "The servers that vote.", stats.Voters)
	out.put("certificate_expiry_timestamp_seconds", "When this server's certificate, or its authority, expires.", float64(stats.CertificateExpires.Unix()))
	out.put("plan_cycles_total", "Cycles of the planner on this server.", float64(c.service.Cycles()))
	for _, plugin := range c.views().Plugins() {
		out := out.with("kind", plugin.Kind).with("plugin", plugin.Name)
		out.flag("plugin_failed", "Whether the plugin is failing on this server.", plugin.State == host.Failed)
		out.count("plugin_restarts_total", "Restarts of the plugin on this server.", plugin.Restarts)
	}
}

func (c collector) health(out series) {
	health := c.views().Health()
	out.count("invariant_violations", "Broken invariants; /v1/health names them.", len(health.Violations))
	out.flag("blob_store_writable", "Whether the blob store takes writes.", c.views().Blobs.Failure() == nil)
	out.count("health_warnings", "Warnings about Nomad, Consul, plugins and workers; /v1/health names them.", len(health.Warnings))
}
