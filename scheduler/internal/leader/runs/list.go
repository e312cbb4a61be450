package runs

import (
	"cmp"
	"slices"
	"strings"

	"github.com/sparkyard/sparkyard/fsm"
	"github.com/sparkyard/sparkyard/fsm/model"
	"github.com/sparkyard/sparkyard/scheduler/api"
	"github.com/sparkyard/sparkyard/scheduler/internal/leader/access"
)

const (
	defaultPage = 100
	maxPage     = 1000
)

// List lists the runs that the caller may see, newest first.
func (s *Service) List(caller access.Caller, filter api.RunFilter) (api.RunPage, error) {
	if err := checkFilter(filter); err != nil {
		return api.RunPage{}, err
	}
	page, limit, state := api.RunPage{Runs: []api.Run{}}, cmp.Or(filter.Limit, defaultPage), s.Log.State()
	found := caller.VisibleRuns(state, access.RunQuery{
		Owner: ownerNamed(state, filter.Owner), Group: filter.Group, Before: model.RunSeq(filter.Before), Since: filter.Since,
		Limit: limit + 1, Match: matcher(filter),
	})
	if len(found) > limit {
		found, page.Next = found[:limit], found[limit-1].ID
	}
	for _, run := range found {
		summary := s.runSummary(caller.Shown(state, run))
		summary.Events = nil
		page.Runs = append(page.Runs, summary)
	}
	return page, nil
}

func checkFilter(filter api.RunFilter) error {
	switch {
	case filter.State != "" && !slices.Contains(model.RunStates, filter.State):
		return fsm.Refuse(fsm.ErrInvalid, "%.40q is not a state; there are %v", filter.State, model.RunStates)
	case filter.Limit < 0 || filter.Limit > maxPage:
		return fsm.Refuse(fsm.ErrInvalid, "a page holds 1 to %d runs", maxPage)
	case filter.Before != "" && model.RunSeq(filter.Before) == 0:
		return fsm.Refuse(fsm.ErrInvalid, "%.40q is not the ID of a run", filter.Before)
	}
	if err := filter.CheckLabels(); err != nil {
		return fsm.Refuse(fsm.ErrInvalid, "label %v", err)
	}
	return nil
}

// matcher tests the conditions of a filter that no index serves.
func matcher(filter api.RunFilter) func(*model.Run) bool {
	part := strings.ToLower(filter.Name)
	named := func(name string) bool { return strings.Contains(strings.ToLower(name), part) }
	return func(run *model.Run) bool {
		return cmp.Or(filter.State, run.State) == run.State && (!filter.Held || run.Held && run.State == model.RunQueued) &&
			(part == "" || named(run.Name) || named(run.CodeName)) && hasLabels(run, filter.Labels)
	}
}

func hasLabels(run *model.Run, labels []string) bool {
	for _, label := range labels {
		name, wanted, valued := strings.Cut(label, "=")
		if value, has := run.Labels[name]; !has || valued && value != wanted {
			return false
		}
	}
	return true
}

// ownerNamed returns the name of the user whom a filter means: the one of that very name, or else one whose name differs in case.
func ownerNamed(state *fsm.State, name string) string {
	if name == "" || state.User(name) != nil {
		return name
	}
	for range state.OwnerRunsBefore(name, 0) {
		return name // A user who has been deleted.
	}
	for user := range state.Users() {
		if strings.EqualFold(user.Name, name) {
			return user.Name
		}
	}
	return name
}
