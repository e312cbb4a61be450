//go:build race

package plan_test

// Each world has one goroutine, so more of them show the race detector nothing new, and it makes
// them several times slower. `make test-race` tries the full number without it.
func init() { *seeds = 12 }
