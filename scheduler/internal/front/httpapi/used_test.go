package httpapi_test

import (
	"net/http"
	"reflect"
	"strings"
	"testing"
	"time"

	"github.com/sparkyard/sparkyard/fsm"
	"github.com/sparkyard/sparkyard/fsm/level"
	"github.com/sparkyard/sparkyard/fsm/model"
	"github.com/sparkyard/sparkyard/plugins/spark"
	"github.com/sparkyard/sparkyard/scheduler/api"
	"github.com/sparkyard/sparkyard/scheduler/internal/front/apitest"
	"github.com/sparkyard/sparkyard/scheduler/internal/node/protocol"
)

func startMeasuring(t *testing.T) *apitest.Server {
	s := apitest.Start(t)
	s.Must(&fsm.RaiseLevel{Level: level.Current})
	return s
}

func measure(peakMB int, cpuMillis int64, final bool) *model.TaskUse {
	return &model.TaskUse{ProcessUse: model.ProcessUse{PeakMemoryMB: peakMB, LiveHeapMB: peakMB / 4, CPUMillis: cpuMillis, Millis: 5000}, Final: final}
}

func usedBy(t *testing.T, s *apitest.Server, id string) api.Used {
	t.Helper()
	run, err := s.Admin.Run(t.Context(), id)
	s.Check(err)
	if run.Used == nil {
		return api.Used{}
	}
	return *run.Used
}

func TestWhatARunUsedIsShownLiveAndKeptThroughAFailover(t *testing.T) {
	s, ctx := startMeasuring(t), t.Context()
	id := s.Queue(s.Admin, "spark.executor.instances", "2", "spark.driver.cores", "1", "spark.driver.memory", "6g")
	driver, _ := s.Launch(id, "driver-1")
	work := &model.SparkWork{Tasks: 7, SpillBytes: 9}
	s.Check(errorOf(protocol.SyncDriver(ctx, driver, spark.DriverReport{Driver: sparkContext, Wanted: 2})))
	first, _ := s.Launch(id, "executor-1")
	second, _ := s.Launch(id, "executor-2")

	entries := len(s.Entries())
	s.Check(errorOf(protocol.SyncDriver(ctx, driver, spark.DriverReport{Driver: sparkContext, Wanted: 2, Work: work})))
	for client, use := range map[*api.Client]*model.TaskUse{first: measure(900, 1000, false), second: measure(700, 2000, false)} {
		s.Check(errorOf(protocol.TaskHeartbeat(ctx, client, protocol.Heartbeat{Used: use})))
	}
	used := usedBy(t, s, id)
	if e := used.Executors; used.Driver != nil || e.PeakMemoryMB != 900 || e.CPUMillis != 3000 || e.Unmeasured != 0 || e.Booked.MemoryMB != 4096 || used.Spark.Tasks != 7 {
		t.Errorf("while it runs: %+v, executors %+v", used, e)
	}
	if added := len(s.Entries()) - entries; added != 0 {
		t.Errorf("the reports added %d entries to the log", added)
	}

	// The new leader never hears from the second executor.
	s.Elect()
	if used := usedBy(t, s, id); used != (api.Used{}) {
		t.Errorf("a new leader shows %+v", used)
	}
	work.Final = true
	s.Check(errorOf(protocol.SyncDriver(ctx, driver, spark.DriverReport{Stopped: true, Work: work})))
	s.Check(protocol.ReportEnding(ctx, driver, protocol.Ending{Used: measure(600, 4000, true)}))
	s.Check(protocol.ReportEnding(ctx, first, protocol.Ending{Used: measure(950, 1500, true)}))
	s.Check(protocol.ReportExit(ctx, second, model.Outcome{}))
	s.Await("the run is released", func(state *fsm.State) bool { return !state.Run(id).ReleasedAt.IsZero() })

	s.Elect()
	used = usedBy(t, s, id)
	if d, e := used.Driver, used.Executors; d.PeakMemoryMB != 600 || d.Booked.HeapMB != 6144 || e.PeakMemoryMB != 950 || e.CPUMillis != 1500 ||
		e.Unmeasured != 1 || !reflect.DeepEqual(used.Spark, work) {
		t.Errorf("at the end: driver %+v, executors %+v, Spark %+v", d, e, used.Spark)
	}
	advice, err := s.Admin.Advise(ctx, id)
	if err != nil || len(advice.Findings) != 1 || advice.Findings[0].Rule != "too_much_memory" || !strings.Contains(strings.Join(advice.Unknown, " "), "1 executor") {
		t.Errorf("advice: %+v, %v", advice, err)
	}
	refused(t, errorOf(s.User("eve").Advise(ctx, id)), http.StatusForbidden)
}

func TestTheWorkOfAClientsDriverIsKept(t *testing.T) {
	s, ctx := startMeasuring(t), t.Context()
	submitted, err := s.Admin.Submit(ctx, api.Submission{Mode: model.ModeClient})
	s.Check(err)
	id, driver := submitted.Run.ID, s.Admin.WithToken(submitted.Token)
	s.Check(errorOf(s.Admin.WatchRun(ctx, id, model.RunQueued, time.Minute)))
	s.Check(errorOf(protocol.SyncDriver(ctx, driver, spark.DriverReport{Driver: sparkContext, Wanted: 1})))
	executor, _ := s.Launch(id, "executor-1")
	s.Check(errorOf(protocol.SyncDriver(ctx, driver, spark.DriverReport{Stopped: true, Work: &model.SparkWork{Final: true, Tasks: 3}})))
	s.Check(protocol.ReportEnding(ctx, executor, protocol.Ending{Used: measure(1<<40, -5, true)}))
	s.Elect()
	if used := usedBy(t, s, id); used.Driver != nil || used.Spark.Tasks != 3 || used.Executors.PeakMemoryMB != 1<<24 || used.Executors.CPUMillis != 0 {
		t.Errorf("got %+v, executors %+v", used, used.Executors)
	}
}

func TestUsageRanksWaste(t *testing.T) {
	s, ctx := startMeasuring(t), t.Context()
	var latest string
	for _, name := range []string{"busy", "idle", "idle"} {
		latest = s.Queue(s.Admin, "spark.app.name", name, api.ConfDriverOnly, "true")
		driver, _ := s.Launch(latest, "driver-1")
		use := measure(1, 0, true)
		if use.Millis = 0; name == "busy" {
			use.CPUMillis = time.Hour.Milliseconds()
		}
		for booked := s.State().DriverTask(latest).BookedAt; time.Since(booked) < 2*time.Millisecond; {
			time.Sleep(time.Millisecond)
		}
		s.Check(protocol.ReportEnding(ctx, driver, protocol.Ending{Used: use}))
	}
	report, err := s.Admin.Usage(ctx, api.UsageQuery{From: time.Now().UTC().AddDate(0, 0, -1).Format(time.DateOnly)})
	s.Check(err)
	groups, pipelines := report.Waste.Groups, report.Waste.Pipelines
	if len(groups) != 1 || len(pipelines) != 2 {
		t.Fatalf("waste: %+v", report.Waste)
	}
	if idle, busy := pipelines[0], pipelines[1]; idle.Name != "idle" || idle.Runs != 2 || idle.LatestRun != latest || idle.UnusedCUSeconds != idle.CUSeconds ||
		busy.UnusedCUSeconds != 0 || groups[0].Runs != 3 || groups[0].UnusedCUSeconds != idle.UnusedCUSeconds {
		t.Errorf("waste: %+v", report.Waste)
	}
	if report, err := s.User("eve").Usage(ctx, api.UsageQuery{}); err != nil || len(report.Waste.Groups)+len(report.Waste.Pipelines) > 0 {
		t.Errorf("another user sees %+v, %v", report.Waste, err)
	}
}
