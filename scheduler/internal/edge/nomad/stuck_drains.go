package nomad

import (
	"context"
	"time"

	nomadapi "github.com/hashicorp/nomad/api"

	"github.com/sparkyard/sparkyard/scheduler/internal/loop"
)

// Nomad completes a drain when it sees the node's last allocation end. It does not see that if the allocation's job was
// stopped before the drain began, or is purged before Nomad looks, and both happen to Sparkyard's jobs all the time.
// `nomad node drain` would then wait on an empty worker until its deadline. Setting the same drain again makes Nomad look.
const (
	drainPoll = time.Second
	// noDeadline stands in for a drain's lack of a deadline, as Nomad ignores a drain that is set again without any change.
	noDeadline = 100 * 365 * 24 * time.Hour
)

// followDrains has Nomad complete the drain of each worker that two polls in a row find empty.
func (t *term) followDrains(ctx context.Context) {
	var before map[string]bool
	for loop.Sleep(ctx, drainPoll) {
		empty := t.emptyAndDraining()
		for id := range empty {
			if !before[id] {
				continue
			}
			delete(empty, id)
			if err := t.repeatDrain(ctx, id); err != nil && ctx.Err() == nil {
				t.log.Warn("cannot have Nomad complete the drain of an empty worker", "node", id, "error", err)
			}
		}
		before = empty
	}
}

// emptyAndDraining returns the IDs of the workers that Nomad is draining although only system jobs are left on them.
func (t *term) emptyAndDraining() map[string]bool {
	if _, err := t.currentTerm(); err != nil {
		return nil
	}
	state, empty := t.store.State(), map[string]bool{}
	for id, node := range t.nodes.current().items {
		if node.Drain && state.Worker(id) != nil {
			empty[id] = true
		}
	}
	if len(empty) == 0 {
		return nil
	}
	for _, alloc := range t.allocs.current().items {
		if alloc.JobType != nomadapi.JobTypeSystem {
			delete(empty, alloc.NodeID)
		}
	}
	return empty
}

// repeatDrain sets a node's drain again, with the time that is left of it. It reads the node first, so as not to bring back
// a drain that has ended or been cancelled since the nodes were listed.
func (t *term) repeatDrain(ctx context.Context, id string) error {
	ctx, cancel := context.WithTimeout(ctx, callTimeout)
	defer cancel()
	node, _, err := t.client.api.Nodes().Info(id, reading(ctx, ""))
	if err != nil || node.DrainStrategy == nil {
		return err
	}
	spec := node.DrainStrategy.DrainSpec
	if spec.Deadline == 0 {
		spec.Deadline = noDeadline
	} else if spec.Deadline = time.Until(node.DrainStrategy.ForceDeadline); spec.Deadline <= 0 {
		// Nomad ends a drain at its deadline by itself.
		return nil
	}
	_, err = t.client.api.Nodes().UpdateDrain(id, &spec, false, writing(ctx, ""))
	return err
}
