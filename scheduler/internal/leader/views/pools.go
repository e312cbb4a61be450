package views

import (
	"slices"
	"time"

	"github.com/sparkyard/sparkyard/fsm"
	"github.com/sparkyard/sparkyard/fsm/model"
	"github.com/sparkyard/sparkyard/scheduler/api"
	"github.com/sparkyard/sparkyard/scheduler/internal/decide/plan"
	"github.com/sparkyard/sparkyard/scheduler/internal/leader/access"
	"github.com/sparkyard/sparkyard/scheduler/internal/leader/sealing"
)

// Pools lists the pools that the caller may use.
func (s *Service) Pools(caller access.Caller) []api.Pool {
	state, list := s.State(), []api.Pool{}
	for pool := range state.Pools() {
		if state.MayUsePool(caller.User, pool) {
			list = append(list, poolStatus(state, pool))
		}
	}
	return list
}

// Pool returns a pool's status, for a while also once it is deleted.
func (s *Service) Pool(caller access.Caller, name string) (api.Pool, error) {
	state := s.State()
	pool, err := caller.UsablePool(state, name)
	if err != nil {
		return api.Pool{}, err
	}
	return poolStatus(state, pool), nil
}

func poolStatus(state *fsm.State, pool *model.Pool) api.Pool {
	now := time.Now()
	outlook := plan.PoolOutlook(state, pool, now)
	status := api.Pool{
		PoolSpec: pool.PoolSpec, Owner: pool.Owner, State: pool.State, Reason: pool.Reason, Since: pool.Since,
		Waiting: outlook.Waiting, Runtime: outlook.Runtime, NextStart: outlook.NextStart, NextStop: outlook.NextStop,
		ReservedCU: pool.ReservedCU, BusyCU: pool.Tally.BusyCU, IdleCUSeconds: float64(pool.IdleUsage(now)) / 1000,
		QueuedRuns: pool.Tally.Queued, ActiveRuns: pool.Tally.Active, Reused: pool.Reused, Retired: pool.Retired,
	}
	tasks := slices.Collect(state.PoolTasks(pool.Name))
	for _, shape := range pool.Shapes {
		slots := api.PoolSlots{PoolShape: shape}
		for _, task := range tasks {
			switch {
			case task.Role != shape.Role || task.CU != shape.CU:
			case !task.Idle():
				slots.Busy++
			case task.State == model.TaskReserved || task.State == model.TaskStopping:
				slots.Spare++
			case task.Used():
				slots.Warm, slots.Used = slots.Warm+1, slots.Used+1
			case task.Warm:
				slots.Warm, slots.MemoryMB = slots.Warm+1, max(slots.MemoryMB, task.MemoryMB)
			default:
				slots.Warming++
			}
		}
		if pool.Reserves() {
			slots.Unplaced = max(0, shape.Max-slots.Busy-slots.Spare-slots.Warm-slots.Warming)
		}
		status.Warm += slots.Warm
		status.Slots = append(status.Slots, slots)
	}
	return status
}

// Applications lists the applications that the caller may run, with secrets masked.
func (s *Service) Applications(caller access.Caller) []model.Application {
	state, list := s.State(), []model.Application{}
	for application := range state.Applications() {
		if caller.May(state, model.PrivilegeUsage, application.Group) {
			list = append(list, sealing.MaskApplication(*application))
		}
	}
	return list
}
