package declare

import (
	"cmp"
	"slices"
	"strconv"
	"strings"

	"github.com/sparkyard/sparkyard/fsm/model"
	"github.com/sparkyard/sparkyard/jobspecs/duration"
	"github.com/sparkyard/sparkyard/scheduler/api"
)

func groupSettings(g *model.GroupSpec) settingList {
	return settingList{
		{read: func(*body) { *g = groupDefaults(g.Name) }},
		{write: func(*writer) { omitImplied(g) }},
		textSetting("engine", &g.Engine),
		textSetting("parent", &g.Parent),
		choiceSetting("type", &g.Type, model.GroupJob, model.GroupSQL, model.GroupML),
		withDefault(&g.Type, groupDefaults(g.Name).Type),
		numberSetting("quick_cu", &g.QuickCU, minQuickCU),
		numberSetting("min_cu", &g.MinCU, 0),
		numberSetting("max_cu", &g.MaxCU, 1),
		numberSetting("weight", &g.Weight, 1), withDefault(&g.Weight, 1),
		numberSetting("max_concurrency", &g.MaxConcurrency, 1),
		userLimitsSetting(&g.UserLimits),
		budgetSetting(&g.Budget),
		numberSetting("driver_cu", &g.Executors.DriverCU, 1),
		numberSetting("executor_cu", &g.Executors.ExecutorCU, 1),
		executorCountSetting(&g.Executors),
		flagSetting("auto_start", &g.AutoStart).shownAs(func(f *fields) { f.text("auto_start", strconv.FormatBool(g.AutoStart)) }).
			writtenAs(func(w *writer) {
				if !g.AutoStart {
					w.value("auto_start", false)
				}
			}),
		durationSetting("auto_suspend", &g.AutoSuspend).writtenAs(func(w *writer) {
			if g.AutoSuspend != 0 || groupDefaults(g.Name).AutoSuspend != 0 {
				w.value("auto_suspend", duration.Format(g.AutoSuspend))
			}
		}),
		durationSetting("max_run_time", &g.MaxRunTime),
		flagSetting("autotune", &g.Autotune),
		sqlOnly(g, durationSetting("session_timeout", &g.SessionTimeout)),
		sqlOnly(g, durationSetting("drain_timeout", &g.DrainTimeout)),
		sqlOnly(g, textSetting("isolation", (*string)(&g.Isolation))),
		sqlOnly(g, durationSetting("idle_timeout", &g.IdleTimeout)),
		textSetting("python", &g.Python),
		blockSetting("gpu", settingList{
			textSetting("device", &g.GPU.Device),
			numberSetting("driver", &g.GPU.Driver, 0),
			numberSetting("executor", &g.GPU.Executor, 0),
		}),
		packagesSetting(g),
		parametersSetting([]string{"parameters", "static_parameters"}, &g.Parameters, &g.StaticParameters),
		{read: func(b *body) { g.SecretVariables = b.set("secret_variables") }, show: func(f *fields) { f.list("secret_variables", g.SecretVariables) }},
		templateSetting(&g.Template),
		{complete: func(fail failFunc) { completeGroup(g, fail) }},
	}
}

// omitImplied clears what an export need not say, and what a block cannot say beside quick_cu.
func omitImplied(g *model.GroupSpec) {
	if g.QuickCU > 0 {
		g.MaxCU, g.Executors = 0, model.Executors{}
	}
	if g.Type == model.GroupJob {
		g.Type = ""
	}
	if g.Weight == 1 {
		g.Weight = 0
	}
}

// GroupSettings lists a group's settings, with those that it inherits marked as such.
func GroupSettings(group api.Group) []api.FieldChange {
	own := Settings(group.GroupSpec)
	if group.Effective == nil {
		return own
	}
	all := Settings(*group.Effective)
	for i, setting := range all {
		if !slices.Contains(own, setting) {
			all[i].New += " (inherited)"
		}
	}
	return all
}

// sqlOnly restricts a setting to sql groups.
func sqlOnly(g *model.GroupSpec, s setting) setting {
	return setting{
		show:  s.show,
		write: s.write,
		read: func(b *body) {
			if g.Type == model.GroupSQL {
				s.read(b)
			}
		},
		complete: func(fail failFunc) {
			if set := (settingList{s}).fields(); len(set) > 0 && g.Type != model.GroupSQL {
				fail(set[0].name, "%s is only for a sql group", set[0].name)
			}
			settingList{s}.complete(fail)
		},
	}
}

// executorCountSetting is either a fixed number of executors, or their minimum and maximum.
func executorCountSetting(e *model.Executors) setting {
	return setting{
		read: func(b *body) {
			b.exclude("quick_cu", "which sets it", "max_cu", "driver_cu", "executor_cu", "executors", "min_executors", "max_executors")
			b.exclude("executors", "which is a fixed number", "min_executors", "max_executors")
			e.Dynamic = b.has("min_executors") || b.has("max_executors")
			e.Min, e.Max = b.number("min_executors", 0, 0), max(b.number("max_executors", 0, 1), b.number("executors", 0, 1))
		},
		show: func(f *fields) {
			if e.Dynamic {
				f.text("min_executors", strconv.Itoa(e.Min))
				f.number("max_executors", e.Max)
			} else {
				f.number("executors", e.Max)
			}
		},
		complete: func(fail failFunc) {
			if e.Min != 0 && !e.Dynamic {
				fail("min_executors", "only dynamic executors have a minimum")
			}
		},
	}
}

// groupDefaults is what an empty block declares. A built-in group has defaults of its own.
func groupDefaults(name string) model.GroupSpec {
	for i, pattern := range model.BuiltInGroups("") {
		if engine, ok := strings.CutPrefix(name, pattern.Name); ok {
			return model.BuiltInGroups(engine)[i]
		}
	}
	return model.GroupSpec{Name: name, Type: model.GroupJob, Weight: 1, AutoStart: true}
}

// completeGroup derives the settings that depend on others, and checks that the sizes fit together.
func completeGroup(g *model.GroupSpec, fail failFunc) {
	if g.Type == model.GroupSQL {
		g.MaxConcurrency = cmp.Or(g.MaxConcurrency, model.DefaultSQLConcurrency)
		if g.Autotune {
			fail("autotune", "autotune is for recurring runs, which a sql group does not have")
		}
	}
	if g.QuickCU > 0 {
		// A stored group, and one from the command line, arrives with the derived values already set.
		quick := quickExecutors(g.QuickCU)
		g.MaxCU, g.Executors = cmp.Or(g.MaxCU, g.QuickCU), cmp.Or(g.Executors, quick)
		if g.MaxCU != g.QuickCU || g.Executors != quick {
			fail("quick_cu", "quick_cu sets max_cu and executors; leave out either it or them")
		}
	}
	if g.MaxCU > 0 && g.MinCU > g.MaxCU {
		fail("min_cu", "min_cu is %d, over the group's maximum of %d CU", g.MinCU, g.MaxCU)
	}
	e := g.Executors
	if e.Max > 0 && e.Min > e.Max {
		fail("min_executors", "min_executors is %d, over max_executors, %d", e.Min, e.Max)
	}
	executors := max(1, e.Min)
	if !e.Dynamic {
		executors = max(1, e.Max)
	}
	// A group that says nothing about executors may be meant for driver-only runs.
	if e.ExecutorCU == 0 && e.Min == 0 && e.Max == 0 {
		executors = 0
	}
	if driver, each := max(1, e.DriverCU), max(1, e.ExecutorCU); g.MaxCU > 0 && driver+executors*each > g.MaxCU {
		fail("max_cu", "max_cu is %d, but a run of the group's own size needs %d CU: %d for the driver and %d x %d for executors",
			g.MaxCU, driver+executors*each, driver, executors, each)
	}
}

const minQuickCU = 4

// quickExecutors fits a driver and as many executors as possible into cu.
func quickExecutors(cu int) model.Executors {
	size := 2
	switch {
	case cu >= 64:
		size = 8
	case cu >= 8:
		size = 4
	}
	return model.Executors{DriverCU: size, ExecutorCU: size, Dynamic: true, Min: 1, Max: cu/size - 1}
}
