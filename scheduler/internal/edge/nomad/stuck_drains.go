package nomad

import (
	"context"
	"maps"
	"time"

	nomadapi "github.com/hashicorp/nomad/api"

	"github.com/sparkyard/sparkyard/scheduler/internal/loop"
)

// Nomad completes a drain when it sees the node's last allocation end. It does not see that if the allocation's job was
// stopped before the drain began, or is purged before Nomad looks, and both happen to Sparkyard's jobs all the time.
// `nomad node drain` would then wait on an empty worker until its deadline. Setting the same drain again makes Nomad look.
const (
	drainPoll = time.Second
	// longestDrainPause bounds the wait between repeats, if Nomad has some other reason not to complete a drain.
	longestDrainPause = 10 * time.Minute
	// noDeadline stands in for a drain's lack of a deadline, as Nomad ignores a drain that is set again without any change.
	noDeadline = 100 * 365 * 24 * time.Hour
)

// emptyDrain is the drain of a worker that has been empty since it was last polled.
type emptyDrain struct {
	repeatAt time.Time
	backoff  loop.Backoff
}

// followDrains has Nomad complete the drain of each worker that two polls in a row find empty.
func (t *term) followDrains(ctx context.Context) {
	drains := map[string]*emptyDrain{}
	for loop.Sleep(ctx, drainPoll) {
		empty := t.emptyAndDraining()
		maps.DeleteFunc(drains, func(id string, _ *emptyDrain) bool { return !empty[id] })
		for id := range empty {
			switch drain := drains[id]; {
			case drain == nil:
				drains[id] = &emptyDrain{backoff: loop.Backoff{Min: 2 * drainPoll, Max: longestDrainPause}}
			case time.Now().After(drain.repeatAt):
				drain.repeatAt = time.Now().Add(drain.backoff.Next())
				if err := t.repeatDrain(ctx, id); err != nil && ctx.Err() == nil {
					t.log.Warn("cannot have Nomad complete the drain of an empty worker", "node", id, "error", err)
				}
			}
		}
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
// a drain that has ended or been cancelled since the nodes were listed. Nomad has no conditional update of a drain, so one
// that is cancelled between these two calls does come back.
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
	t.log.Info("setting the drain of an empty worker again, so that Nomad completes it", "node", node.Name)
	_, err = t.client.api.Nodes().UpdateDrain(id, &spec, false, writing(ctx, ""))
	return err
}
