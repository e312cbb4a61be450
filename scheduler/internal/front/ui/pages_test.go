//go:build e2e

package ui_test

import (
	"fmt"
	"net/http"

	"github.com/sparkyard/sparkyard/fsm"
	"github.com/sparkyard/sparkyard/fsm/fsmtest"
	"github.com/sparkyard/sparkyard/fsm/model"
	"github.com/sparkyard/sparkyard/plugins/spark"
	"github.com/sparkyard/sparkyard/scheduler/api"
	"github.com/sparkyard/sparkyard/scheduler/internal/node/protocol"
)

func signingIn(s *site) {
	s.enterToken("wrong")
	s.Shows("The token is not known")
	s.enterToken("“quoted”")
	s.Shows("That is not a token")
	user := s.User("analyst")
	s.enterToken(" " + user.Config().Token + " ")
	s.Shows("analyst", "You have no grant on a group")

	s.Check(s.Admin.RevokeToken(s.t.Context(), "of-analyst"))
	s.Shows("Sign in", "revoked")
	s.signIn(s.Admin, "")
	s.Click("Sign out")
	s.Shows("Sign in")
	if kept := s.Eval("localStorage.length + document.cookie"); kept != "0" {
		s.t.Errorf("the browser keeps %s", kept)
	}
}

func enginesAndGroups(s *site) {
	first := s.queue("first")
	s.Launch(first, "driver-1")
	s.signIn(s.Admin, "")
	s.Shows("In use 2 of 16 CU", "etl job 2 CU in use min 2max 4")
	s.queue("second")
	s.queue("third")
	s.Shows("In use 4 CU Queued 2 CU Guaranteed 2 CU Ceiling 16 CU", "2 active runs 1 queued")
	s.Screenshot("overview")

	s.Click("etl")
	s.Shows("In use 4 of 4 CU Remaining 0 CU Queued 2 CU Usage rate 100 %", "Minimum 2 CU Maximum 4 CU",
		"Queued 1 Initializing 2 Running 0", "Queue time", "Initialization time", "Executor cores", "CU-hours", "max_cu 4")
	s.Tab.Await(`document.querySelector(".used .outline").getTotalLength() > 0`)
	s.tabTo("CUs of group etl")
	s.Press("ArrowLeft")
	s.lacks("Now:")
	s.Screenshot("group")
	s.Click("Suspend")
	s.Shows("Suspend etl?")
	s.Click("Suspend")
	s.Shows("etl suspending")
}

func groupTree(s *site) {
	s.Declare(model.Config{Groups: []model.GroupSpec{fsmtest.NewGroup("sales", 2, 2), fsmtest.NewChild("sales", "etl", 2, 4)}})
	s.queue("first")
	s.queue("second")
	s.signIn(s.Admin, "")
	s.Shows("sales sales 2 CU 2 CU 2 CU 2 CU etl sales.etl 2 CU 2 CU 2 CU 2 CU", "Active runs 1 Queued runs 1", "1 queued, for 2 CU")
	s.Screenshot("tree")
	s.Click("sales")
	s.Shows("A parent of groups on engine default", "Children etl")
}

func focusOnASlowPage(s *site) {
	s.signIn(s.Admin, "queue")
	s.Tab.Await(`document.activeElement.tagName === "H1"`)
	answer := make(chan struct{})
	s.mux.HandleFunc("/v1/pools", func(w http.ResponseWriter, r *http.Request) {
		select {
		case <-answer:
			s.HTTP.Config.Handler.ServeHTTP(w, r)
		case <-r.Context().Done():
		}
	})
	s.visit("pools")
	s.Shows("Loading")
	s.tabTo("Runs")
	close(answer)
	s.Shows("There is no pool")
	if s.focus() != "Runs" {
		s.t.Errorf("the page's arrival moved the focus to %s", s.focus())
	}
}

func queueByKeyboard(s *site) {
	s.Launch(s.queue("holder", "spark.executor.instances", "3"), "driver-1")
	id := s.queue(markup)
	s.signIn(s.Admin, "")
	s.tabTo("Queue")
	s.Press("Enter")
	s.Shows("1 "+id+" "+markup+" admin 2 CU", "maximum")
	s.tabTo(id)
	urgent := s.queue("urgent", api.ConfPriority, "5")
	s.Shows("1 "+urgent, "2 "+id)
	s.Screenshot("queue")
	if s.focus() != id {
		s.t.Fatalf("a refresh moved the focus from %s to %s", id, s.focus())
	}

	s.Press("Enter")
	s.Shows(markup+" queued", "Why it waits, at place 2 of 2", "The capacity is held by run-1 (4 CU in etl)")
	s.Screenshot("waiting")
	s.tabTo("Cancel run")
	s.Press("Enter")
	s.Shows("Cancel " + id + "?")
	s.Press("Escape")
	s.lacks("Go back")
	if state := s.State().Run(id).State; state != model.RunQueued {
		s.t.Fatalf("after Escape the run is %s", state)
	}
	s.Press("Enter")
	s.Shows("Go back")
	s.Press("Tab", "Enter")
	s.Shows("Why it ended cancelled by admin")
}

func filtersAndPages(s *site) {
	for range 105 {
		s.Must(&fsm.Submit{Run: fsmtest.NewRun("etl", 1, 1)})
	}
	id := s.queue(markup + " & more")
	s.signIn(s.Admin, "runs")
	s.Shows(id + " " + markup + " & more queued admin etl")
	s.Eval("scrollTo(0, document.body.scrollHeight)")
	s.Click("Older")
	s.Shows("run-51 app", "Newest")
	s.Tab.Await(`scrollY === 0 && document.activeElement.tagName === "H1"`)

	s.tabTo("State")
	s.Press("ArrowDown")
	s.Shows(id)
	s.tabTo("Name contains")
	s.Type("</SCRIPT> &")
	s.Press("Enter")
	s.Tab.Await(`document.querySelectorAll("tbody tr").length === 1 && location.hash.includes("state=queued")`)
	s.Shows(id)
	s.visit("runs?owner=nobody")
	s.Shows("No run matches")
	s.Click("Clear the filters")
	s.Shows(id)
	s.visit("runs?owner=ADMIN")
	s.Shows(id, "Clear the filters")
	s.tabTo("Go to ID")
	s.Type(" 106 ")
	s.Press("Enter")
	s.Shows(id + " · by")
}

func aRun(s *site) {
	ctx := s.t.Context()
	id := s.queue(markup, api.ConfLabelPrefix+"team", "growth", "spark.note", markup, "spark.my.password", "hunter2!")
	driver, _ := s.Launch(id, "driver-1")
	executor, _ := s.Launch(id, "executor-1")
	_, err := protocol.SyncDriver(ctx, driver, spark.DriverReport{
		Driver: model.Driver{URL: "spark://driver", AppID: "app-1"}, Wanted: 1, Progress: model.Progress{Jobs: model.Counts{Succeeded: 2}},
		Executors: []spark.ExecutorLoad{{Number: 1, Tasks: 1, ShuffleBytes: 3 << 20}},
	})

	s.Check(err)
	s.signIn(s.Admin, "runs/"+id)
	s.Shows(markup+" running", "driver registered as app-1", "executor-1 running", "1 task 3 MiB", "Spark jobs 2 succeeded", "team=growth", "Nothing on stdout yet")
	s.Click("Spark settings")
	s.Shows("spark.note "+markup, "spark.my.password *****")

	// The first piece ends inside a character.
	output := []byte("Zürich " + markup)
	s.Check(protocol.PutLogSegment(ctx, driver, api.Stdout, 0, output[:2]))
	s.Shows("Following, 2 B")
	s.Check(protocol.PutLogSegment(ctx, driver, api.Stdout, 0, output))
	s.Shows(string(output))
	s.Screenshot("running")

	s.Check(protocol.PutLogSegment(ctx, executor, api.Stderr, 0, []byte("the executor's last words")))
	s.Check(protocol.ReportExit(ctx, executor, model.Outcome{Kind: model.CauseOutOfMemory, Cause: "out of memory"}))
	s.Check(protocol.ReportExit(ctx, driver, model.Outcome{ExitCode: new(3), Kind: model.CauseExit, Cause: "ValueError: " + markup}))
	s.Shows("Why it failed ValueError: "+markup, "Exit code 3", "executor-1 out of memory", "It wrote nothing to stderr")
	s.Screenshot("failed")
	s.Click("stdout")
	s.Shows("Complete")
	s.Click("stderr")
	s.tabTo("Task")
	s.Press("ArrowDown")
	s.Shows("the executor's last words")
	s.Click("Open Spark history")
	s.Shows("That did not work", "never sent an event log")
}

func pools(s *site) {
	s.signIn(s.Admin, "pools")
	s.Shows("There is no pool")
	s.Declare(model.Config{Pools: []model.PoolSpec{{Name: "fast", Engine: fsmtest.Engine, Shapes: []model.PoolShape{
		{Role: model.RoleDriver, CU: 1, Min: 1, Max: 2}, {Role: model.RoleExecutor, CU: 2, Min: 1, Max: 3},
	}}}})
	s.Click("Start")
	var slot *model.Task
	s.Server.Await("a driver's slot is starting", func(state *fsm.State) bool {
		for slot = range state.PoolTasks("fast") {
			if slot.Role == model.RoleDriver && slot.State == model.TaskStarting {
				return true
			}
		}
		return false
	})
	claimed, err := protocol.ClaimTask(s.t.Context(), s.Admin, protocol.Claim{Identity: s.Nomad.Issue(s.Identity(slot.ID)), Nonce: "once"})
	s.Check(err)
	s.Check(protocol.ReportRehearsed(s.t.Context(), s.Admin.WithToken(claimed.Token), protocol.Rehearsed{MemoryMB: 512}))
	s.Shows("Pool fast creating", "Warm slots 1 In use 0 of 8 CU", "driver of 1 CU 0 1 0 1 0 1 2 512 MiB", "executor of 2 CU 0 0 1 2 0 1 3")
	s.Screenshot("pools")
	s.Click("Stop")
	s.Shows("Stop fast?")
	s.Click("Stop")
	s.Shows("Stopped by admin")
}

func workersAndServers(s *site) {
	engine, policy := *s.State().Engine(fsmtest.Engine), model.DefaultAutoscale()
	policy.DryRun, policy.WorkerCU, policy.MinWorkers, policy.MaxWorkers, engine.Autoscale = true, 8, 2, 4, &policy
	s.Declare(model.Config{Engines: []model.Engine{engine}})
	s.Must(&fsm.Scale{Engine: engine.Name, Event: model.ScaleEvent{Action: model.ScaleUp, Text: "add 1 worker for " + markup, DryRun: true}})
	s.Launch(s.queue("app"), "driver-1")
	s.signIn(s.Admin, "workers")
	s.Shows("autoscaled from 2 to 4 workers, as a dry run", "Demand 2 CU Workers 2 with 16 CU", "ready 2 of 8 CU 4.1.2", "scale up dry run Add 1 worker for "+markup)
	s.Tab.Await(`document.querySelector(".plot .mark.scale_up")`)
	s.Screenshot("workers")
	s.Click("Servers")
	s.Shows("server-1 leader healthy", "fair built-in policy")
	s.Screenshot("servers")

	s.Click("Sign out")
	s.signIn(s.User("analyst"), "workers")
	s.Shows("Only admins see them")

	s.Must(&fsm.SetWorkers{Rest: map[string]string{"w1": "no launcher", "w2": markup}})
	s.Shows("No worker of this engine is usable", "rested", ": no launcher", ": "+markup)
	s.Click("Servers")
	s.Shows("One more failure would stop the service")
	s.mux.HandleFunc("GET /v1/members", func(w http.ResponseWriter, _ *http.Request) {
		fmt.Fprint(w, `[{"name": "a", "voter": true, "level": 2}, {"name": "b", "voter": true}, {"name": "c", "voter": true}]`)
	})
	s.down.Store(true)
	s.Shows("The servers have no leader", "reaches 1 of 3 voters", "a follower up", "b follower down")
}

func emptyAndError(s *site) {
	s.signIn(s.User("analyst"), "")
	id := s.queue("private")
	for route, text := range map[string]string{
		"runs": "There is no run that you may see", "queue": "No run that you may see is waiting",
		"runs/" + id: "You have no access to this", "groups/etl": "has no grant on group etl", "runs/run-99": `There is no run "run-99"`,
		"runs?state=done": `"done" is not a state`, "constructor": "There is no such page",
	} {
		s.visit(route)
		s.Shows(text)
	}
	s.Click("Overview")
	s.Shows("Engine default")
	s.down.Store(true)
	s.Click("1h")
	s.Shows("These figures are out of date The servers have no leader.", "Engine default")
	s.Screenshot("stale")
	s.Click("Servers")
	s.Shows("Nothing to show yet")
	s.down.Store(false)
	s.Shows("server-1")
}
