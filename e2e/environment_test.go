//go:build e2e

package e2e

import (
	"encoding/json"
	"maps"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"

	"github.com/sparkyard/sparkyard/e2e/stack"
	"github.com/sparkyard/sparkyard/scheduler/api"
	"github.com/sparkyard/sparkyard/scheduler/dev/devtest"
)

// startWithoutHadoop starts a stack whose Spark has no Hadoop among its jars, so that
// nothing runs unless its spark-env.sh is read. It also has a site's spark-defaults.conf.
func (y *yard) startWithoutHadoop() {
	link := func(target string, path ...string) {
		name := filepath.Join(y.dir, filepath.Join(path...), filepath.Base(target))
		y.check(os.MkdirAll(filepath.Dir(name), 0o755))
		y.check(os.Symlink(target, name))
	}
	runtime, err := devtest.RuntimeIn(filepath.Join(stack.Root(), ".tools", "spark4"))
	y.check(err)
	link(filepath.Join(stack.Root(), ".tools", "hashicorp"), ".tools")
	link(filepath.Join(runtime.SparkHome, "bin"), ".tools/spark")
	link(filepath.Join(runtime.SparkHome, "python"), ".tools/spark")
	jars, err := filepath.Glob(filepath.Join(runtime.SparkHome, "jars", "*.jar"))
	y.check(err)
	for _, jar := range jars {
		if strings.HasPrefix(filepath.Base(jar), "hadoop-client") {
			link(jar, "hadoop")
		} else {
			link(jar, ".tools/spark/jars")
		}
	}
	y.file(".tools/spark/conf/spark-env.sh", `SPARK_DIST_CLASSPATH=$(echo "`+y.dir+`/hadoop/*")
SITE=basel
`)
	y.file(".tools/spark/conf/spark-defaults.conf", `spark.master yarn
spark.executor.cores 7
spark.executor.extraJavaOptions -Dsite=option
spark.site.kept worker
spark.site.replaced worker
`+stack.QuickDefaults)
	y.Stack = stack.Start(y.t, stack.Options{Workers: 1, Prepare: func(cmd *exec.Cmd, _ string) {
		cmd.Dir = y.dir
		cmd.Env = append(cmd.Environ(), "JAVA_HOME="+runtime.JavaHome, "PYSPARK_PYTHON="+runtime.Python)
	}})
}

func TestTasksGetWhatSparksScriptsAndClientsGiveThem(t *testing.T) {
	y := &yard{t: t, dir: t.TempDir()}
	y.startWithoutHadoop()
	y.apply(poolOf("fast", 1, 1, 1) + tenants)
	y.cli("pool", "start", "fast").OK(t)
	token, err := y.API.CreateToken(t.Context(), api.TokenRequest{User: "alice"})
	y.check(err)
	y.check(os.Chmod(y.file("packed/bin/python", "#!/bin/sh\nPACKED=packed exec python3 \"$@\"\n"), 0o755))
	y.Run(t, "tar", "-C", filepath.Join(y.dir, "packed"), "-czf", filepath.Join(y.dir, "packed.tar.gz"), "bin").OK(t)
	application := []string{
		"--conf", "spark.executor.instances=1", "--conf", "spark.site.replaced=run", "--py-files", strings.Join([]string{
			y.zip("w-1.0-py3-none-any.whl", "in_wheel.py", "NAME = 'wheel'"), y.zip("e.egg", "in_egg.py", "NAME = 'egg'"),
			y.zip("p.pex", "in_pex.py", "NAME = 'pex'"), y.file("alone.py", "NAME = 'module'"),
		}, ","), filepath.Join(stack.Root(), "e2e/testdata/environment/probe.py"),
	}
	// probe runs the application as alice, and compares what it saw with the usual, but for some differences.
	probe := func(command, env []string, differences map[string]string) {
		t.Helper()
		cmd := y.Command(command[0], append(command[1:], application...)...)
		cmd.Env = append(append(cmd.Env, api.EnvToken+"="+token.Secret), env...)
		result := stack.Background(t, cmd).Wait(t)
		var seen map[string]string
		if err := json.Unmarshal([]byte(result.OK(t)), &seen); err != nil {
			t.Fatalf("%v in %s", err, result)
		}
		want := map[string]string{
			"driver": "wheel egg pex module unpacked", "executor": "wheel egg pex module unpacked", "hashes agree": "True",
			"users": "alice alice alice", "site": "basel basel option", "class path": "False", "settings": "worker run 1",
		}
		maps.Copy(want, differences)
		if diff := cmp.Diff(want, seen); diff != "" {
			t.Errorf("%q (-want +got):\n%s", command, diff)
		}
	}
	// The submitter has none of the worker's configuration.
	elsewhere := "SPARK_CONF_DIR=" + t.TempDir()

	probe([]string{
		y.Binary, "submit", "--archives", filepath.Join(y.dir, "packed.tar.gz#env"),
		"--jars", y.zip("marker.jar", "marker.txt", ""), "--conf", "spark.executor.extraClassPath={{PWD}}/marker.jar",
	}, []string{elsewhere, "PYSPARK_PYTHON=./env/bin/python", "PYTHONHASHSEED=7"},
		map[string]string{"driver": "wheel egg pex module packed", "executor": "wheel egg pex module packed", "class path": "True"})

	awaitPool(t, y.Stack, "fast", "is warm", func(p api.Pool) bool { return p.Warm == 2 })
	probe([]string{y.Binary, "submit", "--pool", "fast", "--name", "warm"}, []string{elsewhere}, nil)
	y.contains(y.cli("run", "status", y.runNamed("warm")).OK(t), "warm: the driver took a warm slot")
	y.cli("pool", "stop", "fast").OK(t)

	// A client-mode driver acts as its own user, and its executors must be able to write into its folders.
	probe([]string{
		"spark-submit", "--master", strings.Replace(y.Getenv(api.EnvAddr), "https://", "sparkyard://", 1),
		"--driver-class-path", y.Getenv("SPARKYARD_JAR"), "--executor-cores", "1", "--conf", "spark.ui.enabled=false",
	}, []string{"HADOOP_USER_NAME=jo"}, map[string]string{"users": "jo jo jo"})
}
