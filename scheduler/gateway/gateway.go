// Package gateway is the one address of all sql groups. It relays Spark Connect clients, runs
// the statements of the HTTP API, and starts and stops each group's Connect server.
//
// Only the leader has a Gateway, and the other servers forward to it, so its counts are
// those of the whole installation. Sessions and servers are in the replicated state. All
// else begins anew with each term.
package gateway

import (
	"context"
	"log/slog"
	"maps"
	"math/rand/v2"
	"sync"
	"sync/atomic"
	"time"

	"github.com/sparkyard/sparkyard/fsm"
	"github.com/sparkyard/sparkyard/fsm/model"
	"github.com/sparkyard/sparkyard/scheduler/gateway/connect"
	"github.com/sparkyard/sparkyard/scheduler/loop"
)

// Host is what a gateway needs of its server.
type Host interface {
	State() *fsm.State
	// Commit applies a command, at most once for a key that is not empty. A refusal is the error.
	Commit(ctx context.Context, key string, command fsm.Command) (fsm.Result, error)
	// ServerRun drafts the run of a group's Connect server.
	ServerRun(group *model.Group) (model.Run, error)
	// Address is the HOST:PORT that Nomad gave such a run for Spark Connect.
	Address(ctx context.Context, run string) (string, error)
	// Credential opens the port of such a run.
	Credential(run *model.Run) string
	// Parameters returns a group's dynamic parameters, with their secrets opened.
	Parameters(group *model.Group) (map[string]string, error)
	Seal(plain []byte) []byte
	Open(sealed []byte) ([]byte, error)
}

// Gateway serves one term of leadership. It is safe for concurrent use.
type Gateway struct {
	host Host
	log  *slog.Logger
	// wake has Run look at the groups now.
	wake chan struct{}

	mu      sync.Mutex
	lines   map[string]*line
	present map[model.SessionKey]*presence
}

// New returns a gateway, which serves while Run does.
func New(host Host, log *slog.Logger) *Gateway {
	return &Gateway{
		host: host, log: log, wake: make(chan struct{}, 1),
		lines: map[string]*line{}, present: map[model.SessionKey]*presence{},
	}
}

const (
	// restTime keeps a busy log from having the groups looked at without pause.
	restTime = 20 * time.Millisecond
	// tickTime is how finely idle times are kept, and how often figures are stored.
	tickTime = time.Second
)

// Run tends the groups and the sessions until ctx ends.
func (g *Gateway) Run(ctx context.Context) {
	tick := time.NewTicker(tickTime)
	defer tick.Stop()
	for {
		changed := g.host.State().Changed()
		g.tendGroups(ctx)
		if !loop.Sleep(ctx, restTime) {
			return
		}
		select {
		case <-ctx.Done():
			return
		case <-changed:
		case <-g.wake:
		case <-tick.C:
			g.expireSessions(ctx)
			g.storeFigures(ctx)
		}
	}
}

func (g *Gateway) poke() {
	select {
	case g.wake <- struct{}{}:
	default:
	}
}

// commit is for Run's own commands, each of which the next round would issue again.
func (g *Gateway) commit(ctx context.Context, command fsm.Command) bool {
	_, err := g.host.Commit(ctx, "", command)
	if err != nil && ctx.Err() == nil {
		g.log.Warn("a change to the sql groups did not go through", "error", err)
	}
	return err == nil
}

// server is a Connect server that has answered.
type server struct {
	model.Pin
	client *connect.Client
	// alive ends with the server's run or with the term.
	alive context.Context
	end   context.CancelFunc
	// writes changes with each write on another server. It starts at random, since those of earlier terms are not known.
	writes atomic.Uint64

	mu sync.Mutex
	// parameters, as they are stored, are those that the server was last given in this term.
	parameters map[string]string
	prepared   bool
}

func (g *Gateway) dial(ctx context.Context, run *model.Run, addr string) *server {
	s := &server{Pin: model.Pin{Group: run.Group, Run: run.ID}, client: connect.NewClient(addr, g.host.Credential(run))}
	s.writes.Store(rand.Uint64())
	s.alive, s.end = context.WithCancel(ctx)
	context.AfterFunc(s.alive, s.client.Close)
	return s
}

// bind returns a context that also ends with the server.
func (s *server) bind(ctx context.Context) (context.Context, context.CancelFunc) {
	ctx, cancel := context.WithCancel(ctx)
	release := context.AfterFunc(s.alive, cancel)
	return ctx, func() {
		release()
		cancel()
	}
}

// prepare sees to it that the server has its group's present parameters.
func (g *Gateway) prepare(ctx context.Context, s *server) error {
	s.mu.Lock()
	defer s.mu.Unlock()
	group := g.host.State().Group(s.Group)
	if group == nil || s.prepared && maps.Equal(s.parameters, group.Parameters) {
		return nil
	}
	parameters, err := g.host.Parameters(group)
	if err == nil {
		err = s.client.SetParameters(ctx, parameters)
	}
	s.parameters, s.prepared = group.Parameters, err == nil
	return err
}

// noteWrite has the other servers doubt what they have cached of sources whose files they cannot list.
func (g *Gateway) noteWrite(on *server) {
	g.mu.Lock()
	defer g.mu.Unlock()
	for _, l := range g.lines {
		if l.server != nil && l.server != on {
			l.server.writes.Add(1)
		}
	}
}

// sparkSession is a user's session on a server, with the rights that the user has now.
func (g *Gateway) sparkSession(s *server, key model.SessionKey) connect.Session {
	return connect.Session{Client: s.client, Key: key, Writes: s.writes.Load(), Code: may(g.host.State(), key.User, model.PrivilegeCode, s.Group)}
}

func may(state *fsm.State, name string, privilege model.Privilege, group string) bool {
	user := state.User(name)
	return user != nil && state.Allows(user, model.Grant{Privilege: privilege, Group: group})
}
