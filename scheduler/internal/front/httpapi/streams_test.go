package httpapi_test

import (
	"bytes"
	"errors"
	"fmt"
	"net/http"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/sparkyard/sparkyard/fsm"
	"github.com/sparkyard/sparkyard/fsm/fsmtest"
	"github.com/sparkyard/sparkyard/fsm/model"
	"github.com/sparkyard/sparkyard/plugins/spark"
	"github.com/sparkyard/sparkyard/scheduler/api"
	"github.com/sparkyard/sparkyard/scheduler/internal/edge/blobs"
	"github.com/sparkyard/sparkyard/scheduler/internal/front/apitest"
	"github.com/sparkyard/sparkyard/scheduler/internal/node/protocol"
)

var crashed = model.Outcome{Kind: model.CauseExit, Cause: "exit code 1", ExitCode: new(1)}

func TestARerunIsCheckedAnewAndTakesNothingOfItsOldGroup(t *testing.T) {
	s, ctx := apitest.Start(t), t.Context()
	etl := fsmtest.NewGroup("etl", 0, 0)
	etl.Parameters = map[string]string{"spark.shop.password": "of the group"}
	s.Declare(model.Config{Groups: []model.GroupSpec{etl, fsmtest.NewGroup("adhoc", 0, 0)}})
	usage := func(group string) model.Grant { return model.Grant{Privilege: model.PrivilegeUsage, Group: group} }
	ann := s.User("ann", usage("etl"), usage("adhoc"))
	file, err := upload(t, ann, "print()")
	s.Check(err)
	submission := newerRun()
	submission.Main, submission.Args = model.Resource{Name: "app.py", Upload: file.ID}, []string{"\xff"}
	submission.Conf = map[string]string{api.ConfGroup: "etl", "spark.own.password": "of the owner"}
	submitted, err := ann.Submit(ctx, submission)
	s.Check(err)
	rerun := api.Submission{Rerun: submitted.Run.ID}
	refused(t, errorOf(ann.Submit(ctx, rerun)), http.StatusConflict, "only a finished run")
	s.Check(errorOf(ann.CancelRun(ctx, rerun.Rerun)))
	refused(t, errorOf(s.Admin.Submit(ctx, rerun)), http.StatusForbidden, "only its owner")

	s.Declare(model.Config{Users: []model.User{{Name: "ann", Grants: []model.Grant{usage("adhoc")}}}})
	refused(t, errorOf(ann.Submit(ctx, rerun)), http.StatusForbidden, "no usage grant on group etl")
	rerun.Conf = map[string]string{api.ConfGroup: "adhoc"}
	again, err := ann.Submit(ctx, rerun)
	s.Check(err)
	_, work := s.Launch(again.Run.ID, "driver-1")
	if spec := work.Spec; spec.Conf["spark.own.password"] != "of the owner" || spec.Conf["spark.shop.password"] != "" ||
		!slices.Equal(spec.Args, submission.Args) || spec.Main != submission.Main || len(spec.ConfigFiles) != 1 {
		t.Errorf("the rerun got %+v", spec)
	}
	status, err := ann.Run(ctx, again.Run.ID)
	s.Check(err)
	if strings.Contains(fmt.Sprint(status), "of the owner") || bytes.Contains(slices.Concat(s.Entries()...), []byte("of the owner")) {
		t.Error("the secret shows")
	}

	s.Check(s.Blobs.DeleteUpload(ctx, file.ID))
	refused(t, errorOf(ann.Submit(ctx, rerun)), http.StatusConflict, `"app.py" of `+rerun.Rerun+" is no longer on the servers")
}

func TestAReplacementWaitsThroughAFailover(t *testing.T) {
	s, ctx := apitest.Start(t), t.Context()
	refused(t, errorOf(s.Admin.Preview(ctx, api.Submission{Program: apitest.Program(), Replace: true})), http.StatusBadRequest, "--replace needs --name")
	old := s.Queue(s.Admin, "spark.app.name", "clicks")
	driver, _ := s.Launch(old, "driver-1")
	next, err := s.Admin.Submit(ctx, api.Submission{Program: apitest.Program("spark.app.name", "clicks"), Replace: true})
	s.Check(err)
	s.Elect()
	// A later run is admitted, so the planner has passed the replacement over.
	s.Identity(s.Queue(s.Admin) + "-driver-1")
	if run, err := s.Admin.Run(ctx, next.Run.ID); err != nil || run.Attempt != 0 || !strings.Contains(run.Waiting, old+", which it replaces") {
		t.Errorf("the replacement is %+v: %v", run, err)
	}
	s.Check(protocol.ReportExit(ctx, driver, crashed))
	s.Launch(next.Run.ID, "driver-1")
}

func TestSuperviseStillWorksBesideAnOldServer(t *testing.T) {
	s := apitest.StartMixed(t)
	submitted, err := s.Admin.Submit(t.Context(), api.Submission{Program: apitest.Program("spark.driver.supervise", "true")})
	if s.Check(err); submitted.Run.Retry.Supervised() || !strings.Contains(fmt.Sprint(submitted.Warnings), "5 attempts in all") {
		t.Errorf("got %+v", submitted)
	}
}

func TestRunsAreFoundByTheirCodesNameTheirLabelsAndTheirAge(t *testing.T) {
	s, ctx := apitest.Start(t), t.Context()
	unnamed, named := s.Queue(s.Admin, api.ConfLabelPrefix+"team", "a,b"), s.Queue(s.Admin, "spark.app.name", "given", api.ConfLabelPrefix+"team", "c")
	for id, want := range map[string]string{unnamed: "From Code", named: "given"} {
		driver, _ := s.Launch(id, "driver-1")
		s.Check(errorOf(s.Term().Tasks.Sync(ctx, driver.Config().Token, spark.DriverReport{Driver: model.Driver{AppID: "local-1"}, CodeName: "From Code"})))
		if run, err := s.Admin.Run(ctx, id); err != nil || run.Name != want {
			t.Errorf("%s is named %q, want %q: %v", id, run.Name, want, err)
		}
	}
	first, last := s.State().Run(unnamed).SubmittedAt, s.State().Run(named).SubmittedAt
	for _, c := range []struct {
		filter api.RunFilter
		want   []string
	}{
		{api.RunFilter{Name: "from code"}, []string{unnamed}},
		{api.RunFilter{Name: "app.py"}, []string{unnamed}},
		{api.RunFilter{Labels: []string{"team"}, Since: first, Owner: "ADMIN"}, []string{named, unnamed}},
		{api.RunFilter{Labels: []string{"team=a,b"}}, []string{unnamed}},
		{api.RunFilter{Labels: []string{"team=c", "day"}}, nil},
		{api.RunFilter{Since: last.Add(time.Millisecond)}, nil},
	} {
		page, err := s.Admin.Runs(ctx, c.filter)
		s.Check(err)
		if !slices.EqualFunc(page.Runs, c.want, func(r api.Run, id string) bool { return r.ID == id }) {
			t.Errorf("%+v finds %+v, want %v", c.filter, page.Runs, c.want)
		}
	}
	refused(t, errorOf(s.Admin.Runs(ctx, api.RunFilter{Labels: []string{"=c"}})), http.StatusBadRequest, "label")
}

func TestATailBeginsWithTheLastLines(t *testing.T) {
	s, ctx := apitest.Start(t), t.Context()
	id := s.Queue(s.Admin, "spark.executor.instances", "2")
	driver, _ := s.Launch(id, "driver-1")
	s.Launch(id, "executor-2")
	long := strings.Repeat("x", 2*api.LogSegmentBytes-7) + "\n"
	// The first ends exactly with its second segment.
	for stream, text := range map[api.Stream]string{api.Stdout: "a\n" + long + "\nbc\n", api.Stderr: "a\n" + long + "\nbcdef"} {
		for n, segment := range slices.Collect(slices.Chunk([]byte(text), api.LogSegmentBytes)) {
			s.Check(s.Term().Files.PutLog(ctx, driver.Config().Token, stream, int64(n), segment, false))
		}
		lines := slices.Collect(strings.Lines(text))
		for tail := range 6 {
			var got strings.Builder
			s.Check(errorOf(s.Admin.CopyLog(ctx, &got, id, api.LogQuery{Stream: stream, Tail: &tail}, false)))
			if want := strings.Join(lines[max(0, len(lines)-tail):], ""); got.String() != want {
				t.Errorf("the last %d lines of %s have %d bytes, want %d", tail, stream, got.Len(), len(want))
			}
		}
	}
	if tasks, err := s.Admin.LogTasks(ctx, id); err != nil || !slices.Equal(tasks, []string{"driver-1", "executor-2"}) {
		t.Errorf("the tasks with logs are %q: %v", tasks, err)
	}
}

func TestATailOfALogPastItsLimitIsTheLatestOutput(t *testing.T) {
	s, ctx := apitest.Start(t), t.Context()
	id := s.Queue(s.Admin)
	driver, _ := s.Launch(id, "driver-1")
	put := func(end int64, text string) {
		s.Check(protocol.PutLogSegment(ctx, driver, api.Stdout, protocol.LatestSegment, protocol.Latest{End: end, Data: []byte(text)}.Encode()))
	}
	expect := func(query *api.LogQuery, want string, done bool) {
		t.Helper()
		chunk, err := s.Admin.ReadLog(ctx, id, *query)
		s.Check(err)
		if query.Advance(chunk); string(chunk.Data) != want || chunk.Done != done {
			t.Fatalf("got %q and done %t, want %q and %t", chunk.Data, chunk.Done, want, done)
		}
	}
	const gap = "\n[sparkyard: output is left out here, since the log has reached its limit]\n"
	s.Check(protocol.PutLogSegment(ctx, driver, api.Stdout, 0, []byte("old\n")))
	put(3<<30, "a\nb\nc\n")
	put(2<<30, "a call that arrives late\n")
	for lines, want := range []string{"", "c\n", "b\nc\n", gap + "a\nb\nc\n"} {
		expect(&api.LogQuery{Tail: &lines}, want, false)
	}
	expect(&api.LogQuery{}, "old\n", false)

	follower := &api.LogQuery{Tail: new(1)}
	expect(follower, "c\n", false)
	expect(follower, "", false)
	put(3<<30+2, "b\nc\nd\n")
	expect(follower, "d\n", false)
	put(4<<30, "w\nx\ny\n")
	expect(follower, gap+"w\nx\ny\n", false)
	put(4<<30+2, "x\ny\nz\n")
	s.Check(protocol.PutLogSegment(ctx, driver, api.Stdout, 0, []byte("old\nthe stored end\n")))
	s.Check(protocol.ReportExit(ctx, driver, crashed))
	expect(follower, "z\n", true)
	expect(&api.LogQuery{Tail: new(1)}, "the stored end\n", true)
}

func TestASupervisedRunKeepsTheLogsOfItsLatestAttempts(t *testing.T) {
	s, ctx := apitest.Start(t), t.Context()
	id := s.Queue(s.Admin, api.ConfDriverOnly, "true", api.ConfMaxAttempts, "unlimited", api.ConfRetryBackoff, "0")
	for attempt := 1; attempt <= 201; attempt++ {
		name := model.TaskName(model.RoleDriver, attempt)
		s.Identity(id + "-" + name)
		s.Must(&fsm.ClaimTask{Task: id + "-" + name, Nonce: name})
		if attempt%100 <= 1 {
			s.Check(errorOf(s.Blobs.PutSegment(ctx, blobs.Log{Run: s.State().Run(id), Task: name, Stream: api.Stdout}, 0, []byte(name))))
		}
		s.Must(&fsm.EndTask{Task: id + "-" + name, Outcome: crashed})
	}
	s.Check(s.Term().Files.DropOldLogs(ctx))
	stored, err := s.Blobs.LoggedTasks(ctx, s.State().Run(id))
	if s.Check(err); !slices.Equal(stored, []string{"driver-101", "driver-200", "driver-201"}) {
		t.Errorf("the store has the logs of %q", stored)
	}
	_, err = s.Admin.CopyLog(ctx, new(bytes.Buffer), id, api.LogQuery{Task: "driver-100"}, false)
	if !errors.Is(err, api.ErrLogMissing) || !strings.Contains(err.Error(), "attempts 1 to 100 are no longer kept") {
		t.Errorf("an old log gives %v", err)
	}
}

func TestAGroupsDefaultNameReplacesNothing(t *testing.T) {
	s, etl := apitest.Start(t), fsmtest.NewGroup("etl", 0, 0)
	etl.Parameters = map[string]string{"spark.app.name": "etl job"}
	s.Declare(model.Config{Groups: []model.GroupSpec{etl}})
	submission := api.Submission{Program: apitest.Program(api.ConfGroup, "etl"), Replace: true}
	refused(t, errorOf(s.Admin.Submit(t.Context(), submission)), http.StatusBadRequest, "--replace needs --name")
}

func TestOnlyANameOfTheSubmissionsOwnReplaces(t *testing.T) {
	s, ctx := apitest.Start(t), t.Context()
	first := s.Queue(s.Admin, "spark.app.name", "mine")
	driver, _ := s.Launch(first, "driver-1")
	s.Check(protocol.ReportExit(ctx, driver, crashed))
	rerun := api.Submission{Rerun: first, Replace: true}
	refused(t, errorOf(s.Admin.Submit(ctx, rerun)), http.StatusBadRequest, "--replace needs --name on a rerun", `"mine"`)
	rerun.Conf = map[string]string{"spark.app.name": "mine"}
	s.Check(errorOf(s.Admin.Submit(ctx, rerun)))

	s.Check(applyHCL(t, s.Admin, "group \"etl\" {}\napplication \"clicks\" { group = \"etl\" }"))
	saved := api.Submission{Program: apitest.Program(api.ConfApplication, "clicks"), Replace: true}
	s.Check(errorOf(s.Admin.Preview(ctx, saved)))
	// An empty --name takes the application's away, which leaves that of the file.
	saved.Conf["spark.app.name"] = ""
	refused(t, errorOf(s.Admin.Preview(ctx, saved)), http.StatusBadRequest, "--replace needs --name")
}
