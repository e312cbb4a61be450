package access

import (
	"cmp"
	"iter"
	"slices"
	"time"

	"github.com/sparkyard/sparkyard/fsm"
	"github.com/sparkyard/sparkyard/fsm/model"
)

// RunQuery selects among the runs that a caller may see. Its zero value selects all.
type RunQuery struct {
	// A Group that is a parent stands for all groups below it.
	Owner, Group string
	// Before, unless zero, keeps the runs with a lower Seq.
	Before uint64
	// Since, unless zero, keeps the runs that were submitted then or later.
	Since time.Time
	// Match, unless nil, is a further condition.
	Match func(*model.Run) bool
	// Limit, unless zero, keeps so many of the newest.
	Limit int
}

// VisibleRuns returns the selected runs, newest first. It reads only the lists that can hold such runs,
// so other users' runs cost nothing.
func (c Caller) VisibleRuns(state *fsm.State, q RunQuery) []*model.Run {
	var found []*model.Run
	var oldest uint64
	settle := func() {
		slices.SortFunc(found, func(a, b *model.Run) int { return cmp.Compare(b.Seq, a.Seq) })
		if found = slices.Compact(found); q.Limit > 0 && len(found) >= q.Limit {
			found, oldest = found[:q.Limit], found[q.Limit-1].Seq
		}
	}
	for _, list := range c.runLists(state, q) {
		taken := 0
		for run := range list {
			if run.Seq <= oldest || run.SubmittedAt.Before(q.Since) || q.Limit > 0 && taken == q.Limit {
				break
			}
			if cmp.Or(q.Owner, run.Owner) == run.Owner && (q.Group == "" || state.Within(run.Group, q.Group)) &&
				(q.Match == nil || q.Match(run)) && c.Sees(state, run) {
				found, taken = append(found, run), taken+1
			}
		}
		if q.Limit > 0 && taken > 0 {
			settle()
		}
	}
	settle()
	return found
}

// runLists returns lists, each newest first, that together hold all of the selected runs.
func (c Caller) runLists(state *fsm.State, q RunQuery) []iter.Seq[*model.Run] {
	type lists = []iter.Seq[*model.Run]
	switch {
	case q.Owner == c.Name || q.Owner != "" && c.Admin:
		return lists{state.OwnerRunsBefore(q.Owner, q.Before)}
	case q.Group != "" && c.Admin && !state.IsParent(q.Group):
		return lists{state.GroupRunsBefore(q.Group, q.Before)}
	case q.Group == "" && c.Admin:
		return lists{state.RunsBefore(q.Before)}
	}
	all := lists{state.OwnerRunsBefore(c.Name, q.Before), state.HistoryRunsBefore(q.Before)}
	if !state.AllowsAny(c.User, func(grant model.Grant) bool { return grant.Privilege == model.PrivilegeView }) {
		return all
	}
	for group := range state.Groups() {
		if (q.Group == "" || state.Within(group.Name, q.Group)) && c.May(state, model.PrivilegeView, group.Name) {
			all = append(all, state.GroupRunsBefore(group.Name, q.Before))
		}
	}
	return all
}
