//go:build e2e

package ui_test

import (
	"fmt"
	"net/http"
	"strings"
	"sync/atomic"

	"github.com/sparkyard/sparkyard/fsm"
	"github.com/sparkyard/sparkyard/fsm/fsmtest"
	"github.com/sparkyard/sparkyard/fsm/level"
	"github.com/sparkyard/sparkyard/fsm/model"
	"github.com/sparkyard/sparkyard/plugins/spark"
	"github.com/sparkyard/sparkyard/scheduler/api"
	"github.com/sparkyard/sparkyard/scheduler/internal/node/protocol"
)

func aLongLog(s *site) {
	id := s.queue("talkative")
	driver, _ := s.Launch(id, "driver-1")
	var whole strings.Builder
	put := func(from, to int64) {
		for n := from; n < to; n++ {
			line := fmt.Sprintf("\x1b[31m\xff%1017s\n", fmt.Sprintf("segment %d.", n))
			segment := strings.Repeat(line, api.LogSegmentBytes/len(line))
			whole.WriteString(segment)
			s.Check(protocol.PutLogSegment(s.t.Context(), driver, api.Stderr, n, []byte(segment)))
		}
	}
	put(0, 11)
	s.signIn(s.Admin, "runs/"+id)
	s.Click("stderr")
	s.Shows("segment 10.", "This is the log's end", "sparkyard run logs "+id+" --attempt 1 --stderr.")
	s.lacks("segment 9.")
	put(11, 16)
	s.Shows("segment 15.")
	s.lacks("segment 10.")
	s.Tab.Await(`((log) => log.scrollHeight - log.scrollTop < 2 * log.clientHeight)(document.querySelector("pre"))`)

	if got := s.Download(id+"-driver-1-stderr.log", func() { s.Click("Download") }); got != whole.String() {
		s.t.Errorf("the download has %d bytes, and differs from the log's %d", len(got), whole.Len())
	}
}

func aLogForATerminal(s *site) {
	id := s.queue("colourful")
	driver, _ := s.Launch(id, "driver-1")
	s.signIn(s.Admin, "runs/"+id)
	var written string
	// Each piece ends where the next changes the meaning of what came before.
	for _, step := range []struct{ piece, want string }{
		{"\x1b[1;31mred\x1b[0m and \x1b]8;;http://example.invalid\x07a link\x1b]8;;\x1b\\\r\n10%\r20%\x1b[3", "red and a link\n20%"},
		{"2m green\r", "red and a link\n20% green"},
		{"100%\r", "red and a link\n100%"},
		{"\n[Stage 0:>  ]\r             \rresult\tone\n", "red and a link\n100%\nresult\tone\n"},
	} {
		written += step.piece
		s.Check(protocol.PutLogSegment(s.t.Context(), driver, api.Stdout, 0, []byte(written)))
		s.Shows(fmt.Sprintf("Following, %d B", len(written)))
		if got := s.Eval(`document.querySelector("pre").textContent`); got != step.want {
			s.t.Errorf("after %q the page has %q, want %q", written, got, step.want)
		}
	}
}

func logsFollowTheRun(s *site) {
	ctx := s.t.Context()
	id := s.queue("retried", api.ConfMaxAttempts, "2", "spark.driver.supervise", "true", api.ConfRetryBackoff, "1ms")
	first, _ := s.Launch(id, "driver-1")
	s.Check(protocol.PutLogSegment(ctx, first, api.Stdout, 0, []byte("the first attempt")))
	s.signIn(s.Admin, "runs/"+id)
	s.Shows("the first attempt")
	failure := model.Outcome{ExitCode: new(1), Kind: model.CauseExit, Cause: "it broke"}
	s.Check(protocol.ReportExit(ctx, first, failure))

	second, _ := s.Launch(id, "driver-2")
	s.Check(protocol.PutLogSegment(ctx, second, api.Stdout, 0, []byte("the second attempt")))
	s.Shows("the second attempt", "2, until 2 fail within 1h")
	s.Check(protocol.PutLogSegment(ctx, second, api.Stderr, 0, []byte("a traceback")))
	s.Check(protocol.ReportExit(ctx, second, failure))
	s.Shows("a traceback")
	if got := s.Eval(`[...document.querySelectorAll("option")].map((option) => option.value).join(" ")`); got != "driver-2 driver-1" {
		s.t.Errorf("the list of logs has %s, though no executor started", got)
	}
}

func cancelling(s *site) {
	// A request that hangs.
	hung := s.queue("hung")
	var requests atomic.Int32
	s.mux.HandleFunc("POST /v1/runs/"+hung+"/cancel", func(_ http.ResponseWriter, r *http.Request) {
		requests.Add(1)
		<-r.Context().Done()
	})
	s.signIn(s.Admin, "runs/"+hung)
	s.Click("Cancel run")
	s.Shows("Go back")
	s.Eval(`window.timeouts = []; window.realTimeout = AbortSignal.timeout;
		AbortSignal.timeout = () => (timeouts.push(new AbortController()), timeouts.at(-1).signal)`)
	s.Click("Cancel run")
	s.Tab.Await(`document.querySelector("button[aria-busy]")`)
	s.Eval(`AbortSignal.timeout = realTimeout; timeouts.forEach((timeout) => timeout.abort())`)
	s.Shows("The server has not answered; the request may still take effect")
	s.Click("Close")

	// The question is left behind.
	late := s.queue("late")
	driver, _ := s.Launch(late, "driver-1")
	s.visit("runs/" + late)
	s.Shows("late initializing")
	s.Click("Cancel run")
	s.Shows("Cancel " + late + "?")
	s.Eval("history.back()")
	s.lacks("Go back")

	// The run ends while the question is open.
	s.visit("runs/" + late)
	s.Shows("late initializing")
	s.Click("Cancel run")
	s.Shows("Cancel " + late + "?")
	s.Check(protocol.ReportExit(s.t.Context(), driver, model.Outcome{ExitCode: new(0)}))
	s.Click("Cancel run")
	s.Shows("There was nothing to cancel", late+" had already succeeded")
	if got := requests.Load(); got != 1 {
		s.t.Errorf("the hung run was cancelled %d times", got)
	}
}

func offersOfSparkUI(s *site) {
	id := s.queue("app")
	s.Launch(id, "driver-1")
	s.signIn(s.Admin, "runs/"+id)
	s.Shows("Open Spark UI")
	// The second click of a double click may come after the first has been answered.
	s.Eval(`window.opened = 0; window.open = () => opened++; window.posts = 0;
		window.fetch = ((real) => (url, options) => (posts += options.method === "POST", real(url, options)))(fetch);
		window.click = (detail) => document.querySelector("button.primary").dispatchEvent(new MouseEvent("click", { detail }))`)
	s.Eval(`click(1), click(1)`)
	s.Tab.Await(`opened === 1 && !document.querySelector("button[aria-busy]")`)
	if posts := s.Eval(`click(2), posts`); posts != "1" {
		s.t.Errorf("the clicks asked for %s links", posts)
	}

	science := fsmtest.NewGroup("science", 1, 2)
	science.Type = model.GroupML
	s.Declare(model.Config{Groups: []model.GroupSpec{science}})
	for name, conf := range map[string][]string{
		"plain": {api.ConfGroup, "science", api.ConfDriverOnly, "true"},
		"no UI": {api.ConfGroup, "etl", "spark.executor.instances", "1", "spark.ui.enabled", "False"},
	} {
		id := s.Queue(s.Admin, append([]string{"spark.app.name", name}, conf...)...)
		s.Launch(id, "driver-1")
		s.visit("runs/" + id)
		s.Shows(name, "Nothing on stdout yet")
		s.lacks("Open Spark")
	}
}

func usedAndBooked(s *site) {
	ctx := s.t.Context()
	s.Must(&fsm.RaiseLevel{Level: level.Current})
	id := s.queue("roomy", "spark.driver.memory", "6g")
	driver, _ := s.Launch(id, "driver-1")
	work := &model.SparkWork{Tasks: 7, TaskMillis: 4000, GCMillis: 200, SpillBytes: 3 << 20}
	_, err := protocol.SyncDriver(ctx, driver, spark.DriverReport{Driver: model.Driver{URL: "spark://driver", AppID: "app-1"}, Wanted: 1, Work: work})
	s.Check(err)
	use := model.ProcessUse{PeakMemoryMB: 600, LiveHeapMB: 150, CPUMillis: 4000, Millis: 5000}
	s.Check(protocol.ReportEnding(ctx, driver, protocol.Ending{Outcome: model.Outcome{ExitCode: new(0)}, Used: &model.TaskUse{ProcessUse: use, Final: true}}))
	s.signIn(s.Admin, "runs/"+id)
	s.Shows("Driver 600 MiB of 8 GiB 150 MiB of 6 GiB 0.8 of 2 4s", "4s, of which 5% collecting garbage", "Spill 3 MiB", "Advice: too much memory", "--driver-")
	s.Screenshot("used")
}
