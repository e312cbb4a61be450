//go:build e2e

// Package e2e tests Sparkyard on real Nomad, Consul and Spark.
package e2e

import (
	"fmt"
	"os"
	"sync"
	"testing"

	"github.com/sparkyard/sparkyard/e2e/stack"
)

var common struct {
	once  sync.Once
	stack *stack.Stack
	err   error
}

// shared returns the stack that tests have in common: one server, and two workers
// of 8 CU. A test that harms a stack starts its own with stack.Start.
func shared(t testing.TB) *stack.Stack {
	t.Helper()
	common.once.Do(func() { common.stack, common.err = stack.Launch(stack.Options{QuickJVMs: true, SteadyWarmUps: true}) })
	if common.err != nil {
		t.Fatal(common.err)
	}
	common.stack.ShowLogsOnFailure(t)
	return common.stack
}

func TestMain(m *testing.M) {
	code := m.Run()
	if common.stack != nil {
		if err := common.stack.Close(); err != nil {
			fmt.Fprintln(os.Stderr, "FAIL:", err)
			code = 1
		}
	}
	os.Exit(code)
}
