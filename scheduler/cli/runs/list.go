package runs

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/sparkyard/sparkyard/fsm/model"
	"github.com/sparkyard/sparkyard/jobspecs/duration"
	"github.com/sparkyard/sparkyard/scheduler/api"
)

// List lists runs, newest first, through as many pages as the filter's Limit
// takes. A Limit of zero means all.
func List(ctx context.Context, client *api.Client, filter api.RunFilter) ([]api.Run, error) {
	const largestPage = 1000
	if filter.State != "" && !slices.Contains(model.RunStates, filter.State) {
		return nil, fmt.Errorf("--state is %q: want one of %v", filter.State, model.RunStates)
	}
	if err := filter.CheckLabels(); err != nil {
		return nil, fmt.Errorf("--label %w", err)
	}
	runs := []api.Run{}
	for limit := filter.Limit; ; {
		filter.Limit = largestPage
		if limit > 0 {
			filter.Limit = min(largestPage, limit-len(runs))
		}
		page, err := client.Runs(ctx, filter)
		if err != nil {
			return nil, err
		}
		runs = append(runs, page.Runs...)
		if filter.Before = page.Next; page.Next == "" || limit > 0 && len(runs) >= limit {
			return runs, nil
		}
	}
}

// ParseSince reads a time in the past: a duration before now, a day in UTC, or a time in RFC 3339.
func ParseSince(text string, now time.Time) (time.Time, error) {
	for _, layout := range []string{time.RFC3339, time.DateOnly} {
		if at, err := time.Parse(layout, text); err == nil {
			return at, nil
		}
	}
	ago, err := duration.Parse(text)
	if err != nil {
		return time.Time{}, errors.New("want a duration such as 24h or 7d, a day such as 2030-01-31, or a time such as 2030-01-31T06:00:00Z")
	}
	return now.Add(-ago), nil
}
