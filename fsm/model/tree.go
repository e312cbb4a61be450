package model

import (
	"cmp"
	"maps"
	"slices"
	"strings"
	"time"
)

// MaxGroupDepth bounds the levels of an engine's tree of groups.
const MaxGroupDepth = 16

// ShortName is the group's part of its path. A child's is what follows the last dot in its name, so that two parents
// can each have a child that is called etl, as sales.etl and finance.etl.
func (g *GroupSpec) ShortName() string {
	if g.Parent == "" {
		return g.Name
	}
	return g.Name[strings.LastIndexByte(g.Name, '.')+1:]
}

// Under returns the group with what it inherits from an ancestor. Of two limits the tighter holds, and of two defaults
// the group's own. MinCU, Weight, MaxConcurrency and Budget are not inherited: an ancestor's apply to its groups together.
func (g GroupSpec) Under(ancestor *GroupSpec) GroupSpec {
	g.MaxCU, g.MaxRunTime = Tighter(g.MaxCU, ancestor.MaxCU), Tighter(g.MaxRunTime, ancestor.MaxRunTime)
	g.UserLimits = g.UserLimits.Under(ancestor.UserLimits)

	own, inherited := &g.Executors, ancestor.Executors
	own.DriverCU, own.ExecutorCU = cmp.Or(own.DriverCU, inherited.DriverCU), cmp.Or(own.ExecutorCU, inherited.ExecutorCU)
	if !own.Dynamic && own.Max == 0 {
		own.Dynamic, own.Min, own.Max = inherited.Dynamic, inherited.Min, inherited.Max
	}

	// A parameter overrides a static one of the same name, which an ancestor's must not do to the group's.
	g.Parameters = underParameters(g.Parameters, ancestor.Parameters, g.StaticParameters)
	g.StaticParameters = underParameters(g.StaticParameters, ancestor.StaticParameters, nil)
	g.Python = cmp.Or(g.Python, ancestor.Python)
	g.Autotune = g.Autotune || ancestor.Autotune && g.Type != GroupSQL
	// The group's own come first, so that they win over an ancestor's item or package of the same name.
	g.SecretVariables = slices.Concat(g.SecretVariables, ancestor.SecretVariables)
	g.Packages = slices.Concat(g.Packages, ancestor.Packages)
	return g
}

// Tighter is the lower of two limits, where zero is none.
func Tighter[T int | time.Duration](a, b T) T {
	if a == 0 || b == 0 {
		return max(a, b)
	}
	return min(a, b)
}

func underParameters(own, inherited, except map[string]string) map[string]string {
	if len(inherited) == 0 {
		return own
	}
	merged := maps.Clone(inherited)
	for key := range except {
		delete(merged, key)
	}
	maps.Copy(merged, own)
	return merged
}

// ClearPresent zeroes what a ledger counts of present runs and tasks, and keeps its totals of the past.
func (l *Ledger) ClearPresent() {
	l.BookedCU, l.FirmCU, l.PooledCU, l.QueuedCU, l.LeastCU, l.LeastFirmCU = 0, 0, 0, 0, 0, 0
	l.Runs.Queued, l.Runs.Initializing, l.Runs.Running = 0, 0, 0
}

// AddPresent counts another ledger's present runs and tasks.
func (l *Ledger) AddPresent(other *Ledger) {
	l.BookedCU += other.BookedCU
	l.FirmCU += other.FirmCU
	l.PooledCU += other.PooledCU
	l.QueuedCU += other.QueuedCU
	l.Runs.Queued += other.Runs.Queued
	l.Runs.Initializing += other.Runs.Initializing
	l.Runs.Running += other.Runs.Running
}
