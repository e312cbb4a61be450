//go:build e2e

package e2e

import (
	"encoding/json"
	"strings"
	"testing"

	"github.com/sparkyard/sparkyard/fsm/model"
	"github.com/sparkyard/sparkyard/scheduler/api"
)

// faultyJob has a fault in each stage, and ends by running its executor out of memory.
const faultyJob = gates + `
from pyspark.sql import SparkSession
spark = SparkSession.builder.getOrCreate()
def run(frame):
    frame.write.format("noop").mode("overwrite").save()

spark.range(120, numPartitions=1).selectExpr("string(id)").write.option("maxRecordsPerFile", 1).text(folder + "/tiny")
run(spark.range(300_000, numPartitions=1).selectExpr("repeat(string(id), 150) AS wide").sortWithinPartitions("wide"))
run(spark.range(1000, numPartitions=1000))
keyed = spark.range(6400, numPartitions=1).selectExpr("if(id < 6000, 0, id) AS key").repartition(16, "key")
run(keyed.selectExpr("reflect('java.lang.Thread', 'sleep', 1L)"))
try:
    run(spark.range(1, numPartitions=1).selectExpr("repeat('x', int(id) + 1000000000)"))
except Exception:
    gate("end")
`

// idleJob runs one task, whose Python holds 600 MiB.
const idleJob = `
import time
from pyspark import SparkContext
def hold(_):
    held = b"x" * (600 << 20)
    time.sleep(11)
SparkContext().parallelize([1], 1).foreach(hold)
`

// healthyJob writes, reads and shuffles.
const healthyJob = `
import sys
from pyspark.sql import SparkSession
spark = SparkSession.builder.getOrCreate()
spark.range(40_000, numPartitions=4).selectExpr("string(id % 1000)").write.text(sys.argv[1] + "/even")
print(len(spark.read.text(sys.argv[1] + "/even").groupBy("value").count().collect()))
`

func (y *yard) advises(id string, want ...string) {
	y.t.Helper()
	var advice api.Advice
	y.check(json.Unmarshal([]byte(y.cli("run", "advise", id, "--json").OK(y.t)), &advice))
	var got []string
	for _, finding := range advice.Findings {
		got = append(got, strings.TrimSpace(finding.Rule+" "+string(finding.Role)))
	}
	y.t.Logf("%s\n%s", y.cli("run", "status", id).OK(y.t), y.cli("run", "advise", id).OK(y.t))
	if strings.Join(got, ", ") != strings.Join(want, ", ") {
		y.t.Errorf("the advice for %s is %q, want %q", id, got, want)
	}
}

func TestAdviceForRealJobs(t *testing.T) {
	y := newYard(t)
	faulty := y.detach("--driver-cores", "1", "--driver-memory", "6g", "--num-executors", "1", "--executor-memory", "512m", "--conf", "spark.task.maxFailures=1",
		y.file("faulty.py", faultyJob), y.dir)
	idle := y.detach("--num-executors", "1", "--executor-cores", "4", y.file("idle.py", idleJob))
	healthy := y.detach("--runtime", "3.5", "--num-executors", "1", y.file("healthy.py", healthyJob), y.dir)

	used := y.released(healthy, model.RunSucceeded).Used
	y.advises(healthy)
	if d, w := used.Driver, used.Spark; d.PeakMemoryMB < 200 || d.LiveHeapMB > d.PeakMemoryMB || d.CPUMillis < 1000 || d.Unmeasured > 0 ||
		!w.Final || w.FilesWritten.Count != 4 || w.FilesRead != w.FilesWritten || w.ShuffleReadBytes == 0 || w.SpillBytes > 0 {
		t.Errorf("the healthy run used %+v and %+v", d, w)
	}

	used = y.released(idle, model.RunSucceeded).Used
	y.advises(idle, "too_much_memory executor", "idle_cores executor")
	if e := used.Executors; e.OutsideHeapMB < 600 || e.PeakMemoryMB < e.OutsideHeapMB {
		t.Errorf("Python's 600 MiB are not in %+v", e)
	}

	// The executor has died, and the run goes on.
	y.says(faulty, "at end")
	used = y.await(faulty, "has lost its executor, and is measured", func(run api.Run) bool { return len(run.Lost) > 0 && run.Used.Driver != nil }).Used
	if e := used.Executors; e.OutOfMemory != 1 || e.PeakMemoryMB < 250 || e.LiveHeapMB < 50 || used.Spark.SpillBytes == 0 || used.Spark.Final {
		t.Errorf("the running run has used %+v and %+v", e, used.Spark)
	}
	y.file("end", "")
	y.released(faulty, model.RunSucceeded)
	y.advises(faulty, "too_much_memory driver", "too_little_memory executor", "skew", "spill", "tiny_tasks", "tiny_files")

	y.contains(y.cli("usage", "--from", y.status(faulty).SubmittedAt.UTC().Format("2006-01-02")).OK(t), "Waste by group", "Waste by pipeline")
}
