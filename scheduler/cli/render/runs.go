package render

import (
	"cmp"
	"fmt"
	"io"

	"github.com/sparkyard/sparkyard/fsm/model"
	"github.com/sparkyard/sparkyard/scheduler/api"
	"github.com/sparkyard/sparkyard/scheduler/internal/text"
)

func RunList(w io.Writer, runs []api.Run) error {
	table := text.NewTable(w, "ID", "NAME", "OWNER", "GROUP", "STATE", "CU", "SUBMITTED", "TOOK", "ATTEMPTS", "CAUSE")
	for _, run := range runs {
		if run.Held && run.State == model.RunQueued {
			run.Cause = "held since a restore"
		}
		table.Row(run.ID, shorten(run.Name, 40), run.Owner, run.Group, run.State, run.BookedCU, run.SubmittedAt, took(run), run.Started, shorten(run.Cause, 60))
	}
	return table.Flush()
}

func shorten(text string, width int) string {
	if runes := []rune(text); len(runes) > width {
		return string(runes[:width-3]) + "..."
	}
	return text
}

// RunCancelled says what state a cancellation left a run in.
func RunCancelled(w io.Writer, run api.Run) error {
	format := "%s %s\n"
	if run.State == model.RunSucceeded || run.State == model.RunFailed {
		format = "%s had already %s\n"
	}
	_, err := fmt.Fprintf(w, format, run.ID, run.State)
	return err
}

// RunReleased says that a held run may start.
func RunReleased(w io.Writer, run api.Run) error {
	_, err := fmt.Fprintf(w, "%s is released, and %s\n", run.ID, run.State)
	return err
}

// RunExplanation writes why a run waits.
func RunExplanation(w io.Writer, e api.Explanation) error {
	fields := text.NewTable(w)
	fields.Field("Run", e.Run)
	fields.Field("State", e.State)
	if e.Position > 0 {
		fields.Field("Place in queue", fmt.Sprintf("%d of %d", e.Position, e.QueueLength))
	}
	fields.Field("Rule", e.Rule)
	fields.Field("Reason", e.Reason)
	fields.Field("Nomad says", e.Nomad)
	fields.Field("Likely start", e.Estimate)
	fields.Field("Judging by", e.Basis)
	if err := fields.Flush(); err != nil {
		return err
	}
	return text.Section(w, "Capacity is held by", e.Holders, []string{"RUN", "OWNER", "GROUP", "CU"}, func(h api.Holder) []any {
		return []any{h.Run, h.Owner, cmp.Or(h.Group, "(another)"), h.CU}
	})
}
