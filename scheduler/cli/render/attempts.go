package render

import (
	"fmt"
	"strconv"
	"time"

	"github.com/sparkyard/sparkyard/fsm/model"
	"github.com/sparkyard/sparkyard/jobspecs/duration"
	"github.com/sparkyard/sparkyard/scheduler/api"
	"github.com/sparkyard/sparkyard/scheduler/internal/text"
)

// took is the time from a run's first admission to its end, or until now. It includes the waits between attempts.
func took(run api.Run) string {
	first := run.FirstAdmittedAt
	if first.IsZero() && run.State != model.RunQueued {
		first = run.AdmittedAt
	}
	switch {
	case first.IsZero():
		return ""
	case run.EndedAt.IsZero():
		return text.Duration(max(0, time.Since(first)))
	}
	return text.Duration(run.EndedAt.Sub(first))
}

// attemptsText says how many attempts a run with retries has had, and what would end it.
func attemptsText(run api.Run) string {
	said := strconv.Itoa(run.Started)
	switch retry := run.Retry; {
	case retry.Unlimited:
		said += " of unlimited"
	case retry.Supervised():
		said += fmt.Sprintf(", until %d fail within %s", retry.MaxAttempts, duration.Format(retry.Window))
	default:
		said = fmt.Sprintf("%d of %d", run.Started-run.Restarts.Excused, retry.MaxAttempts)
	}
	if excused := run.Restarts.Excused; excused > 0 {
		said += fmt.Sprintf("; %d ended by a drain or preemption, and not counted", excused)
	}
	return said
}
