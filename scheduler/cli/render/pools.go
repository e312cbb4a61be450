package render

import (
	"fmt"
	"io"
	"strconv"

	"github.com/sparkyard/sparkyard/fsm/model"
	"github.com/sparkyard/sparkyard/scheduler/api"
	"github.com/sparkyard/sparkyard/scheduler/internal/declare"
	"github.com/sparkyard/sparkyard/scheduler/internal/text"
)

func Pools(w io.Writer, pools []api.Pool) error {
	t := text.NewTable(w, "NAME", "ENGINE", "STATE", "WARM", "RESERVED CU", "BUSY CU", "ACTIVE RUNS", "QUEUED RUNS")
	for _, p := range pools {
		t.Row(p.Name, p.Engine, p.State, p.Warm, p.ReservedCU, p.BusyCU, p.ActiveRuns, p.QueuedRuns)
	}
	return t.Flush()
}

// PoolStatus writes a pool's state and then its slots.
func PoolStatus(w io.Writer, p api.Pool) error {
	t := text.NewTable(w)
	t.Field("Name", p.Name)
	t.Field("State", p.State)
	t.Field("Reason", p.Reason)
	t.Field("Since", p.Since)
	t.Field("Waiting", p.Waiting)
	t.Field("Engine", p.Engine)
	t.Field("Owner", p.Owner)
	t.Field("Spark", model.SparkLabel(p.Runtime))
	t.Field("Size", fmt.Sprintf("%d CU; %d reserved now, %d in use", p.SizeCU(), p.ReservedCU, p.BusyCU))
	t.Field("Runs", fmt.Sprintf("%d queued, %d active", p.QueuedRuns, p.ActiveRuns))
	t.Field("Idle usage", fmt.Sprintf("%.2f CU-hours", p.IdleCUSeconds/3600))
	if p.Reuse {
		t.Field("Reuse", "slots were reused "+model.Plural(p.Reused, "time"))
	}
	if p.IdleTimeout > 0 {
		t.Field("Idle timeout", p.IdleTimeout)
	}
	for _, window := range p.Schedule.Windows {
		t.Field("Window", declare.WindowText(window)+" "+p.Schedule.TimeZone)
	}
	t.Field("Next start", p.NextStart)
	t.Field("Next stop", p.NextStop)
	if err := t.Flush(); err != nil {
		return err
	}
	header := []string{"ROLE", "CU", "MIN", "MAX", "WARM", "WARMING", "BUSY", "SPARE", "UNPLACED", "MEMORY"}
	err := text.Section(w, "Slots", p.Slots, header, func(s api.PoolSlots) []any {
		memory := ""
		if s.MemoryMB > 0 {
			memory = text.Bytes(int64(s.MemoryMB) << 20)
		}
		warm := strconv.Itoa(s.Warm)
		if s.Used > 0 {
			warm += fmt.Sprintf(" (%d used)", s.Used)
		}
		return []any{s.Role, s.CU, s.Min, s.Max, warm, s.Warming, s.Busy, s.Spare, s.Unplaced, memory}
	})
	if err != nil {
		return err
	}
	return text.Section(w, "Retired slots", p.Retired, []string{"TIME", "ROLE", "RUNS", "REASON"}, func(r model.Retirement) []any {
		return []any{r.At, r.Role, r.Runs, r.Reason}
	})
}

// PoolState writes the state that a start, a stop or a deletion left a pool in.
func PoolState(w io.Writer, p api.Pool) error {
	message := fmt.Sprintf("Pool %s is %s.", text.Clean(p.Name), p.State)
	switch runs := p.ActiveRuns + p.QueuedRuns; {
	case p.State == model.PoolCreating:
		message += fmt.Sprintf(" `sparkyard pool status %s` shows its slots warming up.", text.Clean(p.Name))
	case p.State.Draining() && runs > 0:
		message += fmt.Sprintf(" Its runs (%d) finish first.", runs)
	}
	_, err := fmt.Fprintln(w, message)
	return err
}

func Applications(w io.Writer, applications []model.Application) error {
	t := text.NewTable(w, "NAME", "OWNER", "GROUP", "POOL", "FILE", "PARAMETERS")
	for _, a := range applications {
		t.Row(a.Name, a.Owner, a.Group, a.Pool, a.Main.URI, len(a.Parameters))
	}
	return t.Flush()
}
