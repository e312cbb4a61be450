// Package connect is the gateway's front end for Spark Connect. It relays each call to its session's
// server as raw messages, reading only the few fields that admission and sessions need.
package connect

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"io"
	"net/http"
	"strings"

	"github.com/google/uuid"
	"google.golang.org/grpc/codes"

	"github.com/sparkyard/sparkyard/fsm"
	"github.com/sparkyard/sparkyard/fsm/lazy"
	"github.com/sparkyard/sparkyard/fsm/model"
	"github.com/sparkyard/sparkyard/scheduler/internal/sql/admission"
	"github.com/sparkyard/sparkyard/scheduler/internal/sql/connect"
	"github.com/sparkyard/sparkyard/scheduler/internal/sql/gateway"
	"github.com/sparkyard/sparkyard/scheduler/internal/sql/queries"
	"github.com/sparkyard/sparkyard/scheduler/internal/sql/servers"
)

// maxMessageBytes bounds one message of a Connect client, as Spark's default does.
const maxMessageBytes = 128 << 20

var methodName = lazy.Regexp(`^[A-Za-z0-9]{1,100}$`)

// call is one call of a Spark Connect client.
type call struct {
	*gateway.Gateway
	relayed func(context.Context)
	output
	r      *http.Request
	method string
	in     connect.Reader
	// request is the first message, with its user replaced by the token's.
	request connect.Message
	key     model.SessionKey
	// token is the ID of the caller's token.
	token string
	// query is set if the call runs or reads a statement.
	query *queries.Query
}

// Route is the pattern of all Spark Connect calls.
const Route = "POST " + connect.Service

// Serve answers a call from a client that has been authenticated as user, by the token with that ID.
// It calls relayed before it
// writes one of Spark's responses, for which the leader need not confirm that it still leads.
// reserve makes room for a message of the client's, or refuses it.
func Serve(w http.ResponseWriter, r *http.Request, user, token string, g *gateway.Gateway, relayed func(context.Context), reserve func(bytes int64) error) {
	admit := func(bytes int64) error {
		if err := admission.CheckLength(g.Host.State(), user, bytes); err != nil {
			return err
		}
		return reserve(bytes)
	}
	c := &call{
		Gateway: g, relayed: relayed, output: output{w: w}, r: r, method: strings.TrimPrefix(r.URL.Path, connect.Service),
		in: connect.Reader{From: r.Body, Limit: maxMessageBytes, Admit: admit}, key: model.SessionKey{User: user}, token: token,
	}
	if err := c.serve(r.Context()); err != nil {
		c.begin(nil)
		statusOf(err).Write(w)
	}
}

func (c *call) serve(ctx context.Context) (err error) {
	_, opens := connect.ObservedSession[c.method]
	if !methodName().MatchString(c.method) {
		return &connect.Status{Code: codes.Unimplemented, Message: "that is no method of Spark Connect"}
	}
	if c.method == hangUpMethod {
		c.Admission.NoteHangUp(c.key.User, c.r.Header.Get(headerConnection))
		reply(c.w, nil)
		return nil
	}
	if c.request, err = c.read(); errors.Is(err, io.EOF) {
		return fsm.Refuse(fsm.ErrInvalid, "the call has no request")
	} else if err != nil {
		return err
	}
	c.key.ID = c.request.Text(connect.SessionID)
	// An open session shows that a newer method's request starts as all others do, and so that its user
	// has been replaced. The call then needs the grants of any other, and the server's guard checks it.
	if !connect.Known(c.method) && c.Host.State().Session(c.key) == nil {
		return &connect.Status{Code: codes.Unimplemented, Message: "the gateway does not know this method of Spark Connect, and passes it on only within a session"}
	}
	if uuid.Validate(c.key.ID) != nil {
		return fsm.Refuse(fsm.ErrInvalid, "the session's ID must be a UUID")
	}
	session, err := c.session(ctx, opens)
	if err == nil {
		c.Admission.NoteCall(c.key, c.r.Header.Get(headerConnection))
		err = c.serveIn(ctx, session)
	}
	if cleanup := c.method == connect.ReleaseSession || c.method == connect.ReleaseExecute; cleanup && errors.Is(err, fsm.ErrGone) {
		// The client is cleaning up after an error, and should not get a second one.
		reply(c.w, connect.Nest(c.key.ID, connect.SessionID))
		return nil
	}
	return err
}

func (c *call) read() (connect.Message, error) {
	message, err := c.in.Next()
	if err == nil && !message.Valid() {
		err = fsm.Refuse(fsm.ErrInvalid, "the request is not a protocol buffer")
	}
	return message.As(c.key.User), err
}

// session returns the call's session. If there is none and the method opens one, it routes a new session and commits its pin.
func (c *call) session(ctx context.Context, opens bool) (*model.Session, error) {
	state := c.Host.State()
	session := state.Session(c.key)
	switch {
	case session != nil && !session.Connect:
		return nil, fsm.Refuse(fsm.ErrInvalid, "that ID is taken by a session of the HTTP API")
	case session != nil:
		return session, nil
	case !opens || c.request.Text(connect.ObservedSession[c.method]) != "":
		return nil, admission.SessionLost("it was closed, or has long been over")
	}
	session = &model.Session{
		SessionKey: c.key, Connect: true, Engine: c.r.Header.Get("Engine"), Group: cmp.Or(c.r.Header.Get("Cluster"), c.r.Header.Get("Group")),
	}
	if err := admission.CheckTarget(state, session); err != nil {
		return nil, err
	}
	t := &admission.Ticket{Quiet: c.quiet()}
	if err := c.Admission.Admit(ctx, session, t); err != nil {
		return nil, err
	}
	defer c.Admission.Leave(t, "")
	session.Pin = t.Server.Pin
	if _, err := c.Host.Commit(ctx, "", &fsm.OpenSession{Session: *session}); errors.Is(err, fsm.ErrConflict) {
		return nil, &connect.Status{Code: codes.Unavailable, Message: err.Error()}
	} else if err != nil {
		return nil, err
	}
	return c.session(ctx, false)
}

func (c *call) serveIn(ctx context.Context, session *model.Session) error {
	t := &admission.Ticket{Quiet: c.quiet()}
	if !t.Quiet {
		defer c.Sessions.Use(c.key)()
	}
	switch c.method {
	case connect.ReattachExecute:
		return c.reattach(ctx, session)
	case connect.ReleaseExecute, connect.Interrupt, connect.FetchErrorDetails, connect.ReleaseSession, connect.GetStatus:
		// These serve statements that run on after their session was evicted.
	default:
		if session.Lost != "" {
			return admission.SessionLost(session.Lost)
		}
	}
	if c.method == connect.ExecutePlan && c.isStatement() {
		return c.execute(ctx, session)
	}
	err := c.Admission.Admit(ctx, session, t)
	if errors.Is(err, fsm.ErrGone) && session.Lost != "" {
		return admission.SessionLost(session.Lost)
	} else if err != nil {
		return err
	}
	defer c.Admission.Leave(t, "")
	_, err = c.relay(ctx, t.Server, c.sideEffect(ctx, session))
	return err
}

// quiet reports whether the call only reads status or cleans up, and so does not count as activity.
func (c *call) quiet() bool {
	switch c.method {
	case connect.ExecutePlan, connect.ReattachExecute, connect.AddArtifacts, connect.CloneSession:
		return false
	case connect.AnalyzePlan:
		return c.request.At(connect.AnalyzeVersion) != nil
	case connect.Config:
		return c.request.At(connect.ConfigOperation, connect.ConfigSet) == nil
	}
	return connect.Known(c.method)
}

// inspector sees each response before the client does, and may return another.
type inspector func(connect.Message) (connect.Message, error)

// sideEffect returns what the gateway does with a response before the client sees it, if anything.
func (c *call) sideEffect(ctx context.Context, session *model.Session) inspector {
	switch c.method {
	case connect.ReleaseExecute:
		if c.request.At(connect.ReleaseAll) != nil {
			c.Sessions.Abandon(c.key, c.request.Text(connect.OperationID))
			c.cancelQuery(c.request.Text(connect.OperationID))
		}
	case connect.Interrupt:
		tickets := c.interruptQueued(session)
		if c.request.Number(connect.InterruptType) == connect.InterruptByID {
			// The operation may be on its way to Spark, which then does not list it.
			c.cancelQuery(c.request.Text(connect.InterruptOperationID))
		}
		return func(response connect.Message) (connect.Message, error) {
			for _, operation := range response.All(connect.InterruptedIDs) {
				c.cancelQuery(string(operation))
			}
			for _, t := range tickets {
				response = response.WithText(connect.InterruptedIDs, t.Operation)
			}
			return response, nil
		}
	case connect.ReleaseSession:
		c.History.CancelSession(c.key)
		return func(connect.Message) (connect.Message, error) {
			_, err := c.Host.Commit(ctx, "", &fsm.EndSessions{Sessions: []model.SessionKey{c.key}})
			return nil, err
		}
	case connect.CloneSession:
		return func(response connect.Message) (connect.Message, error) {
			clone := *session
			clone.ID = response.Text(connect.ClonedSessionID)
			_, err := c.Host.Commit(ctx, "", &fsm.OpenSession{Session: clone})
			c.Admission.NoteCall(clone.SessionKey, c.r.Header.Get(headerConnection))
			return nil, err
		}
	}
	return nil
}

// relay passes the call to a server and its answer back. inspect may be nil, except for a statement.
// spark is Spark's own error, which the client has been sent, and err one that it has not.
func (c *call) relay(ctx context.Context, s *servers.Server, inspect inspector) (spark, err error) {
	ctx, cancel := s.Bind(ctx)
	defer cancel()
	defer func() {
		if state := c.Host.State(); err != nil && !state.Serving(s.Pin) {
			err = admission.PinLost(state, s.Pin)
		}
	}()
	if err := s.Prepare(ctx); err != nil {
		return nil, err
	}
	header := c.Admission.Spark(s, c.key).Header()
	copyMetadata(header, c.r.Header, "")
	if c.query != nil {
		header.Set(connect.HeaderQuery, c.query.ID)
		header.Set(connect.HeaderRelayed, "true")
		if orders, ok := ctx.Value(ordersKey{}).(*orders); ok && len(c.request) <= maxOrderedBytes {
			if spark, err = c.handOver(ctx, orders, s, header, inspect); !errors.Is(err, connect.ErrUnreachable) {
				return spark, err
			}
		}
	}
	answer, err := s.Client.Open(ctx, c.method, header, c.body())
	if err != nil {
		return nil, err
	}
	defer answer.Close()
	for {
		response, err := answer.Next()
		if errors.Is(err, io.EOF) {
			break
		}
		var replacement connect.Message
		if err == nil && inspect != nil {
			replacement, err = inspect(response)
		}
		if err != nil {
			return nil, err
		}
		frame := answer.Frame()
		if replacement != nil {
			frame = connect.Frame(replacement)
		}
		c.relayed(ctx)
		last := connect.Known(c.method) && !hasResult(c.method)
		if err := c.send(answer, frame, last); err != nil {
			return nil, err
		}
	}
	if spark = answer.Status(); spark != nil && !servers.FromSpark(spark) {
		return nil, spark
	}
	c.end(answer)
	return spark, nil
}

// hasResult reports whether a method streams a statement's result. The other known methods have one response.
func hasResult(method string) bool {
	return method == connect.ExecutePlan || method == connect.ReattachExecute
}

// body is the call's messages as Spark gets them.
func (c *call) body() io.Reader {
	first := bytes.NewReader(connect.Frame(c.request))
	if c.method != connect.AddArtifacts && connect.Known(c.method) {
		return first
	}
	return io.MultiReader(first, &upload{call: c})
}

// upload yields the further messages of a client's stream.
type upload struct {
	call *call
	rest []byte
}

func (u *upload) Read(p []byte) (int, error) {
	if len(u.rest) == 0 {
		message, err := u.call.read()
		if err != nil {
			return 0, err
		}
		u.rest = connect.Frame(message)
	}
	n := copy(p, u.rest)
	u.rest = u.rest[n:]
	return n, nil
}
