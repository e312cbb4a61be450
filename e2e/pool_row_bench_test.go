//go:build e2e

package e2e

import (
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/sparkyard/sparkyard/e2e/stack"
	"github.com/sparkyard/sparkyard/fsm/model"
	"github.com/sparkyard/sparkyard/jobspecs/settings"
	"github.com/sparkyard/sparkyard/scheduler/api"
)

// BenchmarkInARow submits six runs, each as soon as the last command has returned, and each with a query of its own.
// The processor time is the whole machine's, so nothing else may run on it. For a pool it counts from the pool's start,
// and so includes every warm-up. The ratios need the side "standalone", which comes first.
func BenchmarkInARow(b *testing.B) {
	const runs = 6
	s := startWithClassData(b)
	var baseline struct{ took, used time.Duration }
	measure := func(b *testing.B, command []string, prepare func()) (took, used time.Duration) {
		before := machineTime(b)
		prepare()
		awaitRest(b, s)
		began, ahead := time.Now(), machineTime(b)-before
		var results []float64
		for step := range runs {
			cmd := s.Command(command[0], slices.Concat(command[1:], []string{poolFile("in_a_row.py"), strconv.Itoa(step)})...)
			results = append(results, firstResult(b, cmd, fmt.Sprintf("step %d is right", step)).Seconds())
		}
		took, used = time.Since(began), machineTime(b)-before
		b.Logf("results after %.2f s; %.1f s of processor time, %.1f s of it before the first run", results, used.Seconds(), ahead.Seconds())
		b.ReportMetric(0, "ns/op")
		b.ReportMetric(took.Seconds(), "s")
		b.ReportMetric(used.Seconds()/runs, "cpu-s/run")
		if baseline.took > 0 {
			b.ReportMetric(took.Seconds()/baseline.took.Seconds(), "time-ratio")
			b.ReportMetric(used.Seconds()/baseline.used.Seconds(), "cpu-ratio")
		}
		return took, used
	}
	b.Run("standalone", func(b *testing.B) {
		baseline.took, baseline.used = measure(b, standaloneSubmit(b, s), func() {})
	})
	for _, side := range []struct{ name, setting string }{{"pool", ""}, {"reuse", "  reuse = true\n"}} {
		b.Run(side.name, func(b *testing.B) {
			measure(b, []string{s.Binary, "submit", "--num-executors", "1", "--pool", side.name}, func() {
				startPool(b, s, side.name, strings.Replace(poolOf(side.name, 2, 1, 2), "\n", "\n"+side.setting, 1))
			})
			s.CLI(b, "pool", "stop", side.name).OK(b)
			awaitPool(b, s, side.name, "has stopped", func(p api.Pool) bool { return p.State == model.PoolStopped })
		})
	}
}

// startPool declares a pool of one driver shape and one executor shape, and waits until it is warm.
func startPool(b *testing.B, s *stack.Stack, name, declaration string) {
	declared := filepath.Join(b.TempDir(), "pool.hcl")
	if err := os.WriteFile(declared, []byte(declaration), 0o600); err != nil {
		b.Fatal(err)
	}
	s.CLI(b, "apply", declared).OK(b)
	s.CLI(b, "pool", "start", name).OK(b)
	awaitWarm(b, s, name)
}

func awaitWarm(b *testing.B, s *stack.Stack, name string) api.Pool {
	return awaitPool(b, s, name, "is warm", func(p api.Pool) bool { return p.Warm == 2 })
}

// startWithClassData starts a stack, and waits until its workers have the class-data archives of both runtimes.
func startWithClassData(b *testing.B) *stack.Stack {
	s := stack.Start(b, stack.Options{})
	awaitClassData(b, s)
	return s
}

// standaloneSubmit starts a standalone cluster, and returns the command that submits there with the sizes of a pool's run.
func standaloneSubmit(b *testing.B, s *stack.Stack) []string {
	heap := func(role model.Role, cu int) string {
		return fmt.Sprintf("%dm", settings.SlotSize(role, cu, model.CUSize{Cores: model.DefaultCUCores, MemoryMB: model.DefaultCUMemoryMB}).HeapMB)
	}
	return []string{
		"spark-submit", "--master", standalone(b, s, 2), "--total-executor-cores", "2",
		"--driver-memory", heap(model.RoleDriver, 1), "--executor-memory", heap(model.RoleExecutor, 2),
	}
}

// machineTime is the processor time that all of the machine's processes have used.
func machineTime(b *testing.B) time.Duration {
	stat, err := os.ReadFile("/proc/stat")
	if err != nil {
		b.Fatal(err)
	}
	var user, nice, system int64
	if _, err := fmt.Sscanf(string(stat), "cpu %d %d %d", &user, &nice, &system); err != nil {
		b.Fatal(err)
	}
	const clockTick = 10 * time.Millisecond
	return time.Duration(user+nice+system) * clockTick
}
