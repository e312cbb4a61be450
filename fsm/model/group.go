package model

import (
	"maps"
	"time"
)

// GroupType says what kind of work a group takes.
type GroupType string

const (
	GroupJob GroupType = "job"
	GroupSQL GroupType = "sql"
	GroupML  GroupType = "ml"
)

// GroupState says whether a group admits runs.
type GroupState string

// The states of a group. A suspending group admits nothing, lets its runs finish
// and is then suspended. A restarting group does the same and then runs again,
// with its static parameters applied.
const (
	GroupRunning    GroupState = "running"
	GroupSuspending GroupState = "suspending"
	GroupSuspended  GroupState = "suspended"
	GroupRestarting GroupState = "restarting"
)

// DefaultSQLConcurrency is the max_concurrency of a sql group that sets none.
const DefaultSQLConcurrency = 5

// Isolation says who shares a Spark server in a sql group. The zero value means all of its users.
type Isolation string

// IsolationUser gives each user a server of their own.
const IsolationUser Isolation = "user"

// GroupSpec is the part of a group that operators write.
type GroupSpec struct {
	Name   string    `json:"name"`
	Engine string    `json:"engine"`
	Type   GroupType `json:"type"`
	// Parent is the group above this one, or empty at the top of the engine's tree.
	Parent string `json:"parent,omitempty" since:"2"`
	MinCU  int    `json:"min_cu"`
	// MaxCU is the group's maximum. Zero means the engine's ceiling.
	MaxCU  int `json:"max_cu"`
	Weight int `json:"weight"`
	// MaxConcurrency bounds admitted runs, or in a sql group running statements.
	// Zero means no bound.
	MaxConcurrency int `json:"max_concurrency"`
	// UserLimits bound each user in the group, and Budget the group's CU-hours.
	UserLimits UserLimits `json:"per_user,omitzero" since:"2"`
	Budget     Budget     `json:"budget,omitzero" since:"2"`
	// QuickCU records that MaxCU and Executors were derived from it.
	QuickCU   int       `json:"quick_cu,omitempty"`
	Executors Executors `json:"executors,omitzero"`

	AutoStart bool `json:"auto_start"`
	// AutoSuspend is the idle time after which the group suspends; zero is never.
	AutoSuspend time.Duration `json:"auto_suspend,omitempty"`
	// MaxRunTime is the longest that a run of the group may take; zero is no limit.
	MaxRunTime time.Duration `json:"max_run_time,omitempty"`
	// Autotune sizes each of the group's runs from its own earlier runs, unless the run's settings say otherwise.
	Autotune bool `json:"autotune,omitempty" since:"2"`
	// SessionTimeout is how long a sql group keeps an idle session that is pinned to it, and
	// DrainTimeout how long such sessions hold up a suspension or restart. Zero is the default.
	SessionTimeout time.Duration `json:"session_timeout,omitempty"`
	DrainTimeout   time.Duration `json:"drain_timeout,omitempty"`
	Isolation      Isolation     `json:"isolation,omitempty" since:"2"`
	// IdleTimeout is how long a user's own server runs without a statement. Zero is the default.
	IdleTimeout time.Duration `json:"idle_timeout,omitempty" since:"2"`

	Packages []Package `json:"packages,omitempty"`
	// Parameters are Spark settings that apply from the next run or statement.
	// StaticParameters apply from the group's next start. Secret values in both
	// are stored sealed.
	Parameters       map[string]string `json:"parameters,omitempty"`
	StaticParameters map[string]string `json:"static_parameters,omitempty"`
	// SecretVariables are paths of Nomad Variables whose items become Spark settings.
	SecretVariables []string `json:"secret_variables,omitempty"`
	// Python is the interpreter of the group's runs: a path on the workers, or
	// one inside an archive package.
	Python   string   `json:"python,omitempty"`
	GPU      GPU      `json:"gpu,omitzero"`
	Template Template `json:"template,omitzero"`
}

// Executors are the sizes and counts of a run that sets none. Zero means unset.
type Executors struct {
	DriverCU   int `json:"driver_cu,omitempty"`
	ExecutorCU int `json:"executor_cu,omitempty"`
	// Dynamic runs keep between Min and Max executors; others keep Max.
	Dynamic bool `json:"dynamic,omitempty"`
	Min     int  `json:"min,omitempty"`
	Max     int  `json:"max,omitempty"`
}

// GPU asks Nomad for devices. Driver and Executor are counts for each task.
type GPU struct {
	Device   string `json:"device,omitempty"`
	Driver   int    `json:"driver,omitempty"`
	Executor int    `json:"executor,omitempty"`
}

// PackageKind says how a dependency reaches Spark.
type PackageKind string

const (
	PackageJar     PackageKind = "jar"
	PackagePython  PackageKind = "python"
	PackageArchive PackageKind = "archive"
	PackageMaven   PackageKind = "maven"
)

// Package is a dependency of all of a group's runs. A Maven package holds its
// coordinates in URI.
type Package struct {
	Kind PackageKind `json:"kind"`
	Resource
}

// Group is a share of an engine.
type Group struct {
	GroupSpec
	State GroupState `json:"state"`
	// Maintenance marks a suspension that only an admin's start ends.
	Maintenance bool `json:"maintenance,omitempty" since:"2"`
	// AppliedParameters are the static parameters, inherited ones included, as of the last start, or for a
	// suspended group those of the next.
	AppliedParameters map[string]string `json:"applied_parameters,omitempty"`
}

// StartsOnDemand reports whether a submission or a statement ends the group's suspension.
func (g *Group) StartsOnDemand() bool { return g.AutoStart && !g.Maintenance }

// DefaultSQLGroup names the sql group that every engine has.
func DefaultSQLGroup(engine string) string { return "default-rg-" + engine }

// DefaultJobGroup names the job group that every engine has.
func DefaultJobGroup(engine string) string { return "default-job-rg-" + engine }

// BuiltIn reports whether this is one of its engine's two permanent groups.
func (g *GroupSpec) BuiltIn() bool {
	return g.Name == DefaultSQLGroup(g.Engine) || g.AlwaysReady()
}

// PerUser reports whether each user of this sql group has a server of their own.
func (g *GroupSpec) PerUser() bool { return g.Isolation == IsolationUser }

// AlwaysReady reports whether this is its engine's default job group, which cannot be suspended.
func (g *GroupSpec) AlwaysReady() bool { return g.Name == DefaultJobGroup(g.Engine) }

// RestartDue reports whether static parameters await a restart. For a child, ask the group with its inherited settings.
func (g *Group) RestartDue() bool {
	return !maps.Equal(g.StaticParameters, g.AppliedParameters)
}

// BuiltInGroups are the two groups that come with a new engine.
func BuiltInGroups(engine string) []GroupSpec {
	return []GroupSpec{
		{
			Name: DefaultSQLGroup(engine), Engine: engine, Type: GroupSQL, Weight: 1,
			MaxConcurrency: DefaultSQLConcurrency, AutoStart: true, AutoSuspend: 10 * time.Minute,
		},
		{Name: DefaultJobGroup(engine), Engine: engine, Type: GroupJob, Weight: 1, AutoStart: true},
	}
}
