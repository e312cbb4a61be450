package declare

import (
	"fmt"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/hashicorp/hcl/v2"

	"github.com/sparkyard/sparkyard/fsm/model"
)

func poolSettings(p *model.PoolSpec) settingList {
	return settingList{
		textSetting("engine", &p.Engine),
		{read: func(b *body) { readShapes(b, p) }, show: func(f *fields) {
			for _, s := range p.Shapes {
				f.text(fmt.Sprintf("shape[%s of %d CU]", s.Role, s.CU), fmt.Sprintf("min %d, max %d", s.Min, s.Max))
			}
		}, write: func(w *writer) { w.shapes(p.Shapes) }},
		durationSetting("idle_timeout", &p.IdleTimeout),
		flagSetting("reuse", &p.Reuse),
		textSetting("time_zone", &p.Schedule.TimeZone),
		{read: func(b *body) { readWindows(b, p) }, show: func(f *fields) {
			for i, w := range p.Schedule.Windows {
				f.text(fmt.Sprintf("window[%d]", i), WindowText(w))
			}
		}, write: func(w *writer) { w.windows(p.Schedule.Windows) }},
		{complete: func(failFunc) { openDaily(p.Schedule.Windows) }},
		templateSetting(&p.Template),
	}
}

// openDaily gives the whole week to each window that omits its days.
func openDaily(windows []model.Window) {
	for i := range windows {
		if windows[i].Days == nil {
			windows[i].Days = slices.Clone(week)
		}
	}
}

func readShapes(b *body, p *model.PoolSpec) {
	b.repeated("shape", func(b *body) {
		b.require("role", "cu", "max")
		p.Shapes = append(p.Shapes, model.PoolShape{
			Role: choice(b, "role", model.RoleExecutor, model.RoleDriver, model.RoleExecutor),
			CU:   b.number("cu", 1, 1), Min: b.number("min", 1, 0), Max: b.number("max", 1, 1),
		})
	})
}

func readWindows(b *body, p *model.PoolSpec) {
	windows := b.repeated("window", func(b *body) {
		b.require("start", "stop")
		p.Schedule.Windows = append(p.Schedule.Windows, model.Window{Days: readDays(b), Start: readClock(b, "start"), Stop: readClock(b, "stop")})
	})
	if windows > 0 && !b.has("time_zone") {
		b.fail("time_zone", `a pool with windows needs time_zone, such as "Europe/Berlin" or "UTC"`)
	}
}

var week = []time.Weekday{time.Monday, time.Tuesday, time.Wednesday, time.Thursday, time.Friday, time.Saturday, time.Sunday}

// readDays takes a day's English name, or its first three letters or more.
func readDays(b *body) []time.Weekday {
	named := map[time.Weekday]bool{}
	b.each("days", func(item string, at hcl.Range) {
		i := slices.IndexFunc(week, func(day time.Weekday) bool {
			return len(item) >= 3 && strings.HasPrefix(strings.ToLower(day.String()), strings.ToLower(item))
		})
		if i < 0 {
			b.file.fail(at, `%.40q is not a day; write each like "mon" or "Monday"`, item)
			return
		}
		named[week[i]] = true
	})
	if !b.has("days") {
		return nil
	}
	return slices.DeleteFunc(slices.Clone(week), func(day time.Weekday) bool { return !named[day] })
}

// readClock reads a time of day as minutes after midnight.
func readClock(b *body, name string) int {
	text := b.text(name, "0:00")
	if text == "24:00" && name == "stop" {
		return 0
	}
	clock, err := time.Parse("15:04", text)
	if err != nil {
		b.fail(name, `%s must be a time on the 24-hour clock, such as "07:30" or "22:00"`, name)
	}
	return clock.Hour()*60 + clock.Minute()
}

// WindowText gives a window as in "Mon Tue 08:00-18:30".
func WindowText(w model.Window) string {
	var words []string
	for _, day := range w.Days {
		words = append(words, day.String()[:3])
	}
	return fmt.Sprintf("%s %02d:%02d-%02d:%02d", strings.Join(words, " "), w.Start/60, w.Start%60, w.Stop/60, w.Stop%60)
}

func poolQuotaSetting(quota *model.PoolQuota) setting {
	read := func(b *body) {
		b.require("max_slots")
		*quota = model.PoolQuota{MaxSlots: b.number("max_slots", 0, 1), DriverCU: readSizes(b, "driver_cu"), ExecutorCU: readSizes(b, "executor_cu")}
		if !b.has("driver_cu") && !b.has("executor_cu") {
			b.fail("driver_cu", "pool_quota needs the sizes that it allows, such as driver_cu = [1] and executor_cu = [1, 2]")
		}
	}
	write := func(w *writer) {
		if quota.MaxSlots > 0 {
			w.value("max_slots", quota.MaxSlots)
			w.numbers("driver_cu", quota.DriverCU)
			w.numbers("executor_cu", quota.ExecutorCU)
		}
	}
	return setting{read: func(b *body) { b.single("pool_quota", read) }, write: func(w *writer) { w.block("pool_quota", write) }, show: func(f *fields) {
		if quota.MaxSlots > 0 {
			f.text("pool_quota", fmt.Sprintf("%d slots, drivers of %v CU, executors of %v CU", quota.MaxSlots, quota.DriverCU, quota.ExecutorCU))
		}
	}}
}

func readSizes(b *body, name string) (sizes []int) {
	b.each(name, func(item string, at hcl.Range) {
		cu, err := strconv.Atoi(item)
		if err != nil || cu < 1 {
			b.file.fail(at, "each of %s must be a whole number of CUs", name)
		}
		sizes = append(sizes, cu)
	})
	slices.Sort(sizes)
	return slices.Compact(sizes)
}

func (w *writer) shapes(shapes []model.PoolShape) {
	for _, s := range shapes {
		w.block("shape", func(w *writer) {
			w.value("role", s.Role)
			w.value("cu", s.CU)
			w.value("min", s.Min)
			w.value("max", s.Max)
		})
	}
}

func (w *writer) windows(windows []model.Window) {
	for _, window := range windows {
		w.block("window", func(w *writer) {
			var days []string
			for _, day := range window.Days {
				days = append(days, day.String()[:3])
			}
			w.list("days", days)
			w.value("start", fmt.Sprintf("%02d:%02d", window.Start/60, window.Start%60))
			w.value("stop", fmt.Sprintf("%02d:%02d", window.Stop/60, window.Stop%60))
		})
	}
}
