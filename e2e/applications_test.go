//go:build e2e

package e2e

import (
	"archive/zip"
	"fmt"
	"math"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"regexp"
	"strconv"
	"strings"
	"testing"

	nomadapi "github.com/hashicorp/nomad/api"

	"github.com/sparkyard/sparkyard/fsm/model"
	"github.com/sparkyard/sparkyard/scheduler/api"
)

func (y *yard) checkPi(out string) {
	y.t.Helper()
	var pi float64
	if _, err := fmt.Sscanf(out[max(0, strings.Index(out, "Pi is")):], "Pi is roughly %f", &pi); err != nil || math.Abs(pi-math.Pi) > 0.05 {
		y.t.Errorf("no good value of pi in %q", out)
	}
}

func TestPiRunsFromAGeneratedNomadJob(t *testing.T) {
	y := newYard(t)
	spec := y.cli("jobspec", "run", "--name", "generated-pi", "--num-executors", "1", y.example("pi.py"), "4").OK(t)
	if strings.Contains(spec, y.Getenv(api.EnvToken)) {
		t.Error("the job holds the token")
	}
	path := y.file("pi.nomad.hcl", spec)
	y.Run(t, "nomad", "job", "validate", path).OK(t)
	y.Run(t, "nomad", "job", "run", "-detach", path).OK(t)
	defer y.Run(t, "nomad", "job", "stop", "-purge", "-detach", "generated-pi")

	run := y.released(y.runNamed("generated-pi"), model.RunSucceeded)
	y.checkPi(y.cli("run", "logs", run.ID).OK(t))
	if run.Mode != model.ModeJob || run.Owner != model.AdminUser || run.ExecutorsStarted != 1 {
		t.Errorf("run: %+v", run)
	}
}

func TestWordCountRunsThroughALinkNamedSparkSubmit(t *testing.T) {
	y := newYard(t)
	link := filepath.Join(y.dir, "spark-submit")
	y.check(os.Symlink(y.Binary, link))
	out := y.Run(t, link, "--name", "words", "--num-executors", "1", "--executor-memory", "4g",
		"local:"+y.example("wordcount.py"), y.file("words.txt", "to be or\nnot to be\nto")).OK(t)
	y.contains(out, "to: 3\n", "be: 2\n", "or: 1\n", "not: 1\n")

	run := y.released(y.runNamed("words"), model.RunSucceeded)
	if run.ExecutorCU != 2 || run.Progress.Jobs.Succeeded == 0 || run.Progress.Tasks.Succeeded < 2 {
		t.Errorf("run: %+v", run)
	}
	y.contains(y.cli("run", "status", run.ID).OK(t), "submitted", "admitted", "driver registered", "executor-1 started", "released")
	y.check(y.Nomad.System().GarbageCollect())
	y.contains(y.cli("run", "logs", run.ID, "--executor", "1", "--stderr").OK(t), "Finished task")
}

func TestPageRankRunsInClientMode(t *testing.T) {
	y := newYard(t)
	// The event log hides what the driver's UI hides.
	y.apply(`group "lake" { parameters = { "spark.hadoop.fs.azure.account.key.lake" = "not-for-your-eyes" } }`)
	out := y.Run(t, "spark-submit", "--master", strings.Replace(y.Getenv(api.EnvAddr), "https://", "sparkyard://", 1),
		"--driver-class-path", y.Getenv("SPARKYARD_JAR"), "--num-executors", "1", "--conf", "spark.ui.enabled=false",
		"--queue", "lake", "--conf", "spark.eventLog.enabled=true", "--conf", "spark.eventLog.dir="+y.dir,
		"--conf", "spark.eventLog.compress=false", "--conf", "spark.eventLog.rolling.enabled=false",
		y.example("pagerank.py"), y.file("links.txt", "1 2\n1 3\n1 4\n2 1\n3 1\n4 1\n"), "2").OK(t)
	want := map[string]float64{"1": 0.15 + 0.85*3*(0.15+0.85/3), "2": 0.15 + 0.85*2.7/3, "3": 0.915, "4": 0.915}
	for _, match := range regexp.MustCompile(`(\d) has rank: (\d+\.\d+)`).FindAllStringSubmatch(out, -1) {
		if rank, _ := strconv.ParseFloat(match[2], 64); math.Abs(rank-want[match[1]]) < 1e-9 {
			delete(want, match[1])
		}
	}
	if len(want) > 0 {
		t.Errorf("the ranks %v are not in:\n%s", want, out)
	}
	run := y.released(y.runNamed("PythonPageRank"), model.RunSucceeded)
	if run.Mode != model.ModeClient || run.DriverCU != 0 || run.Group != "lake" || run.MinExecutors != 1 || run.MaxExecutors != 1 {
		t.Errorf("run: %+v", run)
	}
	logs, _ := filepath.Glob(filepath.Join(y.dir, "*"+run.ID+"*"))
	if len(logs) == 0 {
		t.Fatal("the driver wrote no event log")
	}
	events, err := os.ReadFile(logs[len(logs)-1])
	y.check(err)
	if !strings.Contains(string(events), `account.key.lake":"*********(redacted)"`) || strings.Contains(string(events), "not-for-your-eyes") {
		t.Error("the driver does not hide its group's secret")
	}
}

// jar compiles one class against Spark and the jars made before.
func (y *yard) jar(class, source string) string {
	y.t.Helper()
	bin, out, jar := filepath.Join(y.Getenv("JAVA_HOME"), "bin"), filepath.Join(y.dir, class), filepath.Join(y.dir, class+".jar")
	y.Run(y.t, filepath.Join(bin, "javac"), "-proc:none", "-d", out, "-cp", y.Getenv("SPARK_HOME")+"/jars/*:"+y.dir+"/*", y.file(class+".java", source)).OK(y.t)
	y.Run(y.t, filepath.Join(bin, "jar"), "cf", jar, "-C", out, ".").OK(y.t)
	return jar
}

func (y *yard) zip(name, entry, content string) string {
	y.t.Helper()
	file, err := os.Create(filepath.Join(y.dir, name))
	y.check(err)
	defer file.Close()
	archive := zip.NewWriter(file)
	w, err := archive.Create(entry)
	y.check(err)
	_, err = w.Write([]byte(content))
	y.check(err)
	y.check(archive.Close())
	return file.Name()
}

const javaApplication = `
import java.nio.charset.StandardCharsets;
import java.nio.file.*;
import java.util.*;
import org.apache.spark.*;
import org.apache.spark.api.java.*;

public class App {
  public static void main(String[] args) {
    try (JavaSparkContext spark = new JavaSparkContext(new SparkConf())) {
      System.out.println("sum " + spark.parallelize(List.of(1, 2, 3), 2).map(n -> Twice.of(Square.of(n))).reduce(Integer::sum));
      System.out.println("files " + spark.parallelize(List.of("renamed.txt", "unpacked/inner.txt"), 1)
          .map(name -> Files.readString(Path.of(SparkFiles.get(name)))).collect());
      System.out.println("options " + System.getProperty("a") + "|" + System.getProperty("c"));
      for (String arg : args) {
        System.out.println("arg " + HexFormat.of().formatHex(arg.getBytes(StandardCharsets.UTF_8)) + ".");
      }
    }
  }
}`

var awkwardArguments = []string{
	"select * from `a b`", `{"k":"v w"}`, "", "two\nlines", "Zürich", "--conf", "x=y", "${env:HOME}", "${NOMAD_ALLOC_ID}", "%{x}", "{{ ds }}",
	strings.Repeat("long ", 20_000),
}

func TestAJarGetsItsDependenciesAndArguments(t *testing.T) {
	y := newYard(t)
	square := y.jar("Square", "public class Square { public static int of(int n) { return n * n; } }")
	twice, err := os.ReadFile(y.jar("Twice", "public class Twice { public static int of(int n) { return 2 * n; } }"))
	y.check(err)
	y.file("maven/test/twice/1.0/twice-1.0.jar", string(twice))
	repository := httptest.NewServer(http.FileServer(http.Dir(filepath.Join(y.dir, "maven"))))
	defer repository.Close()
	// With these settings the repository above is the only one that Ivy asks.
	ivy := y.file("ivy.xml", `<ivysettings><settings defaultResolver="only"/><resolvers>
		<ibiblio name="only" m2compatible="true" usepoms="false" root="`+repository.URL+`"/></resolvers></ivysettings>`)
	properties := y.file("app.properties", "spark.executor.instances 3\nspark.driver.extraJavaOptions -Da=b \\\n  -Dc=\"d e\"\n")

	out := y.submit(append([]string{
		"--class", "App", "--properties-file", properties, "--num-executors", "1", "--jars", square,
		"--packages", "test:twice:1.0", "--conf", "spark.jars.ivySettings=" + ivy,
		"--files", y.file("plain.txt", "one") + "#renamed.txt", "--archives", y.zip("data.zip", "inner.txt", "two") + "#unpacked",
		y.jar("App", javaApplication),
	}, awkwardArguments...)...).OK(t)
	want := "sum 28\nfiles [one, two]\noptions b|d e\n"
	for _, arg := range awkwardArguments {
		want += fmt.Sprintf("arg %x.\n", arg)
	}
	if !strings.HasSuffix(out, want) {
		t.Errorf("got\n%.2000s\nwant\n%.2000s", out, want)
	}
}

// The application fails after it has stopped Spark well, and holds a secret.
func TestAnIsolatedApplicationFailsWithItsCodeAndKeepsItsSecret(t *testing.T) {
	y := newYard(t)
	driver := model.DriverRawExec
	if os.Geteuid() == 0 {
		driver = model.DriverExec
	}
	defer y.setEngine(func(e *model.Engine) { e.TaskDriver = driver })()
	awaitClassData(t, y.Stack)
	app := y.file("fails.py", `
import os, sys
from pyspark import SparkContext
import helper
def archive(pid):
    # The nearest ancestor that is a JVM.
    while not os.readlink(f"/proc/{pid}/exe").endswith("/java"):
        pid = open(f"/proc/{pid}/stat").read().split()[3]
    paths = {line.split()[-1] for line in open(f"/proc/{pid}/maps") if "/sparkyard/spark-" in line}
    return ["writable" if os.access(path, os.W_OK) else "read-only" for path in paths]
spark = SparkContext()
print("archives", archive("self"), spark.parallelize(["self"], 1).map(archive).first())
print("answer", spark.parallelize(range(10), 2).map(helper.triple).sum())
print("user", spark.parallelize([0], 1).map(lambda _: os.geteuid()).first())
print("secret", spark.getConf().get("spark.hadoop.fs.s3a.secret.key"))
spark.stop()
sys.exit(3)
`)
	id := y.detach("--num-executors", "1", "--py-files", y.zip("lib.zip", "helper.py", "def triple(n): return 3 * n"),
		"--conf", "spark.hadoop.fs.s3a.secret.key=not-for-your-eyes", app)
	task := y.await(id, "has its driver", func(r api.Run) bool { return r.Started > 0 }).TaskList[0]
	job, _, err := y.Nomad.Jobs().Info(task.Job, &nomadapi.QueryOptions{Namespace: "sparkyard"})
	y.check(err)
	if nomadTask := job.TaskGroups[0].Tasks[0]; nomadTask.Driver != driver || *nomadTask.Resources.MemoryMB != task.CU*model.DefaultCUMemoryMB {
		t.Errorf("Nomad runs %s with %d MiB for %d CU", nomadTask.Driver, *nomadTask.Resources.MemoryMB, task.CU)
	}
	inspected := y.Run(t, "nomad", "job", "inspect", "-namespace", "sparkyard", task.Job).OK(t)

	if waited := y.cli("run", "wait", id); waited.Code != 3 {
		t.Errorf("run wait ended with %s", waited)
	}
	y.contains(y.released(id, model.RunFailed).Cause, "exit code 3")
	out := y.cli("run", "logs", id).OK(t)
	y.contains(out, "answer 135\n", "secret *****\n", "archives ['read-only'] ['read-only']\n")
	if strings.Contains(out, "user 0\n") {
		t.Error("the executor ran as root")
	}
	for _, text := range []string{inspected, y.cli("run", "status", id, "--json").OK(t), y.cli("run", "logs", id, "--stderr").OK(t)} {
		if strings.Contains(text, "not-for-your-eyes") {
			t.Errorf("the secret is in:\n%s", text)
		}
	}

	if driver == model.DriverExec {
		result := y.submit(y.script("hoard = [b'x' * (64 << 20) for _ in range(80)]")...)
		y.contains(result.Stderr, "out of memory", "4096 MiB", "raise")
	}
}

// setEngine changes the engine, and returns a function that changes it back.
func (y *yard) setEngine(change func(*model.Engine)) func() {
	y.t.Helper()
	put := func(engine model.Engine) {
		_, err := y.API.Apply(y.t.Context(), api.Apply{Config: model.Config{Engines: []model.Engine{engine}}})
		y.check(err)
	}
	engines, err := y.API.Engines(y.t.Context())
	y.check(err)
	changed := engines[0].Engine
	change(&changed)
	put(changed)
	return func() { put(engines[0].Engine) }
}
