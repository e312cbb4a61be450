package connect

import (
	"context"
	"errors"
	"net/http"
	"strings"

	"google.golang.org/grpc/codes"

	"github.com/sparkyard/sparkyard/fsm"
	"github.com/sparkyard/sparkyard/scheduler/internal/sql/connect"
)

// The standard health check of gRPC, and its answer for a server that serves.
const (
	healthCheck   = "/grpc.health.v1.Health/Check"
	healthServing = 1
)

// Wrap goes around the handler that forwards requests to the leader. It answers gRPC's health check itself, so that the
// check wakes no cluster. It also lets a follower stream a result from Spark itself, as handover.go describes.
func Wrap(next http.Handler) http.Handler {
	given, taken := new(orders), &follower{leader: next}
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		method, isConnect := strings.CutPrefix(r.URL.Path, connect.Service)
		switch {
		case r.URL.Path == healthCheck:
			reply(w, connect.Message(nil).WithNumber(connect.Only, healthServing))
		case !isConnect:
			next.ServeHTTP(w, r)
		case r.URL.Path == reportPath:
			given.ServeHTTP(w, r)
		case hasResult(method) && !fromServer(r):
			taken.ServeHTTP(w, r)
		case hasResult(method) && r.Header.Get(headerForwarded) != "":
			forward(next, w, r.WithContext(context.WithValue(r.Context(), ordersKey{}, given)))
		default:
			forward(next, w, r)
		}
	})
}

// fromServer reports whether another server has forwarded a request. Only servers present a certificate.
func fromServer(r *http.Request) bool { return r.TLS != nil && len(r.TLS.VerifiedChains) > 0 }

// forward has the leader answer a call. When the leader changes meanwhile, it ends the call as
// UNAVAILABLE, which clients retry. A reset stream would fail their statement.
func forward(leader http.Handler, w http.ResponseWriter, r *http.Request) {
	framed := &frameWriter{ResponseWriter: w}
	defer func() {
		cause := recover()
		if cause != nil && cause != http.ErrAbortHandler { //nolint:errorlint // It is raised as it is.
			panic(cause)
		}
		if cause != nil {
			Refuse(framed, codes.Unavailable, "the leader has changed")
		}
	}()
	leader.ServeHTTP(framed, r)
}

// frameWriter passes on whole messages only, so that a status can follow at any time.
type frameWriter struct {
	http.ResponseWriter
	status  int
	partial []byte
}

func (s *frameWriter) WriteHeader(status int) {
	if s.status == 0 {
		s.status = status
		s.ResponseWriter.WriteHeader(status)
	}
}

func (s *frameWriter) Write(p []byte) (int, error) {
	if s.WriteHeader(http.StatusOK); s.status != http.StatusOK {
		return s.ResponseWriter.Write(p)
	}
	data := p
	if len(s.partial) > 0 {
		s.partial = append(s.partial, p...)
		data = s.partial
	}
	whole := 0
	for len(data)-whole >= connect.PrefixBytes && len(data)-whole >= connect.FrameBytes(data[whole:]) {
		whole += connect.FrameBytes(data[whole:])
	}
	if whole == 0 && len(s.partial) > 0 {
		return len(p), nil
	}
	_, err := s.ResponseWriter.Write(data[:whole])
	s.partial = append(s.partial[:0], data[whole:]...)
	return len(p), err
}

// Unwrap lets http.ResponseController flush.
func (s *frameWriter) Unwrap() http.ResponseWriter { return s.ResponseWriter }

func writeHeader(w http.ResponseWriter) {
	w.Header().Set("Content-Type", connect.ContentType)
	// Left to itself, net/http would state the length of a short answer.
	w.Header()["Content-Length"] = nil
	w.WriteHeader(http.StatusOK)
}

// reply answers a call with one message.
func reply(w http.ResponseWriter, response connect.Message) {
	writeHeader(w)
	_, _ = w.Write(connect.Frame(response)) // Fails only for a client that has gone.
	new(connect.Status).Write(w)
}

// Refuse answers a call with an error.
func Refuse(w http.ResponseWriter, code codes.Code, message string) {
	writeHeader(w)
	(&connect.Status{Code: code, Message: message}).Write(w)
}

var refusalCodes = map[error]codes.Code{
	fsm.ErrInvalid: codes.InvalidArgument, fsm.ErrNotFound: codes.NotFound, fsm.ErrForbidden: codes.PermissionDenied,
	fsm.ErrConflict: codes.FailedPrecondition, fsm.ErrFull: codes.ResourceExhausted,
}

// statusOf turns an error into a gRPC status. Only temporary failures get UNAVAILABLE, which clients retry for ten minutes.
func statusOf(err error) *connect.Status {
	if status, ok := errors.AsType[*connect.Status](err); ok {
		return status
	}
	if errors.Is(err, fsm.ErrGone) {
		// This class makes the client open a new session the next time its program asks for one.
		return &connect.Status{Code: codes.FailedPrecondition, Class: "INVALID_HANDLE.SESSION_CHANGED", Message: err.Error()}
	}
	for reason, code := range refusalCodes {
		if errors.Is(err, reason) {
			return &connect.Status{Code: code, Message: err.Error()}
		}
	}
	return &connect.Status{Code: codes.Unavailable, Message: err.Error()}
}
