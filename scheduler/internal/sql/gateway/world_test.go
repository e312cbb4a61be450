package gateway_test

import (
	"context"
	"net"
	"strings"
	"testing"
	"time"

	"google.golang.org/grpc"

	"github.com/sparkyard/sparkyard/fsm"
	"github.com/sparkyard/sparkyard/fsm/model"
	"github.com/sparkyard/sparkyard/plugins/spark"
	"github.com/sparkyard/sparkyard/scheduler/api"
	"github.com/sparkyard/sparkyard/scheduler/internal/front/apitest"
	"github.com/sparkyard/sparkyard/scheduler/internal/node/protocol"
)

// world is the real server with the sql groups a and b, and ana, whose list has both.
type world struct {
	*apitest.Server
	t   *testing.T
	ana *api.Client
}

func newWorld(t *testing.T) *world {
	t.Parallel()
	w := &world{Server: apitest.Start(t), t: t}
	w.edit("a", func(*model.GroupSpec) {})
	w.edit("b", func(*model.GroupSpec) {})
	w.ana = w.User("ana", model.Grant{Privilege: model.PrivilegeUsage, Group: "a"}, model.Grant{Privilege: model.PrivilegeUsage, Group: "b"})
	w.admin(`ALTER USER ana SET DEFAULT_CLUSTER "a,b"`)
	return w
}

func (w *world) edit(name string, change func(*model.GroupSpec)) {
	w.t.Helper()
	spec := model.GroupSpec{Name: name, Type: model.GroupSQL, Weight: 1, AutoStart: true, MaxConcurrency: 5, Executors: model.Executors{Max: 1}}
	if group := w.State().Group(name); group != nil {
		spec = group.GroupSpec
	}
	change(&spec)
	w.Declare(model.Config{Groups: []model.GroupSpec{spec}})
}

func (w *world) admin(sql string) {
	w.t.Helper()
	w.Check(session{w, w.Admin, ""}.try(w.t.Context(), sql).err)
}

func (w *world) act(group string, action api.GroupAction) {
	w.t.Helper()
	_, err := w.Admin.ActOnGroup(w.t.Context(), group, action)
	w.Check(err)
}

func (w *world) until(what string, met func() bool) {
	w.t.Helper()
	for giveUp := time.Now().Add(time.Minute); !met(); time.Sleep(2 * time.Millisecond) {
		if time.Now().After(giveUp) {
			w.t.Fatalf("waited a minute until %s", what)
		}
	}
}

func (w *world) counts(group string) model.RunCounts {
	w.t.Helper()
	status, err := w.Admin.Group(w.t.Context(), group)
	w.Check(err)
	return status.Runs
}

func (w *world) awaitState(group string, want model.GroupState) {
	w.t.Helper()
	w.Await(group+" is "+string(want), func(state *fsm.State) bool { return state.Group(group).State == want })
}

// launch claims the driver of the server that a group has or is about to get.
func (w *world) launch(group string) *fakeSpark {
	w.t.Helper()
	return w.launchAs(model.ServerKey{Group: group})
}

func (w *world) launchAs(server model.ServerKey) *fakeSpark {
	w.t.Helper()
	s := &fakeSpark{proceed: make(chan struct{}), abort: make(chan struct{})}
	w.Await(server.Group+" has a new server", func(state *fsm.State) bool {
		s.run = state.SQLServer(server).Run
		return s.run != "" && state.Run(s.run).State == model.RunInitializing
	})
	s.task, s.assignment = w.Launch(s.run, "driver-1")
	return s
}

// serve brings up the server that a group has or is about to get.
func (w *world) serve(group string) *fakeSpark {
	w.t.Helper()
	return w.serveAs(model.ServerKey{Group: group})
}

func (w *world) serveAs(server model.ServerKey) *fakeSpark {
	w.t.Helper()
	s := w.launchAs(server)
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	w.Check(err)
	s.listener = listener
	s.grpc = grpc.NewServer(grpc.ForceServerCodec(rawCodec{}), grpc.UnknownServiceHandler(s.answer))
	go func() { _ = s.grpc.Serve(listener) }()
	w.t.Cleanup(s.grpc.Stop)
	w.Nomad.SetPort(s.run+"-driver-1", "connect", listener.Addr().String())
	_, err = protocol.SyncDriver(w.t.Context(), s.task, spark.DriverReport{Driver: model.Driver{URL: "spark://driver", AppID: s.run}})
	w.Check(err)
	w.Await(server.Group+" is ready", func(state *fsm.State) bool { return state.SQLServer(server).Ready() })
	return s
}

// start starts a group and waits until statements reach it.
func (w *world) start(group string) *fakeSpark {
	w.t.Helper()
	w.act(group, api.GroupStart)
	s := w.serve(group)
	_, err := w.Admin.Execute(w.t.Context(), api.Statement{SQL: "SHOW ready", Target: api.Target{Group: group}}, func(api.StatementEvent) error { return nil })
	w.Check(err)
	return s
}

// exit ends a driver as its launcher would report it.
func (w *world) exit(s *fakeSpark, cause string) {
	w.t.Helper()
	if s.grpc != nil {
		s.grpc.Stop()
	}
	w.Check(protocol.ReportExit(w.t.Context(), s.task, model.Outcome{Kind: model.CauseExit, Cause: cause}))
}

// awaitStop plays the launcher of a driver that is to be stopped.
func (w *world) awaitStop(s *fakeSpark) {
	w.t.Helper()
	w.Await(s.run+" is over", func(state *fsm.State) bool { return state.Run(s.run).State.Terminal() })
	w.exit(s, "stopped")
}

// session is a session of the HTTP API. With no ID, each statement has its own.
type session struct {
	*world
	client *api.Client
	id     string
}

type outcome struct {
	api.StatementDone
	rows [][]*string
	err  error
}

func (w *world) open(client *api.Client, group string) session {
	w.t.Helper()
	opened, err := client.OpenSession(w.t.Context(), api.Target{Group: group})
	w.Check(err)
	return session{w, client, opened.ID}
}

func (s session) try(ctx context.Context, sql string) (o outcome) {
	o.StatementDone, o.err = s.client.Execute(ctx, api.Statement{SQL: sql, Session: s.id}, func(event api.StatementEvent) error {
		o.rows = append(o.rows, event.Rows...)
		return nil
	})
	return o
}

// begin runs a statement in the background.
func (s session) begin(sql string) <-chan outcome {
	done := make(chan outcome, 1)
	go func() { done <- s.try(s.t.Context(), sql) }()
	return done
}

func (s session) runsOn(cluster, sql string) outcome {
	s.t.Helper()
	return s.ranOn(cluster, s.try(s.t.Context(), sql))
}

func (w *world) ranOn(cluster string, o outcome) outcome {
	w.t.Helper()
	if o.err != nil || o.Cluster != cluster {
		w.t.Fatalf("the statement ran on %q, want %q: %v", o.Cluster, cluster, o.err)
	}
	return o
}

func (s session) fails(sql string, status int, want string) {
	s.t.Helper()
	s.failed(s.try(s.t.Context(), sql), status, want)
}

func (w *world) failed(o outcome, status int, want string) {
	w.t.Helper()
	if api.Status(o.err) != status || !strings.Contains(o.err.Error(), want) {
		w.t.Fatalf("got %d %v, want %d with %q", api.Status(o.err), o.err, status, want)
	}
}

// occupy has one more statement run on a server, until the returned function is called.
func (w *world) occupy(group string, s *fakeSpark) func() {
	w.t.Helper()
	before := len(s.statements("wait"))
	done := w.open(w.Admin, group).begin("SELECT 'wait'")
	w.until(group+" is busy", func() bool { return len(s.statements("wait")) > before })
	return func() {
		w.t.Helper()
		s.proceed <- struct{}{}
		w.ranOn(group, <-done)
	}
}
