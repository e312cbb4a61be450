package thrift_test

import (
	"bytes"
	"context"
	"crypto/tls"
	"encoding/binary"
	"io"
	"log/slog"
	"net"
	"net/http"
	"slices"
	"strings"
	"testing"

	apache "github.com/apache/thrift/lib/go/thrift"
	hive "github.com/beltran/gohive/hiveserver"

	"github.com/sparkyard/sparkyard/fsm"
	"github.com/sparkyard/sparkyard/fsm/model"
	"github.com/sparkyard/sparkyard/scheduler/api"
	"github.com/sparkyard/sparkyard/scheduler/internal/front/apitest"
	"github.com/sparkyard/sparkyard/scheduler/internal/front/thrift"
)

// site is the real server with the suspended cluster bi, which ana and bob may use and eve may not. No Spark ever answers.
type site struct {
	*apitest.Server
	t      *testing.T
	tokens map[string]api.Token
	binary string
}

func newSite(t *testing.T) *site {
	t.Parallel()
	s := &site{Server: apitest.Start(t), t: t, tokens: map[string]api.Token{}}
	usage := []model.Grant{{Privilege: model.PrivilegeUsage, Group: "bi"}}
	s.Declare(model.Config{
		Groups: []model.GroupSpec{{Name: "bi", Type: model.GroupSQL, Weight: 1, AutoStart: true, MaxConcurrency: 5, Executors: model.Executors{Max: 1}}},
		Users:  []model.User{{Name: "ana", Grants: usage}, {Name: "bob", Grants: usage}, {Name: "eve"}},
	})
	for _, user := range []string{"ana", "bob", "eve"} {
		token, err := s.Admin.CreateToken(t.Context(), api.TokenRequest{User: user})
		s.Check(err)
		s.tokens[user] = token
	}
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	s.Check(err)
	s.binary = listener.Addr().String()
	stopped := make(chan struct{})
	go func() {
		defer close(stopped)
		certificate := func() tls.Certificate { return s.HTTP.TLS.Certificates[0] }
		thrift.NewFront(s.HTTP.Config.Handler).ServeBinary(t.Context(), listener, certificate, slog.New(slog.DiscardHandler))
	}()
	t.Cleanup(func() { <-stopped })
	return s
}

func (s *site) dial() net.Conn {
	conn, err := tls.Dial("tcp", s.binary, &tls.Config{RootCAs: s.HTTP.Client().Transport.(*http.Transport).TLSClientConfig.RootCAs})
	s.Check(err)
	s.t.Cleanup(func() { _ = conn.Close() })
	return conn
}

func sasl(kind byte, text string) string {
	return string(binary.BigEndian.AppendUint32([]byte{kind}, uint32(len(text)))) + text
}

func plain(token string) string { return sasl(1, "PLAIN") + sasl(2, "\x00anybody\x00"+token) }

// client uses the binary transport.
type client struct {
	*hive.TCLIServiceClient
	*site
	conn    net.Conn
	ctx     context.Context
	session *hive.TSessionHandle
}

func (s *site) signIn(user string) *client {
	conn := s.dial()
	_, err := io.WriteString(conn, plain(s.tokens[user].Secret))
	s.Check(err)
	answer := make([]byte, 5)
	if _, err := io.ReadFull(conn, answer); err != nil || string(answer) != sasl(5, "") {
		s.t.Fatalf("signing in gave %q, %v", answer, err)
	}
	protocol := apache.NewTBinaryProtocolConf(apache.NewTFramedTransportConf(apache.NewStreamTransportRW(conn), nil), nil)
	return &client{TCLIServiceClient: hive.NewTCLIServiceClient(apache.NewTStandardClient(protocol, protocol)), site: s, conn: conn, ctx: s.t.Context()}
}

func (c *client) open(version hive.TProtocolVersion, configuration map[string]string) *hive.TOpenSessionResp {
	opened, err := c.OpenSession(c.ctx, &hive.TOpenSessionReq{ClientProtocol: version, Configuration: configuration})
	c.Check(err)
	c.session = opened.SessionHandle
	return opened
}

func (s *site) connect(user string) *client {
	c := s.signIn(user)
	s.says(c.open(9, map[string]string{"set:hiveconf:sparkyard.cluster": "bi", "set:hivevar:day": "1"}).Status, "")
	return c
}

func (c *client) execute(sql string, async bool) *hive.TExecuteStatementResp {
	answer, err := c.ExecuteStatement(c.ctx, &hive.TExecuteStatementReq{SessionHandle: c.session, Statement: sql, RunAsync: async})
	c.Check(err)
	return answer
}

func (c *client) fetch(operation *hive.TOperationHandle) *hive.TFetchResultsResp {
	answer, err := c.FetchResults(c.ctx, &hive.TFetchResultsReq{OperationHandle: operation, MaxRows: 10})
	c.Check(err)
	return answer
}

// says checks that a call has failed with a text or, if that is empty, has succeeded.
func (s *site) says(status *hive.TStatus, want string) {
	s.t.Helper()
	if (status.StatusCode == hive.TStatusCode_SUCCESS_STATUS) != (want == "") || !strings.Contains(status.GetErrorMessage(), want) {
		s.t.Fatalf("got %s %q, want %q", status.StatusCode, status.GetErrorMessage(), want)
	}
}

func (s *site) awaitWaking() {
	s.Await("a statement wakes bi", func(state *fsm.State) bool { return state.SQLCluster("bi").Run != "" })
}

const ownRow = "SELECT username FROM sys.users"

func TestConnectingWakesNoCluster(t *testing.T) {
	s := newSite(t)
	c := s.connect("ana")
	s.says(c.execute("USE `sales`", false).Status, "")
	version, err := c.GetInfo(c.ctx, &hive.TGetInfoReq{SessionHandle: c.session, InfoType: hive.TGetInfoType_CLI_DBMS_VER})
	s.Check(err)
	if s.says(version.Status, ""); !strings.HasPrefix(version.InfoValue.GetStringValue(), "4.") || s.State().SQLCluster("bi").Run != "" {
		t.Errorf("the version is %q, and the cluster %+v", version.InfoValue.GetStringValue(), s.State().SQLCluster("bi"))
	}
	// Only the first USE is a part of connecting.
	c.execute("USE `other`", true)
	s.awaitWaking()
}

func TestOpenSession(t *testing.T) {
	s := newSite(t)
	c := s.signIn("ana")
	for asked, want := range map[hive.TProtocolVersion]hive.TProtocolVersion{5: 5, 9: 9, 10: 9} {
		if got := c.open(asked, nil).ServerProtocolVersion; got != want {
			t.Errorf("a client of %s got %s", asked, got)
		}
	}
	s.says(c.open(4, nil).Status, "too old")
	s.says(c.open(9, map[string]string{"sparkyard.cluster": "none"}).Status, `no cluster "none"`)
	s.says(c.open(9, map[string]string{"hive.server2.proxy.user": "bob"}).Status, "belongs to the user of its token")
	s.says(c.open(9, map[string]string{"big": strings.Repeat("x", 300<<10)}).Status, "over the limit")
	s.says(s.signIn("eve").open(9, map[string]string{"sparkyard.cluster": "bi"}).Status, "USAGE")
	if open := slices.Collect(s.State().Sessions()); len(open) != 3 {
		t.Errorf("%d sessions are open, want the 3 that were not refused", len(open))
	}
}

func TestHandlesBelongToTheirUser(t *testing.T) {
	s := newSite(t)
	ana, bob := s.connect("ana"), s.connect("bob")
	operation := ana.execute(ownRow, false).OperationHandle
	s.says(bob.fetch(operation).Status, "not known")
	bob.session = ana.session
	s.says(bob.execute("SELECT 1", false).Status, "the session is lost")
	if got := ana.fetch(operation).Results.Columns[0].StringVal.Values; !slices.Equal(got, []string{"ana"}) {
		t.Errorf("got %q", got)
	}
	s.Must(&fsm.RevokeToken{ID: s.tokens["ana"].ID})
	if _, err := ana.GetCatalogs(ana.ctx, &hive.TGetCatalogsReq{SessionHandle: ana.session}); err == nil || !strings.Contains(err.Error(), "revoked") {
		t.Errorf("a call with a revoked token gave %v", err)
	}
}

func TestCancel(t *testing.T) {
	s := newSite(t)
	c := s.connect("ana")
	operation := c.execute("SELECT 1", true).OperationHandle
	s.awaitWaking()
	cancelled, err := c.CancelOperation(c.ctx, &hive.TCancelOperationReq{OperationHandle: operation})
	s.Check(err)
	s.says(cancelled.Status, "")
	status, err := c.GetOperationStatus(c.ctx, &hive.TGetOperationStatusReq{OperationHandle: operation})
	if s.Check(err); status.GetOperationState() != hive.TOperationState_CANCELED_STATE {
		t.Errorf("got %s: %s", status.GetOperationState(), status.GetErrorMessage())
	}
}

func TestASessionOutlivesTheLeaderAndItsStatementsDoNot(t *testing.T) {
	s := newSite(t)
	c := s.connect("ana")
	operation := c.execute("SELECT 1", true).OperationHandle
	s.awaitWaking()
	s.Elect()
	s.says(c.fetch(operation).Status, "leader")
	s.says(c.execute("USE CLUSTER bi", false).Status, "")
}

func TestAClientThatHasGoneLeavesNoSession(t *testing.T) {
	s := newSite(t)
	c := s.connect("ana")
	go func() {
		// This call waits for the cluster, and fails when the connection closes.
		_, _ = c.ExecuteStatement(c.ctx, &hive.TExecuteStatementReq{SessionHandle: c.session, Statement: "SELECT 1"})
	}()
	s.awaitWaking()
	s.Check(c.conn.Close())
	s.Await("the session is closed", func(state *fsm.State) bool { return len(slices.Collect(state.Sessions())) == 0 })
}

func TestTheBinaryPortRefusesWhatItCannotTake(t *testing.T) {
	s := newSite(t)
	for sent, want := range map[string]string{
		plain("wrong"):                       "the token is not known",
		plain(""):                            "token as the password",
		sasl(1, "GSSAPI"):                    "needs SASL PLAIN",
		"\x80\x01\x00\x01 without SASL":      "needs SASL PLAIN",
		sasl(1, "PLAIN") + sasl(2, "no NUL"): "needs SASL PLAIN",
		"\x01\x7f\xff\xff\xff":               "over the limit of 4 KiB",
		plain(s.tokens["ana"].Secret) + "\x7f\xff\xff\xff": sasl(5, ""),
	} {
		conn := s.dial()
		_, err := io.WriteString(conn, sent)
		s.Check(err)
		if answer, _ := io.ReadAll(conn); !strings.Contains(string(answer), want) {
			t.Errorf("%q got %q, want %q and the end of the connection", sent, answer, want)
		}
	}
}

func TestHTTPRefusesWhatItCannotTake(t *testing.T) {
	s := newSite(t)
	const call = "\x80\x01\x00\x01\x00\x00\x00\x0bOpenSession\x00\x00\x00\x01"
	const request = call + "\x0c\x00\x01"
	for _, c := range []struct {
		name, user, body string
		status           int
		want             string
	}{
		{"no token", "", request, 401, "token as the password"},
		{"no grant", "eve", strings.Repeat("x", 1<<20), 403, "USAGE"},
		{"a long message", "ana", strings.Repeat("x", 5<<20), 413, "over the limit"},
		{"not Thrift", "ana", `{"sql": "SELECT 1"}`, 400, "not a call"},
		{"no argument", "ana", call + "\x00", 400, "not a call"},
		{"a string that is not there", "ana", request + "\x0b\x00\x02\x00\x10\x00\x00", 200, "size exceeded"},
		{"a long map", "ana", request + "\x0d\x00\x04\x0b\x0b\x00\x00\x10\x00" + strings.Repeat("\x00", 40<<10), 200, "exceeds the limit"},
		{"deep nesting", "ana", request + strings.Repeat("\x0c\x00\x09", 10000), 200, "epth limit"},
	} {
		post, err := http.NewRequestWithContext(t.Context(), http.MethodPost, s.HTTP.URL+"/cliservice/", strings.NewReader(c.body))
		s.Check(err)
		post.SetBasicAuth("anybody", s.tokens[c.user].Secret)
		response, err := s.HTTP.Client().Do(post)
		s.Check(err)
		answer, _ := io.ReadAll(response.Body)
		if response.Body.Close(); response.StatusCode != c.status || !bytes.Contains(answer, []byte(c.want)) {
			t.Errorf("%s got %d %.300q, want %d with %q", c.name, response.StatusCode, answer, c.status, c.want)
		}
	}
}
