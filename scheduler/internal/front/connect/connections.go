package connect

import (
	"context"
	"crypto/rand"
	"net"
	"net/http"
	"strings"
	"sync"
	"time"

	"github.com/sparkyard/sparkyard/scheduler/internal/sql/connect"
)

const (
	// headerConnection carries a random ID of the client's connection to the leader.
	headerConnection = "Sparkyard-Connection"
	// hangUpMethod is the call by which a server tells the leader that a client has closed that connection.
	hangUpMethod  = "SparkyardHangUp"
	hangUpTimeout = 30 * time.Second
)

// Credential returns the header with a call's token. Spark's JVM clients misname it Authentication.
func Credential(r *http.Request) string {
	value := r.Header.Get("Authorization")
	if value == "" && strings.HasPrefix(r.URL.Path, connect.Service) {
		return r.Header.Get("Authentication")
	}
	return value
}

// connection is what a server knows about one of its clients' connections.
type connection struct {
	mu sync.Mutex
	// id and credential are empty until the connection carries a Spark Connect call.
	id, credential string
	// idleSince is zero during a call.
	idleSince time.Time
}

type connectionKey struct{}

// WatchConnections makes a server tell the leader when a Spark Connect client hangs up, until ctx ends. Many scripts
// exit without releasing their session, and the end of their connection is the only sign of it.
func WatchConnections(ctx context.Context, server *http.Server) {
	var open sync.Map
	next := server.Handler
	server.ConnContext = func(ctx context.Context, conn net.Conn) context.Context {
		c := new(connection)
		open.Store(conn, c)
		return context.WithValue(ctx, connectionKey{}, c)
	}
	server.Handler = http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		// A call that another server forwards already names its client's connection.
		if c, ok := r.Context().Value(connectionKey{}).(*connection); ok && !fromServer(r) && strings.HasPrefix(r.URL.Path, connect.Service) {
			c.label(r)
		}
		next.ServeHTTP(w, r)
	})
	server.ConnState = func(conn net.Conn, state http.ConnState) {
		known, ok := open.Load(conn)
		if !ok {
			return
		}
		c := known.(*connection)
		c.mu.Lock()
		defer c.mu.Unlock()
		switch state {
		case http.StateIdle:
			c.idleSince = time.Now()
		case http.StateClosed, http.StateHijacked:
			open.Delete(conn)
			// If this server closed the connection, its client may well be alive.
			timedOut := server.IdleTimeout > 0 && !c.idleSince.IsZero() && time.Since(c.idleSince) >= server.IdleTimeout
			if c.id != "" && !timedOut && ctx.Err() == nil {
				go reportHangUp(ctx, next, c.id, c.credential)
			}
		default:
			c.idleSince = time.Time{}
		}
	}
}

func (c *connection) label(r *http.Request) {
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.id == "" {
		c.id = rand.Text()
	}
	c.credential = Credential(r)
	r.Header.Set(headerConnection, c.id)
}

// reportHangUp makes a last call in the client's name. If it fails, the client's sessions time out as usual.
func reportHangUp(ctx context.Context, handler http.Handler, id, credential string) {
	ctx, cancel := context.WithTimeout(ctx, hangUpTimeout)
	defer cancel()
	if r, err := http.NewRequestWithContext(ctx, http.MethodPost, connect.Service+hangUpMethod, http.NoBody); err == nil {
		r.Header.Set("Authorization", credential)
		r.Header.Set(headerConnection, id)
		handler.ServeHTTP(&statusOnly{header: http.Header{}}, r)
	}
}

// statusOnly takes an answer whose body nobody reads.
type statusOnly struct {
	header http.Header
	status int
}

func (s *statusOnly) Header() http.Header       { return s.header }
func (s *statusOnly) WriteHeader(status int)    { s.status = status }
func (*statusOnly) Write(p []byte) (int, error) { return len(p), nil }
