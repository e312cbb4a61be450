package metrics_test

import (
	"fmt"
	"strings"
	"testing"

	"github.com/sparkyard/sparkyard/fsm/model"
	"github.com/sparkyard/sparkyard/scheduler/api"
	"github.com/sparkyard/sparkyard/scheduler/internal/front/apitest"
	"github.com/sparkyard/sparkyard/scheduler/internal/node/protocol"
)

var crash = model.Outcome{Kind: model.CauseExit, Cause: "exit code 1", ExitCode: new(1)}

// attempts submits a run with no executors, and ends an attempt of it with each outcome.
func attempts(t *testing.T, s *apitest.Server, outcomes []model.Outcome, conf ...string) string {
	t.Helper()
	id := s.Queue(s.Admin, append(conf, api.ConfDriverOnly, "true", api.ConfRetryBackoff, "0")...)
	for i, outcome := range outcomes {
		driver, _ := s.Launch(id, model.TaskName(model.RoleDriver, i+1))
		s.Check(protocol.ReportExit(t.Context(), driver, outcome))
	}
	return id
}

// giveUp makes a supervised run in the group etl that fails for good.
func giveUp(t *testing.T, s *apitest.Server, name string) string {
	t.Helper()
	return attempts(t, s, []model.Outcome{crash, crash}, api.ConfGroup, "etl", "spark.app.name", name, api.ConfMaxAttempts, "2", api.ConfFailureWindow, "1h")
}

// trouble makes a failed application, a supervised run that has failed, and one in a crash loop.
func trouble(t *testing.T, s *apitest.Server) (failed, looping string) {
	t.Helper()
	s.Declare(model.Config{Applications: []model.Application{{Name: "revenue", Group: "etl"}}})
	attempts(t, s, []model.Outcome{crash}, api.ConfApplication, "revenue")
	return giveUp(t, s, "orders"),
		attempts(t, s, []model.Outcome{crash, crash, crash}, api.ConfGroup, "etl", "spark.app.name", "\"clicks\"\n", api.ConfMaxAttempts, "unlimited")
}

func TestRunsInTroubleAreNamedUntilTheyAreDealtWith(t *testing.T) {
	s := start(t)
	failed, looping := trouble(t, s)
	application := `application_failed{application="revenue",group="etl"}`
	series := []string{
		application,
		`supervised_run_failed_timestamp_seconds{application="",cause="exit",group="etl",name="orders",run="` + failed + `"}`,
		`run_crash_loop_failures{application="",group="etl",name="\"clicks\"",run="` + looping + `"}`,
	}
	s.Elect()
	got := samples(s)
	for _, name := range series {
		if got[name] == 0 {
			t.Errorf("%s is not set", name)
		}
	}

	_, err := s.Admin.CancelRun(t.Context(), looping)
	s.Check(err)
	attempts(t, s, []model.Outcome{{}}, api.ConfApplication, "revenue")
	_, err = s.Admin.Submit(t.Context(), api.Submission{Rerun: failed})
	s.Check(err)
	got = samples(s)
	for _, name := range series {
		if value, served := got[name]; value != 0 || served != (name == application) {
			t.Errorf("%s is still %v", name, value)
		}
	}
}

func TestAGroupHasTenRunsNamedAtMost(t *testing.T) {
	s := start(t)
	for i := range 12 {
		giveUp(t, s, fmt.Sprint("stream ", i))
	}
	got, named := samples(s), 0
	for name := range got {
		if strings.Contains(name, `run="`) {
			named++
		}
	}
	if total := got[`group_failed_supervised_runs{group="etl"}`]; named != 10 || total != 12 {
		t.Errorf("%d runs are named and %v counted", named, total)
	}
}
