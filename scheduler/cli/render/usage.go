package render

import (
	"cmp"
	"encoding/csv"
	"fmt"
	"io"
	"maps"
	"slices"
	"strconv"
	"strings"

	"github.com/sparkyard/sparkyard/scheduler/api"
	"github.com/sparkyard/sparkyard/scheduler/internal/text"
)

// Usage writes a report as tables.
func Usage(w io.Writer, report api.Usage) error {
	fmt.Fprintf(w, "Usage from %s to %s (UTC)\n\n", report.From, report.To)
	var header []string
	for _, dimension := range report.By {
		header = append(header, text.Clean(strings.ToUpper(strings.TrimPrefix(dimension, api.ByLabelPrefix))))
	}
	table := text.NewTable(w, append(header, "CU-SECONDS", "CU-HOURS")...)
	line := func(seconds float64, names ...string) {
		var cells []any
		for _, name := range names {
			cells = append(cells, name)
		}
		table.Row(append(cells, exactSeconds(seconds), fmt.Sprintf("%.2f", seconds/3600))...)
	}
	for _, row := range report.Rows {
		line(row.CUSeconds, usageCells(row, report.By)...)
	}
	line(report.CUSeconds, append([]string{"(total)"}, slices.Repeat([]string{" "}, len(report.By)-1)...)...)
	if len(report.Parents) > 0 {
		header[slices.Index(report.By, api.ByGroup)] = "PARENT"
		table.Next(append(header, "CU-SECONDS", "CU-HOURS")...)
		for _, row := range report.Parents {
			line(row.CUSeconds, usageCells(row, report.By)...)
		}
	}
	if len(report.IdlePools) > 0 {
		table.Next("IDLE POOL", "OWNER", "CU-SECONDS", "CU-HOURS")
		for _, pool := range report.IdlePools {
			line(pool.CUSeconds, pool.Pool, pool.Owner)
		}
		line(report.IdleCUSeconds, "(total)", " ")
	}
	return cmp.Or(table.Flush(), waste(w, report.Waste))
}

// UsageCSV writes a report as one sheet with no totals. Idle time has a column of
// its own, so that no sum takes it for that of runs.
func UsageCSV(w io.Writer, report api.Usage) error {
	records := [][]string{slices.Concat([]string{"from", "to"}, report.By, []string{"cu_seconds", "idle_pool", "idle_cu_seconds"})}
	period := []string{report.From, report.To}
	for _, row := range report.Rows {
		records = append(records, slices.Concat(period, usageCells(row, report.By), []string{exactSeconds(row.CUSeconds), "", ""}))
	}
	for _, pool := range report.IdlePools {
		owner := usageCells(api.UsageRow{User: pool.Owner}, report.By)
		records = append(records, slices.Concat(period, owner, []string{"", pool.Pool, exactSeconds(pool.CUSeconds)}))
	}
	for _, record := range records {
		for i, cell := range record {
			record[i] = sheetText(cell)
		}
	}
	return csv.NewWriter(w).WriteAll(records)
}

// sheetText keeps a spreadsheet from reading a cell as a formula. Where the list
// separator is a semicolon, a spreadsheet starts a new cell after each.
func sheetText(cell string) string {
	parts := strings.Split(text.Clean(cell), ";")
	for i, part := range parts {
		if strings.IndexAny(strings.TrimLeft(part, ` "`), "=+-@＝＋－＠") == 0 {
			parts[i] = "'" + part
		}
	}
	return strings.Join(parts, ";")
}

func usageCells(row api.UsageRow, by []string) []string {
	cells := make([]string, len(by))
	for i, dimension := range by {
		switch dimension {
		case api.ByGroup:
			cells[i] = row.Group
		case api.ByUser:
			cells[i] = row.User
		case api.ByLabel:
			var pairs []string
			for _, name := range slices.Sorted(maps.Keys(row.Labels)) {
				pairs = append(pairs, name+"="+row.Labels[name])
			}
			cells[i] = strings.Join(pairs, ", ")
		default:
			cells[i] = row.Labels[strings.TrimPrefix(dimension, api.ByLabelPrefix)]
		}
	}
	return cells
}

func exactSeconds(seconds float64) string { return strconv.FormatFloat(seconds, 'f', 3, 64) }
