//go:build e2e

package e2e

import (
	"fmt"
	"strings"
	"testing"

	"github.com/sparkyard/sparkyard/e2e/stack"
	"github.com/sparkyard/sparkyard/fsm/model"
	"github.com/sparkyard/sparkyard/scheduler/api"
)

// executorProbe is Python that starts a SparkContext with settings in code, and reads from an executor's JVM.
const executorProbe = `
from pyspark import BarrierTaskContext, SparkFiles
from pyspark.sql import SparkSession
def start(settings):
    builder = SparkSession.builder
    for key, value in settings.items():
        builder = builder.config("spark." + key, value)
    return builder.getOrCreate()
def on_executor(spark, **calls):
    # A call that depends on a row cannot be worked out on the driver.
    columns = [f"reflect('java.lang.System', '{method}', substr('{name}', int(id)))" for name, method in calls.items()]
    return list(spark.range(1, 2, 1, 1).selectExpr(*columns).first())
def gather(spark, tasks):
    rdd = spark.sparkContext.parallelize(range(tasks), tasks)
    return rdd.barrier().mapPartitions(lambda rows: [BarrierTaskContext.get().allGather(str(list(rows)[0]))]).collect()[0]
`

func TestExecutorsHaveTheSettingsMadeInCodeAndRunBarriers(t *testing.T) {
	y := newYard(t)
	app := y.file("app.py", executorProbe+fmt.Sprintf(`
spark = start({
    "executor.extraJavaOptions": "-Dregion='north west'", "executorEnv.SHIFT": "night", "executorEnv.DB_PASSWORD": "plum-4-orchard",
    "executor.memory": "9g", "sparkyard.priority": "3", "files": %q,
})
print("seen", on_executor(spark, region="getProperty", SHIFT="getenv", TEAM="getenv"))
def read(_):
    import os, sys
    print("the password is", os.environ["DB_PASSWORD"], file=sys.stderr, flush=True)
    from helper import WORD
    return [WORD, open(SparkFiles.get("own.txt")).read()]
print("files", spark.sparkContext.parallelize([0], 1).flatMap(read).collect())
try:
    gather(spark, 500)
except Exception as refusal:
    print(refusal)
print("gathered", gather(spark, 3), spark.sparkContext.getConf().get("spark.dynamicAllocation.enabled"))
`, y.file("own.txt", "from code")))
	result := y.submit("--name", "in code", "--conf", "spark.executorEnv.SHIFT=day", "--conf", "spark.executorEnv.TEAM=ops",
		"--py-files", y.file("helper.py", "WORD = 'submitted'\n"), app)
	y.contains(result.OK(t), "seen ['north west', 'night', 'ops']", "files ['submitted', 'from code']",
		"needs 500 executors, but Sparkyard can never give it that many", "gathered ['0', '1', '2'] true")
	y.contains(result.Stderr, "Submit the run with --executor-memory.", "no effect in code. Give them to submit with --conf: spark.sparkyard.priority\n")
	run := y.released(y.runNamed("in code"), model.RunSucceeded)
	logs := y.executorLogs(run)
	if y.contains(logs, "the password is *****"); strings.Contains(logs, "plum-4-orchard") || len(run.Lost) > 0 {
		t.Errorf("the executors' logs show the secret, or some were lost: %+v", run.Lost)
	}
}

func TestAWarmExecutorStaysWarmUnlessCodeSetsWhatItsJVMHasRead(t *testing.T) {
	y := &yard{Stack: stack.Start(t, stack.Options{Workers: 1, QuickJVMs: true, SteadyWarmUps: true}), t: t, dir: t.TempDir()}
	// The slots of both runs warm up at once.
	y.apply(poolOf("coded", 1, 2, 2))
	t.Cleanup(func() { y.cli("pool", "delete", "coded") })
	app := y.file("app.py", executorProbe+`
import sys
spark = start({"executorEnv.SHIFT": sys.argv[1], "executor.extraJavaOptions": sys.argv[2]})
shift, region, command = on_executor(spark, SHIFT="getenv", region="getProperty", **{"sun.java.command": "getProperty"})
print(shift, region, "warm" if "Standby" in command else "cold", gather(spark, 1))
`)
	y.cli("pool", "start", "coded").OK(t)
	awaitPool(t, y.Stack, "coded", "is warm", func(p api.Pool) bool { return p.Warm == 4 })
	for _, c := range []struct{ shift, options, want string }{
		{"early", "", "early null warm ['0']\n"},
		{"late", "-Dregion=south", "late south cold ['0']\n"},
	} {
		if got := y.submit("--pool", "coded", "--name", c.shift, "--num-executors", "1", app, c.shift, c.options).OK(t); got != c.want {
			t.Errorf("with the options %q, the run printed %q, want %q", c.options, got, c.want)
		}
		if run := y.released(y.runNamed(c.shift), model.RunSucceeded); !run.Start.Warm {
			t.Errorf("the start was %+v", run.Start)
		}
	}
}

func (y *yard) executorLogs(run api.Run) string {
	var logs strings.Builder
	for number := 1; number <= run.ExecutorsStarted; number++ {
		// An executor that was withdrawn before it started has no log.
		_, _ = y.API.CopyLog(y.t.Context(), &logs, run.ID, api.LogQuery{Task: model.TaskName(model.RoleExecutor, number), Stream: api.Stderr}, false)
	}
	return logs.String()
}
