package reports

import (
	"testing"
	"time"

	"github.com/sparkyard/sparkyard/fsm"
	"github.com/sparkyard/sparkyard/scheduler/internal/decide/plan"
)

// Within a reclaim timeout of 2 minutes an executor is expected to move 6 GB.
func TestThePlannerIsWokenWhenShuffleOutputBecomesMovable(t *testing.T) {
	store := New(fsm.New().State)
	for _, step := range []struct {
		shuffleBytes int64
		wakes        bool
	}{{8e9, true}, {7e9, false}, {5e9, true}, {4e9, false}} {
		report := plan.Report{Executors: map[int]plan.Load{1: {ShuffleBytes: step.shuffleBytes}}}
		store.Put("run-1", Report{Report: report, Attempt: 1}, 2*time.Minute)
		if got := len(store.TakeChanged()) == 1; got != step.wakes {
			t.Errorf("at %d bytes, the planner was woken: %v", step.shuffleBytes, got)
		}
	}
}

func TestThePlannerIsWokenWhenTheExcludedWorkersChange(t *testing.T) {
	store := New(fsm.New().State)
	for _, step := range []struct {
		excluded []string
		wakes    bool
	}{{nil, true}, {[]string{}, false}, {[]string{"w1"}, true}, {[]string{"w1"}, false}, {[]string{"w2"}, true}, {nil, true}} {
		store.Put("run-1", Report{Report: plan.Report{Excluded: step.excluded}, Attempt: 1}, time.Minute)
		if got := len(store.TakeChanged()) == 1; got != step.wakes {
			t.Errorf("with %v excluded, the planner was woken: %v", step.excluded, got)
		}
	}
}
