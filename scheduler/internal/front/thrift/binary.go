package thrift

import (
	"bufio"
	"bytes"
	"context"
	"crypto/tls"
	"encoding/base64"
	"errors"
	"log/slog"
	"net"
	"net/http"
	"runtime/debug"
	"strconv"
	"strings"
	"sync"
	"time"

	"github.com/apache/thrift/lib/go/thrift"
	hive "github.com/beltran/gohive/hiveserver"
	"github.com/google/uuid"

	"github.com/sparkyard/sparkyard/scheduler/internal/loop"
)

const (
	// signInTimeout bounds the TLS handshake and the client's part of SASL.
	signInTimeout = 10 * time.Second
	// writeTimeout lets the largest page through a slow link.
	writeTimeout = 2 * time.Minute
	// closeTimeout bounds the closing of the sessions that a client has left behind.
	closeTimeout = time.Minute
)

// ServeBinary serves the binary transport on a listener until ctx ends.
// It asks for the certificate at each handshake, so that a renewal needs no restart.
func (f *Front) ServeBinary(ctx context.Context, listener net.Listener, certificate func() tls.Certificate, logger *slog.Logger) {
	defer context.AfterFunc(ctx, func() { _ = listener.Close() })()
	secure := &tls.Config{MinVersion: tls.VersionTLS12, GetCertificate: func(*tls.ClientHelloInfo) (*tls.Certificate, error) {
		return new(certificate()), nil
	}}
	var pending signingIn
	var connections sync.WaitGroup
	defer connections.Wait()
	for ctx.Err() == nil {
		raw, err := listener.Accept()
		if err != nil {
			loop.Sleep(ctx, 50*time.Millisecond) // The process may be out of file descriptors for a moment.
			continue
		}
		signedIn := pending.add(raw)
		connections.Go(func() {
			defer signedIn()
			// As in an HTTP server, a panic ends one connection and not the process.
			defer func() {
				if cause := recover(); cause != nil {
					logger.Error("a Thrift call failed", "error", cause, "stack", string(debug.Stack()))
				}
			}()
			c := &connection{Conn: tls.Server(raw, secure), front: f, sessions: map[uuid.UUID]bool{}}
			logger.Debug("a Thrift connection ended", "from", raw.RemoteAddr(), "error", c.serve(ctx, signedIn))
		})
	}
}

// connection is one client of the binary transport.
type connection struct {
	*tls.Conn
	front *Front
	// authorization is the header that carries the client's token.
	authorization string
	// sessions are those that were opened on this connection and are still open.
	sessions map[uuid.UUID]bool
}

// serve answers calls until the client goes or the server stops.
func (c *connection) serve(server context.Context, signedIn func()) error {
	ctx, hangUp := context.WithCancelCause(server)
	defer hangUp(nil)
	context.AfterFunc(ctx, func() { _ = c.Close() })
	if err := c.signIn(ctx); err != nil {
		return err
	}
	signedIn()
	defer c.closeSessions(server)
	in := bufio.NewReader(c)
	for {
		message, err := readFrame(in, maxMessageBytes)
		if err != nil {
			return err
		}
		// This may happen once for each row of a result, so it involves no second goroutine.
		if answer := c.front.finished.repeat(c.authorization, message); answer != nil {
			if err := c.send(nil, answer); err != nil {
				return err
			}
			continue
		}
		// Waiting for the next message starts during a call, so that a client that has gone ends that call.
		arrived := make(chan struct{})
		go func() {
			defer close(arrived)
			if _, err := in.Peek(1); err != nil {
				hangUp(err)
			}
		}()
		if err := c.answer(ctx, message); err != nil {
			return err
		}
		if <-arrived; ctx.Err() != nil {
			return context.Cause(ctx)
		}
	}
}

func (c *connection) signIn(ctx context.Context) error {
	_ = c.SetDeadline(time.Now().Add(signInTimeout)) // Fails only for a closed connection, as the next read does.
	if err := c.HandshakeContext(ctx); err != nil {
		if plain, ok := errors.AsType[tls.RecordHeaderError](err); ok && plain.Conn != nil {
			_ = writeFrame(plain.Conn, []byte{saslBad}, []byte("this port speaks TLS: turn on SSL in the client"))
		}
		return err
	}
	token, err := readPassword(c)
	if err == nil {
		c.authorization = "Basic " + base64.StdEncoding.EncodeToString([]byte(":"+token))
		_ = c.SetDeadline(time.Time{})
		_, err = c.post(ctx, nil)
	}
	if err != nil {
		return errors.Join(err, c.send([]byte{saslBad}, []byte(err.Error())))
	}
	return c.send([]byte{saslComplete}, nil)
}

func (c *connection) send(start, content []byte) error {
	_ = c.SetWriteDeadline(time.Now().Add(writeTimeout))
	return writeFrame(c, start, content)
}

// answer has one call answered. What HTTP would say with a status, such as that the token was revoked, becomes Thrift's exception.
func (c *connection) answer(ctx context.Context, message []byte) error {
	call := reader(message)
	name, _, sequence, err := call.ReadMessageBegin(ctx)
	if err != nil {
		return err
	}
	answer, err := c.post(ctx, message)
	if err != nil {
		return c.send(nil, encode(ctx, name, thrift.EXCEPTION, sequence, thrift.NewTApplicationException(thrift.INTERNAL_ERROR, err.Error())))
	}
	switch name {
	case "OpenSession":
		var result hive.TCLIServiceOpenSessionResult
		reply := reader(answer)
		if _, kind, _, _ := reply.ReadMessageBegin(ctx); kind == thrift.REPLY && result.Read(ctx, reply) == nil && result.IsSetSuccess() && result.Success.IsSetSessionHandle() {
			c.sessions[idOf(result.Success.SessionHandle.SessionId)] = true
		}
	case "CloseSession":
		var args hive.TCLIServiceCloseSessionArgs
		if args.Read(ctx, call) == nil && args.IsSetReq() {
			delete(c.sessions, idOf(args.Req.SessionHandle.SessionId))
		}
	}
	return c.send(nil, answer)
}

// closeSessions ends the sessions, and so the statements, of a client that has gone. If that fails, they time out.
func (c *connection) closeSessions(ctx context.Context) {
	ctx, cancel := context.WithTimeout(ctx, closeTimeout)
	defer cancel()
	for id := range c.sessions {
		args := &hive.TCLIServiceCloseSessionArgs{Req: &hive.TCloseSessionReq{SessionHandle: &hive.TSessionHandle{SessionId: handle(id)}}}
		if _, err := c.post(ctx, encode(ctx, "CloseSession", thrift.CALL, 0, args)); err != nil {
			return
		}
	}
}

func encode(ctx context.Context, name string, kind thrift.TMessageType, sequence int32, content thrift.TStruct) []byte {
	buffer := thrift.NewTMemoryBuffer()
	out := thrift.NewTBinaryProtocolConf(buffer, nil)
	_ = errors.Join(out.WriteMessageBegin(ctx, name, kind, sequence), content.Write(ctx, out)) // A buffer takes any write.
	return buffer.Bytes()
}

// post passes a message on as a client of the HTTP transport would.
func (c *connection) post(ctx context.Context, message []byte) ([]byte, error) {
	request, err := http.NewRequestWithContext(ctx, http.MethodPost, path, bytes.NewReader(message))
	if err != nil {
		return nil, err
	}
	request.RemoteAddr = c.RemoteAddr().String()
	request.Header.Set("Content-Type", contentType)
	request.Header.Set("Authorization", c.authorization)
	w := &response{header: http.Header{}, status: http.StatusOK}
	c.front.ServeHTTP(w, request)
	switch {
	case w.status != http.StatusOK:
		return nil, errors.New(strings.TrimSpace(w.String()))
	case w.header.Get("Content-Length") != strconv.Itoa(w.Len()):
		return nil, errors.New("the leader's answer was cut short")
	}
	return w.Bytes(), nil
}

// response keeps what a handler writes.
type response struct {
	bytes.Buffer
	header http.Header
	status int
}

func (r *response) Header() http.Header    { return r.header }
func (r *response) WriteHeader(status int) { r.status = status }
