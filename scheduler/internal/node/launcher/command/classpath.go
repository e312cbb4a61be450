package command

import (
	"path/filepath"
	"slices"
	"strings"

	"github.com/sparkyard/sparkyard/plugins/spark"
	"github.com/sparkyard/sparkyard/scheduler/internal/node/classdata"
)

// classPath returns a JVM's class path, and the options for the worker's class-data archive if the JVM can use it.
func (t *Task) classPath(c call) (path string, options []string) {
	own := t.expand(t.setting("extraClassPath"), c.env, true)
	before := []string{t.Dirs.Work, t.Dirs.Conf, t.SparkConfDir(), filepath.Join(t.Dirs.Bin, spark.JarName)}
	// A JVM prefers an archived class to any on the class path, so the user's own entries rule the archive out.
	if own == "" && !slices.ContainsFunc(c.options, aboutClassData) {
		options, before = classdata.Use(t.Runtime, before)
	}
	return join(":", own, join(":", before...), filepath.Join(t.Runtime.SparkHome, "jars", "*"), c.env["SPARK_EXTRA_CLASSPATH"],
		c.env["HADOOP_CONF_DIR"], c.env["YARN_CONF_DIR"], c.env["SPARK_DIST_CLASSPATH"]), options
}

// aboutClassData reports whether a JVM option shows that the user manages class data or class loading.
func aboutClassData(option string) bool {
	return slices.ContainsFunc([]string{"-Xshare", "-XX:SharedArchiveFile", "-XX:ArchiveClassesAtExit", "-XX:AOT", "-Djava.system.class.loader"},
		func(prefix string) bool { return strings.HasPrefix(option, prefix) })
}
