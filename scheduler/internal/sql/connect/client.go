package connect

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"maps"
	"net"
	"net/http"
	"slices"
	"time"

	"google.golang.org/protobuf/proto"

	"github.com/sparkyard/sparkyard/fsm/model"
	"github.com/sparkyard/sparkyard/scheduler/internal/sql/connect/wire"
	"github.com/sparkyard/sparkyard/scheduler/internal/tlsbatch"
)

// ErrUnreachable marks a call of which nothing was sent.
var ErrUnreachable = errors.New("its server does not answer")

// The headers that the interceptor in plugins/spark reads.
const (
	HeaderCredential = "Sparkyard-Credential"
	HeaderCode       = "Sparkyard-Code"
	HeaderWrites     = "Sparkyard-Writes"
	HeaderParameters = "Sparkyard-Parameters"
	HeaderControl    = "Sparkyard-Control"
	HeaderUser       = "Sparkyard-User"
	HeaderQuery      = "Sparkyard-Query"
	HeaderRelayed    = "Sparkyard-Relayed"
)

// Client calls one Spark Connect server.
type Client struct {
	addr, credential string
	transport        *http.Transport
}

// NewClient returns a client, which connects at its first call. Each new connection goes through secure, which may add TLS.
func NewClient(addr, credential string, secure func(context.Context, net.Conn) (net.Conn, error)) *Client {
	// Spark closes the connection of a client that sends HTTP/2 pings, so TCP keep-alives detect a dead server.
	dialer := net.Dialer{Timeout: 3 * time.Second, KeepAliveConfig: net.KeepAliveConfig{Enable: true}}
	transport := &http.Transport{
		Protocols: new(http.Protocols), DisableCompression: true, IdleConnTimeout: 5 * time.Minute,
		HTTP2: &http.HTTP2Config{MaxReadFrameSize: 1 << 20},
		DialContext: func(ctx context.Context, network, addr string) (net.Conn, error) {
			conn, err := dialer.DialContext(ctx, network, addr)
			if err == nil {
				conn, err = secure(ctx, tlsbatch.Reads(conn))
			}
			if err != nil {
				return nil, fmt.Errorf("%w: %w", ErrUnreachable, err)
			}
			return conn, nil
		},
	}
	transport.Protocols.SetUnencryptedHTTP2(true)
	return &Client{addr: addr, credential: credential, transport: transport}
}

// Close drops the idle connections.
func (c *Client) Close() { c.transport.CloseIdleConnections() }

// Answer is the stream of responses to a call.
type Answer struct {
	Reader
	response *http.Response
}

// Open starts a call, whose body holds frames. It modifies header, which the caller must not use again.
func (c *Client) Open(ctx context.Context, method string, header http.Header, body io.Reader) (*Answer, error) {
	request, err := http.NewRequestWithContext(ctx, http.MethodPost, "http://"+c.addr+Service+method, body)
	if err != nil {
		return nil, err
	}
	request.Header = header
	header.Set("Content-Type", ContentType)
	header.Set("Te", "trailers")
	header.Set(HeaderCredential, c.credential)
	response, err := c.transport.RoundTrip(request) //nolint:bodyclose // Answer.Close does.
	if err != nil {
		return nil, err
	}
	return &Answer{Reader: Reader{From: response.Body}, response: response}, nil
}

// Close ends the call.
func (a *Answer) Close() { _ = a.response.Body.Close() }

// Metadata returns the headers and, once the stream has ended, the trailers.
func (a *Answer) Metadata() (header, trailer http.Header) {
	if a.response.Header.Get(trailerStatus) != "" {
		// A call that fails at once has one block of headers, which stands for its trailers.
		return nil, a.response.Header
	}
	return a.response.Header, a.response.Trailer
}

// Status says how a stream that was read to its end has ended. Spark's own errors are a *Status.
func (a *Answer) Status() error {
	_, trailer := a.Metadata()
	return readStatus(trailer)
}

// stream makes a call and passes the responses to each, one at a time.
func (c *Client) stream(ctx context.Context, method string, header http.Header, request proto.Message, each func(Message) error) error {
	answer, err := c.Open(ctx, method, header, bytes.NewReader(Frame(encode(request))))
	if err != nil {
		return err
	}
	defer answer.Close()
	for {
		response, err := answer.Next()
		if errors.Is(err, io.EOF) {
			return answer.Status()
		}
		if err == nil {
			err = each(response)
		}
		if err != nil {
			return err
		}
	}
}

// call makes a call that has one response, and decodes that into response unless it is nil.
func (c *Client) call(ctx context.Context, method string, header http.Header, request, response proto.Message) error {
	return c.stream(ctx, method, header, request, func(m Message) error {
		if response == nil {
			return nil
		}
		return proto.Unmarshal(m, response)
	})
}

func encode(m proto.Message) Message {
	encoded, _ := proto.Marshal(m) // The types of package wire have no value that cannot be encoded.
	return encoded
}

func userContext(user string) *wire.UserContext {
	return &wire.UserContext{UserId: user, UserName: user}
}

func setOperation(conf map[string]string) *wire.ConfigRequest_Operation {
	set := new(wire.ConfigRequest_Set)
	for _, key := range slices.Sorted(maps.Keys(conf)) {
		set.Pairs = append(set.Pairs, &wire.KeyValue{Key: key, Value: new(conf[key])})
	}
	return &wire.ConfigRequest_Operation{Set: set}
}

// Interrupt stops an operation.
func (c *Client) Interrupt(ctx context.Context, session model.SessionKey, operation string) error {
	request := &wire.InterruptRequest{SessionId: session.ID, UserContext: userContext(session.User), InterruptType: InterruptByID, OperationId: operation}
	return c.call(ctx, Interrupt, http.Header{}, request, nil)
}
