package runs

import (
	"time"

	"github.com/sparkyard/sparkyard/fsm"
	"github.com/sparkyard/sparkyard/fsm/model"
	"github.com/sparkyard/sparkyard/jobspecs/runspec"
	"github.com/sparkyard/sparkyard/scheduler/api"
	"github.com/sparkyard/sparkyard/scheduler/internal/decide/sizing"
	"github.com/sparkyard/sparkyard/scheduler/internal/leader/access"
)

// Advise says what a run's figures show to be wrong with it.
func (s *Service) Advise(caller access.Caller, id string) (api.Advice, error) {
	state := s.Log.State()
	run, err := caller.VisibleRun(state, id)
	if err != nil {
		return api.Advice{}, err
	}
	spec, err := s.Sealer.OpenSpec(run)
	if err != nil {
		return api.Advice{}, err
	}
	advice := api.Advice{Run: run.ID, Findings: []api.RunFinding{}}
	if group := state.Group(run.Group); run.History != "" || (group != nil && group.Type == model.GroupSQL) {
		advice.Unknown = []string{"This run is a server that Sparkyard started. Advice is for runs that are submitted."}
		return advice, nil
	}
	findings, unknown := s.measured(state, run, spec).Advise()
	for _, finding := range findings {
		advice.Findings = append(advice.Findings, api.RunFinding(finding))
	}
	advice.Unknown = unknown
	return advice, nil
}

// measured adds the reports about a run's live tasks to what its record holds of those that have ended.
func (s *Service) measured(state *fsm.State, run *model.Run, spec runspec.Spec) sizing.Run {
	unit := model.CUSize{Cores: model.DefaultCUCores, MemoryMB: model.DefaultCUMemoryMB}
	// The engine of a finished run may have been deleted.
	if engine := state.Engine(run.Engine); engine != nil {
		unit = engine.CU
	}
	r := sizing.Of(run, spec, unit)
	for task := range state.RunTasks(run.ID) {
		if use, ok := s.Reports.Use(task.ID); ok {
			// It is measured as far as it has got.
			use.Final = true
			r.Used.Of(task.Role).Add(use, task.CU, unit, time.Since(task.BookedAt).Milliseconds())
		}
	}
	if work := s.Reports.Work(run); work != nil || run.State.Active() {
		r.Used.Spark = work
	}
	return r
}

// publishUsed returns nil if nothing has been measured.
func publishUsed(r sizing.Run) *api.Used {
	if r.Used == (model.Used{}) {
		return nil
	}
	of := func(role model.Role) *api.RoleUse {
		use, size := *r.Used.Of(role), r.Booked(role)
		if use.PeakMemoryMB == 0 {
			return nil
		}
		return &api.RoleUse{
			RoleUse: use, Unmeasured: r.Unmeasured(role),
			Booked: api.Booked{CU: size.CU, Cores: size.Cores, MemoryMB: size.LimitMB, HeapMB: size.HeapMB},
		}
	}
	return &api.Used{Driver: of(model.RoleDriver), Executors: of(model.RoleExecutor), Spark: r.Used.Spark}
}
