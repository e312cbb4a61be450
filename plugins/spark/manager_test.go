//go:build e2e

package spark_test

import (
	"net/http"
	"os"
	"path/filepath"
	"strconv"
	"strings"
	"syscall"
	"testing"

	"github.com/sparkyard/sparkyard/fsm/model"
	"github.com/sparkyard/sparkyard/jobspecs/settings"
	"github.com/sparkyard/sparkyard/plugins/spark"
	"github.com/sparkyard/sparkyard/scheduler/api"
)

const moduleOptions = "jvm.org.apache.spark.launcher.JavaModuleOptions.defaultModuleOptions()"

// TestClusterMode takes one driver through its steps in order, since a JVM for each would take minutes.
func TestClusterMode(t *testing.T) {
	onEachSpark(t, func(t *testing.T, in installation) {
		s := newServer(t, in)
		app := submit(t, in, []string{
			"SPARKYARD_ADDR=" + leaderless(t) + "," + s.url, "SPARKYARD_CACERT=" + s.caFile, "SPARKYARD_TASK_TOKEN=" + driverToken,
		}, "--master", "sparkyard://"+strings.TrimPrefix(s.url, "https://"),
			"--conf", "spark.plugins.defaultList=io.sparkyard.spark.MasterPlugin",
			"--conf", "spark.authenticate=true", "--conf", "spark.authenticate.secret=the-runs-own")
		options := append(strings.Fields(app.eval(moduleOptions)), "-Dspark.authenticate=true", "-Dspark.authenticate.secret=the-runs-own")
		s.change(func() { s.jvmOptions, s.limit = options, 2 })

		overridesLateSettings(t, s, app)
		scalesUp(s, app)
		decommissionsWithoutRecomputing(t, s, app)
		outlivesAnOutage(s, app)
		scalesDownByKill(t, s, app)
		endsFetchesFromALostWorker(t, s, app)
		namesWhyAnExecutorDied(s, app)
		app.send("with_profile()").failsWith("takes no ResourceProfile")
		app.eval("sc.stop()")
		s.await("the last report", func(r spark.DriverReport) bool { return r.Stopped && r.ExitCode == 0 && r.Progress.Jobs.Failed == 1 })
		refusesTasksWhenDriverOnly(s, app)
		stopsWhenTheRunEnds(s, app)
		s.change(func() { s.orders.State, s.orders.Cause = model.RunRunning, "" })
		takesOverOtherMasters(t, s, app)
	})
}

func overridesLateSettings(t *testing.T, s *server, app *application) {
	s.change(func() {
		s.orders.Conf = map[string]string{
			"spark.executor.cores": "1", "spark.executor.instances": "1", "spark.dynamicAllocation.enabled": "false",
			"spark.decommission.enabled": "true", "spark.storage.decommission.enabled": "true",
			"spark.storage.decommission.shuffleBlocks.enabled": "true", "spark.storage.decommission.rddBlocks.enabled": "true",
			"spark.storage.decommission.replicationReattemptInterval": "500", "spark.task.maxFailures": "1",
			"spark.stage.maxConsecutiveAttempts": "1",
			"spark.network.timeout":              "1h", "spark.shuffle.readHostLocalDisk": "false",
			"spark.executor.resource.gpu.amount": "1", "spark.task.resource.gpu.amount": "1",
		}
	})
	// A launcher writes such a file.
	check(t, os.WriteFile(filepath.Join(s.in.dir, "gpus.json"),
		[]byte(`[{"id": {"componentName": "spark.executor", "resourceName": "gpu"}, "addresses": ["0"]}]`), 0o600))
	app.eval("start(executor_cores=8, executor_instances=50, dynamicAllocation_enabled='true')")
	app.expect("profile_cores()", "1")
	app.expect("sc.getConf().get('spark.executor.instances')", "1")
	const warning = "application's values: spark.dynamicAllocation.enabled, spark.executor.cores, spark.executor.instances\n"
	if n := strings.Count(app.output(), warning); n != 1 {
		t.Errorf("%d warnings name the overridden settings, want 1", n)
	}
	s.await("the fixed demand", func(r spark.DriverReport) bool { return r.Driver.URL != "" && r.Wanted == 1 })
}

func scalesUp(s *server, app *application) {
	app.expect("sc._jsc.sc().requestExecutors(1)", "True")
	s.awaitExecutors(1, 2)
	awaitTwoThatTakeTasks(app)
}

// An executor registers a while before it takes tasks. This runs one job, whose two tasks must start together.
func awaitTwoThatTakeTasks(app *application) {
	app.expect("sc.range(2, numSlices=2).barrier().mapPartitions(iter).collect()", "[0, 1]")
}

func decommissionsWithoutRecomputing(t *testing.T, s *server, app *application) {
	app.expect("(sums := sc.range(1000, numSlices=4).map(lambda n: (n % 2, n)).reduceByKey(lambda a, b: a + b, 2)).count()", "2")
	app.expect("(cached := sc.range(1000, numSlices=2).cache()).count()", "1000")
	before := s.await("both executors to hold data", func(r spark.DriverReport) bool {
		return r.Progress.Tasks == model.Counts{Succeeded: 10} && r.Progress.Jobs.Succeeded == 3 &&
			min(r.Executors[0].ShuffleBytes, r.Executors[1].ShuffleBytes, r.Executors[0].CachedBytes, r.Executors[1].CachedBytes) > 0
	}).Executors

	// A stage that is running meanwhile must find the blocks at their new place, though executor 2 remembers the old one.
	app.eval("(stage := GatedStage(sums, " + strconv.Quote(s.in.dir) + "))")
	eventually(t, "both executors to run a task of it", func() bool { return app.eval("stage.waiting()") == "['1', '2']" })
	s.change(func() { s.executors[1].order.Decommission = true })
	eventually(t, "executor 1 to get no more tasks", func() bool { return app.eval("sc._jsc.sc().schedulerBackend().isExecutorActive('1')") == "False" })
	app.eval("stage.open('1')")
	s.awaitExecutors(2, 3)
	s.await("executor 2 to hold all the data", func(r spark.DriverReport) bool {
		return r.Executors[0] == spark.ExecutorLoad{
			Number: 2, Tasks: 1, ShuffleBytes: before[0].ShuffleBytes + before[1].ShuffleBytes, CachedBytes: before[0].CachedBytes + before[1].CachedBytes,
		}
	})
	app.eval("stage.open('2')")
	app.expect("stage.finish('3')", "(1498500, {'0'})")
	after := s.await("that job", func(r spark.DriverReport) bool { return r.Progress.Jobs.Succeeded == 4 }).Progress
	if after.Tasks != (model.Counts{Succeeded: 16}) || after.Stages != (model.Counts{Succeeded: 5}) {
		t.Errorf("progress is %+v, want only the 6 reduce tasks to have run again", after)
	}

	app.eval("cached.unpersist(), (sums := None), (stage := None)")
	s.await("the data to be cleaned up", func(r spark.DriverReport) bool {
		app.eval("collect_garbage()")
		return r.Executors[0] == spark.ExecutorLoad{Number: 2}
	})
}

func outlivesAnOutage(s *server, app *application) {
	s.change(func() { s.refusal = &api.Error{Status: http.StatusServiceUnavailable, Message: "no leader"} })
	app.awaitOutput("Cannot report to Sparkyard")
	app.expect("sc._jsc.parallelize([1, 2, 3], 1).count()", "3")
	s.change(func() { s.refusal = nil })
	s.await("the job that ran meanwhile", func(r spark.DriverReport) bool { return r.Progress.Jobs.Succeeded == 5 })
}

func scalesDownByKill(t *testing.T, s *server, app *application) {
	app.expect("sc._jsc.sc().killExecutor('3')", "True")
	s.awaitExecutors(2)
	s.change(func() {
		if !s.released[1] || !s.released[3] || s.lastNumber != 3 {
			t.Errorf("released %v of %d executors, want 1 and 3 of 3", s.released, s.lastNumber)
		}
	})
}

// endsFetchesFromALostWorker freezes an executor, which like a host that is cut off neither answers nor closes its
// connections. Spark itself would wait an hour for it, and allows the stage no failure.
func endsFetchesFromALostWorker(t *testing.T, s *server, app *application) {
	app.expect("sc._jsc.sc().requestExecutors(1)", "True")
	s.awaitExecutors(2, 4)
	awaitTwoThatTakeTasks(app)
	app.expect("(sums := sc.range(1000, numSlices=4).map(lambda n: (n % 2, n)).reduceByKey(lambda a, b: a + b, 2)).count()", "2")
	s.await("both executors to hold output", func(r spark.DriverReport) bool {
		return min(r.Executors[0].ShuffleBytes, r.Executors[1].ShuffleBytes) > 0 && r.Executors[0].Tasks+r.Executors[1].Tasks == 0
	})
	s.change(func() { check(t, s.executors[4].process.Signal(syscall.SIGSTOP)) })
	app.send("sorted(sums.collect())")
	s.await("a task that fetches", func(r spark.DriverReport) bool { return r.Executors[0].Tasks == 1 })
	s.change(func() {
		delete(s.executors, 4)
		s.limit, s.orders.Lost = 1, []model.LostExecutor{{Number: 4, Kind: model.CauseLost, Cause: "lost worker"}}
	})
	if got := app.receive(); got != "[(0, 249500), (1, 250000)]" {
		t.Errorf("the sums are %s", got)
	}
	s.await("the job's end", func(r spark.DriverReport) bool { return len(r.Executors) == 1 && r.Executors[0].Tasks == 0 })
}

// namesWhyAnExecutorDied lets Spark see the connection close before the servers know the cause.
func namesWhyAnExecutorDied(s *server, app *application) {
	const cause = "out of memory: raise spark.executor.memory"
	app.send("sleeper()")
	s.await("a running task", func(r spark.DriverReport) bool { return r.Executors[0].Tasks == 1 })
	s.change(func() { s.limit = 0; s.executors[2].kill() })
	app.awaitOutput("Disabling executor 2")
	s.change(func() {
		delete(s.executors, 2)
		s.orders.Lost = []model.LostExecutor{{Number: 2, Kind: model.CauseOutOfMemory, Cause: cause}}
	})
	app.failsWith("exited caused by one of the running tasks) Reason: " + cause)
}

func refusesTasksWhenDriverOnly(s *server, app *application) {
	s.change(func() { s.orders.Conf = map[string]string{api.ConfDriverOnly: "true"} })
	app.eval("start()")
	app.send("sleeper()").failsWith("because it is driver-only")
	s.await("no demand", func(r spark.DriverReport) bool { return r.Driver.URL != "" && !r.Stopped && r.Wanted == 0 })
	app.eval("sc.stop()")
}

func stopsWhenTheRunEnds(s *server, app *application) {
	s.change(func() { s.orders.Conf = nil })
	app.eval("start(executor_instances=1)")
	app.send("sleeper()")
	s.await("a job", func(r spark.DriverReport) bool { return r.Progress.Stages.Active == 1 })
	s.change(func() { s.orders.State, s.orders.Cause = model.RunCancelled, "cancelled by admin" })
	app.failsWith("Sparkyard ended run-1 as cancelled: cancelled by admin")
	eventually(app.t, "Spark to stop", func() bool { return app.eval("sc._jsc.sc().isStopped()") == "True" })
}

func TestClientMode(t *testing.T) {
	onEachSpark(t, func(t *testing.T, in installation) {
		s := newServer(t, in)
		app := submit(t, in, []string{"SPARKYARD_TOKEN=" + userToken + "\r\n"},
			"--master", "sparkyard://"+strings.ReplaceAll(leaderless(t)+","+s.url, "https://", ""))
		options := append(strings.Fields(app.eval(moduleOptions)), "-Dspark.authenticate=true")
		start := "start(sparkyard_caCert='" + s.caFile + "', sparkyard_group='etl')"

		app.send("start()").failsWith("is SPARKYARD_CACERT set")
		app.send("start(master='yarn', hadoop_yarn_resourcemanager_address='" + undialled(t) + "')").failsWith("Remove the call of master()")
		app.send("start(network_crypto_enabled='false', network_crypto_saslFallback='false')").failsWith("To turn encryption off")
		s.change(func() { s.refusal = &api.Error{Status: http.StatusBadRequest, Message: `no group "etl"`} })
		app.send(start).failsWith(`SparkException: Sparkyard did not accept the application: no group "etl"`)

		s.change(func() { s.refusal, s.orders.Conf = nil, map[string]string{"spark.io.encryption.enabled": "true"} })
		app.send(start).failsWith("needs spark.io.encryption.enabled=true")
		s.await("the run to be given up", func(r spark.DriverReport) bool { return r.Stopped && r.ExitCode == 1 })

		s.change(func() {
			s.orders.State, s.orders.Waiting = model.RunQueued, "etl is at its maximum"
			s.orders.Conf = map[string]string{
				"spark.dynamicAllocation.enabled": "true", "spark.dynamicAllocation.maxExecutors": "1",
				"spark.dynamicAllocation.shuffleTracking.enabled": "true", "spark.dynamicAllocation.executorIdleTimeout": "1s",
				"spark.hadoop.fs.s3a.endpoint": "the-groups-own",
			}
		})
		app.send(strings.Replace(start, "(", "(ui_enabled='true', ui_port='0', ", 1))
		app.awaitOutput("run-1 is queued: etl is at its maximum")
		app.awaitOutput("spark.yarn.queue is dropped")
		s.change(func() {
			s.orders.State = model.RunRunning
			got := s.submission
			// An executor that authenticates and encrypts can join only a driver that does.
			for key, value := range settings.WithEncryption(nil) {
				if options = append(options, "-D"+key+"="+value); got.Conf[key] != value {
					t.Errorf("the run has %s=%s, want %s", key, got.Conf[key], value)
				}
			}
			secret := got.Conf["spark.authenticate.secret"]
			s.jvmOptions, s.limit = append(options, "-Dspark.authenticate.secret="+secret), 1
			if got.Mode != model.ModeClient || !got.Attached || got.Conf[api.ConfRuntime] != in.version ||
				got.Conf[api.ConfGroup] != "etl" || len(secret) < 32 {
				t.Errorf("submitted %+v", got)
			}
		})
		app.receive()

		for from, want := range map[string]string{"127.0.0.1": "200", "127.0.0.2": "403"} {
			app.expect("ui_status('"+from+"')", want)
		}
		app.expect("sc._jsc.hadoopConfiguration().get('fs.s3a.endpoint')", "the-groups-own")
		app.expect("sc.range(101, numSlices=1).sum()", "5050")
		s.await("dynamic allocation to release the idle executor", func(r spark.DriverReport) bool {
			return s.released[1] && r.Wanted == 0 && len(r.Executors) == 0
		})

		app.eval("sc.stop()")
		s.await("the run to go on without Spark", func(r spark.DriverReport) bool { return r.Driver.URL == "" && !r.Stopped })
		app.send("sys.exit(3)")
		last := s.await("the last report", func(r spark.DriverReport) bool { return r.Stopped })
		if last.ExitCode != 3 || last.Progress.Jobs.Succeeded != 1 {
			t.Errorf("the last report is %+v, want exit code 3 and 1 job", last)
		}
	})
}
