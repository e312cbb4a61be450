package render_test

import (
	"strings"
	"testing"
	"time"

	"github.com/sparkyard/sparkyard/fsm/model"
	"github.com/sparkyard/sparkyard/scheduler/api"
	"github.com/sparkyard/sparkyard/scheduler/cli/render"
)

func TestTookAndAttemptsCoverTheWholeRun(t *testing.T) {
	at := time.Date(2030, 1, 7, 12, 0, 0, 0, time.UTC)
	run := api.Run{
		State: model.RunSucceeded, Started: 3, Restarts: api.Restarts{Excused: 1},
		FirstAdmittedAt: at, AdmittedAt: at.Add(40 * time.Second), EndedAt: at.Add(50 * time.Second),
	}
	for want, retry := range map[string]model.Retry{
		"2 of 2; 1 ended by a drain": {MaxAttempts: 2}, "3 of unlimited": {Unlimited: true}, "3, until 5 fail within 1h": {MaxAttempts: 5, Window: time.Hour},
	} {
		var status, list strings.Builder
		run.Retry = retry
		must(t, render.RunStatus(&status, run))
		must(t, render.RunList(&list, []api.Run{run}))
		says(t, status.String(), "Attempts "+want, "Took 50s")
		says(t, list.String(), "TOOK ATTEMPTS", "50s 3")
	}
}
