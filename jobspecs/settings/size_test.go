package settings_test

import (
	"fmt"
	"math/rand/v2"
	"testing"

	"github.com/sparkyard/sparkyard/fsm/model"
)

func TestExecutorSizes(t *testing.T) {
	for _, c := range []struct {
		main, conf string
		want       model.Size
	}{
		{"app.jar", "", model.Size{CU: 1, Cores: 1, HeapMB: 3712, OverheadMB: 384}},
		{"app.py", "", model.Size{CU: 1, Cores: 1, HeapMB: 2926, OverheadMB: 1170}},
		{"app.jar", "sparkyard.executor.cu=4", model.Size{CU: 4, Cores: 4, HeapMB: 14895, OverheadMB: 1489}},
		{"app.jar", "executor.memory=3712", model.Size{CU: 1, Cores: 1, HeapMB: 3712, OverheadMB: 384}},
		{"app.jar", "executor.memory=3713m", model.Size{CU: 2, Cores: 2, HeapMB: 3713, OverheadMB: 384}},
		{"app.jar", "executor.memory=1GB executor.cores=3", model.Size{CU: 3, Cores: 3, HeapMB: 1024, OverheadMB: 384}},
		{"app.jar", "executor.memory=16g executor.cores=2", model.Size{CU: 5, Cores: 2, HeapMB: 16384, OverheadMB: 1638}},
		{"app.jar", "executor.memoryOverhead=1024", model.Size{CU: 1, Cores: 1, HeapMB: 3072, OverheadMB: 1024}},
		{"app.jar", "task.cpus=2 executor.memory=1g", model.Size{CU: 2, Cores: 2, HeapMB: 1024, OverheadMB: 384}},
		// A bare off-heap size counts in bytes, unlike the others.
		{"app.jar", "executor.memory=1g memory.offHeap.enabled=true memory.offHeap.size=1073741824",
			model.Size{CU: 1, Cores: 1, HeapMB: 1024, OverheadMB: 384, OffHeapMB: 1024}},
		{"app.py", "executor.memory=4g executor.pyspark.memory=1g memory.offHeap.enabled=true memory.offHeap.size=2g executor.memoryOverheadFactor=0.1",
			model.Size{CU: 2, Cores: 2, HeapMB: 4096, OverheadMB: 409, PythonMB: 1024, OffHeapMB: 2048}},
	} {
		c.want.LimitMB = c.want.CU * 4096
		same(t, c.main+" "+c.conf, resolve(t, input(c.main, c.conf)).Spec.ExecutorSize, c.want)
	}
}

func TestAGroupsSizeHoldsUntilTheRunGivesItsOwn(t *testing.T) {
	in := input("app.jar", "driver.memory=1g")
	in.Group.Executors = model.Executors{DriverCU: 4, ExecutorCU: 4}
	shape := resolve(t, in).Shape
	same(t, "driver and executor CU", []int{shape.DriverCU, shape.ExecutorCU}, []int{1, 4})
}

func TestTasksGetTheFewestCUsThatHoldThem(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 2))
	for range 500 {
		text := ""
		for _, part := range []string{
			fmt.Sprint("executor.cores=", 1+random.IntN(16)),
			fmt.Sprint("executor.memory=", 450+random.IntN(60_000)),
			fmt.Sprint("executor.memoryOverhead=", random.IntN(9000)),
			fmt.Sprint("executor.pyspark.memory=", random.IntN(9000)),
			fmt.Sprintf("memory.offHeap.enabled=true memory.offHeap.size=%dm", 1+random.IntN(9000)),
		} {
			if random.IntN(2) == 0 {
				text += " " + part
			}
		}
		in, unit := input("app.py", text), model.CUSize{Cores: 1 + random.IntN(4), MemoryMB: 1024 << random.IntN(4)}
		in.Engine.CU = unit
		out := resolve(t, in)
		s := out.Spec.ExecutorSize
		fits := func(cu int) bool {
			return s.Cores <= cu*unit.Cores && s.HeapMB+s.OverheadMB+s.PythonMB+s.OffHeapMB <= cu*unit.MemoryMB
		}
		if !fits(s.CU) || fits(s.CU-1) || s.LimitMB != s.CU*unit.MemoryMB || s.CU != out.Shape.ExecutorCU || s.HeapMB < 450 {
			t.Fatalf("%s on CUs of %+v gives %+v", text, unit, s)
		}
		holds(t, out.Spec.Conf, fmt.Sprintf("executor.cores=%d executor.memory=%dm executor.memoryOverhead=%dm", s.Cores, s.HeapMB, s.OverheadMB))
	}
}

func TestExecutorCounts(t *testing.T) {
	var unset model.Executors
	fixed, dynamic := model.Executors{Max: 3}, model.Executors{Dynamic: true, Min: 2, Max: 6}
	for _, c := range []struct {
		group model.Executors
		conf  string
		// want is the least, the first and the most.
		want    [3]int
		dynamic bool
	}{
		{unset, "", [3]int{1, 2, model.Unbounded}, true},
		{unset, "executor.instances=4", [3]int{4, 4, 4}, false},
		{unset, "dynamicAllocation.enabled=false", [3]int{2, 2, 2}, false},
		{unset, "dynamicAllocation.minExecutors=0 dynamicAllocation.maxExecutors=40", [3]int{1, 1, 40}, true},
		{unset, "dynamicAllocation.enabled=true executor.instances=4", [3]int{1, 4, model.Unbounded}, true},
		{unset, "cores.max=9 executor.cores=2", [3]int{1, 4, 4}, false},
		{unset, "cores.max=4 executor.instances=9", [3]int{4, 4, 4}, false},
		{unset, "cores.max=4 dynamicAllocation.enabled=true", [3]int{1, 2, 4}, true},
		{unset, "streaming.dynamicAllocation.enabled=true streaming.dynamicAllocation.maxExecutors=5", [3]int{1, 2, 5}, false},
		{fixed, "", [3]int{3, 3, 3}, false},
		{fixed, "dynamicAllocation.maxExecutors=8", [3]int{1, 1, 8}, true},
		{dynamic, "", [3]int{2, 2, 6}, true},
		{dynamic, "dynamicAllocation.maxExecutors=1", [3]int{1, 1, 1}, true},
		{dynamic, "dynamicAllocation.minExecutors=8", [3]int{8, 8, 8}, true},
		{dynamic, "sparkyard.driverOnly=true", [3]int{}, false},
	} {
		in := input("app.jar", c.conf)
		in.Group.Executors = c.group
		out, what := resolve(t, in), fmt.Sprintf("%q in a group with %+v", c.conf, c.group)
		same(t, what, [3]int{out.Shape.MinExecutors, out.Shape.InitialExecutors, out.Shape.MaxExecutors}, c.want)
		same(t, "dynamic allocation of "+what, out.Spec.Conf["spark.dynamicAllocation.enabled"], fmt.Sprint(c.dynamic))
	}
}
