package runs

import (
	"cmp"
	"context"
	"strings"

	"github.com/sparkyard/sparkyard/fsm"
	"github.com/sparkyard/sparkyard/fsm/model"
	"github.com/sparkyard/sparkyard/jobspecs/settings"
	"github.com/sparkyard/sparkyard/scheduler/api"
	"github.com/sparkyard/sparkyard/scheduler/internal/leader/access"
	"github.com/sparkyard/sparkyard/scheduler/internal/leader/draft"
	"github.com/sparkyard/sparkyard/scheduler/internal/leader/publish"
	"github.com/sparkyard/sparkyard/scheduler/internal/leader/sealing"
)

// Submit queues a run, or finds the one that the same request or key made before.
func (s *Service) Submit(ctx context.Context, caller access.Caller, submission api.Submission) (api.Submitted, error) {
	submission, err := s.withRerun(ctx, caller, submission)
	if err != nil {
		return api.Submitted{}, err
	}
	state, key := s.Log.State(), caller.IdempotencyKey()
	if submission.Key != "" {
		key = access.ShortKey("user", caller.Identity, submission.Key)
	}
	if known := state.RunByKey(key); known != nil {
		var warnings []string
		if submission.Key != "" {
			warnings = []string{known.ID + " was submitted with this key before, so no new run starts"}
		}
		return s.submitted(known, warnings), s.checkOrigin(known, submission)
	}
	if mode := submission.Mode; mode != "" && mode != model.ModeCluster && mode != model.ModeClient {
		return api.Submitted{}, fsm.Refuse(fsm.ErrInvalid, "mode is %.40q and must be cluster or client", mode)
	}
	d, err := s.draft(state, caller, submission)
	if err != nil {
		return api.Submitted{}, err
	}
	for _, resource := range submission.Resources() {
		if err := s.Files.CheckResource(ctx, caller, *resource); err != nil {
			return api.Submitted{}, err
		}
	}
	d.Run.Key, d.Run.Attached = key, submission.Attached || d.Run.Mode == model.ModeClient
	d.Spec.Origin = origin(submission)
	run, err := s.Drafts.Enqueue(ctx, d, nil)
	if err != nil {
		return api.Submitted{}, err
	}
	// Another submission may have taken the key meanwhile.
	return s.submitted(run, d.Warnings), s.checkOrigin(run, submission)
}

// draft checks and sizes a submission.
func (s *Service) draft(state *fsm.State, caller access.Caller, submission api.Submission) (*draft.Draft, error) {
	d, err := s.Drafts.Build(state, caller, submission.Program, cmp.Or(submission.Mode, model.ModeCluster))
	if err != nil {
		return nil, err
	}
	if d.Replace = submission.Replace; d.Replace {
		program, err := s.Drafts.WithApplication(state, caller, submission.Program)
		if err != nil {
			return nil, err
		}
		// A name from the settings of a group or an engine does not count, since unrelated runs share it.
		if !settings.HasName(program.Conf) {
			return nil, fsm.Refuse(fsm.ErrInvalid, "--replace needs --name, to say which run it replaces; unrelated runs may share a file's name such as %.80q", d.Run.Name)
		}
	}
	if d.Run.Mode == model.ModeCluster {
		d.Submitted = &submission.Program
	}
	return d, nil
}

// checkOrigin refuses a submission whose idempotency key belongs to a run of another program.
func (s *Service) checkOrigin(run *model.Run, submission api.Submission) error {
	if submission.Key == "" {
		return nil
	}
	spec, err := s.Sealer.OpenSpec(run)
	if err == nil && spec.Origin != origin(submission) {
		return fsm.Refuse(fsm.ErrConflict, "this idempotency key belongs to %s, which has another application or other arguments; use a new key", run.ID)
	}
	return err
}

// origin is a digest of the program and its arguments. It leaves out what an orchestrator may vary
// between tries: settings, and a URL's signature.
func origin(submission api.Submission) string {
	main := submission.Main
	location, _, _ := strings.Cut(main.URI, "?")
	return access.ShortKey(append([]string{submission.Conf[api.ConfApplication], main.Upload, location, submission.Class}, submission.Args...)...)
}

func (s *Service) submitted(run *model.Run, warnings []string) api.Submitted {
	answer := api.Submitted{Run: s.runSummary(run), Warnings: warnings}
	if run.Mode == model.ModeClient {
		answer.Token = s.Credentials.ClientToken(run)
	}
	return answer
}

// Preview checks and sizes a submission without queueing it.
func (s *Service) Preview(ctx context.Context, caller access.Caller, submission api.Submission) (api.Preview, error) {
	submission, err := s.withRerun(ctx, caller, submission)
	if err != nil {
		return api.Preview{}, err
	}
	state := s.Log.State()
	d, err := s.draft(state, caller, submission)
	if err != nil {
		return api.Preview{}, err
	}
	// The level is raised now, because a Nomad job printed from this preview may reach any server at any later time.
	if err := s.Drafts.CheckLevel(ctx, d); err != nil {
		return api.Preview{}, err
	}
	engine, group := state.Engine(d.Run.Engine), state.Group(d.Run.Group)
	preview := api.Preview{
		Name: d.Run.Name, Engine: sealing.MaskEngine(*engine), Group: group.Name, Runtime: d.Run.Runtime, Shape: d.Run.Shape, Warnings: d.Warnings,
		Template: group.Template.Over(engine.Template).WithImage(d.Run.Image), GPUDevice: group.GPU.Device, TaskAddrs: s.TaskAddrs(), CACert: s.CACert,
	}
	for worker := range state.Workers() {
		if worker.Suits(&d.Run) && worker.CU >= d.Run.DriverCU && worker.GPUs >= d.Run.DriverGPUs {
			preview.Workers = append(preview.Workers, publish.Worker(worker))
		}
	}
	return preview, nil
}
