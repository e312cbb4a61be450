package api

import (
	"context"
	"net/url"
	"strings"
)

// The ways to split usage. ByLabel gives a row for each combination of labels.
// ByLabelPrefix, followed by a label's name, gives a row for each value of that label.
const (
	ByGroup       = "group"
	ByUser        = "user"
	ByLabel       = "label"
	ByLabelPrefix = "label:"
)

// UsageQuery asks for a report.
type UsageQuery struct {
	// From and To are days (2030-01-31) or months (2030-01) of UTC, and both are
	// included. To defaults to today, and From to the start of To's month.
	From, To string
	// By defaults to the group.
	By []string
}

// Usage is the CU-seconds that were booked in a period, as far as the caller may see them.
type Usage struct {
	// From and To are the first and the last day.
	From string   `json:"from"`
	To   string   `json:"to"`
	By   []string `json:"by"`
	// Rows add up to CUSeconds.
	Rows      []UsageRow `json:"rows"`
	CUSeconds float64    `json:"cu_seconds"`
	// Parents has subtotals of Rows, for a report that is split by group: one set for each parent that the caller may view.
	Parents []UsageRow `json:"parents,omitempty"`
	// IdlePools add up to IdleCUSeconds, which pools reserved and no run used.
	IdlePools     []IdlePool `json:"idle_pools"`
	IdleCUSeconds float64    `json:"idle_cu_seconds"`
	Waste         Waste      `json:"waste"`
}

// UsageRow has the fields that the report is split by.
type UsageRow struct {
	Group     string            `json:"group,omitempty"`
	User      string            `json:"user,omitempty"`
	Labels    map[string]string `json:"labels,omitempty"`
	CUSeconds float64           `json:"cu_seconds"`
}

// IdlePool is the idle time of one pool.
type IdlePool struct {
	Pool      string  `json:"pool"`
	Owner     string  `json:"owner"`
	CUSeconds float64 `json:"cu_seconds"`
}

// Usage reports on a period.
func (c *Client) Usage(ctx context.Context, q UsageQuery) (Usage, error) {
	return get[Usage](ctx, c, "/v1/usage?"+url.Values{"from": {q.From}, "to": {q.To}, "by": {strings.Join(q.By, ",")}}.Encode())
}
