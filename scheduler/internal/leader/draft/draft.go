// Package draft turns a program into a run: it finds the group, resolves the settings,
// checks that the run can ever start, and commits it.
package draft

import (
	"cmp"
	"time"

	"github.com/sparkyard/sparkyard/fsm"
	"github.com/sparkyard/sparkyard/fsm/model"
	"github.com/sparkyard/sparkyard/jobspecs/runspec"
	"github.com/sparkyard/sparkyard/jobspecs/settings"
	"github.com/sparkyard/sparkyard/scheduler/api"
	"github.com/sparkyard/sparkyard/scheduler/internal/decide/plan"
	"github.com/sparkyard/sparkyard/scheduler/internal/leader/access"
	"github.com/sparkyard/sparkyard/scheduler/internal/leader/commit"
	"github.com/sparkyard/sparkyard/scheduler/internal/leader/failure"
	"github.com/sparkyard/sparkyard/scheduler/internal/leader/sealing"
	"github.com/sparkyard/sparkyard/scheduler/internal/server/config"
)

// Files is the store of uploads.
type Files interface {
	StoreConfigFiles(owner string, files []model.ConfigFile) (string, error)
	CheckLogRoom(owner string) error
}

// Builder makes the drafts of all runs: submissions, users' Nomad jobs, History Servers and SQL servers.
type Builder struct {
	Log    *commit.Log
	Sealer *sealing.Sealer
	Files  Files
	Config config.Server

	pending pendingRuns
}

// Draft is a submission that has been checked and sized, but not committed yet.
type Draft struct {
	Run      model.Run
	Spec     runspec.Spec
	Warnings []string
	// Submitted is the program as a user submitted it, if it is to be kept for a rerun.
	Submitted *api.Program
	// Replace has the run replace its owner's others of the same name.
	Replace bool
}

// Build drafts the run of a user's program. It refuses one that the user may not run, or that could never start.
func (b *Builder) Build(state *fsm.State, owner access.Caller, program api.Program, mode model.Mode) (*Draft, error) {
	program, err := b.WithApplication(state, owner, program)
	if err != nil {
		return nil, err
	}
	group, err := targetGroup(state, owner, program.Conf)
	if err != nil {
		return nil, err
	}
	if group.Type == model.GroupSQL {
		return nil, fsm.Refuse(fsm.ErrInvalid, "group %s takes SQL statements; submit applications to a group of type job or ml", group.Name)
	}
	site, err := b.Sealer.EngineSite(state.Engine(group.Engine))
	if err != nil {
		return nil, err
	}
	d, err := b.BuildInGroup(state, site, group, owner.Name, program, mode)
	if err != nil {
		return nil, err
	}
	return d, owner.CheckConfinement(state, &d.Run)
}

// BuildInGroup drafts a run without checking its owner's rights. The program's settings override the
// group's, and those override the engine's, which are given as site. The group has its inherited settings filled in.
func (b *Builder) BuildInGroup(state *fsm.State, site settings.Site, group *model.Group, owner string, program api.Program, mode model.Mode) (*Draft, error) {
	conf, err := b.Sealer.GroupConf(state, group)
	if err != nil {
		return nil, err
	}
	all, warnings, err := settings.OverEngine(site, conf, program)
	if err != nil {
		return nil, failure.Invalid(err)
	}
	conf, program.ConfigFiles = all.Conf, all.Files
	engine := state.Engine(group.Engine)
	pool, err := poolFor(state, group, settings.Named(api.ConfPool, program.Conf, conf))
	if err != nil {
		return nil, err
	}
	resolved, err := settings.Resolve(settings.Input{
		Program: program, Mode: mode, Engine: engine, Group: withoutOverridden(group.GroupSpec), Pool: pool, GroupConf: conf, Now: time.Now(),
	})
	if err != nil {
		return nil, failure.Invalid(err)
	}
	d := &Draft{Spec: resolved.Spec, Warnings: append(warnings, resolved.Warnings...), Run: model.Run{
		Name: resolved.Name, Owner: owner, Engine: engine.Name, Group: group.Name, Labels: resolved.Labels, Mode: mode,
		Shape: resolved.Shape, Priority: resolved.Priority, Preemptible: resolved.Preemptible, Deadline: resolved.Deadline,
		MaxRunTime: resolved.MaxRunTime, QueueTimeout: resolved.QueueTimeout, Retry: resolved.Retry,
		Application: settings.Named(api.ConfApplication, program.Conf),
	}}
	if d.Run.Runtime, err = plan.RuntimeFor(state, owner, engine, resolved.Runtime); err != nil {
		return nil, err
	}
	if d.Run.Image, err = chooseImage(engine, group, pool, resolved.Image); err != nil {
		return nil, err
	}
	if pool != nil {
		d.Run.Pool, d.Run.Cold = pool.Name, coldRoles(d, engine.CU, site.Files)
		if pool.Reuse {
			d.Run.NoReuse = settings.NoReuse(&d.Spec)
		}
	}
	if resolved.Autotune {
		d.autotune(state)
	}
	if !resolved.AllOrNothing {
		d.borrow(state, !d.Run.Preemptible && settings.Named(api.ConfPreemptible, program.Conf, conf) != "")
	}
	if err := state.CheckPriority(&d.Run); err != nil {
		return nil, err
	}
	d.warnOfBudgets(state)
	if err := plan.Feasible(state, &d.Run); err != nil {
		return nil, fsm.Refuse(fsm.ErrInvalid, "%v%s", err, d.sizes())
	}
	return d, nil
}

// sizes explains, for a refusal, how the run's CUs follow from its settings.
func (d *Draft) sizes() string {
	text := ""
	if d.Run.DriverCU > 0 {
		text += "; " + settings.Describe(model.RoleDriver, d.Spec.DriverSize)
	}
	if d.Run.MaxExecutors > 0 {
		text += "; " + settings.Describe(model.RoleExecutor, d.Spec.ExecutorSize)
	}
	return text
}

// targetGroup finds the group that the settings name. Failing that, it is the caller's default group, or else
// that of the engine that they name, of their pool's engine, or of the default engine.
func targetGroup(state *fsm.State, caller access.Caller, conf map[string]string) (*model.Group, error) {
	engineName, groupName := settings.Target(conf)
	engine := state.DefaultEngine()
	if name := settings.Named(api.ConfPool, conf); name != "" {
		pool, err := caller.UsablePool(state, name)
		if err != nil {
			return nil, err
		}
		engine = cmp.Or(state.Engine(pool.Engine), engine)
	}
	if engineName != "" {
		engine = state.Engine(engineName)
	}
	switch {
	case engine == nil && engineName == "":
		return nil, fsm.Refuse(fsm.ErrInvalid, "there is no engine yet: an admin declares one with `sparkyard apply`")
	case engine == nil:
		return nil, fsm.Refuse(fsm.ErrNotFound, "there is no engine %.80q; `sparkyard engine list` shows those there are", engineName)
	}
	if groupName == "" {
		var err error
		if groupName, err = defaultGroup(state, caller, engine, engineName != "" || settings.Named(api.ConfPool, conf) != ""); err != nil {
			return nil, err
		}
	}
	group, err := findLeaf(state, caller, groupName)
	switch {
	case err != nil:
		return nil, err
	case !caller.May(state, model.PrivilegeUsage, group.Name):
		return nil, fsm.Refuse(fsm.ErrForbidden, "user %s has no usage grant on group %s", caller.Name, group.Name)
	case engineName != "" && group.Engine != engineName:
		return nil, fsm.Refuse(fsm.ErrInvalid, "group %s is on engine %s, not on %s", group.Name, group.Engine, engineName)
	}
	return group, nil
}

// poolFor finds the pool that a run of a group names, or nil if the name is empty.
func poolFor(state *fsm.State, group *model.Group, name string) (*model.PoolSpec, error) {
	switch pool := state.Pool(name); {
	case name == "":
		return nil, nil
	case pool == nil:
		return nil, fsm.Refuse(fsm.ErrNotFound, "there is no pool %.80q", name)
	case pool.State == model.PoolDeleted:
		return nil, fsm.Refuse(fsm.ErrNotFound, "pool %s has been deleted", name)
	case pool.Engine != group.Engine:
		return nil, fsm.Refuse(fsm.ErrInvalid, "pool %s is on engine %s, and group %s on %s", name, pool.Engine, group.Name, group.Engine)
	default:
		return &pool.PoolSpec, nil
	}
}

// WithApplication fills a program in from the saved application that it names, if it names one.
func (b *Builder) WithApplication(state *fsm.State, caller access.Caller, program api.Program) (api.Program, error) {
	name := settings.Named(api.ConfApplication, program.Conf)
	saved := state.Application(name)
	switch {
	case name == "":
		return program, nil
	case saved == nil:
		return program, fsm.Refuse(fsm.ErrNotFound, "there is no application %.80q; `sparkyard application list` shows those there are", name)
	case !caller.May(state, model.PrivilegeUsage, saved.Group):
		// This applies even if the run is for another group, since it would get the application's secrets.
		return program, fsm.Refuse(fsm.ErrForbidden, "user %s has no usage grant on group %s, which application %s belongs to", caller.Name, saved.Group, name)
	}
	application := *saved
	var err error
	application.Parameters, err = b.Sealer.OpenConf(saved.Parameters)
	return settings.WithApplication(program, application), err
}

// coldRoles lists the roles of a pooled run that cannot use a slot's warm JVM, each with the reason.
func coldRoles(d *Draft, unit model.CUSize, engineFiles []model.ConfigFile) model.Cold {
	var cold model.Cold
	untested := ""
	if !model.TestedSpark(d.Run.Runtime) {
		untested = "Spark " + d.Run.Runtime + " is untested"
	}
	for role, has := range map[model.Role]bool{model.RoleDriver: d.Run.Mode == model.ModeCluster, model.RoleExecutor: d.Run.MaxExecutors > 0} {
		if why := cmp.Or(untested, settings.Cold(&d.Spec, role, unit), settings.ColdFiles(d.Spec.ConfigFiles, engineFiles)); has && why != "" {
			if cold == nil {
				cold = model.Cold{}
			}
			cold[role] = why
		}
	}
	return cold
}
