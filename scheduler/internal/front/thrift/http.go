// Package thrift serves HiveServer2's protocol, which JDBC and ODBC drivers and PyHive speak.
//
// The leader answers each call as one HTTP request. Every server has a [Front], which takes the calls of both
// transports. It turns a binary message into such a request, which is then forwarded to the leader like any other.
// A Thrift session is a session of the gateway, and outlives the leader. Operations are in the leader's memory.
package thrift

import (
	"context"
	"errors"
	"log/slog"
	"net/http"
	"strconv"
	"sync"

	"github.com/apache/thrift/lib/go/thrift"
	hive "github.com/beltran/gohive/hiveserver"

	"github.com/sparkyard/sparkyard/fsm"
	"github.com/sparkyard/sparkyard/scheduler/api"
	"github.com/sparkyard/sparkyard/scheduler/internal/leader"
	"github.com/sparkyard/sparkyard/scheduler/internal/leader/access"
	"github.com/sparkyard/sparkyard/scheduler/internal/leader/failure"
	"github.com/sparkyard/sparkyard/scheduler/internal/sql/admission"
)

const path = "/cliservice"

// Routes are the patterns under which a mux should pass requests to the handler. The last has the path that dbt insists on.
var Routes = []string{"POST " + path, "POST " + path + "/{$}", "POST /sql/protocolv1/o/{organization}/{cluster}"}

const (
	contentType = "application/x-thrift"
	// maxMessageBytes bounds a call, and leaves room for the longest statement.
	maxMessageBytes = api.MaxStatementBytes + 64<<10
	// maxListLength bounds a list or map in a call. The longest in use is a session's settings.
	maxListLength = 1000
)

func init() {
	// The generated code would otherwise poll its transport, which is a buffer here, every 5 ms during each call.
	thrift.ServerConnectivityCheckInterval = 0
}

// Host is what the protocol needs of the leader, and what it shares with Sparkyard's own API.
type Host struct {
	State func() *fsm.State
	// Term returns the services of the present term.
	Term func() *leader.Term
	// Caller finds the user of a request that shows a token, and counts it against their rate.
	Caller func(r *http.Request, token string) (access.Caller, error)
	// Body reads a request's body, up to a limit.
	Body func(r *http.Request, limit int64) ([]byte, error)
	// Status is the HTTP status of an error.
	Status func(error) int
	// Relayed says that an answer does not come from the state, so that leadership need not be confirmed first.
	Relayed func(context.Context)
	Logger  *slog.Logger
}

type server struct {
	Host
	operations operations
	// connecting holds the keys of the sessions whose client may be about to send USE as a part of connecting.
	connecting sync.Map
}

// call is one request. Its methods are those of the protocol.
type call struct {
	*server
	request *http.Request
	term    *leader.Term
	caller  access.Caller
}

// New returns the leader's handler.
func New(host Host) http.Handler {
	// A browser remembers a basic-auth password, and would send it for any page that asked.
	return http.NewCrossOriginProtection().Handler(&server{Host: host})
}

func (s *server) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	answer, err := s.answer(r)
	if err != nil {
		if errors.Is(err, failure.ErrUnauthenticated) {
			w.Header().Set("WWW-Authenticate", `Basic realm="Sparkyard"`)
		}
		http.Error(w, err.Error(), s.Status(err))
		return
	}
	writeAnswer(w, answer)
}

func writeAnswer(w http.ResponseWriter, answer []byte) {
	w.Header().Set("Content-Type", contentType)
	w.Header().Set("Content-Length", strconv.Itoa(len(answer)))
	_, _ = w.Write(answer) // Fails only for a client that has gone.
}

// answer carries out the call in a request's body. A request without a body only has its token checked.
func (s *server) answer(r *http.Request) ([]byte, error) {
	_, token, _ := r.BasicAuth()
	if token == "" {
		return nil, fsm.Refuse(failure.ErrUnauthenticated, "this needs a Sparkyard token as the password")
	}
	caller, err := s.Caller(r, token)
	if err != nil {
		return nil, err
	}
	if err := admission.CheckLength(s.State(), caller.Name, r.ContentLength); err != nil {
		return nil, err
	}
	message, err := s.Body(r, maxMessageBytes)
	if err != nil || len(message) == 0 {
		return nil, err
	}
	if !isCall(r.Context(), message) {
		return nil, fsm.Refuse(fsm.ErrInvalid, "the request is not a call in Thrift's binary protocol")
	}
	answer := thrift.NewTMemoryBuffer()
	processor := hive.NewTCLIServiceProcessor(&call{server: s, request: r, term: s.Term(), caller: caller})
	// Where a call is malformed or unknown, the processor writes that into the answer too.
	_, _ = processor.Process(r.Context(), reader(message), thrift.NewTBinaryProtocolConf(answer, nil))
	return answer.Bytes(), nil
}
