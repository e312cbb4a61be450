package command

import (
	"slices"
	"strings"
	"testing"

	"github.com/sparkyard/sparkyard/fsm/model"
	"github.com/sparkyard/sparkyard/jobspecs/runspec"
	"github.com/sparkyard/sparkyard/plugins/spark"
	"github.com/sparkyard/sparkyard/plugins/spark/sparktest"
	"github.com/sparkyard/sparkyard/scheduler/api"
	"github.com/sparkyard/sparkyard/scheduler/internal/node/launcher/stage"
	"github.com/sparkyard/sparkyard/scheduler/internal/node/protocol"
)

type pairs = map[string]string

func alicesTask(role model.Role, conf pairs) *Task {
	size := model.Size{CU: 1, Cores: 1, HeapMB: 1024}
	return &Task{
		Assignment: protocol.Assignment{
			Run: "run-7", Owner: "alice", Role: role, Shape: model.Shape{MaxExecutors: 1},
			Spec:    runspec.Spec{Program: api.Program{Conf: conf}, DriverSize: size, ExecutorSize: size},
			Runtime: model.Runtime{SparkHome: "/spark", JavaHome: "/java", Python: "/py/python3"},
		},
		Dirs: NewDirs("/t", "/s"), Servers: []string{"https://127.0.0.1:1"},
		Environ: pairs{"NOMAD_IP_rpc": "127.0.0.1", "NOMAD_PORT_blocks": "1", "PATH": "/bin"},
	}
}

func TestATasksVariables(t *testing.T) {
	const driver, executor = api.ConfDriverEnvPrefix, "spark.executorEnv."
	for name, c := range map[string]struct {
		role               model.Role
		worker, conf, want pairs
		change             func(*runspec.Spec)
	}{
		"defaults": {role: model.RoleDriver, want: pairs{
			"SPARK_USER": "alice", "HADOOP_USER_NAME": "alice", "PYTHONHASHSEED": "0", "SPARK_CONF_DIR": "/spark/conf",
		}},
		"a sql server has no user": {
			role: model.RoleDriver, change: func(s *runspec.Spec) { s.Class = spark.SQLServerClass }, want: pairs{"SPARK_USER": "", "HADOOP_USER_NAME": ""},
		},
		"from the driver to an executor": {
			role: model.RoleExecutor,
			conf: pairs{driver + "HADOOP_USER_NAME": "etl", driver + "SPARK_A": "1", driver + "SPARK_B": "1", executor + "SPARK_B": "2", driver + "OWN": "1"},
			want: pairs{"SPARK_USER": "etl", "HADOOP_USER_NAME": "etl", "SPARK_A": "1", "SPARK_B": "2", "OWN": ""},
		},
		"the worker's lie between": {
			role:   model.RoleDriver,
			worker: pairs{"PYSPARK_PYTHON": "/site", "A": "site", "SPARK_LOCAL_DIRS": "/mnt", "TMPDIR": "/mnt", "SPARK_REMOTE": "sc://x", "SPARKYARD_RUN": "x"},
			conf:   pairs{driver + "A": "own"},
			want:   pairs{"PYSPARK_PYTHON": "/site", "A": "own", "SPARK_LOCAL_DIRS": "/t/scratch", "TMPDIR": "/t/tmp", "SPARK_REMOTE": "", "SPARKYARD_RUN": "run-7"},
		},
		"references": {
			role: model.RoleDriver, change: func(s *runspec.Spec) { s.Hidden = []string{driver + "KEY"} },
			conf: pairs{
				driver + "PYTHONPATH": "{{PWD}}/a<CPS>${TOOL_HOME}/b:$UNSET", driver + "TOOL_HOME": "/tool", driver + "PATH": "$PATH:/more",
				driver + "RULES": "$PWD/r.yaml", driver + "PASS": "a$HOME{{x}}", driver + "KEY": "{{HOME}}",
				driver + "OUT_PATH": "s3a://lake/{{ds}}/${hour}",
			},
			want: pairs{
				"PYTHONPATH": "/t/work/a:/tool/b:$UNSET", "OUT_PATH": "s3a://lake/{{ds}}/${hour}", "PATH": "/t/bin:/py:/java/bin:/bin:/more",
				"RULES": "/t/work/r.yaml", "PASS": "a$HOME{{x}}", "KEY": "{{HOME}}",
			},
		},
		"Python files": {
			role: model.RoleExecutor, conf: pairs{executor + "PYTHONPATH": "/own"},
			change: func(s *runspec.Spec) {
				s.PyFiles = []model.Resource{{Name: "a.whl"}, {Name: "b.py"}, {Name: "c-1.pex", Alias: "c.pex"}, {Name: "*.zip"}}
			},
			want: pairs{"PYTHONPATH": "/own:/t/work/a.whl:/t/work/c.pex"},
		},
		"a client-mode driver's Python files": {
			role: model.RoleExecutor, conf: pairs{"spark.submit.pyFiles": "/home/me/a.whl,/home/me/b.py"}, want: pairs{"PYTHONPATH": "/t/work/a.whl"},
		},
	} {
		task := alicesTask(c.role, c.conf)
		task.Worker.Env = c.worker
		if c.change != nil {
			c.change(&task.Spec)
		}
		env := task.environment()
		for variable, want := range c.want {
			if env[variable] != want {
				t.Errorf("%s: %s is %q, want %q", name, variable, env[variable], want)
			}
		}
	}
}

func TestAWheelThatExecutorsCouldNotFindIsRefused(t *testing.T) {
	task := alicesTask(model.RoleDriver, nil)
	task.Spec.PyFiles = []model.Resource{{Name: "*", URI: "s3a://lib/*"}}
	_, err := task.Driver(stage.Staged{Main: "app.py", PyFiles: []string{"/t/work/a.zip", "/t/work/b.whl"}})
	if err == nil || !strings.Contains(err.Error(), "b.whl") {
		t.Errorf("got %v", err)
	}
}

func TestASlotStartsWithTheWorkersOptionsAndRehearsesWithoutItsSettings(t *testing.T) {
	task := alicesTask(model.RoleExecutor, nil)
	task.Runtime.SparkHome = t.TempDir()
	sparktest.Install(t, task.Runtime.SparkHome, "4.1.2")
	task.Worker = Worker{Env: pairs{"SPARK_DIST_CLASSPATH": "/hadoop/*", "SPARK_SUBMIT_OPTS": "-Ddriver=1"}, Defaults: pairs{
		"spark.executor.extraJavaOptions": "-Dat={{PWD}}", "spark.executorEnv.TZ": "Asia/Tokyo", "spark.sql.warehouse.dir": "hdfs://site/tables",
	}}
	slot, err := task.Slot(protocol.Rehearsal{Role: model.RoleExecutor, Size: task.Size(), Runtime: task.Runtime}, "secret")
	if err != nil {
		t.Fatal(err)
	}
	if !holdsText(slot.JVM, "-Dat=/t/work") || !strings.HasSuffix(slot.JVM.Args[1], ":/hadoop/*") || !slices.Contains(slot.JVM.Env, "TZ=Asia/Tokyo") {
		t.Errorf("the JVM starts with %q and %q", slot.JVM.Args, slot.JVM.Env)
	}
	if round := slot.Rounds[0]; round.Env["TZ"] != "Asia/Tokyo" || round.Properties["driver"] != "" || holdsText(Launch{Files: slot.Files}, "hdfs://site") {
		t.Errorf("the rehearsal has %+v, or the site's warehouse", round)
	}
	if !task.SuitsSlot() {
		t.Error("a run that sets nothing cannot use the slot")
	}
	if task.Spec.Conf = (pairs{"spark.executor.extraJavaOptions": ""}); task.SuitsSlot() {
		t.Error("a run that takes the worker's options back would have them")
	}
}
