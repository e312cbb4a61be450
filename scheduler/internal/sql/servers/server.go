package servers

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"math/rand/v2"
	"net"
	"strings"
	"sync"
	"sync/atomic"

	"github.com/sparkyard/sparkyard/fsm"
	"github.com/sparkyard/sparkyard/fsm/model"
	"github.com/sparkyard/sparkyard/scheduler/internal/sql/connect"
)

// Server is the connection to a group's Spark Connect server.
type Server struct {
	model.Pin
	Client *connect.Client
	// Alive ends with the server's run, with the leader's term, or with Close.
	Alive context.Context
	// Close cancels the calls in progress. It does not stop the server's run.
	Close context.CancelFunc
	// Writes changes with each write on another server. It starts at random, because the writes of earlier terms are unknown.
	Writes atomic.Uint64
	// Measured is the version of the latest figures of queries that the server has reported.
	Measured atomic.Uint64

	host Host
	run  *model.Run
	addr string
	mu   sync.Mutex
	// parameters are those last sent to the server in this term, in their stored form.
	parameters map[string]string
	prepared   bool
	// takenOver says that the server has stopped the queries of earlier leaders.
	takenOver bool
}

func dial(ctx context.Context, host Host, key model.ServerKey, run *model.Run, addr string) *Server {
	secure := func(ctx context.Context, conn net.Conn) (net.Conn, error) { return host.Secure(ctx, run, conn) }
	s := &Server{Pin: key.Pin(run.ID), Client: connect.NewClient(addr, host.Credential(run), secure), host: host, run: run, addr: addr}
	s.Writes.Store(rand.Uint64())
	s.Alive, s.Close = context.WithCancel(ctx)
	context.AfterFunc(s.Alive, s.Client.Close)
	return s
}

// Endpoint is what a follower needs to call a server itself.
type Endpoint struct {
	Addr, Credential string
	// Secret is that of the port's TLS, or empty.
	Secret string
}

// Endpoint returns the server's address, with its secrets.
func (s *Server) Endpoint() (Endpoint, error) {
	secret, err := s.host.PortSecret(s.run)
	return Endpoint{Addr: s.addr, Credential: s.host.Credential(s.run), Secret: secret}, err
}

// Bind returns a context that also ends with the server.
func (s *Server) Bind(ctx context.Context) (context.Context, context.CancelFunc) {
	ctx, cancel := context.WithCancel(ctx)
	release := context.AfterFunc(s.Alive, cancel)
	return ctx, func() {
		release()
		cancel()
	}
}

// Prepare sends the server its group's dynamic parameters, unless it has the current ones.
// The first call also stops the queries that an earlier leader left running.
func (s *Server) Prepare(ctx context.Context) error {
	s.mu.Lock()
	defer s.mu.Unlock()
	group := s.host.State().Inherited(s.Group)
	if group == nil || s.prepared && maps.Equal(s.parameters, group.Parameters) {
		return nil
	}
	parameters, err := s.host.Parameters(group)
	if err == nil {
		err = s.Client.SetParameters(ctx, parameters, !s.takenOver)
	}
	s.parameters, s.prepared = group.Parameters, err == nil
	s.takenOver = s.takenOver || err == nil
	return err
}

// Stopped tells a user that a server has stopped, and why if that is known.
func Stopped(state *fsm.State, pin model.Pin) string {
	reason := fmt.Sprintf("the server of cluster %q (%s) has stopped", pin.Group, pin.Run)
	if run := state.Run(pin.Run); run != nil && run.Cause != "" {
		reason += ": " + run.Cause
	}
	return reason
}

// The texts by which two of a server's errors are recognized.
const (
	CodeRefused = "[CODE_NOT_GRANTED]"
	Cancelled   = "OPERATION_CANCELED"
)

// Reported reports whether err is a server's own answer, rather than a failure to reach it, and contains a text.
func Reported(err error, text string) bool {
	return FromSpark(err) && strings.Contains(err.Error(), text)
}

// FromSpark reports whether err is a server's own answer.
func FromSpark(err error) bool {
	_, ok := errors.AsType[*connect.Status](err)
	return ok
}
