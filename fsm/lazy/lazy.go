// Package lazy puts off work that a package would do as the program starts. There is one
// binary, so every command and every task's launcher pays for all packages' variables.
package lazy

import (
	"regexp"
	"sync"
)

// Regexp compiles a pattern on its first use.
func Regexp(pattern string) func() *regexp.Regexp {
	return sync.OnceValue(func() *regexp.Regexp { return regexp.MustCompile(pattern) })
}
