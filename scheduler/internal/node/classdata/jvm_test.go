//go:build e2e

package classdata_test

import (
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/sparkyard/sparkyard/e2e/stack"
	"github.com/sparkyard/sparkyard/fsm/model"
	"github.com/sparkyard/sparkyard/plugins/spark"
	"github.com/sparkyard/sparkyard/scheduler/internal/node/classdata"
	"github.com/sparkyard/sparkyard/scheduler/internal/node/worker"
)

func TestAnArchiveChangesOnlyHowSoonAJVMStarts(t *testing.T) {
	for _, name := range []string{"spark4", "spark3"} {
		t.Run(name, func(t *testing.T) {
			// The runtime's path and the cache folder are dev's, so that one build serves all tests.
			tools, err := filepath.EvalSymlinks(filepath.Join(stack.Root(), ".tools"))
			check(t, err)
			r, err := worker.RuntimeIn(filepath.Join(tools, name))
			check(t, err)
			cache, err := os.UserCacheDir()
			check(t, err)
			r.Cache = filepath.Join(cache, "sparkyard")
			check(t, classdata.Prepare(r.Cache))
			check(t, classdata.Ensure(t.Context(), r))

			work := t.TempDir()
			check(t, os.WriteFile(filepath.Join(work, spark.JarName), spark.Jar, 0o600))
			check(t, os.WriteFile(filepath.Join(work, "core-default.xml"), nil, 0o600))
			jars := filepath.Join(r.SparkHome, "jars", "*")
			if output, err := exec.Command(filepath.Join(r.JavaHome, "bin", "javac"), "-J"+stack.QuickJVM, "-proc:none", "-cp", jars, "-d", work, "testdata/Probe.java").CombinedOutput(); err != nil {
				t.Fatalf("%v: %s", err, output)
			}
			probe(t, r, work, true)
			probe(t, r, work, false, "-Xmx40g")

			content, err := os.ReadFile(archiveOf(t, r))
			check(t, err)
			r.Cache = t.TempDir()
			folder := classdata.Folder(r)
			check(t, os.Mkdir(folder, 0o700))
			check(t, os.WriteFile(filepath.Join(folder, "packages"), []byte("org"), 0o600))
			flipped := slices.Clone(content)
			flipped[len(flipped)/2] ^= 1
			for _, damaged := range [][]byte{flipped, content[:len(content)/2], nil} {
				check(t, os.WriteFile(archiveOf(t, r), damaged, 0o600))
				probe(t, r, work, false)
			}
		})
	}
}

// probe starts a JVM as a launcher does. With or without the archive, it must find the same and print nothing of its own.
func probe(t *testing.T, r model.Runtime, work string, mapped bool, more ...string) {
	t.Helper()
	jar := filepath.Join(work, spark.JarName)
	options, before := classdata.Use(r, []string{work, jar})
	cmd := exec.Command(filepath.Join(r.JavaHome, "bin", "java"), slices.Concat(
		[]string{"-Xlog:disable", "-Xlog:all=warning:stderr", "-XX:+DisplayVMOutputToStderr", "-Xmx1g"}, options, more, spark.WriteGuard(jar, nil, nil),
		[]string{"-cp", strings.Join(append(before, filepath.Join(r.SparkHome, "jars", "*")), ":"), "Probe", r.Cache})...)
	output, err := cmd.CombinedOutput()
	if want := fmt.Sprintf("%t\n%s\n%[2]s/core-default.xml\ntrue\n", mapped, work); err != nil || string(output) != want {
		t.Errorf("the JVM ended with %v and said\n%s\nwant\n%s", err, output, want)
	}
}
