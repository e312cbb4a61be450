package settings

import (
	"cmp"

	"github.com/sparkyard/sparkyard/fsm/model"
)

// SlotSize is the size of a pool's slot, and of a run's task there that sets none.
func SlotSize(role model.Role, cu int, unit model.CUSize) model.Size {
	r := reader{conf: map[string]string{}, pool: &model.PoolSpec{}}
	return r.fit(r.sizeRequest(role, true, false), unit, cu)
}

// defaultCU is the size of a task whose settings give none: the group's default or, if the run's pool has no slots
// of that size, the smallest slot that is large enough.
func (r *reader) defaultCU(w sizeRequest, unit model.CUSize, groupCU int) int {
	if r.pool == nil || r.pool.Shape(w.role, groupCU).Max > 0 {
		return groupCU
	}
	least := w.withHeap(leastDerivedHeapMB)
	cu := 0
	for _, shape := range r.pool.Shapes {
		if shape.Role == w.role && shape.CU*unit.Cores >= least.Cores && shape.CU*unit.MemoryMB >= usedMB(least) && (cu == 0 || shape.CU < cu) {
			cu = shape.CU
		}
	}
	return cmp.Or(cu, groupCU)
}

// defaultCounts limits a group's numbers of executors to those of the run's pool, if it has one. Such a run starts
// with no more executors than the pool keeps warm, since a cold one would slow its start.
func (r *reader) defaultCounts(group model.Executors, cu int) (_ model.Executors, first int) {
	if r.pool == nil {
		return group, defaultExecutors
	}
	shape := r.pool.Shape(model.RoleExecutor, cu)
	most := max(1, shape.Max)
	group.Dynamic = group.Dynamic || group.Max == 0
	group.Min, group.Max = min(group.Min, most), min(cmp.Or(group.Max, most), most)
	return group, min(defaultExecutors, max(1, shape.Min))
}
