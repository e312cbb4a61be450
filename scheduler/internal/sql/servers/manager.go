// Package servers starts and stops the Spark Connect servers of the sql groups, and owns the connections to them.
package servers

import (
	"context"
	"fmt"
	"log/slog"
	"net"
	"sync"
	"time"

	"github.com/sparkyard/sparkyard/fsm"
	"github.com/sparkyard/sparkyard/fsm/model"
	"github.com/sparkyard/sparkyard/scheduler/internal/decide/route"
	"github.com/sparkyard/sparkyard/scheduler/internal/loop"
)

const (
	// StartTimeout is how long a call waits for a server, and how long a server may take to open its port.
	StartTimeout = 15 * time.Minute
	// ProbeInterval is the pause between attempts to reach a server.
	ProbeInterval = 100 * time.Millisecond
	probeTimeout  = 10 * time.Second
)

// Store reads and changes the replicated state.
type Store interface {
	State() *fsm.State
	// Commit applies a command, at most once for a key that is not empty. A refusal is the error.
	Commit(ctx context.Context, key string, command fsm.Command) (fsm.Result, error)
}

// Host is what a Manager needs from the leader.
type Host interface {
	Store
	// ServerRun builds the run for a group's Connect server, without submitting it.
	// user is empty, or names the user whose own server it is.
	ServerRun(ctx context.Context, group *model.Group, user string) (model.Run, error)
	// Address returns the HOST:PORT that Nomad gave such a run for Spark Connect.
	Address(ctx context.Context, run string) (string, error)
	// Secure starts TLS on a new connection to that address, if the run has TLS. On an error it closes the connection.
	Secure(ctx context.Context, run *model.Run, conn net.Conn) (net.Conn, error)
	// PortSecret returns the secret of that TLS, or nothing.
	PortSecret(run *model.Run) (string, error)
	// Credential returns the secret that such a run requires on each call.
	Credential(run *model.Run) string
	// Parameters returns a group's dynamic parameters, with their secrets decrypted.
	Parameters(group *model.Group) (map[string]string, error)
}

// Queues are the calls that use or wait for the servers. Package admission implements it.
type Queues interface {
	// Servers names a group's servers that may need a step.
	Servers(group string) []model.ServerKey
	// NextStep gives a queue its current server, and decides what to do about that server.
	// It returns the state on which it decided.
	NextStep(key model.ServerKey, current func(*fsm.State) *Server) (*fsm.State, route.Step)
	// ServerStopped sends away the calls that waited for the server. failed says that it never started.
	ServerStopped(key model.ServerKey, reason string, failed bool)
}

// Manager manages the servers for one term of leadership.
type Manager struct {
	host   Host
	queues Queues
	log    *slog.Logger
	// connections has a *Server for the key of each server that is ready, and probing the keys of new servers that are being probed.
	connections, probing sync.Map
}

// NewManager returns a manager without connections. Reconcile makes them.
func NewManager(host Host, queues Queues, log *slog.Logger) *Manager {
	return &Manager{host: host, queues: queues, log: log}
}

// All yields the servers that are ready.
func (m *Manager) All(yield func(*Server) bool) {
	m.connections.Range(func(_, s any) bool { return yield(s.(*Server)) })
}

// NoteWrite tells the other servers that what they have cached may be out of date.
func (m *Manager) NoteWrite(on *Server) {
	for s := range m.All {
		if s != on {
			s.Writes.Add(1)
		}
	}
}

// Reconcile takes the next step for each server of each sql group. Only one goroutine may call it.
func (m *Manager) Reconcile(ctx context.Context) {
	for group := range m.host.State().Groups() {
		if group.Type == model.GroupSQL {
			for _, key := range m.queues.Servers(group.Name) {
				m.step(ctx, key)
			}
		}
	}
}

// connection returns the connection to a server, or nil if that is not ready.
func (m *Manager) connection(ctx context.Context, state *fsm.State, key model.ServerKey) *Server {
	cluster := state.SQLServer(key)
	pin := key.Pin(cluster.Run)
	if !cluster.Ready() || !state.Serving(pin) {
		return nil
	}
	known, _ := m.connections.Load(key)
	if s, ok := known.(*Server); ok && s.Pin == pin && s.Alive.Err() == nil {
		return s
	}
	s := dial(ctx, m.host, key, state.Run(pin.Run), cluster.Addr)
	m.connections.Store(key, s)
	context.AfterFunc(s.Alive, func() { m.connections.CompareAndDelete(key, s) })
	return s
}

func (m *Manager) step(ctx context.Context, key model.ServerKey) {
	state, step := m.queues.NextStep(key, func(state *fsm.State) *Server { return m.connection(ctx, state, key) })
	group, cluster := state.Group(key.Group), state.SQLServer(key)
	stop := &fsm.StopSQLServer{Pin: key.Pin(cluster.Run)}
	switch step {
	case route.Nothing:
	case route.Start:
		m.start(ctx, key, group)
	case route.Probe:
		if _, already := m.probing.LoadOrStore(key, true); !already {
			go m.probe(ctx, key, state.Run(cluster.Run))
		}
	case route.Resume:
		m.commit(ctx, &fsm.MoveGroup{Group: key.Group, To: model.GroupRunning, OnDemand: true})
	case route.Evict:
		evict := &fsm.EndSessions{Reason: stopReason(group)}
		for session := range state.PinnedSessions(cluster.Run) {
			evict.Sessions = append(evict.Sessions, session.SessionKey)
		}
		m.commit(ctx, evict)
	case route.Stop:
		stop.Reason = stopReason(group)
		m.stop(ctx, stop, false)
	case route.Suspend:
		stop.Reason, stop.Suspend = fmt.Sprintf("cluster %q was idle for %s and suspended itself", key.Group, group.AutoSuspend), true
		m.stop(ctx, stop, false)
	case route.StopIdle:
		stop.Reason = fmt.Sprintf("the server of user %s on cluster %q was idle for %s and stopped", key.UserName(), key.Group, route.IdleLimit(group))
		m.stop(ctx, stop, false)
	case route.Revoke:
		stop.Reason = fmt.Sprintf("user %s has lost the USAGE grant on cluster %q", key.UserName(), key.Group)
		m.stop(ctx, stop, false)
	case route.Replace, route.GiveUp:
		stop.Reason, stop.Suspend = Stopped(state, stop.Pin), step == route.GiveUp
		m.stop(ctx, stop, !cluster.Ready())
	}
}

func stopReason(group *model.Group) string {
	if group.State == model.GroupRestarting {
		return fmt.Sprintf("cluster %q was restarted", group.Name)
	}
	return fmt.Sprintf("cluster %q was suspended", group.Name)
}

func (m *Manager) start(ctx context.Context, key model.ServerKey, group *model.Group) {
	run, err := m.host.ServerRun(ctx, group, key.UserName())
	if err == nil {
		m.commit(ctx, &fsm.StartSQLServer{Run: run, User: key.User})
		return
	}
	m.stop(ctx, &fsm.StopSQLServer{Pin: key.Pin(""), Reason: "it cannot start: " + err.Error(), Suspend: true}, true)
}

// stop ends a server. After a failed start no call may be left waiting, or the start would be retried for ever.
func (m *Manager) stop(ctx context.Context, command *fsm.StopSQLServer, failed bool) {
	if m.commit(ctx, command) {
		m.log.Info("a server of a sql group has stopped", "group", command.Group, "run", command.Run, "reason", command.Reason)
		m.queues.ServerStopped(command.Key(), command.Reason, failed)
	}
}

// probe waits for a new server to open its port, which it does after its driver has registered.
func (m *Manager) probe(ctx context.Context, key model.ServerKey, run *model.Run) {
	defer m.probing.Delete(key)
	pin, addr := key.Pin(run.ID), ""
	attempt := func() (err error) {
		try, cancel := context.WithTimeout(ctx, probeTimeout)
		defer cancel()
		if addr == "" {
			if addr, err = m.host.Address(try, run.ID); err != nil {
				return err
			}
		}
		return dial(try, m.host, key, run, addr).Prepare(try)
	}
	for deadline := time.Now().Add(StartTimeout); m.host.State().Serving(pin); {
		switch err := attempt(); {
		case err == nil:
			m.commit(ctx, &fsm.ReadySQLServer{Pin: pin, Addr: addr})
			return
		case time.Now().After(deadline):
			m.stop(ctx, &fsm.StopSQLServer{Pin: pin, Reason: err.Error(), Suspend: true}, true)
			return
		case !loop.Sleep(ctx, ProbeInterval):
			return
		}
	}
}

// commit only logs a failure, because the next Reconcile issues the command again.
func (m *Manager) commit(ctx context.Context, command fsm.Command) bool {
	_, err := m.host.Commit(ctx, "", command)
	if err != nil && ctx.Err() == nil {
		m.log.Warn("a change to the sql groups did not go through", "error", err)
	}
	return err == nil
}
