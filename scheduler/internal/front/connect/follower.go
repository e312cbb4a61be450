package connect

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"io"
	"net"
	"net/http"
	"strings"
	"sync"
	"time"

	"github.com/sparkyard/sparkyard/scheduler/internal/node/protocol"
	"github.com/sparkyard/sparkyard/scheduler/internal/sql/connect"
	"github.com/sparkyard/sparkyard/scheduler/internal/sql/servers"
)

const (
	// progressDelay is how long a follower gathers progress before it reports. A quick statement needs only its last report.
	progressDelay = 100 * time.Millisecond
	// clientLifetime is how long a follower uses one connection to a server for new calls.
	clientLifetime = 10 * time.Minute
)

// follower carries out the leader's orders, which handover.go describes.
type follower struct {
	// leader forwards a request to the leader.
	leader http.Handler
	// clients has a *connect.Client for each servers.Endpoint that was called lately.
	clients sync.Map
}

func (f *follower) client(server servers.Endpoint) *connect.Client {
	if known, ok := f.clients.Load(server); ok {
		return known.(*connect.Client)
	}
	client, raced := f.clients.LoadOrStore(server, connect.NewClient(server.Addr, server.Credential, func(ctx context.Context, conn net.Conn) (net.Conn, error) {
		return protocol.SecurePort(ctx, conn, server.Secret)
	}))
	if !raced {
		time.AfterFunc(clientLifetime, func() { f.clients.Delete(server) })
	}
	return client.(*connect.Client)
}

// ServeHTTP has the leader answer a client's call, and carries out the order if that is the answer.
func (f *follower) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	forwarding, hangUp := context.WithCancel(r.Context())
	defer hangUp()
	// The follower's own calls take none of the request's values, which would make a proxy treat them as the client's.
	ctx, stop := context.WithCancel(context.Background())
	defer stop()
	c := &forwardedCall{follower: f, output: output{w: w}, method: strings.TrimPrefix(r.URL.Path, connect.Service), ctx: ctx, hangUp: hangUp, header: w.Header()}
	defer func() {
		if stop(); c.done != nil {
			<-c.done
		}
		if c.orderID != "" {
			c.finish()
		}
	}()
	forward(f.leader, c, r.WithContext(forwarding))
}

// forwardedCall takes the leader's answer to one call. It passes that on to the client, unless it is an order.
type forwardedCall struct {
	*follower
	output
	method string
	// ctx ends when the leader's answer has, and hangUp cuts that answer short.
	ctx    context.Context
	hangUp func()
	// header is the client's own, until an order comes.
	header  http.Header
	orderID string
	// done is nil until the order is being carried out, and closed afterwards.
	done chan struct{}

	// answer is set if Spark's answer was read to its end, and tail is the part of it that the client has not been sent.
	answer *connect.Answer
	tail   []byte

	mu       sync.Mutex
	progress report
	// reporter is set while a report of progress is due.
	reporter *time.Timer
}

func (c *forwardedCall) Header() http.Header { return c.header }

func (c *forwardedCall) WriteHeader(status int) {
	if c.orderID = c.header.Get(headerOrder); c.orderID == "" {
		c.begun = true
		c.w.WriteHeader(status)
		return
	}
	clear(c.header)
	c.header = http.Header{}
}

// Write takes whole messages.
func (c *forwardedCall) Write(frames []byte) (int, error) {
	switch {
	case c.orderID == "":
		return c.w.Write(frames)
	case len(frames) == 0:
		return 0, nil
	case c.done != nil:
		// The follower could not reach the server, and the leader relays the answer.
		<-c.done
		return len(frames), c.send(nil, frames, false)
	}
	var o order
	if err := json.Unmarshal(frames[connect.PrefixBytes:], &o); err != nil {
		return 0, err
	}
	c.done = make(chan struct{})
	go func() {
		defer close(c.done)
		c.carryOut(o)
	}()
	return len(frames), nil
}

func (c *forwardedCall) Flush() {
	if c.orderID == "" {
		_ = http.NewResponseController(c.w).Flush() // The next write reports a lost client.
	}
}

func (c *forwardedCall) carryOut(o order) {
	err := c.stream(o)
	last := c.takeProgress()
	last.Last, last.Unsent = true, errors.Is(err, connect.ErrUnreachable)
	if status, ok := errors.AsType[*connect.Status](err); ok && c.answer != nil {
		last.Spark = status
	} else if err != nil {
		last.Failure = err.Error()
	}
	if !c.report(last) {
		c.hangUp()
	}
}

// stream calls Spark, and sends its responses to the client. It holds back the one that completes the result, because the
// leader must know of the statement's end before the client can send its next.
func (c *forwardedCall) stream(o order) error {
	answer, err := c.client(o.Server).Open(c.ctx, c.method, o.Header, bytes.NewReader(connect.Frame(o.Request)))
	if err != nil {
		return err
	}
	defer answer.Close()
	for {
		response, err := answer.Next()
		switch {
		case errors.Is(err, io.EOF):
			if err = answer.Status(); err == nil || servers.FromSpark(err) {
				c.answer = answer
			}
			return err
		case err != nil:
			return err
		case c.note(response):
			c.tail = append(c.tail, answer.Frame()...)
		default:
			if err := c.send(answer, answer.Frame(), false); err != nil {
				return err
			}
		}
	}
}

// note adds a response to the progress, and has that reported soon. It returns whether the result is complete.
func (c *forwardedCall) note(response connect.Message) (complete bool) {
	c.mu.Lock()
	defer c.mu.Unlock()
	p := &c.progress
	p.Answered, p.Rows, p.Complete = true, max(p.Rows, rowsThrough(response)), p.Complete || response.At(connect.ResultComplete) != nil
	if c.reporter == nil {
		c.reporter = time.AfterFunc(progressDelay, func() { c.report(report{Answered: true, Rows: c.takeProgress().Rows}) })
	}
	return p.Complete
}

func (c *forwardedCall) takeProgress() report {
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.reporter != nil {
		c.reporter.Stop()
		c.reporter = nil
	}
	return c.progress
}

// report returns whether the leader has taken the report.
func (c *forwardedCall) report(r report) bool {
	body, _ := json.Marshal(r) // It has no value that cannot be encoded.
	request, err := http.NewRequestWithContext(c.ctx, http.MethodPost, reportPath, bytes.NewReader(body))
	if err != nil {
		return false
	}
	request.Header.Set(headerOrder, c.orderID)
	w := &statusOnly{header: http.Header{}}
	c.leader.ServeHTTP(w, request)
	return w.status == http.StatusNoContent
}

// finish ends the client's call as Spark did if the leader has recorded that, and otherwise as the leader did.
func (c *forwardedCall) finish() {
	if c.answer != nil && connect.EndedWell(c.header) {
		_ = c.send(c.answer, c.tail, true) // Fails only for a client that has gone.
		c.end(c.answer)
		return
	}
	c.begin(nil)
	for name, values := range c.header {
		if strings.HasPrefix(name, http.TrailerPrefix) {
			c.w.Header()[name] = values
		}
	}
}
