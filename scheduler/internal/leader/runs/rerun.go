package runs

import (
	"context"
	"errors"
	"slices"

	"github.com/sparkyard/sparkyard/fsm"
	"github.com/sparkyard/sparkyard/fsm/model"
	"github.com/sparkyard/sparkyard/jobspecs/settings"
	"github.com/sparkyard/sparkyard/scheduler/api"
	"github.com/sparkyard/sparkyard/scheduler/internal/leader/access"
)

// withRerun completes a submission that names a run to repeat. The result is checked and sized like any other, so it gets
// the present settings of its group, and needs the caller's present rights. Any other submission is returned as it is.
func (s *Service) withRerun(ctx context.Context, caller access.Caller, submission api.Submission) (api.Submission, error) {
	if submission.Rerun == "" {
		return submission, nil
	}
	run, err := caller.VisibleRun(s.Log.State(), submission.Rerun)
	switch {
	case err != nil:
		return submission, err
	case run.Owner != caller.Name:
		return submission, fsm.Refuse(fsm.ErrForbidden, "%s belongs to %s; only its owner may rerun it, since it has their files and secrets", run.ID, run.Owner)
	case !run.State.Terminal():
		return submission, fsm.Refuse(fsm.ErrConflict, "%s is %s, and only a finished run can be rerun; wait for it or cancel it", run.ID, run.State)
	case run.Mode != model.ModeCluster:
		return submission, fsm.Refuse(fsm.ErrInvalid, "%s ran in %s mode, where Sparkyard does not start the driver; start it as you did before", run.ID, run.Mode)
	case submission.Main != model.Resource{} || len(submission.ConfigFiles) > 0 || submission.Mode == model.ModeClient:
		return submission, fsm.Refuse(fsm.ErrInvalid, "a rerun keeps its application, configuration files and mode; to change them, submit anew")
	case submission.Replace && !settings.HasName(submission.Conf):
		return submission, fsm.Refuse(fsm.ErrInvalid, "--replace needs --name on a rerun too, since the name of %s, %.80q, may be a default that unrelated runs share", run.ID, run.Name)
	}
	request, err := s.Sealer.OpenRequest(run)
	if err != nil {
		return submission, err
	}
	if request == nil {
		return submission, fsm.Refuse(fsm.ErrConflict, "the submission of %s was not kept, since an earlier release took it or Sparkyard started it itself; submit it anew", run.ID)
	}
	submission.Program = settings.Changed(request.Program, submission.Program)
	if request.ConfigUpload != "" {
		if submission.ConfigFiles, err = s.Files.LoadConfigFiles(ctx, request.ConfigUpload); errors.Is(err, fsm.ErrConflict) {
			return submission, fsm.Refuse(fsm.ErrConflict, "the configuration files of %s are no longer on the servers; submit it anew", run.ID)
		} else if err != nil {
			return submission, err
		}
	}
	return submission, s.checkUploadsKept(ctx, caller, run, submission.Program)
}

// checkUploadsKept refuses a rerun that needs an upload of the first run which the servers no longer have.
func (s *Service) checkUploadsKept(ctx context.Context, caller access.Caller, run *model.Run, program api.Program) error {
	for _, resource := range program.Resources() {
		if !slices.Contains(run.Uploads, resource.Upload) {
			continue
		}
		if err := s.Files.CheckResource(ctx, caller, *resource); errors.Is(err, fsm.ErrInvalid) {
			return fsm.Refuse(fsm.ErrConflict, "file %.200q of %s is no longer on the servers; submit it anew, with your own copy", resource.Name, run.ID)
		} else if err != nil {
			return err
		}
	}
	return nil
}
