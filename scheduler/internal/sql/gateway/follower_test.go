package gateway_test

import (
	"context"
	"crypto/x509"
	"io"
	"log"
	"net/http"
	"net/http/httptest"
	"net/http/httputil"
	"net/url"
	"slices"
	"strings"
	"sync"
	"testing"

	"google.golang.org/grpc/codes"

	"github.com/sparkyard/sparkyard/fsm/model"
	"github.com/sparkyard/sparkyard/scheduler/api"
	front "github.com/sparkyard/sparkyard/scheduler/internal/front/connect"
	"github.com/sparkyard/sparkyard/scheduler/internal/sql/connect"
)

// follower is a second server, which forwards to the world's as package raftnode does.
type follower struct {
	connectClient
	leader *httptest.Server

	mu sync.Mutex
	// forwarded has the bodies of the leader's answers.
	forwarded strings.Builder
}

func (f *follower) Write(p []byte) (int, error) {
	f.mu.Lock()
	defer f.mu.Unlock()
	return f.forwarded.Write(p)
}

func (f *follower) leaderSent(text string) bool {
	f.mu.Lock()
	defer f.mu.Unlock()
	return strings.Contains(f.forwarded.String(), text)
}

func (w *world) serveHTTP2(handler http.Handler) *httptest.Server {
	server := httptest.NewUnstartedServer(handler)
	server.EnableHTTP2 = true
	server.StartTLS()
	w.t.Cleanup(server.Close)
	return server
}

// follow connects ana to a follower of this release, or of the one before.
func (w *world) follow(current bool, header ...string) *follower {
	f, leader := new(follower), front.Wrap(w.HTTP.Config.Handler)
	f.leader = w.serveHTTP2(http.HandlerFunc(func(out http.ResponseWriter, r *http.Request) {
		verified, forwarded := *r.TLS, *r
		verified.VerifiedChains, forwarded.TLS = [][]*x509.Certificate{nil}, &verified
		leader.ServeHTTP(out, &forwarded)
	}))
	var handler http.Handler = &httputil.ReverseProxy{
		Transport: f.leader.Client().Transport, ErrorLog: log.New(io.Discard, "", 0),
		Rewrite: func(p *httputil.ProxyRequest) {
			if p.SetURL(&url.URL{Scheme: "https", Host: f.leader.Listener.Addr().String()}); current {
				p.Out.Header.Set("Forwarded", "proto=https")
			}
		},
		ModifyResponse: func(response *http.Response) error {
			response.Body = struct {
				io.Reader
				io.Closer
			}{io.TeeReader(response.Body, f), response.Body}
			return nil
		},
	}
	if current {
		handler = front.Wrap(handler)
	}
	f.connectClient = dial(w.t, w.serveHTTP2(handler), append(header, "cluster", "a", "authorization", "Bearer "+w.ana.Config().Token)...)
	return f
}

func (c connectClient) begin(sql, operation string) <-chan answer {
	done := make(chan answer, 1)
	go func() { done <- c.execute(sql, operation) }()
	return done
}

// gotBatch checks the answer to a statement that contains "batch".
func (c connectClient) gotBatch(a answer) {
	c.t.Helper()
	if a.err != nil || len(a.responses) != 3 || a.responses[0].Text(resultBatchField, batchDataField) != batchData || a.responses[2].At(connect.ResultComplete) == nil {
		c.t.Fatalf("got %q, %v", a.responses, a.err)
	}
}

func TestAFollowerStreamsAResultItselfAndTheLeaderRecordsIt(t *testing.T) {
	w := newWorld(t)
	a, f := w.start("a"), w.follow(true, "sparkyard-code", "true")
	if f.gotBatch(f.execute("SELECT 'batch'", "one")); f.leaderSent(batchData) {
		t.Error("the result came from the leader")
	}
	calls := a.called(connect.ExecutePlan)
	if call := calls[len(calls)-1]; call.request.Text(connect.UserContext, userIDField) != "ana" || !slices.Equal(call.header.Get(connect.HeaderCode), []string{"false"}) {
		t.Errorf("Spark got %q with %v", call.request, call.header)
	}
	failed := f.execute("SELECT 'fail'", "two")
	if f.refused(failed, codes.Internal, "100% wrong: é"); failed.trailer.Get("spark-detail") == nil {
		t.Errorf("Spark's trailers arrived as %v", failed.trailer)
	}
	w.Check(f.execute("SELECT 'pause'", "three").err)
	if got := w.counts("a"); got != (model.RunCounts{Succeeded: 2, Failed: 1, Running: 1}) {
		t.Errorf("the group counts %+v", got)
	}
	w.Check(f.call(connect.ReattachExecute, connect.Nest("three", connect.OperationID)).err)
	// Nothing is awaited: the leader knows each outcome before the client does.
	got := w.queries(w.ana, "SELECT")
	if len(got) != 3 || got[0].State != api.QuerySucceeded || !strings.Contains(got[1].Error, "wrong") || got[2].State != api.QuerySucceeded || got[2].Rows != batchRows {
		t.Errorf("the history has %+v", got)
	}
}

func TestAStatementThatAFollowerStreamsCanBeWatchedAndCancelled(t *testing.T) {
	w := newWorld(t)
	a, f := w.start("a"), w.follow(true)
	done := f.begin("SELECT 'batch', 'wait'", "one")
	query := w.reaches(a, "wait")
	w.until("the first rows are recorded", func() bool { return w.queries(w.ana, "wait")[0].Rows == batchRows })
	w.admin(`REVOKE USAGE ON CLUSTER "a" FROM ana`)
	w.awaitControl(a, query.ID+" true")
	a.abort <- struct{}{}
	f.refused(<-done, codes.Internal, "OPERATION_CANCELED")
	w.awaitQuery("wait", api.QueryCancelled)
	f.refused(f.execute("SELECT 1", "two"), codes.PermissionDenied, "no USAGE grant")
}

func TestAFollowersStreamEndsWithTheLeaderOrTheServerOrTheClient(t *testing.T) {
	w := newWorld(t)
	a, f := w.start("a"), w.follow(true)
	done := f.begin("SELECT 'wait', 1", "one")
	w.reaches(a, "'wait', 1")
	w.Elect()
	f.refused(<-done, codes.Unavailable, "")
	w.Check(f.call(connect.ReattachExecute, connect.Nest("one", connect.OperationID)).err)

	done = f.begin("SELECT 'wait', 2", "two")
	w.reaches(a, "'wait', 2")
	f.leader.CloseClientConnections()
	f.refused(<-done, codes.Unavailable, "the leader has changed")

	leaving := f.connectClient
	ctx, leave := context.WithCancel(f.ctx)
	leaving.ctx = ctx
	go leaving.call(connect.ExecutePlan, connect.Nest("SELECT 'wait', 3", sqlPath...))
	query := w.reaches(a, "'wait', 3")
	leave()
	w.awaitControl(a, query.ID+" true")

	done = f.begin("SELECT 'wait', 4", "four")
	w.reaches(a, "'wait', 4")
	a.grpc = nil // The server's port stays open, so only the leader knows of its end.
	w.exit(a, "out of memory")
	f.isLost(<-done, "has stopped")
}

func TestTheLeaderRelaysAResultThatAFollowerCannotStream(t *testing.T) {
	w := newWorld(t)
	a, earlier := w.start("a"), w.follow(false, "forwarded", "proto=https")
	if earlier.gotBatch(earlier.execute("SELECT 'batch'", "one")); earlier.leaderSent("Credential") {
		t.Error("a client got an order")
	}
	// The leader's connection stays open, and the follower gets none.
	w.Check(a.listener.Close())
	f := w.follow(true)
	if f.gotBatch(f.execute("SELECT 'batch'", "two")); !f.leaderSent("Credential") || !f.leaderSent(batchData) {
		t.Error("the leader did not send both an order and the result")
	}
	f.refused(f.execute("SELECT 'fail'", "three"), codes.Internal, "100% wrong: é")
}
