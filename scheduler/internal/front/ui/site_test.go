//go:build e2e

package ui_test

import (
	"net/http"
	"net/http/httptest"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/sparkyard/sparkyard/e2e/browser"
	"github.com/sparkyard/sparkyard/fsm/fsmtest"
	"github.com/sparkyard/sparkyard/fsm/model"
	"github.com/sparkyard/sparkyard/scheduler/api"
	"github.com/sparkyard/sparkyard/scheduler/internal/front/apitest"
	"github.com/sparkyard/sparkyard/scheduler/internal/front/ui"
)

// markup is users' text that must stay text.
const markup = "<script>alert(1)</script>"

// TestPages shares one browser. Each site has a port, and so storage, of its own.
func TestPages(t *testing.T) {
	b := browser.Start(t)
	for name, test := range map[string]func(*site){
		"signing in and out":         signingIn,
		"engines and groups":         enginesAndGroups,
		"the tree of groups":         groupTree,
		"suspension and maintenance": suspensionAndMaintenance,
		"plots and budgets":          plotsAndBudgets,
		"a user with usage alone":    usageAlone,
		"the queue by keyboard":      queueByKeyboard,
		"the focus on a slow page":   focusOnASlowPage,
		"filters and pages":          filtersAndPages,
		"a run from start to end":    aRun,
		"a long log":                 aLongLog,
		"a log for a terminal":       aLogForATerminal,
		"logs follow the run":        logsFollowTheRun,
		"cancelling":                 cancelling,
		"offers of Spark's UI":       offersOfSparkUI,
		"used and booked":            usedAndBooked,
		"pools":                      pools,
		"workers and servers":        workersAndServers,
		"empty and error states":     emptyAndError,
		"the queries":                queriesPage,
		"the SQL console":            sqlOutcomes,
		"the SQL session":            sqlSession,
		"the SQL download":           sqlDownload,
		"a page of users' code":      usersPage,
	} {
		t.Run(name, func(t *testing.T) { test(newSite(t, b)) })
	}
}

// site is the web UI on the real API, with the group etl of 2 to 4 CU. The test plays the tasks.
type site struct {
	*apitest.Server
	*browser.Tab
	t       *testing.T
	browser *browser.Browser
	mux     *http.ServeMux
	url     string
	// down makes the API answer as a server with no leader does.
	down atomic.Bool
}

func newSite(t *testing.T, b *browser.Browser) *site {
	s := &site{Server: apitest.Start(t), t: t, browser: b, mux: http.NewServeMux()}
	s.Declare(model.Config{Groups: []model.GroupSpec{fsmtest.NewGroup("etl", 2, 4)}})
	ui.Mount(s.mux)
	s.mux.HandleFunc("/", func(w http.ResponseWriter, r *http.Request) {
		if s.down.Load() {
			http.Error(w, `{"error": "the servers have no leader"}`, http.StatusServiceUnavailable)
			return
		}
		s.HTTP.Config.Handler.ServeHTTP(w, r)
	})
	web := httptest.NewUnstartedServer(s.mux)
	web.EnableHTTP2 = true
	web.StartTLS()
	t.Cleanup(func() { web.CloseClientConnections(); web.Close() })
	s.url = web.URL
	s.Tab = b.Open(t, s.url)
	t.Cleanup(func() {
		for _, problem := range s.Problems() {
			// The API's refusals are for the pages to show.
			if !strings.HasPrefix(problem, "Failed to load resource") || !strings.Contains(problem, "/v1/") {
				t.Error(problem)
			}
		}
	})
	return s
}

func (s *site) enterToken(token string) {
	s.t.Helper()
	s.Tab.Await(`document.activeElement.name === "token"`)
	s.Eval(`document.activeElement.select()`)
	s.Type(token)
	s.Press("Enter")
}

func (s *site) signIn(client *api.Client, route string) {
	s.t.Helper()
	s.enterToken(client.Config().Token)
	s.Shows("Sign out")
	s.visit(route)
}

func (s *site) visit(route string) { s.Go(s.url + "/#/" + route) }

func (s *site) queue(name string, conf ...string) string {
	return s.Queue(s.Admin, append([]string{api.ConfGroup, "etl", "spark.app.name", name, "spark.executor.instances", "1"}, conf...)...)
}

func (s *site) lacks(text string) {
	s.t.Helper()
	s.Tab.Await(`!document.body.innerText.includes("` + text + `")`)
}

// tabTo presses Tab until the focus is on an element whose text, or label, starts so.
func (s *site) tabTo(text string) {
	s.t.Helper()
	for range 40 {
		if s.Press("Tab"); strings.HasPrefix(s.focus(), text) {
			return
		}
	}
	s.t.Fatalf("Tab does not reach %q", text)
}

func (s *site) focus() string {
	return s.Eval(`((e) => e.ariaLabel ?? (e.labels?.[0] ?? e).innerText)(document.activeElement)`)
}
