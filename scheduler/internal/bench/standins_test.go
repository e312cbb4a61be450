//go:build e2e

package bench

import (
	"context"
	"crypto/rand"
	"maps"
	"net/http"
	"sync"
	"time"

	"github.com/sparkyard/sparkyard/fsm"
	"github.com/sparkyard/sparkyard/fsm/model"
	"github.com/sparkyard/sparkyard/scheduler/api"
	"github.com/sparkyard/sparkyard/scheduler/internal/edge/nomad"
	"github.com/sparkyard/sparkyard/scheduler/internal/node/protocol"
)

// absentNomad starts nothing, so a task stays as the planner left it.
type absentNomad struct{}

func (absentNomad) Run(context.Context)                                 {}
func (absentNomad) SetAnnounced([]model.Worker)                         {}
func (absentNomad) Note(string) string                                  { return "" }
func (absentNomad) Warning() string                                     { return "" }
func (absentNomad) SetEligible(context.Context, string, bool) error     { return nil }
func (absentNomad) Changed() <-chan struct{}                            { return nil }
func (absentNomad) Live() map[string]bool                               { return nil }
func (absentNomad) CatchUp(context.Context, string) error               { return nil }
func (absentNomad) Occupant(string) (string, error)                     { return "", nil }
func (absentNomad) OccupantNow(context.Context, string) (string, error) { return "", nil }

func (absentNomad) Drain(context.Context, *model.Worker) (model.Drain, error) {
	return model.Drain{}, nil
}

// claim calls the API as a task's launcher does, and returns the task's client.
func (s *site) claim(task *model.Task) (*api.Client, error) {
	identity := s.nomad.Issue(nomad.Identity{
		Namespace: s.Config.Nomad.Namespace, JobID: task.Job.ID, AllocID: "alloc-" + task.ID, NodeID: task.Worker, Genuine: true,
	})
	claimed, err := protocol.ClaimTask(s.t.Context(), s.admin, protocol.Claim{Identity: identity, Nonce: rand.Text()})
	return s.admin.WithToken(claimed.Token), err
}

// playTasks starts a launcher at once for each task, until ctx ends.
func (s *site) playTasks(ctx context.Context, length func(*model.Run) time.Duration) {
	var launchers sync.WaitGroup
	defer launchers.Wait()
	stops := map[string]context.CancelFunc{}
	for ctx.Err() == nil {
		state := s.State()
		for task := range state.Tasks() {
			if stops[task.ID] == nil {
				var wanted context.Context
				wanted, stops[task.ID] = context.WithCancel(ctx)
				launchers.Go(func() { s.playTask(wanted, task, length(state.Run(task.Run))) })
			}
			if task.State == model.TaskStopping {
				stops[task.ID]()
			}
		}
		maps.DeleteFunc(stops, func(id string, stop context.CancelFunc) bool {
			over := state.Task(id) == nil
			if over {
				stop()
			}
			return over
		})
		select {
		case <-state.TasksChanged():
		case <-ctx.Done():
		}
	}
}

func (s *site) playTask(wanted context.Context, task *model.Task, length time.Duration) {
	launcher, err := s.claim(task)
	if api.Status(err) == http.StatusGone {
		// It was stopped, perhaps just after its claim. The reconciler would see its launcher go.
		s.commit(&fsm.EndTask{Task: task.ID})
		return
	}
	check(err)
	outcome := model.Outcome{ExitCode: new(0)}
	select {
	case <-time.After(length):
	case <-wanted.Done():
		outcome = model.Outcome{Kind: model.CauseStopped, Cause: "it was told to stop"}
	}
	check(protocol.ReportExit(s.t.Context(), launcher, outcome))
}
