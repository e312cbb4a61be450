package views

import (
	"cmp"
	"context"
	"maps"
	"slices"
	"strings"
	"time"

	"github.com/sparkyard/sparkyard/fsm"
	"github.com/sparkyard/sparkyard/fsm/model"
	"github.com/sparkyard/sparkyard/scheduler/api"
	"github.com/sparkyard/sparkyard/scheduler/internal/leader/access"
)

// maxDimensions bounds what one report is split by.
const maxDimensions = 10

// Usage reports on the caller's own runs and pools, and on the groups that they may view.
func (s *Service) Usage(ctx context.Context, caller access.Caller, query api.UsageQuery) (api.Usage, error) {
	state, now := s.State(), time.Now().UTC()
	from, to, err := usagePeriod(query, now)
	if err != nil {
		return api.Usage{}, err
	}
	by, err := dimensions(query.By)
	if err != nil {
		return api.Usage{}, err
	}
	shares, err := s.History.TaskTime(ctx, from, to)
	if err != nil {
		return api.Usage{}, err
	}
	// Whole milliseconds are summed, so that no order of adding changes a figure.
	accounts, sums := map[string]model.Account{}, map[string]int64{}
	parents, parentSums := map[string]model.Account{}, map[string]int64{}
	for account, millis := range divideSQL(state, state.Usage(from, to, now), shares) {
		if account.User != caller.Name && !caller.May(state, model.PrivilegeView, account.Group) {
			continue
		}
		if account.Pool == "" {
			account = project(account, by)
		}
		key := account.Key()
		accounts[key] = account
		sums[key] += millis
		for _, parent := range state.Ancestors(account.Group) {
			if account.Group = parent.Name; caller.May(state, model.PrivilegeView, parent.Name) {
				parents[account.Key()] = account
				parentSums[account.Key()] += millis
			}
		}
	}
	report := api.Usage{
		From: from.Format(time.DateOnly), To: to.AddDate(0, 0, -1).Format(time.DateOnly), By: by,
		Rows: []api.UsageRow{}, IdlePools: []api.IdlePool{}, Waste: waste(state, caller, from, to),
	}
	var used, idle int64
	for _, key := range slices.Sorted(maps.Keys(sums)) {
		if a, seconds := accounts[key], float64(sums[key])/1000; a.Pool == "" {
			used += sums[key]
			report.Rows = append(report.Rows, api.UsageRow{Group: a.Group, User: a.User, Labels: a.Labels, CUSeconds: seconds})
		} else {
			idle += sums[key]
			report.IdlePools = append(report.IdlePools, api.IdlePool{Pool: a.Pool, Owner: a.User, CUSeconds: seconds})
		}
	}
	for _, key := range slices.Sorted(maps.Keys(parents)) {
		a := parents[key]
		report.Parents = append(report.Parents, api.UsageRow{Group: a.Group, User: a.User, Labels: a.Labels, CUSeconds: float64(parentSums[key]) / 1000})
	}
	report.CUSeconds, report.IdleCUSeconds = float64(used)/1000, float64(idle)/1000
	return report, nil
}

// usagePeriod returns the start and the exclusive end of a query's period, leaving out days that are no longer kept.
func usagePeriod(query api.UsageQuery, now time.Time) (from, to time.Time, err error) {
	last, to, err := calendarSpan("to", cmp.Or(query.To, now.Format(time.DateOnly)))
	if err != nil {
		return from, to, err
	}
	from, _, err = calendarSpan("from", cmp.Or(query.From, model.MonthOf(last).Format(time.DateOnly)))
	switch horizon := model.UsageHorizon(now); {
	case err != nil:
	case !from.Before(to):
		err = fsm.Refuse(fsm.ErrInvalid, "the period starts on %s, which is after its last day, %s",
			from.Format(time.DateOnly), to.AddDate(0, 0, -1).Format(time.DateOnly))
	case !horizon.Before(to):
		err = fsm.Refuse(fsm.ErrInvalid, "usage is kept for %d months, which is from %s on", model.UsageMonths, horizon.Format(time.DateOnly))
	case from.Before(horizon):
		from = horizon
	}
	return from, to, err
}

// calendarSpan reads a day or a month.
func calendarSpan(name, text string) (start, end time.Time, err error) {
	if start, err = time.Parse("2006-1-2", text); err == nil {
		return start, start.AddDate(0, 0, 1), nil
	}
	if start, err = time.Parse("2006-1", text); err == nil {
		return start, start.AddDate(0, 1, 0), nil
	}
	return start, end, fsm.Refuse(fsm.ErrInvalid, "%s is %.40q; usage is kept by days of UTC, so give a day such as 2030-01-31 or a month such as 2030-01", name, text)
}

func dimensions(asked []string) ([]string, error) {
	if len(asked) == 0 {
		return []string{api.ByGroup}, nil
	}
	if len(asked) > maxDimensions {
		return nil, fsm.Refuse(fsm.ErrInvalid, "usage is split by at most %d things at once", maxDimensions)
	}
	var by []string
	for _, dimension := range asked {
		name, one := strings.CutPrefix(dimension, api.ByLabelPrefix)
		if (!one || name == "") && !slices.Contains([]string{api.ByGroup, api.ByUser, api.ByLabel}, dimension) {
			return nil, fsm.Refuse(fsm.ErrInvalid, "usage is split by group, user, label or label:NAME, not by %.80q", dimension)
		}
		if !slices.Contains(by, dimension) {
			by = append(by, dimension)
		}
	}
	return by, nil
}

// project keeps only those parts of an account that the report is split by.
func project(account model.Account, by []string) model.Account {
	kept := model.Account{Labels: map[string]string{}}
	for _, dimension := range by {
		switch dimension {
		case api.ByGroup:
			kept.Group = account.Group
		case api.ByUser:
			kept.User = account.User
		case api.ByLabel:
			maps.Copy(kept.Labels, account.Labels)
		default:
			name := strings.TrimPrefix(dimension, api.ByLabelPrefix)
			if value := cmp.Or(account.Labels[name], account.Labels[model.OtherLabel]); value != "" {
				kept.Labels[name] = value
			}
		}
	}
	return kept
}
