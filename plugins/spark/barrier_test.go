//go:build e2e

package spark_test

import (
	"strings"
	"testing"

	"github.com/sparkyard/sparkyard/jobspecs/settings"
	"github.com/sparkyard/sparkyard/plugins/spark"
)

func TestBarriersAndExecutorSettings(t *testing.T) {
	onEachSpark(t, func(t *testing.T, in installation) {
		s := newServer(t, in)
		app := submit(t, in, []string{"SPARKYARD_ADDR=" + s.url, "SPARKYARD_CACERT=" + s.caFile, "SPARKYARD_TASK_TOKEN=" + driverToken},
			"--master", "sparkyard://"+strings.TrimPrefix(s.url, "https://"),
			"--conf", "spark.authenticate=true", "--conf", "spark.authenticate.secret=the-runs-own",
			"--conf", "spark.executor.defaultJavaOptions=-Dbase=1", "--conf", "spark.dynamicAllocation.enabled=true",
			"--conf", "spark.dynamicAllocation.shuffleTracking.enabled=true", "--conf", "spark.executor.cores=1")
		options := append(strings.Fields(app.eval(moduleOptions)), "-Dspark.authenticate=true", "-Dspark.authenticate.secret=the-runs-own")
		s.change(func() { s.jvmOptions, s.orders.ExecutorPrefixes = options, settings.ExecutorStart() })
		// Left to itself, this dynamic allocation would ask for one executor and soon let it go.
		app.eval("start(executor_extraJavaOptions='-Down=2', dynamicAllocation_maxExecutors=4," +
			" dynamicAllocation_executorAllocationRatio=0.1, dynamicAllocation_executorIdleTimeout='1s')")
		got := s.await("the settings", func(r spark.DriverReport) bool { return r.Driver.URL != "" }).ExecutorSettings
		if got["spark.executor.extraJavaOptions"] != "-Down=2" || got["spark.authenticate.secret"] != "" || len(got) != 3 {
			t.Errorf("the executors' settings are %q, want the two kinds of options as written, and spark.authenticate", got)
		}

		// The stage before the barrier could not end, since no executor comes yet.
		app.send("sc.range(9, numSlices=1).repartition(5).barrier().mapPartitions(iter).collect()").
			failsWith("needs 5 executors, but this run has at most 4")
		app.send("sc.range(3, numSlices=3).barrier().mapPartitions(iter).collect()")
		s.await("demand for the whole stage", func(r spark.DriverReport) bool { return r.Wanted == 3 && r.BarrierExecutors == 3 })
		s.change(func() { s.orders.BarrierRefusal = "the group has shrunk" })
		app.failsWith("can never give it that many: the group has shrunk")

		s.change(func() { s.orders.BarrierRefusal, s.limit = "", 2 })
		app.expect("sc.range(2, numSlices=2).barrier().mapPartitions(iter).collect()", "[0, 1]")
		app.expect("sc.getConf().get('spark.dynamicAllocation.enabled')", "true")
		s.await("the run to shrink again", func(r spark.DriverReport) bool { return r.Wanted == 0 && len(r.Executors) == 0 })

		// Of an ordinary stage, the one executor runs one task, and the two that wait are taken to be as long.
		app.send("sc.range(3, numSlices=3).map(lambda _: time.sleep(600)).count()")
		s.await("the backlog", func(r spark.DriverReport) bool { return r.TaskMillis > 1 && r.BacklogMillis == 2*r.TaskMillis })
	})
}
