package settings

import (
	"slices"
	"strings"

	"github.com/sparkyard/sparkyard/jobspecs/runspec"
)

// jarSettings name code for the JVM, beside the program's own list of jars.
var jarSettings = []string{"spark.jars", "spark.jars.packages", "spark.repl.class.uri"}

// NoReuse says why a run must neither get a JVM that has served another run, nor leave one. It is empty if it may.
//
// A JVM cannot unload a jar for certain. It also looks for some kinds of plugin only once, so a used one might miss those
// of a later run's jars.
func NoReuse(spec *runspec.Spec) string {
	hasJar := len(spec.Jars) > 0 || slices.ContainsFunc(jarSettings, func(key string) bool { return strings.TrimSpace(spec.Conf[key]) != "" })
	if hasJar || spec.Class != "" || spec.Main.Name != "" && !strings.HasSuffix(spec.Main.Name, ".py") {
		return "the run has Java or Scala code of its own"
	}
	return ""
}

// StaticSettings are the prefixes of the settings that a JVM reads once in its life.
func StaticSettings() []string { return slices.Clone(staticSettings) }
