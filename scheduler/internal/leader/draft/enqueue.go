package draft

import (
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"slices"

	"github.com/sparkyard/sparkyard/fsm"
	"github.com/sparkyard/sparkyard/fsm/level"
	"github.com/sparkyard/sparkyard/fsm/model"
	"github.com/sparkyard/sparkyard/jobspecs/settings"
	"github.com/sparkyard/sparkyard/scheduler/internal/decide/plan"
	"github.com/sparkyard/sparkyard/scheduler/internal/leader/sealing"
)

// Seal completes the run with its sealed specification.
func (b *Builder) Seal(d *Draft) (model.Run, error) {
	run, spec := d.Run, d.Spec
	if run.Mode != model.ModeClient {
		spec.Secret = rand.Text()
		if !spec.Plain && !spec.History {
			// They are stored with the run, so that its tasks agree whichever release starts them.
			spec.Conf = settings.WithEncryption(spec.Conf)
		}
	}
	for _, resource := range spec.Resources() {
		if resource.Upload != "" {
			run.Uploads = append(run.Uploads, resource.Upload)
		}
	}
	if len(spec.ConfigFiles) > 0 {
		owner := run.Owner
		if group := b.Log.State().Group(run.Group); group != nil && group.Type == model.GroupSQL {
			owner = "" // The group's server is the installation's own, and no user's quota may stop it.
		}
		id, err := b.Files.StoreConfigFiles(owner, spec.ConfigFiles)
		if err != nil {
			return run, err
		}
		spec.ConfigFiles, spec.ConfigUpload, run.Uploads = nil, id, append(run.Uploads, id)
	}
	request, err := b.requestOf(d, &run)
	if err != nil {
		return run, err
	}
	run.Spec, err = b.Sealer.SealSpec(spec, request)
	return run, err
}

// requestOf returns what is kept for a rerun, or nil. It stores the user's own configuration files as an upload of the run.
func (b *Builder) requestOf(d *Draft, run *model.Run) (request *sealing.Request, err error) {
	if d.Submitted == nil {
		return nil, nil
	}
	request = &sealing.Request{Program: *d.Submitted}
	if files := request.ConfigFiles; len(files) > 0 {
		request.ConfigFiles = nil
		if request.ConfigUpload, err = b.Files.StoreConfigFiles(run.Owner, files); !slices.Contains(run.Uploads, request.ConfigUpload) {
			run.Uploads = append(run.Uploads, request.ConfigUpload)
		}
	}
	return request, err
}

// dropWindowForOldServers lets --supervise work while a server of the first release is a member, as it did in that release.
func (b *Builder) dropWindowForOldServers(ctx context.Context, d *Draft) {
	if retry := &d.Run.Retry; retry.Window > 0 && !retry.Unlimited && errors.Is(b.Log.Require(ctx, level.Of(retry)), fsm.ErrInvalid) {
		retry.Window = 0
		d.Warnings = append(d.Warnings, fmt.Sprintf("the run gets %d attempts in all, since not every server is upgraded to count failures in a window", retry.MaxAttempts))
	}
}

// CheckLevel records on a run that its specification has newer fields, which an older leader or launcher would
// silently ignore. It refuses the run if a server could not read it, or if too few workers could.
func (b *Builder) CheckLevel(ctx context.Context, d *Draft) error {
	need := level.Of(&d.Spec)
	if need.Level == level.Oldest {
		return nil
	}
	if err := b.Log.Require(ctx, need); err != nil {
		return err
	}
	d.Run.Level = need.Level
	state := b.Log.State()
	if err := plan.Feasible(state, &d.Run); err != nil {
		return fsm.Refuse(fsm.ErrInvalid, "%s: %v", need.Field, err)
	}
	if d.Run.Pool == "" {
		return nil
	}
	// A pool's slots do not move to upgraded workers, so the run could wait for ever.
	for slot := range state.PoolTasks(d.Run.Pool) {
		if worker := state.Worker(slot.Worker); worker.Outdated(&d.Run) {
			return RefuseOldLauncher(worker)
		}
	}
	return nil
}

// RefuseOldLauncher is the refusal for a launcher that would ignore a part of its run's specification.
func RefuseOldLauncher(worker *model.Worker) error {
	return fsm.Refuse(fsm.ErrConflict, "the run uses a feature that its launcher is too old for; upgrade worker %s, and then stop and start the pools that it holds", worker.Name)
}

// Enqueue commits a draft as a queued run. driver is set if the run's driver is a Nomad job that its user registered.
func (b *Builder) Enqueue(ctx context.Context, d *Draft, driver *model.Task) (*model.Run, error) {
	if err := b.CheckLevel(ctx, d); err != nil {
		return nil, err
	}
	b.dropWindowForOldServers(ctx, d)
	run, err := b.Seal(d)
	if err != nil {
		return nil, err
	}
	done, err := b.reserve(&run)
	if err != nil {
		return nil, err
	}
	defer done()
	result, err := b.Log.Commit(ctx, fsm.Entry{Command: &fsm.Submit{Run: run, DriverTask: driver, QueueLimit: b.Config.Limits.QueueLength, Replace: d.Replace}})
	if err != nil {
		return nil, err
	}
	return b.Log.State().Run(result.ID), nil
}
