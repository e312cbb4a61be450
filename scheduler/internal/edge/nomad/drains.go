package nomad

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"strings"
	"time"

	nomadapi "github.com/hashicorp/nomad/api"

	"github.com/sparkyard/sparkyard/fsm/model"
	"github.com/sparkyard/sparkyard/scheduler/internal/loop"
)

// SetEligible opens a node to new allocations, or closes it.
func (r *Reconciler) SetEligible(ctx context.Context, node string, eligible bool) error {
	if _, err := r.client.api.Nodes().ToggleEligibility(node, eligible, writing(ctx, "")); err != nil {
		return fmt.Errorf("nomad: set the eligibility of node %s: %w", node, err)
	}
	return nil
}

// recentDrain is how long a finished drain still counts. A forced drain is over before any list of nodes shows it.
const recentDrain = 30 * time.Second

// knownDrain is a node's drain as of one change of the node.
type knownDrain struct {
	index uint64
	drain model.Drain
}

// Drain is what `nomad node drain` asks of a worker, which is nothing for most. A
// drain lasts until it is cancelled or the node is eligible again.
func (r *Reconciler) Drain(ctx context.Context, worker *model.Worker) (model.Drain, error) {
	t, err := r.currentTerm()
	if err != nil {
		return model.Drain{}, err
	}
	switch node := t.nodes.current().items[worker.ID]; {
	case node != nil && node.Drain:
		return t.deadline(ctx, node)
	case node == nil || node.SchedulingEligibility == nomadapi.NodeSchedulingEligible:
	case node.LastDrain == nil || node.LastDrain.Status != nomadapi.DrainStatusComplete:
	case worker.Drain.Cause == model.DrainNomad:
		return worker.Drain, nil
	case time.Since(node.LastDrain.UpdatedAt) < recentDrain:
		return model.Drain{Cause: model.DrainNomad, Deadline: node.LastDrain.UpdatedAt.UTC()}, nil
	}
	t.drains.Delete(worker.ID)
	return model.Drain{}, nil
}

// CatchUp waits until the list of nodes, which can lag by a second, shows a node as it is now.
func (r *Reconciler) CatchUp(ctx context.Context, id string) error {
	t, err := r.currentTerm()
	if err != nil {
		return err
	}
	node, _, err := r.client.api.Nodes().Info(id, reading(ctx, ""))
	if err != nil {
		return fmt.Errorf("nomad: read node %s: %w", id, err)
	}
	for value(t.nodes.current().items[id]).ModifyIndex < node.ModifyIndex {
		if !loop.Sleep(ctx, shortQueryPause) {
			return ctx.Err()
		}
	}
	return nil
}

// deadline reads the node itself, as the list leaves a drain's deadline out.
func (t *term) deadline(ctx context.Context, stub *nomadapi.NodeListStub) (model.Drain, error) {
	if known, ok := t.drains.Load(stub.ID); ok && known.(knownDrain).index == stub.ModifyIndex {
		return known.(knownDrain).drain, nil
	}
	node, _, err := t.client.api.Nodes().Info(stub.ID, reading(ctx, ""))
	if err != nil {
		return model.Drain{}, fmt.Errorf("nomad: read node %s: %w", stub.Name, err)
	}
	if node.DrainStrategy == nil {
		return model.Drain{}, fmt.Errorf("nomad: the drain of node %s has just ended", stub.Name)
	}
	drain := model.Drain{Cause: model.DrainNomad, Deadline: node.DrainStrategy.ForceDeadline.UTC()}
	if node.DrainStrategy.Deadline > noDeadline/2 {
		drain.Deadline = time.Time{}
	}
	t.drains.Store(stub.ID, knownDrain{stub.ModifyIndex, drain})
	return drain, nil
}

// Occupant names a job on a machine that is neither this installation's nor a system
// job, by what Nomad last listed.
func (r *Reconciler) Occupant(machine string) (string, error) {
	t, err := r.currentTerm()
	if err != nil {
		return "", err
	}
	for _, alloc := range t.allocs.current().items {
		if onMachine(alloc.NodeName, machine) && r.foreign(alloc.JobID, alloc.JobType) {
			return alloc.JobID, nil
		}
	}
	return "", nil
}

// OccupantNow is Occupant by asking Nomad afresh.
func (r *Reconciler) OccupantNow(ctx context.Context, machine string) (string, error) {
	t, err := r.currentTerm()
	if err != nil {
		return "", err
	}
	for _, node := range t.nodes.current().items {
		if !onMachine(node.Name, machine) {
			continue
		}
		allocs, _, err := r.client.api.Nodes().Allocations(node.ID, reading(ctx, ""))
		if err != nil {
			return "", fmt.Errorf("nomad: list the allocations of node %s: %w", node.Name, err)
		}
		for _, alloc := range allocs {
			if !alloc.ClientTerminalStatus() && r.foreign(alloc.JobID, value(value(alloc.Job).Type)) {
				return alloc.JobID, nil
			}
		}
	}
	return "", nil
}

func onMachine(node, machine string) bool { return (&model.Worker{Name: node}).Machine() == machine }

func (r *Reconciler) foreign(job, kind string) bool {
	// A job of an earlier epoch that has no task is foreign too: it started after the backup that was restored.
	state := r.store.State()
	return kind != nomadapi.JobTypeSystem && kind != nomadapi.JobTypeSysbatch &&
		!strings.HasPrefix(job, state.Installation().JobPrefix()) && state.TaskByJob(job) == nil
}

// currentTerm returns the present term, if its lists of nodes and allocations are current.
func (r *Reconciler) currentTerm() (*term, error) {
	t := r.term.Load()
	if t == nil || t.nodes.current().items == nil || t.allocs.current().items == nil {
		return nil, errors.New("nomad: no answer yet")
	}
	return t, cmp.Or(t.nodes.current().err, t.allocs.current().err)
}
