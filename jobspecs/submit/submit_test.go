package submit_test

import (
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"

	"github.com/sparkyard/sparkyard/fsm/model"
	"github.com/sparkyard/sparkyard/jobspecs/runspec"
	"github.com/sparkyard/sparkyard/jobspecs/settings"
	"github.com/sparkyard/sparkyard/jobspecs/submit"
)

// folder moves the test into a new folder with these files, which are empty.
func folder(t *testing.T, names ...string) string {
	t.Helper()
	dir := t.TempDir()
	t.Chdir(dir)
	for _, name := range names {
		write(t, name, "")
	}
	return dir
}

func write(t *testing.T, path, content string) {
	t.Helper()
	if err := os.MkdirAll(filepath.Dir(path), 0o700); err != nil {
		t.Fatal(err)
	}
	if err := os.WriteFile(path, []byte(content), 0o600); err != nil {
		t.Fatal(err)
	}
}

type env map[string]string

func (e env) get(name string) string { return e[name] }

func (e env) parse(t *testing.T, args ...string) *submit.Command {
	t.Helper()
	command, err := submit.Parse(args, e.get)
	if err != nil {
		t.Fatalf("%q: %v", args, err)
	}
	return command
}

func parse(t *testing.T, line string) *submit.Command {
	t.Helper()
	return env{}.parse(t, strings.Fields(line)...)
}

func refused(t *testing.T, want string, args ...string) {
	t.Helper()
	_, err := submit.Parse(args, env{}.get)
	if err == nil || !strings.Contains(err.Error(), want) || strings.Contains(err.Error(), "dummy") {
		t.Errorf("%.80q: got the error %v, want one with %q and no secret", args, err, want)
	}
}

func same[T any](t *testing.T, what string, got, want T) {
	t.Helper()
	if diff := cmp.Diff(want, got); diff != "" {
		t.Errorf("%s (-want +got):\n%s", what, diff)
	}
}

func TestASubmissionCarriedOverFromYARN(t *testing.T) {
	folder(t, "daily.py", "lib.zip", "rules.yaml", "env.tar.gz")
	write(t, "yarn.conf", `spark.master                          yarn
spark.yarn.queue                      old
spark.shuffle.service.enabled         true
spark.dynamicAllocation.enabled       true
spark.dynamicAllocation.maxExecutors  40
spark.executor.memory                 16g
spark.executor.memoryOverhead         1024
spark.driver.extraJavaOptions         -Duser.timezone=UTC \
                                      -Dapp.home=${env:HOME}
`)
	command := env{}.parse(t, "--master", "sparkyard://a.example:7443,b.example:7443", "--deploy-mode", "cluster", "--queue", "etl",
		"--name", "orders daily", "--properties-file", "yarn.conf", "--driver-memory", "2g", "--executor-memory=4g", "--executor-cores", "2",
		"--py-files", "lib.zip", "--files", "rules.yaml#rules.yaml", "--archives", "env.tar.gz#env",
		"--conf", `spark.executor.extraJavaOptions=-Da=b -Dteam="data eng"`, "-c", "spark.sql.extensions=a.B,c.D", "daily.py")
	same(t, "servers", command.Addrs, []string{"a.example:7443", "b.example:7443"})
	_, group := settings.Target(command.Submission.Conf)
	same(t, "group", group, "etl")

	out, err := settings.Resolve(settings.Input{Program: command.Submission.Program, Engine: &model.Engine{}, Group: &model.GroupSpec{}})
	if err != nil {
		t.Fatal(err)
	}
	same(t, "shape", out.Shape, model.Shape{DriverCU: 1, ExecutorCU: 2, MinExecutors: 1, InitialExecutors: 1, MaxExecutors: 40})
	same(t, "number of warnings", len(command.Warnings)+len(out.Warnings), 1)
	for key, want := range map[string]string{
		"spark.app.name":                  "orders daily",
		"spark.executor.memory":           "4096m",
		"spark.executor.memoryOverhead":   "1024m",
		"spark.shuffle.service.enabled":   "false",
		"spark.sql.extensions":            "a.B,c.D",
		"spark.driver.extraJavaOptions":   "-Duser.timezone=UTC -Dapp.home=${env:HOME}",
		"spark.executor.extraJavaOptions": `-Da=b -Dteam="data eng"`,
	} {
		same(t, key, out.Spec.Conf[key], want)
	}
}

func TestAllAfterTheApplicationIsItsOwn(t *testing.T) {
	args := []string{"select * from `a b`", `{"k":"v w"}`, "", "a\nb", "Zürich", "--conf", "x=y", "--help", "${env:HOME}", strings.Repeat("x", 100<<10)}
	command := env{}.parse(t, append([]string{"local:/app.py"}, args...)...)
	same(t, "submission", command.Submission, runspec.Submission{Attached: true, Program: runspec.Program{
		Main: model.Resource{Name: "app.py", URI: "local:/app.py"}, Args: args, Conf: map[string]string{},
	}})
}

// The lists hold the options of Spark 4.1's spark-submit, which include those of 3.5.
func TestEachOfSparksFlagsHasAnEffectOrIsRefused(t *testing.T) {
	folder(t)
	write(t, "conf/spark-defaults.conf", "spark.a=default")
	write(t, "own.conf", "spark.b=own")
	write(t, "other.conf", "spark.c=other")
	spark, base := env{"SPARK_CONF_DIR": "conf"}, []string{"--properties-file", "own.conf"}
	plain := spark.parse(t, append(base, "local:/app.jar")...)
	for _, option := range []string{
		"--archives local:/a.zip", "--class a.B", "--conf spark.x=1", "--deploy-mode client", "--driver-class-path x", "--driver-cores 2",
		"--driver-default-class-path x", "--driver-java-options -Dx", "--driver-library-path x", "--driver-memory 2g",
		"--exclude-packages a:b", "--executor-cores 2", "--executor-memory 2g", "--files local:/a", "--help", "--jars local:/a.jar",
		"--load-spark-defaults", "--master sparkyard://h:1", "--name x", "--num-executors 2", "--packages a:b:1",
		"--properties-file other.conf", "--py-files local:/a.py", "--queue x", "--repositories x", "--supervise",
		"--total-executor-cores 2", "--verbose", "--version",
	} {
		words := strings.Fields(option)
		if cmp.Equal(spark.parse(t, slices.Concat(base, words, []string{"local:/app.jar"})...), plain) {
			t.Errorf("%s changes nothing", option)
		}
		if !strings.Contains(submit.Usage, words[0]+" ") {
			t.Errorf("the help lacks %s", words[0])
		}
	}
	for _, flag := range []string{"--keytab", "--principal", "--proxy-user", "--remote"} {
		refused(t, flag+" is not supported", flag, "x", "local:/app.jar")
	}
	same(t, "--kill", parse(t, "--kill run-7").Action, submit.Kill)
	same(t, "--status", parse(t, "--status run-7").Run, "run-7")
}

func TestSparkyardsOwnFlags(t *testing.T) {
	command := parse(t, `--engine gpu --group ml --driver-cu 2 --driver-only --preemptible --priority -1 --max-run-time 2h
		--label team=a=b --detach --idempotency-key k1 --executor-cu 4 local:/app.py`)
	same(t, "settings", command.Submission.Conf, map[string]string{
		runspec.ConfEngine: "gpu", runspec.ConfGroup: "ml", runspec.ConfDriverCU: "2", runspec.ConfDriverOnly: "true", runspec.ConfPreemptible: "true",
		runspec.ConfPriority: "-1", runspec.ConfMaxRunTime: "2h", runspec.ConfLabelPrefix + "team": "a=b", runspec.ConfExecutorCU: "4",
	})
	same(t, "attached", command.Submission.Attached, false)
	same(t, "key", command.Submission.Key, "k1")
	same(t, "warnings", command.Warnings, []string{"--executor-cu has no effect, since the run is driver-only"})
}

func TestAnEmptyPoolTakesARunOutOfItsDefaultOne(t *testing.T) {
	conf := env{}.parse(t, "--pool", "", "local:/app.py").Submission.Conf
	same(t, "pool", settings.Named(runspec.ConfPool, conf, map[string]string{runspec.ConfPool: "fast"}), "")
}

func TestDefaultsWrittenForClientModeServeHereToo(t *testing.T) {
	folder(t)
	write(t, "own.conf", "spark.master sparkyard://a.example:4747\nspark.sparkyard.caCert /etc/ca.pem")
	program := parse(t, "--properties-file own.conf local:/app.py").Submission.Program
	out, err := settings.Resolve(settings.Input{Program: program, Engine: &model.Engine{}, Group: &model.GroupSpec{}})
	same(t, "error", err, nil)
	same(t, "warnings", out.Warnings, []string{"left out settings that do not apply on Sparkyard: spark.sparkyard.caCert"})
}

func TestPrecedence(t *testing.T) {
	folder(t)
	write(t, "spark/conf/spark-defaults.conf", "spark.driver.memory 2g")
	write(t, "own.conf", "spark.driver.memory 3g")
	write(t, "silent.conf", "spark.x 1")
	spark := env{"SPARK_HOME": "spark", "SPARK_DRIVER_MEMORY": "1g"}
	for options, want := range map[string]string{
		"":                              "2g",
		"--properties-file silent.conf": "1g",
		"--properties-file silent.conf --load-spark-defaults":      "2g",
		"--properties-file own.conf --load-spark-defaults":         "3g",
		"--conf spark.driver.memory=4g --properties-file own.conf": "4g",
		"--driver-memory 5g --conf spark.driver.memory=4g":         "5g",
		"--driver-memory 5g --driver-memory 6g":                    "6g",
		"--driver-cu 2":                                            "",
	} {
		command := spark.parse(t, append(strings.Fields(options), "local:/app.py")...)
		same(t, options, command.Submission.Conf["spark.driver.memory"], want)
	}
}

func TestTheCommandLineDisplacesAFilesOtherWayToSayIt(t *testing.T) {
	folder(t)
	write(t, "own.conf", "spark.yarn.maxAppAttempts 1\nspark.executor.instances 8\nspark.sparkyard.group old")
	command := parse(t, "--properties-file own.conf --supervise --driver-only --conf spark.yarn.queue=etl local:/app.py")
	same(t, "settings", command.Submission.Conf, map[string]string{
		"spark.driver.supervise": "true", runspec.ConfDriverOnly: "true", "spark.yarn.queue": "etl",
	})
}

func TestFiles(t *testing.T) {
	dir := folder(t, "app.py", "lib/a.jar", "lib/b.jar", "my rules.yaml", "env.tgz", "ivy.xml")
	command := env{}.parse(t, "--jars", "lib/*.jar, lib/a.jar,https://repo.example/c%2B.jar?v=1,", "--archives", "env.tgz#env",
		"--files", "file://"+dir+"/my%20rules.yaml#rules", "--conf", "spark.jars.ivySettings=ivy.xml", "app.py")
	same(t, "program", command.Submission.Program, runspec.Program{
		Main: model.Resource{Name: "app.py"}, Args: []string{}, Conf: map[string]string{"spark.jars.ivySettings": "ivy.xml"},
		Jars:     []model.Resource{{Name: "a.jar"}, {Name: "b.jar"}, {Name: "c+.jar", URI: "https://repo.example/c%2B.jar?v=1"}},
		Files:    []model.Resource{{Name: "my rules.yaml", Alias: "rules"}, {Name: "ivy.xml"}},
		Archives: []model.Resource{{Name: "env.tgz", Alias: "env"}},
	})
	same(t, "paths", command.Local, map[int]string{
		0: dir + "/app.py", 1: dir + "/lib/a.jar", 2: dir + "/lib/b.jar", 4: dir + "/my rules.yaml", 5: dir + "/ivy.xml", 6: dir + "/env.tgz",
	})
}

func TestBadCommandLines(t *testing.T) {
	folder(t, "app.py", "app.R", "app.ipynb", "a/x.txt", "b/x.txt")
	for line, want := range map[string]string{
		"":                                  "no application is named",
		"--name":                            "--name needs a value",
		"--pasword=dummy app.py":            `unknown option "--pasword"`,
		"--detach=false app.py":             "takes no value",
		"--conf spark.x.token:dummy app.py": "want NAME=VALUE",
		"--queue= app.py":                   "--queue: the value is empty",
		"--executor-memory= app.py":         "--executor-memory: the value is empty",
		"--queue a --group b app.py":        "both name the group",
		"--master yarn app.py":              `--master "yarn" is not Sparkyard`,
		"--deploy-mode local app.py":        "want client or cluster",
		"--kill run-1 app.py":               "no application",
		"--kill run-1 --status run-1":       "only one of",
		"--properties-file none app.py":     "no such file",
		"--class a.B app.py":                "--class is for jars",
		"missing.py":                        `file "missing.py" does not exist`,
		"app.R":                             "not R",
		"app.ipynb":                         "neither .py nor .jar",
		"s3a://apps/*.py":                   "is a pattern",
		"--py-files a app.py":               "is a folder",
		"--jars *.jar app.py":               "no file matches",
		"--files */x.txt#x app.py":          "2 files match",
		"--files a/x.txt,b/x.txt app.py":    `would be named "x.txt"`,
		"--files file://a/x.txt app.py":     "three slashes",
	} {
		refused(t, want, strings.Fields(line)...)
	}
	refused(t, `(U+0020) after "spark.executor.memory"`, "--conf", "spark.executor.memory = 4g", "app.py")
	refused(t, "argument 2 is not valid UTF-8", "local:/app.jar", "a", "\xff")
	refused(t, "argument 1 is 131072 bytes long", "app.py", strings.Repeat("x", 128<<10))
	refused(t, "the limit is 384 KiB", "--conf", "spark.x="+strings.Repeat("x", 400<<10), "app.py")
}

func TestADefaultNameReplacesNothing(t *testing.T) {
	folder(t, "app.py")
	write(t, "named/spark-defaults.conf", "spark.app.name mine\n")
	write(t, "saved/spark-defaults.conf", runspec.ConfApplication+" mine\n")
	write(t, "own.conf", "spark.app.name mine\n")
	write(t, "other.conf", "spark.executor.memory 2g\n")
	for _, c := range []struct {
		defaults, flags string
		refused         bool
	}{
		{"named", "", false},
		{"named", "--replace", true},
		{"named", "--replace --application clicks", true},
		{"named", "--replace --properties-file other.conf --load-spark-defaults", true},
		{"named", "--replace --name mine", false},
		{"named", "--replace --conf spark.app.name=clicks", false},
		{"named", "--replace --properties-file own.conf --load-spark-defaults", false},
		{"saved", "--replace", true},
		{"saved", "--replace --name clicks", false},
		{"saved", "--replace --application mine", false},
	} {
		_, err := submit.Parse(strings.Fields(c.flags+" app.py"), env{"SPARK_CONF_DIR": c.defaults}.get)
		if (err != nil) != c.refused || c.refused && !strings.Contains(err.Error(), `is "mine" only by your spark-defaults.conf`) {
			t.Errorf("%+v: %v", c, err)
		}
	}
}
