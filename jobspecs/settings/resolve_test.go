package settings_test

import (
	"maps"
	"regexp"
	"strings"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"

	"github.com/sparkyard/sparkyard/fsm/model"
	"github.com/sparkyard/sparkyard/jobspecs/runspec"
	"github.com/sparkyard/sparkyard/jobspecs/settings"
)

var now = time.Date(2030, 1, 7, 12, 0, 0, 0, time.UTC)

// conf reads settings written as "executor.memory=4g task.cpus=2", each without its "spark.".
func conf(text string) map[string]string {
	out := map[string]string{}
	for setting := range strings.FieldsSeq(text) {
		key, value, _ := strings.Cut(setting, "=")
		out["spark."+key] = value
	}
	return out
}

// input is an application in a job group that sets nothing, on CUs of the default size.
func input(main, text string) settings.Input {
	return settings.Input{
		Program: runspec.Program{Main: model.Resource{Name: main, Upload: "main"}, Conf: conf(text)},
		Engine:  &model.Engine{}, Group: &model.GroupSpec{Name: "etl", Type: model.GroupJob}, Now: now,
	}
}

func resolve(t *testing.T, in settings.Input) settings.Resolved {
	t.Helper()
	out, err := settings.Resolve(in)
	if err != nil {
		t.Fatalf("%v: %v", in.Program.Conf, err)
	}
	return out
}

func same[T any](t *testing.T, what string, got, want T) {
	t.Helper()
	if diff := cmp.Diff(want, got); diff != "" {
		t.Errorf("%s (-want +got):\n%s", what, diff)
	}
}

func holds(t *testing.T, got map[string]string, text string) {
	t.Helper()
	for key, want := range conf(text) {
		same(t, key, got[key], want)
	}
}

func refused(t *testing.T, err error, want string) {
	t.Helper()
	if err == nil || !strings.Contains(err.Error(), want) {
		t.Errorf("got the error %v, want one with %q", err, want)
	}
}

func TestRefusalsNameTheCause(t *testing.T) {
	for text, want := range map[string]string{
		"executor.memory=1.5g":                                              `spark.executor.memory is "1.5g": want a whole number and a unit`,
		"driver.memory=4":                                                   "(4 MiB), and Spark needs at least 450 MiB",
		"executor.memory=99999999999999999999g":                             "over the limit",
		"executor.cores=0":                                                  "want a whole number from 1",
		"executor.cores=1 task.cpus=2":                                      "no task fits",
		"sparkyard.executor.cu=1 executor.memory=4g":                        "4096 MiB, but each executor needs 2 CU (1 core, 4505 MiB = 4096 heap + 409 overhead)",
		"memory.offHeap.enabled=true":                                       "spark.memory.offHeap.size must be above 0",
		"executor.memoryOverheadFactor=NaN":                                 "want a number above 0",
		"executor.instances=0":                                              "--driver-only",
		"executor.instances=2 sparkyard.driverOnly=true":                    "the run is driver-only",
		"cores.max=1 executor.cores=2":                                      "less than one executor's 2 cores",
		"dynamicAllocation.minExecutors=5 dynamicAllocation.maxExecutors=2": "starts with 5 executors",
		"dynamicAllocation.enabled=yes":                                     "want true or false",
		"sparkyard.maxRunTime=30":                                           "is not a duration",
		"sparkyard.deadline=9999-12-31T23:59:59-01:00":                      "1970 to 9999",
		"sparkyard.deadline=0000-01-01T00:00:00+01:00":                      "1970 to 9999",
		"sparkyard.deadline=2030-01-31T06:00:00":                            "a time with its zone",
		"sparkyard.runtime=latest":                                          "want a Spark version",
		"sparkyard.grup=etl":                                                "unknown setting spark.sparkyard.grup",
		"sparkyard.label.-x=1":                                              `label "-x"`,
		"sparkyard.driver.gpus=1":                                           "only ml groups have GPUs",
		"sparkyard.plain=true":                                              "in a group of type ml",
		"driver.extraJavaOptions=-Xmx8g":                                    "--driver-memory",
		"jars.packages=postgresql:42":                                       "GROUP:ARTIFACT:VERSION",
		"jars=/home/ann/udfs.jar":                                           "no source that a task can read",
		"jars=ivy://org.example:udfs:1":                                     "--packages",
		"jars=local:/opt/jars/*.jar":                                        "list each file",
		"files=s3a://a/rules.yaml,s3a://b/rules.yaml":                       `would be named "rules.yaml"`,
		"archives=s3a://a/env.zip#../env":                                   "cannot name a file",
	} {
		_, err := settings.Resolve(input("app.py", text))
		refused(t, err, want)
	}
}

func TestRefusalsHideCredentials(t *testing.T) {
	_, err := settings.Resolve(input("app.py", "jars=https://u:dummy@repo.example/%zz.jar"))
	refused(t, err, "https://u:*****@repo.example")
}

func TestSettingsOfOtherClusterManagers(t *testing.T) {
	out := resolve(t, input("app.py", `master=yarn yarn.queue=etl yarn.maxAppAttempts=2 yarn.executor.memoryOverhead=1024
		yarn.appMasterEnv.MODE=prod yarn.am.cores=2 shuffle.service.enabled=true local.dir=/mnt sql.catalogImplementation=hive`))
	holds(t, out.Spec.Conf, `master= yarn.queue= yarn.am.cores= local.dir= sparkyard.driverEnv.MODE=prod executor.memoryOverhead=1024m
		shuffle.service.enabled=false dynamicAllocation.shuffleTracking.enabled=true sql.catalogImplementation=hive`)
	same(t, "attempts", out.Retry.MaxAttempts, 2)
	if len(out.Warnings) != 1 {
		t.Fatalf("warnings are %q, want one", out.Warnings)
	}
	for _, name := range []string{"spark.yarn.queue as spark.sparkyard.group", "spark.master", "spark.yarn.am.cores", "spark.shuffle.service.enabled", "spark.local.dir"} {
		if !strings.Contains(out.Warnings[0], name) {
			t.Errorf("%q does not name %s", out.Warnings[0], name)
		}
	}
}

func TestTarget(t *testing.T) {
	engine, group := settings.Target(conf("sparkyard.engine=gpu yarn.queue=etl"))
	same(t, "target", engine+" "+group, "gpu etl")
	_, group = settings.Target(conf("sparkyard.group=ml yarn.queue=etl"))
	same(t, "group", group, "ml")
}

func TestARunBeatsItsGroupAndChangesNeither(t *testing.T) {
	in := input("app.jar", "a=run sparkyard.executor.cu=2 jars.packages=g:own:1")
	in.GroupConf = conf("a=group b=group executor.memory=64g jars.packages=g:shared:1")
	run, group := maps.Clone(in.Program.Conf), maps.Clone(in.GroupConf)
	out := resolve(t, in)
	holds(t, out.Spec.Conf, "a=run b=group jars.packages=g:own:1,g:shared:1")
	same(t, "executor CU", out.Shape.ExecutorCU, 2)
	same(t, "the run's settings", in.Program.Conf, run)
	same(t, "the group's settings", in.GroupConf, group)
}

func TestSchedulingOptions(t *testing.T) {
	in := input("app.py", `app.name=daily sparkyard.priority=-3 sparkyard.preemptible=true sparkyard.deadline=2h sparkyard.maxRunTime=3h
		sparkyard.queueTimeout=45min driver.supervise=true sparkyard.runtime=3.5 sparkyard.label.team=data sparkyard.label.token=dummy`)
	in.Group.MaxRunTime, in.Engine.Runtime = time.Hour, "4"
	out := resolve(t, in)
	out.Spec, out.Shape = runspec.Spec{}, model.Shape{}
	same(t, "options", out, settings.Resolved{
		Name: "daily", Runtime: "3.5", Priority: -3, Preemptible: true, Deadline: now.Add(2 * time.Hour),
		MaxRunTime: time.Hour, QueueTimeout: 45 * time.Minute, Retry: model.Retry{MaxAttempts: 5, Backoff: 10 * time.Second, Window: time.Hour},
		Labels:   map[string]string{"team": "data", "token": "*****"},
		Warnings: []string{"the run may take 1h0m0s, the limit of group etl, not the 3h0m0s that it asks for"},
	})
	same(t, "retries by default", resolve(t, input("app.py", "")).Retry, model.Retry{})
}

func TestGroupPackages(t *testing.T) {
	udfs, env := model.Resource{Name: "udfs.jar", Upload: "1"}, model.Resource{Name: "env.tgz", Alias: "env", Upload: "2"}
	in := input("app.py", "submit.pyFiles=s3a://mine/lib.zip jars=s3a://a/*.jar,s3a://b/*.jar")
	in.Group.Python = "./env/bin/python"
	in.Group.Packages = []model.Package{
		{Kind: model.PackageJar, Resource: udfs}, {Kind: model.PackageArchive, Resource: env},
		{Kind: model.PackagePython, Resource: model.Resource{Name: "lib.zip", Upload: "3"}},
		{Kind: model.PackageMaven, Resource: model.Resource{URI: "g:a:1"}},
	}
	out := resolve(t, in)
	same(t, "jars", out.Spec.Jars, []model.Resource{{Name: "*.jar", URI: "s3a://a/*.jar"}, {Name: "*.jar", URI: "s3a://b/*.jar"}, udfs})
	same(t, "archives", out.Spec.Archives, []model.Resource{env})
	same(t, "Python files", out.Spec.PyFiles, []model.Resource{{Name: "lib.zip", URI: "s3a://mine/lib.zip"}})
	same(t, "warnings", out.Warnings, []string{`the run's own "lib.zip" takes the place of its group's package of that name`})
	holds(t, out.Spec.Conf, "jars.packages=g:a:1 pyspark.python=./env/bin/python jars=")
}

func TestAPlainScriptInAnMLGroup(t *testing.T) {
	in := input("train.py", "sparkyard.driverOnly=true sparkyard.driver.cu=2")
	in.Group.Type, in.Group.GPU = model.GroupML, model.GPU{Driver: 1, Executor: 1}
	in.Group.Packages = []model.Package{{Kind: model.PackageJar, Resource: model.Resource{Name: "udfs.jar", Upload: "1"}}}
	out := resolve(t, in)
	if !out.Spec.Plain || len(out.Spec.Jars) > 0 {
		t.Errorf("plain is %v with the jars %v, want a script with none", out.Spec.Plain, out.Spec.Jars)
	}
	same(t, "shape", out.Shape, model.Shape{DriverCU: 2, DriverGPUs: 1})
	same(t, "size", out.Spec.DriverSize, model.Size{CU: 2, Cores: 2, PythonMB: 8192, LimitMB: 8192})

	in.Program.Conf[settings.ConfPlain] = "false"
	same(t, "plain when switched off", resolve(t, in).Spec.Plain, false)
}

func TestClientMode(t *testing.T) {
	in := input("", "driver.host=laptop driver.memory=64g executor.instances=2 authenticate=true authenticate.secret=dummy sparkyard.maxAttempts=3")
	in.Mode, in.Program.Main, in.GroupConf = model.ModeClient, model.Resource{}, conf("sql.shuffle.partitions=8")
	out := resolve(t, in)
	same(t, "shape", out.Shape, model.Shape{ExecutorCU: 1, MinExecutors: 2, InitialExecutors: 2, MaxExecutors: 2})
	same(t, "secret", out.Spec.Secret, "dummy")
	same(t, "retries", out.Retry, model.Retry{})
	holds(t, settings.Fixed(out.Spec, out.Shape, in.Mode), "sql.shuffle.partitions=8 executor.cores=1 driver.host= authenticate.secret=")

	delete(in.Program.Conf, "spark.authenticate.secret")
	_, err := settings.Resolve(in)
	refused(t, err, "spark.authenticate.secret must be set")
}

func TestFixedHoldsAnExecutorToItsBooking(t *testing.T) {
	out := resolve(t, input("app.jar", "executor.memory=2g sql.shuffle.partitions=8"))
	holds(t, settings.Fixed(out.Spec, out.Shape, model.ModeCluster), `executor.cores=1 executor.memory=2048m executor.memoryOverhead=384m
		memory.offHeap.enabled=false decommission.enabled=true sql.shuffle.partitions=`)
}

func TestCheckParameters(t *testing.T) {
	for _, text := range []string{"", "cores.max=8 dynamicAllocation.minExecutors=2", "sparkyard.executor.cu=1 executor.cores=4", "files=s3a://a/b"} {
		if err := settings.CheckParameters(conf(text)); err != nil {
			t.Errorf("%s: %v", text, err)
		}
	}
	refused(t, settings.CheckParameters(conf("executor.memory=lots")), "spark.executor.memory")
	refused(t, settings.CheckParameters(conf("yarn.queue=etl")), "chooses a group")
	refused(t, settings.CheckParameters(conf("jars=s3a://a/b.jar")), "as packages")
	refused(t, settings.CheckParameters(map[string]string{"fs.s3a.endpoint": "x"}), `start with "spark."`)
}

func TestAClientModeDriversUIHidesItsGroupsSecrets(t *testing.T) {
	in := input("", "redaction.regex=mine")
	in.Mode, in.Program.Main, in.GroupConf = model.ModeClient, model.Resource{}, conf("hadoop.fs.azure.account.key.lake=dummy sql.shuffle.partitions=8")
	out := resolve(t, in)
	out.Spec.Conf["spark.shop.pin"], out.Spec.Hidden = "1234", []string{"spark.shop.pin"}
	hides := regexp.MustCompile(settings.Fixed(out.Spec, out.Shape, in.Mode)["spark.redaction.regex"]).MatchString
	for name, want := range map[string]bool{
		"spark.hadoop.fs.azure.account.key.lake": true, "spark.shop.pin": true, "spark.mine": true, "spark.sql.shuffle.partitions": false,
	} {
		same(t, name, hides(name), want)
	}
}
