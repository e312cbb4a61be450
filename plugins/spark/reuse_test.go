//go:build e2e

package spark_test

import (
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/sparkyard/sparkyard/plugins/spark"
)

func TestAJVMIsKeptOnlyIfItsRunCanBeUndone(t *testing.T) {
	t.Parallel()
	home, built := homeOf(t, builtOn), t.TempDir()
	jar := filepath.Join(built, spark.JarName)
	check(t, os.WriteFile(jar, spark.Jar, 0o600))
	classPath := strings.Join([]string{built, jar, filepath.Join(home, "jars", "*")}, ":")
	jdk(t, "javac", "-J-XX:TieredStopAtLevel=1", "-proc:none", "-cp", classPath, "-d", built, "testdata/Deeds.java")
	options, err := spark.JVMOptions(home)
	check(t, err)
	env, err := filepath.Abs(filepath.Join("../../.tools", environments[builtOn]))
	check(t, err)
	in := installation{env: env, home: home, dir: t.TempDir()}
	cmd, err := in.command(t.Context(), "deeds", filepath.Join(env, "lib/jvm/bin/java"), slices.Concat(options, strings.Fields(quickJVM),
		[]string{"-Xmx300m", "-Djava.io.tmpdir=" + built, "-cp", classPath, "io.sparkyard.spark.warm.Deeds", jar})...)
	check(t, err)
	ended := cmd.Run()
	output, err := os.ReadFile(filepath.Join(in.dir, "deeds.log"))
	check(t, err)

	reasons := map[string]string{}
	for line := range strings.Lines(string(output)) {
		deed, reason, _ := strings.Cut(strings.TrimSuffix(line, "\n"), "\t")
		reasons[deed] = reason
	}
	for deed, want := range map[string]string{
		"nothing": "", "a setting": "", "an idle pool": "", "known classes": "",
		"an unknown class":  "may last: org.apache.spark.sql.types.UDTRegistration",
		"a static setting":  "only once: spark.kerberos.principal",
		"a property":        "system properties: shop",
		"the time zone":     "of the JVM: the time zone",
		"the locale":        "of the JVM: the locale",
		"a hook":            "shutdown hook: farewell",
		"an open file":      "/ledger",
		"a jar":             "/own.jar",
		"memory":            " MiB",
		"Hadoop's defaults": "to Hadoop: shop.xml",
		"a timer":           "threads at work: reminder",
		"Parquet's keys":    "cannot be reset: Parquet's encryption keys",
		"Derby":             "an embedded Derby database",
	} {
		if got, said := reasons[deed]; !said || !strings.HasSuffix(got, want) || want == "" && got != "" {
			t.Errorf("after %s the reason is %q, want one that ends in %q", deed, got, want)
		}
	}
	if t.Failed() || ended != nil {
		t.Errorf("the JVM ended with %v:\n%s", ended, output)
	}
}
