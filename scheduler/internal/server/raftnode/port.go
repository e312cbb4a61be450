package raftnode

import (
	"context"
	"crypto/tls"
	"crypto/x509"
	"errors"
	"fmt"
	"io"
	"log/slog"
	"net"
	"slices"
	"sync"
	"time"

	"github.com/sparkyard/sparkyard/scheduler/internal/server/pki"
	"github.com/sparkyard/sparkyard/scheduler/internal/tlsbatch"
)

// A server names the purpose of a connection with the first protocol that it offers in the TLS handshake (ALPN). Any other
// connection is a client of the API.
const (
	forRaft    = "sparkyard-raft"
	forPeer    = "sparkyard-peer"
	forForward = "sparkyard-forward"
)

// port is the server's one TLS port, and the way to the ports of the others.
type port struct {
	tcp             net.Listener
	api, raft, peer *queue

	// cert is asked for each handshake, so that a renewal needs no restart.
	cert  func() *tls.Certificate
	roots *x509.CertPool
	dial  func(ctx context.Context, network, addr string) (net.Conn, error)
	log   *throttledLog
}

func openPort(o Options, identity *pki.Identity, log *throttledLog) (*port, error) {
	roots, cert := identity.Roots, func() *tls.Certificate {
		current, _ := identity.Current()
		return &current
	}
	if o.Expect > 1 {
		if err := pki.CheckPeer(*cert(), roots); err != nil {
			return nil, fmt.Errorf("%s: %w", o.TLS.CertFile, err)
		}
	}
	tcp, err := net.Listen("tcp", o.Bind)
	if err != nil {
		return nil, err
	}
	return &port{
		tcp: tcp, api: newQueue(tcp.Addr()), raft: newQueue(tcp.Addr()), peer: newQueue(tcp.Addr()),
		cert: cert, roots: roots, dial: o.dial, log: log,
	}, nil
}

// offeringConn remembers the protocols that its client offered.
type offeringConn struct {
	net.Conn
	offer []string
}

// serve sorts connections into the queues until the port closes. checkRaft can refuse a Raft connection, once its certificate
// is verified, by the protocols that it offered.
func (p *port) serve(checkRaft func(offer []string) error) {
	secure := p.serverConfig()
	for {
		conn, err := p.tcp.Accept()
		if errors.Is(err, net.ErrClosed) {
			return
		}
		if err != nil {
			p.log.throttled(slog.LevelWarn, "cannot accept a connection", "error", err)
			time.Sleep(50 * time.Millisecond)
			continue
		}
		go func() {
			if err := p.route(&offeringConn{Conn: tlsbatch.Writes(conn)}, secure, checkRaft); err != nil {
				p.log.Debug("refused a connection", "from", conn.RemoteAddr(), "error", err)
				_ = conn.Close()
			}
		}()
	}
}

func (p *port) serverConfig() *tls.Config {
	cert := func(*tls.ClientHelloInfo) (*tls.Certificate, error) { return p.cert(), nil }
	mutual := &tls.Config{
		MinVersion:             tls.VersionTLS13,
		GetCertificate:         cert,
		NextProtos:             []string{forRaft, "h2"},
		ClientAuth:             tls.RequireAndVerifyClientCert,
		ClientCAs:              p.roots,
		SessionTicketsDisabled: true,
		VerifyConnection: func(state tls.ConnectionState) error {
			return state.PeerCertificates[0].VerifyHostname(pki.PeerName)
		},
	}
	return &tls.Config{
		MinVersion:     tls.VersionTLS12,
		GetCertificate: cert,
		NextProtos:     []string{"h2", "http/1.1"},
		GetConfigForClient: func(hello *tls.ClientHelloInfo) (*tls.Config, error) {
			conn, ok := hello.Conn.(*offeringConn)
			offer := hello.SupportedProtos
			if ok && len(offer) > 0 && slices.Contains([]string{forRaft, forPeer, forForward}, offer[0]) {
				conn.offer = offer
				return mutual, nil
			}
			return nil, nil
		},
	}
}

func (p *port) route(raw *offeringConn, secure *tls.Config, checkRaft func([]string) error) error {
	ctx, cancel := context.WithTimeout(context.Background(), ioTimeout)
	defer cancel()
	conn := tls.Server(raw, secure)
	if err := conn.HandshakeContext(ctx); err != nil {
		if plain, ok := errors.AsType[tls.RecordHeaderError](err); ok && plain.Conn != nil {
			_, _ = io.WriteString(raw, "HTTP/1.0 400 Bad Request\r\n\r\n{\"error\": \"this port speaks TLS: use https://\"}\n")
		}
		return err
	}
	switch {
	case raw.offer == nil || raw.offer[0] == forForward:
		return p.api.put(ctx, conn)
	case raw.offer[0] == forPeer:
		return p.peer.put(ctx, conn)
	}
	if err := checkRaft(raw.offer); err != nil {
		return err
	}
	if _, err := conn.Write([]byte{raftAccepted}); err != nil {
		return err
	}
	return p.raft.put(ctx, conn)
}

// connect opens a mutually authenticated connection to another server.
func (p *port) connect(ctx context.Context, addr string, offer ...string) (net.Conn, error) {
	ctx, cancel := context.WithTimeout(ctx, ioTimeout)
	defer cancel()
	raw, err := p.dial(ctx, "tcp", addr)
	if err != nil {
		return nil, err
	}
	conn := tls.Client(raw, &tls.Config{
		MinVersion:   tls.VersionTLS13,
		Certificates: []tls.Certificate{*p.cert()},
		RootCAs:      p.roots,
		ServerName:   pki.PeerName,
		NextProtos:   offer,
	})
	if err := conn.HandshakeContext(ctx); err != nil {
		_ = raw.Close()
		return nil, err
	}
	return conn, nil
}

func (p *port) close() error {
	return errors.Join(p.tcp.Close(), p.api.Close(), p.raft.Close(), p.peer.Close())
}

// queue is a net.Listener for one kind of connection. Closing it leaves the port open.
type queue struct {
	addr   net.Addr
	conns  chan net.Conn
	closed chan struct{}
	once   sync.Once
}

func newQueue(addr net.Addr) *queue {
	return &queue{addr: addr, conns: make(chan net.Conn), closed: make(chan struct{})}
}

func (q *queue) put(ctx context.Context, conn net.Conn) error {
	select {
	case q.conns <- conn:
		return nil
	case <-q.closed:
		return net.ErrClosed
	case <-ctx.Done():
		return ctx.Err()
	}
}

func (q *queue) Accept() (net.Conn, error) {
	select {
	case conn := <-q.conns:
		return conn, nil
	case <-q.closed:
		return nil, net.ErrClosed
	}
}

func (q *queue) Close() error {
	q.once.Do(func() { close(q.closed) })
	return nil
}

func (q *queue) Addr() net.Addr { return q.addr }
