package autotune

import (
	"cmp"
	"errors"
	"fmt"
	"slices"

	"github.com/sparkyard/sparkyard/fsm/lazy"
	"github.com/sparkyard/sparkyard/fsm/model"
)

// Shortage is the memory that a run lacked.
type Shortage struct {
	Role model.Role
	// Heap is false for the memory outside the heap, which Python uses.
	Heap bool
}

// remedy finds what a cause tells the user to raise. Causes are read as text because a driver
// passes an executor's on in that form, inside Spark's exception.
var remedy = lazy.Regexp(`out of memory.*?(?:raise spark\.(?:sparkyard\.)?(driver|executor)\.(\w+)|Python on the (driver|executor))`)

// ShortageOf says which memory a task or run lacked, if that is why it failed.
func ShortageOf(kind model.CauseKind, cause string) (Shortage, bool) {
	found := remedy().FindStringSubmatch(cause)
	if found == nil || kind != model.CauseOutOfMemory && kind != model.CauseExecutors {
		return Shortage{}, false
	}
	return Shortage{Role: model.Role(cmp.Or(found[1], found[3])), Heap: found[2] == "memory"}, true
}

// In returns the shortage as it applies to a run with these sizes and this driver. A driver with a local master calls
// itself an executor, and a plain script has no heap, whatever a JVM that it started has said.
func (s Shortage) In(sizes model.Sizes, driver model.Driver) Shortage {
	if sizes.Executors == 0 || driver.Local() {
		s.Role = model.RoleDriver
	}
	s.Heap = s.Heap && sizes.Of(s.Role).HeapMB > 0
	return s
}

// Limits say which sizes a run can have.
type Limits struct {
	Unit model.CUSize
	// Pool is nil for a run outside pools.
	Pool *model.PoolSpec
	// Check says why the run could never be admitted with some sizes.
	Check func(model.Sizes) error
}

// Larger about doubles the memory that was lacking or, where the limits forbid that, adds as much as they allow.
// Cores stay as they are. The error says why nothing can be added.
func Larger(sizes model.Sizes, lack Shortage, limits Limits) (model.Sizes, error) {
	size := *sizes.Of(lack.Role)
	lacking := size.LimitMB - size.HeapMB - size.OffHeapMB
	if lack.Heap {
		lacking = size.HeapMB
	}
	if lack.Heap && partsMB(size)+size.HeapMB <= size.LimitMB {
		sizes.Of(lack.Role).HeapMB *= 2
		return sizes, nil
	}
	err := errors.New("its pool has no larger shape")
	for _, cu := range limits.largerCUs(lack.Role, size.CU, size.CU+ceilDiv(lacking, limits.Unit.MemoryMB)) {
		larger := sizes
		*larger.Of(lack.Role) = addMemory(size, cu, lack.Heap, limits.Unit)
		if err = limits.Check(larger); err == nil {
			return larger, nil
		}
	}
	return sizes, err
}

// largerCUs lists the sizes above the present one that are worth trying, best first.
func (l Limits) largerCUs(role model.Role, present, wanted int) (cus []int) {
	if l.Pool == nil {
		for cu := wanted; cu > present; cu-- {
			cus = append(cus, cu)
		}
		return cus
	}
	for _, shape := range l.Pool.Shapes {
		if shape.Role == role && shape.CU > present {
			cus = append(cus, shape.CU)
		}
	}
	slices.Sort(cus)
	enough, _ := slices.BinarySearch(cus, wanted)
	slices.Reverse(cus[:enough])
	return slices.Concat(cus[enough:], cus[:enough])
}

// addMemory raises a size to more CUs, and gives their memory to the heap or to what is outside it.
func addMemory(size model.Size, cu int, heap bool, unit model.CUSize) model.Size {
	added := cu*unit.MemoryMB - size.LimitMB
	size.CU, size.LimitMB = cu, size.LimitMB+added
	switch {
	case size.HeapMB == 0:
		size.PythonMB += added
	case heap:
		// A larger heap takes more of the JVM's own memory too.
		size.HeapMB, size.OverheadMB = size.HeapMB+added-added/10, size.OverheadMB+added/10
	default:
		python := min(size.PythonMB, added)
		size.PythonMB, size.OverheadMB = size.PythonMB+python, size.OverheadMB+added-python
	}
	return size
}

// Changes says how sizes differ from earlier ones: "driver 1 CU (1 core, 2560 MiB heap) in place of 5 CU (...)".
// It is empty if they do not.
func Changes(from, to model.Sizes) string {
	text := ""
	if to.Driver != from.Driver {
		text = fmt.Sprintf("a driver of %s in place of %s", describe(to.Driver), describe(from.Driver))
	}
	if to.Executor == from.Executor && to.Executors == from.Executors {
		return text
	}
	if text != "" {
		text += ", and "
	}
	if to.Executors == from.Executors {
		return text + fmt.Sprintf("executors of %s in place of %s", describe(to.Executor), describe(from.Executor))
	}
	return text + fmt.Sprintf("%s of %s in place of %d of %s",
		model.Plural(to.Executors, "executor"), describe(to.Executor), from.Executors, describe(from.Executor))
}

func describe(size model.Size) string {
	if size.HeapMB == 0 {
		return fmt.Sprintf("%d CU (%s, %d MiB)", size.CU, model.Plural(size.Cores, "core"), size.LimitMB)
	}
	return fmt.Sprintf("%d CU (%s, %d MiB heap)", size.CU, model.Plural(size.Cores, "core"), size.HeapMB)
}

func partsMB(size model.Size) int {
	return size.HeapMB + size.OverheadMB + size.PythonMB + size.OffHeapMB
}

func ceilDiv(a, b int) int { return (a + b - 1) / b }
