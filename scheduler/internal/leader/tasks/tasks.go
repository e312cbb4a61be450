package tasks

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/sparkyard/sparkyard/fsm"
	"github.com/sparkyard/sparkyard/fsm/model"
	"github.com/sparkyard/sparkyard/jobspecs/runspec"
	"github.com/sparkyard/sparkyard/jobspecs/secrets"
	"github.com/sparkyard/sparkyard/jobspecs/settings"
	"github.com/sparkyard/sparkyard/scheduler/internal/edge/nomad"
	"github.com/sparkyard/sparkyard/scheduler/internal/leader/access"
	"github.com/sparkyard/sparkyard/scheduler/internal/leader/commit"
	"github.com/sparkyard/sparkyard/scheduler/internal/leader/draft"
	"github.com/sparkyard/sparkyard/scheduler/internal/leader/failure"
	"github.com/sparkyard/sparkyard/scheduler/internal/node/protocol"
)

// liveSpec returns a run's specification with its configuration files and the present values of its group's Nomad
// Variables. Those are never stored, so a task that starts after a rotation gets the new values.
func (s *Service) liveSpec(ctx context.Context, state *fsm.State, run *model.Run) (runspec.Spec, error) {
	spec, err := s.Sealer.OpenSpec(run)
	if err != nil || spec.History {
		return spec, err
	}
	spec = settings.Resized(spec, run.Sizes)
	if spec.ConfigUpload != "" {
		if spec.ConfigFiles, err = s.Files.LoadConfigFiles(ctx, spec.ConfigUpload); err != nil {
			return spec, err
		}
	}
	group := state.Inherited(run.Group)
	if group.Type == model.GroupSQL {
		spec.Args = []string{access.Digest(access.ConnectCredential(s.Keys, run))}
	}
	namespace := cmp.Or(group.Template.Over(state.Engine(run.Engine).Template).Namespace, s.Config.Nomad.Namespace)
	for _, path := range group.SecretVariables {
		items, err := s.Nomad.Variable(ctx, namespace, path)
		if errors.Is(err, fsm.ErrNotFound) || errors.Is(err, fsm.ErrForbidden) {
			return spec, fsm.Refuse(fsm.ErrConflict, "group %s takes secrets from a Nomad Variable that cannot be read: %v", group.Name, err)
		}
		if err != nil {
			return spec, failure.Unavailable("Nomad", err)
		}
		for key, value := range items {
			if !strings.HasPrefix(key, "spark.") {
				return spec, fsm.Refuse(fsm.ErrConflict, "item %q of Nomad Variable %s is not a Spark setting: its name must start with \"spark.\"", key, path)
			}
			if _, set := spec.Conf[key]; !set {
				// An item that was put from a file ends in a line break.
				spec.Conf[key], spec.Hidden = strings.TrimRight(value, "\r\n"), append(spec.Hidden, key)
			}
		}
	}
	return spec, nil
}

// maxCause bounds a cause, in characters.
const maxCause = 600

// Claim checks a launcher's Nomad identity, and gives it its task's token and work.
func (s *Service) Claim(ctx context.Context, claim protocol.Claim) (protocol.Claimed, error) {
	who, err := s.Nomad.Identify(ctx, claim.Identity)
	if err != nil {
		return protocol.Claimed{}, failure.Unavailable("Nomad", err)
	}
	for task := s.Log.State().TaskByJob(who.JobID); ; {
		claimed, err := s.claim(ctx, claim, who, task)
		// A run may have taken the slot meanwhile, and the job is then that run's task.
		next := s.Log.State().TaskByJob(who.JobID)
		if !errors.Is(err, fsm.ErrGone) || task == nil || next == nil || next.ID == task.ID {
			return claimed, err
		}
		task = next
	}
}

func (s *Service) claim(ctx context.Context, claim protocol.Claim, who nomad.Identity, task *model.Task) (protocol.Claimed, error) {
	switch {
	case task == nil:
		return protocol.Claimed{}, fsm.Refuse(fsm.ErrGone, "job %s is no longer wanted", who.JobID)
	case !who.Genuine || who.Namespace != cmp.Or(task.Job.Namespace, s.Config.Nomad.Namespace) || who.NodeID != task.Worker:
		return protocol.Claimed{}, fsm.Refuse(fsm.ErrForbidden, "allocation %s is not of the job that Sparkyard registered for %s", who.AllocID, task.ID)
	}
	command := &fsm.ClaimTask{Task: task.ID, Alloc: who.AllocID, Nonce: access.NonceDigest(claim.Nonce), TLS: claim.TLS && task.Role == model.RoleDriver}
	command.Reuse = task.Reusable && claim.Reuse
	if _, err := s.Log.Apply(ctx, command); err != nil {
		return protocol.Claimed{}, err
	}
	// The launcher may be older than its worker's announcement, as a warm slot's is after an upgrade.
	state := s.Log.State()
	if run := state.Run(task.Run); run != nil && run.Level > claim.Level {
		return protocol.Claimed{}, s.abort(ctx, task, draft.RefuseOldLauncher(state.Worker(task.Worker)))
	}
	return s.claimed(ctx, task.ID)
}

func (s *Service) claimed(ctx context.Context, id string) (protocol.Claimed, error) {
	state := s.Log.State()
	task := state.Task(id)
	if task == nil {
		return protocol.Claimed{}, fsm.Refuse(fsm.ErrGone, "%s is no longer wanted", id)
	}
	s.Reports.RecordContact(id)
	claimed := protocol.Claimed{Token: s.Credentials.TaskToken(task)}
	if task.State == model.TaskWaiting {
		return claimed, nil
	}
	if task.Idle() {
		var err error
		claimed.Rehearsal, err = s.rehearsal(ctx, state, task)
		return claimed, err
	}
	assignment, err := s.assignment(ctx, state, task)
	claimed.Assignment = &assignment
	return claimed, err
}

// Assignment is what an admitted task is to run.
func (s *Service) Assignment(ctx context.Context, token string) (protocol.Assignment, error) {
	state := s.Log.State()
	task, err := s.Credentials.TaskOf(state, token)
	if err != nil {
		return protocol.Assignment{}, err
	}
	return s.assignment(ctx, state, task)
}

func (s *Service) assignment(ctx context.Context, state *fsm.State, task *model.Task) (protocol.Assignment, error) {
	switch task.State {
	case model.TaskWaiting:
		return protocol.Assignment{}, fsm.Refuse(fsm.ErrConflict, "%s is not admitted yet", task.Run)
	case model.TaskStopping:
		return protocol.Assignment{}, fsm.Refuse(fsm.ErrGone, "%s is no longer wanted: %s", task.ID, access.OwnerNote(state, state.Run(task.Run), task.Reason))
	default:
	}
	run, worker := state.Run(task.Run), state.Worker(task.Worker)
	runtime, ok := worker.Runtime(run.Runtime)
	if !ok {
		return protocol.Assignment{}, s.abort(ctx, task, fsm.Refuse(fsm.ErrConflict, "worker %s no longer has Spark %s", worker.Name, run.Runtime))
	}
	spec, err := s.liveSpec(ctx, state, run)
	if err != nil {
		return protocol.Assignment{}, s.abort(ctx, task, err)
	}
	assignment := protocol.Assignment{Run: run.ID, Owner: run.Submitter(), Role: task.Role, Number: task.Number, Spec: spec, Shape: run.Shape, Runtime: runtime}
	// The group's Nomad Variables may have brought settings that the run did not have.
	suitsSlot := settings.Cold(&spec, task.Role, state.Engine(run.Engine).CU) == ""
	assignment.Warm, assignment.Reusable = task.KeepsJVM() && suitsSlot, task.Reusable && suitsSlot
	assignment.Lease, assignment.TLS = s.lease(run, task), protocol.PortSecret(task, spec) != ""
	return assignment, nil
}

// lease is how long a task may run without reaching a server, and zero if there is no limit.
func (s *Service) lease(run *model.Run, task *model.Task) time.Duration {
	if task.Role == model.RoleDriver && run.Retry.Enabled() {
		return s.Config.LeaseTimeout
	}
	return 0
}

// abort fails a claimed task that cannot start, so that the cause reaches its run. It returns the cause.
func (s *Service) abort(ctx context.Context, task *model.Task, cause error) error {
	if failure.IsTemporary(cause) {
		return cause
	}
	_, err := s.Log.Apply(ctx, &fsm.EndTask{Task: task.ID, Outcome: model.Outcome{Kind: model.CauseLaunch, Cause: cause.Error()}})
	return cmp.Or(err, cause)
}

// Heartbeat notes that a launcher is alive. It answers once the task's status differs from the one last seen, or the wait is over.
func (s *Service) Heartbeat(ctx context.Context, token string, beat protocol.Heartbeat) (protocol.TaskStatus, error) {
	if task := s.Credentials.UnknownTask(s.Log.State(), token); task != "" {
		return s.Recovery.HeartbeatOfUnknown(ctx, task, beat), nil
	}
	if slot := s.slotOf(s.Log.State(), token); slot != nil {
		return s.slotHeartbeat(ctx, slot.ID, beat)
	}
	for deadline := commit.Deadline(beat.Wait); ; {
		state := s.Log.State()
		task, err := s.Credentials.TaskOf(state, token)
		if err != nil {
			return protocol.TaskStatus{}, err
		}
		s.Reports.RecordContact(task.ID)
		s.Reports.PutUse(task.ID, beat.Used)
		run, changed := state.WatchRun(task.Run)
		if task.Role == model.RoleExecutor && run.Driver.URL != "" {
			// An executor stops with its SparkContext, so it need not wake each time that another of the run's executors changes.
			_, changed = state.WatchTask(task.ID)
		}
		status := protocol.TaskStatus{State: task.State, Reason: access.OwnerNote(state, run, task.Reason), Driver: run.Driver, Lease: s.lease(run, task)}
		if task.Returning() {
			status.Returning, status.Succeeded = true, run.State == model.RunSucceeded
		}
		if status != beat.Seen || !commit.Await(ctx, deadline, changed, nil) {
			return status, nil
		}
	}
}

// Exit ends a task with what its launcher saw.
func (s *Service) Exit(ctx context.Context, token string, ending protocol.Ending) error {
	outcome := ending.Outcome
	if task := s.Credentials.UnknownTask(s.Log.State(), token); task != "" && !access.AwaitsRestore(s.Log.State()) {
		s.Recovery.ExitOfUnknown(task, sanitize(outcome))
		return nil
	}
	task, err := s.Credentials.TaskOrSlotOf(s.Log.State(), token)
	if err != nil {
		return err
	}
	outcome = sanitize(outcome)
	if outcome.Kind == model.CauseStopped && task.Role == model.RoleDriver && task.State == model.TaskRunning {
		// A forced drain can stop a driver before the state knows of it, and a drain costs no attempt.
		s.Drains.NoticeDrain(ctx, task.Worker)
	}
	outcome.Unstarted = outcome.Failed() && s.unstarted(task, outcome)
	end := &fsm.EndTask{Task: task.ID, Outcome: outcome, Slot: slotEnd(task, ending)}
	s.Reports.PutUse(task.ID, ending.Used)
	s.Reports.Complete(end)
	_, err = s.Log.Apply(ctx, end)
	return err
}

// unstarted reports whether a task that has failed did so before any of its run's code: its launcher says so, or started
// no process, or it is an executor that never registered with its driver.
func (s *Service) unstarted(task *model.Task, outcome model.Outcome) bool {
	if outcome.ExitCode == nil {
		return outcome.Kind == model.CauseLaunch || outcome.Kind == model.CauseDiskFull
	}
	if task.Role == model.RoleDriver {
		return outcome.Unstarted
	}
	report, reported := s.Reports.Fresh(task.Run)
	_, registered := report.Executors[task.Number]
	return reported && !registered && task.State == model.TaskRunning && (outcome.Kind == model.CauseExit || outcome.Kind == model.CauseDiskFull)
}

var launcherCauses = []model.CauseKind{
	model.CauseExit, model.CauseOutOfMemory, model.CauseDiskFull, model.CauseLaunch, model.CauseLost, model.CauseStopped,
}

// sanitize limits and masks an outcome. The application can read its task's token, so it can send any.
func sanitize(outcome model.Outcome) model.Outcome {
	if !outcome.Failed() {
		return model.Outcome{ExitCode: outcome.ExitCode}
	}
	if !slices.Contains(launcherCauses, outcome.Kind) {
		outcome.Kind = model.CauseExit
	}
	outcome.Cause = cmp.Or(oneLine(outcome.Cause), string(outcome.Kind))
	return outcome
}

// oneLine limits and masks a text that a task has sent.
func oneLine(text string) string {
	return fmt.Sprintf("%.*s", maxCause, strings.Join(strings.Fields(secrets.MaskText(text)), " "))
}

// slotEnd is what a launcher says about its slot, if its pool has reuse.
func slotEnd(task *model.Task, ending protocol.Ending) fsm.SlotEnd {
	if task.Use.Owner == "" {
		return fsm.SlotEnd{}
	}
	return fsm.SlotEnd{Nonce: access.NonceDigest(ending.Nonce), Retired: oneLine(ending.Retired), Restarted: oneLine(ending.Restarted)}
}
