package metrics_test

import (
	"net/http"
	"net/http/httptest"
	"os"
	"regexp"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/sparkyard/sparkyard/fsm"
	"github.com/sparkyard/sparkyard/fsm/fsmtest"
	"github.com/sparkyard/sparkyard/fsm/model"
	"github.com/sparkyard/sparkyard/scheduler/api"
	"github.com/sparkyard/sparkyard/scheduler/internal/front/apitest"
	"github.com/sparkyard/sparkyard/scheduler/internal/front/metrics"
	"github.com/sparkyard/sparkyard/scheduler/internal/leader"
	"github.com/sparkyard/sparkyard/scheduler/internal/node/protocol"
	"github.com/sparkyard/sparkyard/scheduler/internal/server/raftnode"
)

// start returns a server with the pool fast, and the group etl of 2 CU.
func start(t *testing.T) *apitest.Server {
	s := apitest.Start(t)
	s.Declare(model.Config{Groups: []model.GroupSpec{fsmtest.NewGroup("etl", 1, 2)}})
	s.Must(&fsm.Configure{Config: model.Config{Pools: []model.PoolSpec{{Name: "fast", Shapes: []model.PoolShape{
		{Role: model.RoleDriver, CU: 1, Max: 1}, {Role: model.RoleExecutor, CU: 1, Max: 1},
	}}}}})
	return s
}

func scrape(service *leader.Service, client *api.Client) (status int, text string) {
	request, response := httptest.NewRequest(http.MethodGet, "/metrics", nil), httptest.NewRecorder()
	request.Header.Set("Authorization", "Bearer "+client.Config().Token)
	metrics.Handler(service, func() raftnode.Stats { return raftnode.Stats{HasLeader: true, Term: 7, Servers: 3} }).ServeHTTP(response, request)
	return response.Code, response.Body.String()
}

// samples reads Sparkyard's own series, without the prefix of their names.
func samples(s *apitest.Server) map[string]float64 {
	_, text := scrape(s.Service, s.Admin)
	values := map[string]float64{}
	for _, match := range regexp.MustCompile(`(?m)^sparkyard_(.*) (\S+)$`).FindAllStringSubmatch(text, -1) {
		value, err := strconv.ParseFloat(match[2], 64)
		s.Check(err)
		values[match[1]] = value
	}
	return values
}

func TestAParentHasSeriesOfItsOwn(t *testing.T) {
	s := apitest.Start(t)
	s.Declare(model.Config{Groups: []model.GroupSpec{fsmtest.NewGroup("sales", 0, 0), fsmtest.NewChild("sales", "etl", 0, 0)}})
	s.Identity(s.Queue(s.Admin, api.ConfGroup, "etl", "spark.executor.instances", "1") + "-driver-1")
	got := samples(s)
	for name, want := range map[string]float64{
		`group_occupied_cu{engine="default",group="etl"}`:                          2,
		`group_occupied_cu{engine="default",group="sales"}`:                        0,
		`parent_group_occupied_cu{engine="default",group="sales"}`:                 2,
		`group_info{engine="default",group="etl",parent="sales",path="sales.etl"}`: 1,
	} {
		if got[name] != want {
			t.Errorf("%s is %v, want %v", name, got[name], want)
		}
	}
}

func TestFiguresFollowTheRunsAndTheirNumberDoesNot(t *testing.T) {
	s := start(t)
	before := len(samples(s))
	queue := func(name string) string {
		return s.Queue(s.Admin, api.ConfGroup, "etl", "spark.app.name", name, api.ConfLabelPrefix+"day", name)
	}
	failed := queue("monday")
	driver, _ := s.Launch(failed, "driver-1")
	s.Check(protocol.ReportExit(t.Context(), driver, model.Outcome{Kind: model.CauseOutOfMemory, Cause: "out of memory"}))
	s.Identity(queue("tuesday") + "-driver-1")
	queue("wednesday")
	s.Must(&fsm.Expire{Runs: []string{failed}})
	s.Elect()
	time.Sleep(time.Millisecond) // So that the queue has an age.

	got, etl := samples(s), `engine="default",group="etl"`
	for name, want := range map[string]float64{
		"group_min_cu{" + etl + "}": 1, "group_limit_cu{" + etl + "}": 2, "group_occupied_cu{" + etl + "}": 2,
		"group_remaining_cu{" + etl + "}": 0, "group_queued_cu{" + etl + "}": 2, "group_usage_ratio{" + etl + "}": 1,
		"group_runs{" + etl + `,state="queued"}`: 1, "group_runs{" + etl + `,state="initializing"}`: 1,
		"group_runs_ended_total{" + etl + `,state="failed"}`: 1, "group_waits_total{" + etl + `,phase="queue"}`: 2,
		`group_failures_total{cause="out_of_memory",` + etl + "}": 1, `group_failures_total{cause="lost",` + etl + "}": 0,
		`engine_workers{engine="default",state="usable"}`: 2, `engine_pending_cu{engine="default"}`: 0,
		`pool_starts_total{engine="default",pool="fast",start="warm"}`: 0, "invariant_violations": 0, "raft_term": 7,
	} {
		if value, ok := got[name]; !ok || value != want {
			t.Errorf("%s is %v (present: %t), want %v", name, value, ok, want)
		}
	}
	if age := got["group_queue_age_seconds{"+etl+"}"]; age <= 0 || len(got) != before {
		t.Errorf("the queue's age is %v, and there are %d series after %d", age, len(got), before)
	}
}

func TestAFollowerTellsOnlyOfItself(t *testing.T) {
	s := start(t)
	_, text := scrape(leader.New(s.Options), s.Admin)
	if !strings.Contains(text, "\nsparkyard_raft_servers 3\n") || !strings.Contains(text, "\nsparkyard_plugin_failed{") || strings.Contains(text, "etl") {
		t.Errorf("a follower gave:\n%s", text)
	}
}

func TestMetricsAreForAdminsAndMonitors(t *testing.T) {
	s := start(t)
	monitor, viewer := s.User("prometheus"), s.User("viewer", model.Grant{Privilege: model.PrivilegeView, Group: "etl"})
	s.Declare(model.Config{Users: []model.User{{Name: "prometheus", Monitor: true}}})
	for client, want := range map[*api.Client]int{monitor: http.StatusOK, viewer: http.StatusForbidden, viewer.WithToken(""): http.StatusUnauthorized} {
		if status, text := scrape(s.Service, client); status != want || strings.Contains(text, "etl") != (want == http.StatusOK) {
			t.Errorf("got %d, want %d, with %.100q", status, want, text)
		}
	}
	if _, err := monitor.Run(t.Context(), s.Queue(s.Admin)); api.Status(err) != http.StatusForbidden {
		t.Errorf("a monitor asked for a run: %v", err)
	}
}

func TestTheDashboardAndTheAlertsUseWhatIsServed(t *testing.T) {
	s := start(t)
	s.Declare(model.Config{Groups: []model.GroupSpec{{Name: "paid", Budget: model.Budget{CUHours: 10, Period: model.BudgetDay}}}})
	trouble(t, s)
	_, served := scrape(s.Service, s.Admin)
	selector, matcher := regexp.MustCompile(`(sparkyard_\w+)(\{[^}]*\})?`), regexp.MustCompile(`(\w+)=~?\\?"([^"\\]*)`)
	for _, file := range []string{"dashboard.json", "alerts.yml"} {
		content, err := os.ReadFile(file)
		s.Check(err)
		uses := selector.FindAllStringSubmatch(string(content), -1)
		if len(uses) == 0 {
			t.Errorf("%s uses no metric", file)
		}
		for _, use := range uses {
			series := strings.Join(regexp.MustCompile(`(?m)^`+use[1]+`\b.*`).FindAllString(served, -1), "\n")
			if series == "" {
				t.Errorf("%s uses %s, which is not served", file, use[1])
			}
			for _, label := range matcher.FindAllStringSubmatch(use[2], -1) {
				for value := range strings.SplitSeq(label[2], "|") {
					if strings.HasPrefix(value, "$") {
						value = ""
					}
					if label[1] != "job" && !strings.Contains(series, label[1]+`="`+value) {
						t.Errorf("%s selects %s by %s=%q, which it does not have", file, use[1], label[1], value)
					}
				}
			}
		}
	}
}
