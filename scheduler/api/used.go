package api

import (
	"context"
	"net/url"

	"github.com/sparkyard/sparkyard/fsm/model"
)

// Used is what a run has used so far, beside what it booked. A part that was not measured is left out.
type Used struct {
	Driver    *RoleUse         `json:"driver,omitempty"`
	Executors *RoleUse         `json:"executors,omitempty"`
	Spark     *model.SparkWork `json:"spark,omitempty"`
}

// RoleUse is what a run's drivers, or its executors, have used over all attempts.
type RoleUse struct {
	model.RoleUse
	// Unmeasured counts the tasks whose measure is missing or ends early, as on a lost worker. The figures are then lower bounds.
	Unmeasured int `json:"unmeasured,omitempty"`
	// Booked is the size of each task.
	Booked Booked `json:"booked"`
}

// Booked is what one task was given.
type Booked struct {
	CU       int `json:"cu"`
	Cores    int `json:"cores"`
	MemoryMB int `json:"memory_mb"`
	// HeapMB is zero for a script that has no JVM.
	HeapMB int `json:"heap_mb,omitempty"`
}

// MaxWastePipelines bounds Waste.Pipelines.
const MaxWastePipelines = 1000

// Waste ranks groups and pipelines by what their runs booked and did not use, the most first.
// It covers the runs that ended in a period, for as long as they are kept.
type Waste struct {
	Groups    []WasteRow `json:"groups"`
	Pipelines []WasteRow `json:"pipelines"`
}

// WasteRow adds up the runs of a pipeline or, with only Group set, of a group.
type WasteRow struct {
	model.Pipeline
	Runs      int    `json:"runs"`
	LatestRun string `json:"latest_run"`
	// CUSeconds is what the measured tasks booked, and UnusedCUSeconds the part that neither their processor time nor their memory needed.
	CUSeconds       float64 `json:"cu_seconds"`
	UnusedCUSeconds float64 `json:"unused_cu_seconds"`
}

// Advice is what a run's figures show to be wrong with it.
type Advice struct {
	Run string `json:"run"`
	// Findings is empty for a healthy run.
	Findings []RunFinding `json:"findings"`
	// Unknown says, in a sentence each, what could not be judged and why.
	Unknown []string `json:"unknown,omitempty"`
}

// RunFinding is one fault of a run.
type RunFinding struct {
	// Rule is too_much_memory, too_little_memory, idle_cores, skew, spill, tiny_tasks or tiny_files.
	Rule string `json:"rule"`
	// Role is set for a finding about the size of the driver or of the executors.
	Role model.Role `json:"role,omitempty"`
	// Evidence gives the figures, and Remedy says what to do about them.
	Evidence string `json:"evidence"`
	Remedy   string `json:"remedy"`
	// Flags are the options of `sparkyard submit` to set, each with its value. There are none if only the code can mend the fault.
	Flags []string `json:"flags,omitempty"`
}

// Advise says what is wrong with a run's sizes and with the way that its work is split.
func (c *Client) Advise(ctx context.Context, id string) (Advice, error) {
	return get[Advice](ctx, c, "/v1/runs/"+url.PathEscape(id)+"/advice")
}
