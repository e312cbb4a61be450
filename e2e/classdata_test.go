//go:build e2e

package e2e

import (
	"testing"

	"github.com/sparkyard/sparkyard/e2e/stack"
	"github.com/sparkyard/sparkyard/scheduler/dev/devtest"
)

// awaitClassData waits until the workers have the class-data archives of their runtimes. Those outlast a stack.
func awaitClassData(t testing.TB, s *stack.Stack) {
	t.Helper()
	workers, err := s.API.Workers(t.Context())
	if err != nil {
		t.Fatal(err)
	}
	for _, runtime := range workers[0].Runtimes {
		if err := devtest.AwaitClassData(t.Context(), runtime); err != nil {
			t.Fatal(err)
		}
	}
}
