package gateway_test

import (
	"bytes"
	"context"
	"fmt"
	"io"
	"net/http"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/sparkyard/sparkyard/fsm/model"
	"github.com/sparkyard/sparkyard/scheduler/api"
	"github.com/sparkyard/sparkyard/scheduler/gateway/connect"
)

func TestStatementGoesToTheLeastBusyAndTiesToEither(t *testing.T) {
	w := newWorld(t)
	a, b, ana := w.start("a"), w.start("b"), w.open(w.ana, "")
	w.until("both have taken a statement", func() bool {
		w.Check(ana.try(t.Context(), "SELECT 'tie'").err)
		return len(a.statements("tie")) > 0 && len(b.statements("tie")) > 0
	})
	defer w.occupy("a", a)()
	for range 10 {
		if got := ana.runsOn("b", "SELECT 1"); got.Rows != 1 || *got.rows[0][1] != "sales" {
			t.Fatalf("got %+v", got)
		}
	}
}

func TestStatementsBeyondTheLimitQueueInOrder(t *testing.T) {
	w := newWorld(t)
	w.edit("a", func(g *model.GroupSpec) { g.MaxConcurrency = 1 })
	a := w.start("a")
	free := w.occupy("a", a)
	var want []string
	var queued []<-chan outcome
	for i := range 6 {
		want = append(want, fmt.Sprintf("SELECT 'queued', %d", i))
		queued = append(queued, w.open(w.ana, "").begin(want[i]))
		w.until("it is queued", func() bool { return w.counts("a").Queued == i+1 })
	}
	ctx, cancel := context.WithCancel(t.Context())
	go w.open(w.ana, "").try(ctx, "SELECT 'queued', 'and cancelled'")
	w.until("it is queued", func() bool { return w.counts("a").Queued == 7 })
	cancel()
	w.until("it has left", func() bool { return w.counts("a").Cancelled == 1 })
	free()
	for _, done := range queued {
		w.ranOn("a", <-done)
	}
	if got := a.statements("queued"); !slices.Equal(got, want) {
		t.Errorf("they ran as %q", got)
	}
	w.open(w.ana, "").fails("SELECT 'fail'", http.StatusBadRequest, "100% wrong: é")
	counts := model.RunCounts{Succeeded: 8, Failed: 1, Cancelled: 1}
	w.until("the figures are stored", func() bool { return w.State().SQLCluster("a").Statements.Counts == counts })
	if w.Elect(); w.counts("a") != counts || w.State().SQLCluster("a").Statements.QueueTime.Count != 9 {
		t.Errorf("a new leader has %+v", w.State().SQLCluster("a"))
	}
}

func TestCancellingAndTheRunTimeLimitInterruptSpark(t *testing.T) {
	w := newWorld(t)
	a, ana := w.start("a"), w.open(w.ana, "")
	ctx, cancel := context.WithCancel(t.Context())
	go ana.try(ctx, "SELECT 'wait'")
	w.until("it runs", func() bool { return len(a.statements("wait")) == 1 })
	cancel()
	ana.runsOn("a", "SELECT 1")
	started := a.called(connect.ExecutePlan)
	id := started[slices.IndexFunc(started, func(c sparkCall) bool { return bytes.Contains(c.request, []byte("wait")) })].request.Text(connect.ExecuteOperationID)
	if stops := a.called(connect.Interrupt); len(stops) != 1 || stops[0].request.Text(connect.InterruptOperationID) != id {
		t.Errorf("operation %s was interrupted by %v", id, stops)
	}
	w.edit("a", func(g *model.GroupSpec) { g.MaxRunTime = 50 * time.Millisecond })
	ana.fails("SELECT 'wait'", http.StatusBadRequest, "max_run_time")
}

func TestPinIsCommittedFirstAndLastsUntilTheDataIsDropped(t *testing.T) {
	w := newWorld(t)
	a, ana := w.start("a"), w.open(w.ana, "")
	pins := make(chan model.Pin, 100)
	a.onStatement = func() { pins <- w.State().Session(model.SessionKey{User: "ana", ID: ana.id}).Pin }
	if !ana.runsOn("a", "CREATE TEMP VIEW v AS SELECT 1").Pinned || (<-pins).Run != a.run {
		t.Error("the statement ran before its pin was committed")
	}
	w.start("b")
	w.Elect()
	defer w.occupy("a", a)()
	ana.runsOn("a", "SELECT * FROM v")
	ana.fails("USE CLUSTER b", http.StatusConflict, "temporary view `v`")
	ana.fails("DROP VIEW v /* fail */ x", http.StatusBadRequest, "wrong")
	ana.runsOn("a", "DROP VIEW v")
	ana.fails("CREATE TEMP VIEW v AS fail", http.StatusBadRequest, "wrong")
	ana.fails("SELEC fail", http.StatusBadRequest, "wrong")
	if ana.runsOn("b", "SELECT 1").Pinned || !ana.runsOn("b", "FROBNICATE").Pinned {
		t.Error("only the statement of unknown kind should pin")
	}
	ana.fails("BEGIN", http.StatusBadRequest, "no transactions")
	ana.fails("SELECT 1; SELECT 2", http.StatusBadRequest, "2 statements")
	session{w, w.Admin, ana.id}.fails("SELECT 1", http.StatusGone, "is not admin's")
}

func TestSettingsAndSchemaFollowTheSession(t *testing.T) {
	w := newWorld(t)
	w.start("a")
	b, ana := w.start("b"), w.open(w.ana, "a")
	for _, sql := range []string{"SET kept=hunter2", "SET dropped=1", "RESET dropped", "USE sales"} {
		ana.runsOn("a", sql)
	}
	w.Elect()
	ana.runsOn("", "use cluster B")
	ana.runsOn("b", "SELECT * FROM t")
	ana.runsOn("b", "SELECT 2")
	want := []string{"USE `spark_catalog`.sales", "SELECT * FROM t", "SELECT 2"}
	if got := b.statements("")[1:]; !slices.Equal(got, want) {
		t.Errorf("b ran %q", got)
	}
	configured := b.called(connect.Config)
	unset, set := configured[len(configured)-2].request, configured[len(configured)-1].request.At(connect.ConfigOperation, connect.ConfigSet, connect.Only)
	if unset.Text(connect.ConfigOperation, connect.ConfigUnset, connect.Only) != "dropped" || set.Text(connect.PairKey) != "kept" || set.Text(connect.PairValue) != "from-spark" {
		t.Errorf("b was told %q and %q", unset, set)
	}
	if log := bytes.Join(w.Entries(), nil); bytes.Contains(log, []byte("from-spark")) || bytes.Contains(log, []byte("hunter2")) {
		t.Error("a setting is in the log in the clear")
	}
	ana.runsOn("b", "CACHE TABLE t")
	w.Check(w.ana.CloseSession(t.Context(), ana.id))
	w.until("the session and its cache are freed", func() bool {
		released := slices.ContainsFunc(b.called(connect.ReleaseSession), func(c sparkCall) bool { return c.request.Text(connect.SessionID) == ana.id })
		return released && len(b.statements("UNCACHE TABLE IF EXISTS `t`")) == 1
	})
}

func TestRepeatedRequestRunsAQueryAgainAndNeverAWrite(t *testing.T) {
	w := newWorld(t)
	a := w.start("a")
	post := func(key, sql string) string {
		request, err := http.NewRequest(http.MethodPost, w.HTTP.URL+"/v1/sql/statements", strings.NewReader(fmt.Sprintf(`{"sql": %q}`, sql)))
		w.Check(err)
		request.Header = http.Header{"Authorization": {"Bearer " + w.ana.Config().Token}, api.HeaderIdempotencyKey: {key}}
		response, err := w.HTTP.Client().Do(request)
		w.Check(err)
		defer response.Body.Close()
		body, err := io.ReadAll(response.Body)
		w.Check(err)
		return string(body)
	}
	restore := w.backUp()
	post("write", "DELETE FROM t")
	post("read", "SELECT 1")
	w.Elect()
	restore()
	if answer := post("write", "DELETE FROM t"); !strings.Contains(answer, "may or may not have taken effect") || len(a.statements("DELETE")) != 1 {
		t.Errorf("the repeat got %s", answer)
	}
	want := `{"columns":[{"name":"name","type":"string"},{"name":"name","type":"string"}]}
{"rows":[["spark_catalog","sales"]]}
{"done":{"cluster":"a","rows":1}}
`
	if answer := post("read", "SELECT 1"); answer != want {
		t.Errorf("the repeat got %s", answer)
	}
}

func TestListsAndGrants(t *testing.T) {
	w := newWorld(t)
	w.start("a")
	w.start("b")
	bob, admin := session{w, w.User("bob"), ""}, session{w, w.Admin, ""}
	w.Declare(model.Config{Roles: []model.AccessRole{{Name: "analysts"}}, Users: []model.User{{Name: "bob", Roles: []string{"analysts"}}}})
	bob.fails("SELECT 1", http.StatusForbidden, `"default-rg-default": you have no USAGE grant`)
	bob.fails("GRANT USAGE ON CLUSTER a TO bob", http.StatusForbidden, "only an admin")
	bob.fails(`ALTER USER bob SET DEFAULT_CLUSTER "a"`, http.StatusForbidden, "only an admin")
	admin.fails(`ALTER ROLE analysts SET DEFAULT_CLUSTER "a"`, http.StatusBadRequest, `no USAGE on cluster "a"`)
	w.admin("grant usage on cluster A to Analysts")
	admin.fails(`ALTER ROLE analysts SET DEFAULT_CLUSTER "a,nope"`, http.StatusBadRequest, `no cluster "nope"`)
	admin.fails(`ALTER USER ana SET DEFAULT_CLUSTER "default-job-rg-default"`, http.StatusBadRequest, "type job")
	w.admin(`ALTER ROLE analysts SET DEFAULT_CLUSTER "a"`)
	bob.runsOn("a", "SELECT 1")
	w.admin("GRANT USAGE ON CLUSTER b TO bob")
	w.admin(`ALTER USER bob SET DEFAULT_CLUSTER "b"`)
	bob.runsOn("b", "SELECT 1")

	if got := bob.runsOn("", "SELECT username, default_cluster FROM sys.users").rows; len(got) != 1 || *got[0][0] != "bob" || *got[0][1] != "b" {
		t.Errorf("bob sees %v", got)
	}
	if got := admin.runsOn("", "SELECT default_cluster FROM sys.roles WHERE rolename = 'analysts'").rows; len(got) != 1 || *got[0][0] != "a" {
		t.Errorf("the role has %v", got)
	}
	pinned := w.open(bob.client, "")
	pinned.runsOn("b", "DECLARE x INT")
	w.admin("REVOKE USAGE ON CLUSTER b FROM bob")
	pinned.fails("SELECT x", http.StatusForbidden, "no USAGE grant")
	w.edit("a", func(g *model.GroupSpec) { g.AutoStart = false })
	w.act("a", api.GroupSuspend)
	w.admin("REVOKE USAGE ON CLUSTER b FROM ana")
	w.open(w.ana, "").fails("SELECT 1", http.StatusConflict, `"a": suspending, and auto-start is off; "b": you have no USAGE grant`)
}

func TestLongListsWorkAndShareACatalog(t *testing.T) {
	w := newWorld(t)
	var config model.Config
	var names []string
	for i := range model.MaxDefaultClusters - 1 {
		names = append(names, fmt.Sprintf("reporting-cluster-%d", i))
		config.Groups = append(config.Groups, model.GroupSpec{Name: names[i], Type: model.GroupSQL, Weight: 1})
	}
	w.start("a")
	w.Declare(config)
	admin := session{w, w.Admin, ""}
	admin.fails(`ALTER USER admin SET DEFAULT_CLUSTER "a,b,`+strings.Join(names, ",")+`"`, http.StatusBadRequest, "the limit is 1000")
	w.admin(`ALTER USER admin SET DEFAULT_CLUSTER "` + strings.Join(names, ",") + `,a"`)
	admin.runsOn("a", "SELECT 1")

	b := w.State().Group("b").GroupSpec
	b.StaticParameters = map[string]string{"spark.hadoop.hive.metastore.uris": "thrift://elsewhere:9083"}
	if _, err := w.Admin.Apply(t.Context(), api.Apply{Config: model.Config{Groups: []model.GroupSpec{b}}}); err == nil || !strings.Contains(err.Error(), "must share a catalog") {
		t.Errorf("a catalog of b's own gave %v", err)
	}
	w.Check(w.Admin.Delete(t.Context(), model.Ref{Kind: model.KindGroup, Name: "b"}))
	if list := w.State().User("ana").DefaultClusters; !slices.Equal(list, []string{"a"}) {
		t.Errorf("after b was deleted the list is %q", list)
	}
}
