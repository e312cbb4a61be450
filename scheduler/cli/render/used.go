package render

import (
	"cmp"
	"fmt"
	"io"
	"strings"
	"time"

	"github.com/sparkyard/sparkyard/fsm/model"
	"github.com/sparkyard/sparkyard/scheduler/api"
	"github.com/sparkyard/sparkyard/scheduler/internal/text"
)

// runUsed writes what a run used beside what it booked.
func runUsed(w io.Writer, run api.Run) error {
	if run.Used == nil {
		return nil
	}
	fmt.Fprint(w, "\nUsed, of what each task booked\n")
	t := text.NewTable(w, "", "PEAK MEMORY", "LIVE HEAP", "CORES", "CPU TIME", "NOTE")
	if run.DriverCU > 0 {
		t.Row(roleUseRow("driver", run.Used.Driver)...)
	}
	if run.ExecutorsStarted > 0 {
		t.Row(roleUseRow("executors", run.Used.Executors)...)
	}
	if work := run.Used.Spark; work != nil && work.Tasks > 0 {
		t.Next("Task time", fmt.Sprintf("%s, of %s that the executors had room for", millis(work.TaskMillis), millis(work.SlotMillis)))
		t.Field("Garbage collection", fmt.Sprintf("%s, %s of the task time", millis(work.GCMillis), text.Percent(work.GCMillis, work.TaskMillis)))
		t.Field("Data", readAndWritten(work.InputBytes, work.OutputBytes))
		t.Field("Shuffle", readAndWritten(work.ShuffleReadBytes, work.ShuffleWriteBytes))
		t.Field("Spill", text.Bytes(work.SpillBytes))
		if s := work.Skewed; s != nil {
			t.Field("Most skew", fmt.Sprintf("stage %d: longest task %s, median %s", s.ID, millis(s.LongestMillis), millis(s.MedianMillis)))
		}
	}
	return t.Flush()
}

func roleUseRow(name string, use *api.RoleUse) []any {
	if use == nil {
		return []any{name, "", "", "", "", "not measured"}
	}
	of := func(used, booked int) string {
		if used == 0 {
			return ""
		}
		return text.Bytes(int64(used)<<20) + " of " + text.Bytes(int64(booked)<<20)
	}
	var notes []string
	if use.OutOfMemory > 0 {
		notes = append(notes, fmt.Sprintf("%d ran out of memory", use.OutOfMemory))
	}
	if use.Unmeasured > 0 {
		notes = append(notes, fmt.Sprintf("%d not measured in full", use.Unmeasured))
	}
	return []any{
		name, of(use.PeakMemoryMB, use.Booked.MemoryMB), of(use.LiveHeapMB, use.Booked.HeapMB),
		fmt.Sprintf("%.1f of %d", use.Cores(), use.Booked.Cores), millis(use.CPUMillis), strings.Join(notes, "; "),
	}
}

func readAndWritten(read, written int64) string {
	return text.Bytes(read) + " read, " + text.Bytes(written) + " written"
}

func millis(n int64) string { return text.Duration(time.Duration(n) * time.Millisecond) }

// RunAdvice writes a paragraph for each finding.
func RunAdvice(w io.Writer, advice api.Advice) error {
	var paragraphs []string
	for _, f := range advice.Findings {
		title := strings.ReplaceAll(f.Rule, "_", " ")
		if f.Role != "" {
			title += " (" + string(f.Role) + ")"
		}
		lines := []string{title, f.Evidence, f.Remedy}
		if len(f.Flags) > 0 {
			lines = append(lines, strings.Join(f.Flags, " "))
		}
		paragraphs = append(paragraphs, strings.Join(lines, "\n  "))
	}
	if len(paragraphs) == 0 {
		paragraphs = []string{"No advice for " + advice.Run + "."}
	}
	if len(advice.Unknown) > 0 {
		paragraphs = append(paragraphs, strings.Join(advice.Unknown, "\n"))
	}
	_, err := fmt.Fprintln(w, strings.Join(paragraphs, "\n\n"))
	return err
}

// shownPipelines is how many pipelines a table of waste lists.
const shownPipelines = 10

// waste writes the rankings of a report of usage.
func waste(w io.Writer, ranks api.Waste) error {
	figures := []string{"RUNS", "CU-SECONDS", "UNUSED", "SHARE"}
	cells := func(row api.WasteRow) []any {
		return []any{row.Runs, fmt.Sprintf("%.0f", row.CUSeconds), fmt.Sprintf("%.0f", row.UnusedCUSeconds),
			text.Percent(int64(1000*row.UnusedCUSeconds), int64(1000*row.CUSeconds))}
	}
	return cmp.Or(
		text.Section(w, "Waste by group, in the finished runs that are still kept", ranks.Groups, append([]string{"GROUP"}, figures...),
			func(row api.WasteRow) []any { return append([]any{row.Group}, cells(row)...) }),
		text.Section(w, "Waste by pipeline", ranks.Pipelines[:min(len(ranks.Pipelines), shownPipelines)], append([]string{"PIPELINE", "LATEST"}, figures...),
			func(row api.WasteRow) []any {
				return append([]any{pipelineName(row.Pipeline), row.LatestRun}, cells(row)...)
			}),
	)
}

func pipelineName(p model.Pipeline) string {
	if p.Application != "" {
		return "application " + p.Application
	}
	return fmt.Sprintf("%s (%s in %s)", p.Name, p.Owner, p.Group)
}
