//go:build e2e

package spark_test

import (
	"bytes"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/sparkyard/sparkyard/fsm/model"
	"github.com/sparkyard/sparkyard/plugins/spark"
	"github.com/sparkyard/sparkyard/plugins/spark/internal/jarbuild"
)

// environments names the folder of .tools that holds each tested minor version of Spark.
var environments = map[string]string{"3.5": "spark3", "4.0": "pyspark4.0", "4.1": "spark4"}

// builtOn is the minor version that the jar is compiled against.
const builtOn = "4.1"

// loadedOn reports whether a class of the jar is ever loaded on a minor version of Spark.
func loadedOn(minor, class string) bool {
	needsSpark4 := strings.HasPrefix(class, "io/sparkyard/spark/sql/") || strings.HasSuffix(class, "UiGuard$Jakarta")
	return minor != "3.5" || !needsSpark4
}

func homeOf(t *testing.T, minor string) string {
	t.Helper()
	home, err := jarbuild.SparkHome(filepath.Join("../../.tools", environments[minor]))
	check(t, err)
	if cores, _ := filepath.Glob(filepath.Join(home, "jars", "spark-core_*-"+minor+".*.jar")); len(cores) != 1 {
		t.Fatalf("%s does not hold Spark %s", home, minor)
	}
	return home
}

// jdk runs a program of the JDK that builds the jar.
func jdk(t *testing.T, program string, args ...string) string {
	t.Helper()
	cmd := exec.CommandContext(t.Context(), filepath.Join("../../.tools/spark4/lib/jvm/bin", program), args...)
	var stderr strings.Builder
	cmd.Stderr = &stderr
	output, err := cmd.Output()
	if err != nil {
		t.Fatalf("%s: %v\n%s", program, err, &stderr)
	}
	return string(output)
}

func TestJarLinksAgainstEachTestedSpark(t *testing.T) {
	t.Parallel()
	dir := t.TempDir()
	jar := filepath.Join(dir, spark.JarName)
	check(t, os.WriteFile(jar, spark.Jar, 0o600))
	asm, err := filepath.Glob(filepath.Join(homeOf(t, builtOn), "jars", "xbean-asm9-*.jar"))
	check(t, err)
	classPath := strings.Join(append(asm, dir), ":")
	jdk(t, "javac", "-J-XX:TieredStopAtLevel=1", "-cp", classPath, "-d", dir, "testdata/Link.java")
	args, minors := append(strings.Fields(quickJVM), "-cp", classPath, "Link", jar), map[string]string{}
	for _, minor := range model.TestedMinors {
		home := homeOf(t, minor)
		args, minors[home] = append(args, home), minor
	}

	type method struct{ class, name string }
	overriding := map[method][]string{}
	for line := range strings.Lines(jdk(t, "java", args...)) {
		fields := strings.Split(strings.TrimSpace(line), "\t")
		kind, minor, class, text := fields[0], minors[fields[1]], fields[2], fields[3]
		if kind == "overrides" {
			overriding[method{class, text}] = append(overriding[method{class, text}], minor)
		} else if loadedOn(minor, class) {
			t.Errorf("on Spark %s, %s: %s", minor, class, text)
		}
	}
	if len(overriding) == 0 {
		t.Fatal("no class was checked")
	}
	// A method whose counterpart in Spark has changed is no error to the JVM: it is just never called.
	for m, where := range overriding {
		for _, minor := range model.TestedMinors {
			if loadedOn(minor, m.class) && !slices.Contains(where, minor) {
				t.Errorf("on Spark %s, %s.%s overrides nothing", minor, m.class, m.name)
			}
		}
	}
}

func TestJVMOptionsAreThoseThatSparkWouldGive(t *testing.T) {
	t.Parallel()
	for _, minor := range model.TestedMinors {
		home := homeOf(t, minor)
		got, err := spark.JVMOptions(home)
		check(t, err)
		want := strings.Fields(jdk(t, "java", "-XX:TieredStopAtLevel=1", "-cp", filepath.Join(home, "jars", "*"), "testdata/Options.java"))
		if !slices.Equal(got, want) {
			t.Errorf("Spark %s: got %q, want %q", minor, got, want)
		}
	}
}

// This test replaces spark.Jar, so it must not be parallel.
func TestARunEndsWhenTheClusterManagerDoesNotLink(t *testing.T) {
	whole := spark.Jar
	t.Cleanup(func() { spark.Jar = whole })
	// Only the reporting thread uses this class.
	spark.Jar = bytes.ReplaceAll(whole, []byte("LoadMeter.class"), []byte("LoadMeter.gone_"))
	env, err := filepath.Abs(filepath.Join("../../.tools", environments["4.0"]))
	check(t, err)
	home, err := jarbuild.SparkHome(env)
	check(t, err)
	in := installation{env: env, home: home, dir: t.TempDir()}
	s := newServer(t, in)
	app := submit(t, in, []string{"SPARKYARD_TOKEN=" + userToken, "SPARKYARD_CACERT=" + s.caFile},
		"--master", "sparkyard://"+strings.TrimPrefix(s.url, "https://"))
	app.send("start()")
	app.awaitOutput("does not fit Spark 4.0.1 or a library of the application: java.lang.NoClassDefFoundError")
	s.await("the run to be given up", func(r spark.DriverReport) bool { return r.Stopped && r.ExitCode == 1 })
}
