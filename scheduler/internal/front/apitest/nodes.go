package apitest

import (
	"context"

	"github.com/sparkyard/sparkyard/fsm"
	"github.com/sparkyard/sparkyard/fsm/model"
)

// These methods stand in for Nomad's nodes: every call succeeds, and no node is drained or runs other jobs.

func (r reconciler) SetEligible(ctx context.Context, node string, eligible bool) error {
	worker := r.log.State().Worker(node)
	if worker == nil {
		return nil
	}
	changed := *worker
	changed.Eligible = eligible
	_, err := r.log.Apply(ctx, &fsm.SetWorkers{Put: []model.Worker{changed}})
	return err
}

func (reconciler) Drain(context.Context, *model.Worker) (model.Drain, error) {
	return model.Drain{}, nil
}

func (reconciler) CatchUp(context.Context, string) error { return nil }

func (reconciler) Occupant(string) (string, error) { return "", nil }

func (reconciler) OccupantNow(context.Context, string) (string, error) { return "", nil }

func (reconciler) Changed() <-chan struct{} { return nil }

func (r reconciler) Live() map[string]bool {
	live := map[string]bool{}
	for worker := range r.log.State().Workers() {
		live[worker.Machine()] = worker.Healthy
	}
	return live
}
