package httpapi_test

import (
	"bytes"
	"net/http"
	"runtime"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/sparkyard/sparkyard/fsm"
	"github.com/sparkyard/sparkyard/fsm/model"
	"github.com/sparkyard/sparkyard/scheduler/api"
	"github.com/sparkyard/sparkyard/scheduler/internal/front/apitest"
	"github.com/sparkyard/sparkyard/scheduler/internal/node/protocol"
	"github.com/sparkyard/sparkyard/scheduler/internal/server/config"
)

func TestATailOverTheQuotaSaysThatItIsNotTheLatest(t *testing.T) {
	s, ctx := bounded(t, func(l *config.Limits) { l.UserLogBytes = 1000 }), t.Context()
	id := s.Queue(s.Admin)
	driver, _ := s.Launch(id, "driver-1")
	put := func(end int64) error {
		return protocol.PutLogSegment(ctx, driver, api.Stdout, protocol.LatestSegment, protocol.Latest{End: end, Data: bytes.Repeat([]byte("x\n"), 1000)}.Encode())
	}
	s.Check(put(2 << 30))
	refused(t, put(3<<30), http.StatusRequestEntityTooLarge, "user_logs_mb")
	if chunk, err := s.Admin.ReadLog(ctx, id, api.LogQuery{Tail: new(1)}); err != nil || !strings.Contains(chunk.Missing, "user_logs_mb") {
		t.Errorf("its reader is told %q, %v", chunk.Missing, err)
	}
}

func TestLogsHaveAQuotaThatDeletingRunsFrees(t *testing.T) {
	s, ctx := bounded(t, func(l *config.Limits) { l.UserLogBytes = 1000 }), t.Context()
	ana, bob := s.User("ana", jobUsage), s.User("bob", jobUsage)
	id := s.Queue(ana)
	driver, _ := s.Launch(id, "driver-1")
	log := func(size int) error {
		return protocol.PutLogSegment(ctx, driver, api.Stdout, 0, bytes.Repeat([]byte("x"), size))
	}
	submit := func() error { return errorOf(ana.Submit(ctx, api.Submission{Program: apitest.Program()})) }
	for _, size := range []int{500, 500, 1200} {
		s.Check(log(size))
	}
	if storage, err := ana.Storage(ctx, ""); err != nil || storage.Logs.UsedBytes != 1200 {
		t.Errorf("ana keeps %+v, %v", storage, err)
	}
	refused(t, submit(), http.StatusTooManyRequests, "user_logs_mb")
	s.Check(log(2000))
	refused(t, log(2001), http.StatusRequestEntityTooLarge, "user_logs_mb")
	if chunk, err := ana.ReadLog(ctx, id, api.LogQuery{Task: "driver-1", Stream: api.Stdout}); err != nil || !strings.Contains(chunk.Missing, "user_logs_mb") {
		t.Errorf("of a log that was cut short, its reader is told %q, %v", chunk.Missing, err)
	}
	s.Queue(bob)
	outcomes(t, "cancel it first")(ana.DeleteRuns(ctx, []string{id}))
	s.Check(protocol.ReportExit(ctx, driver, model.Outcome{}))
	s.Await("the run is released", func(state *fsm.State) bool { return !state.Run(id).ReleasedAt.IsZero() })

	s.Elect()
	for giveUp := time.Now().Add(time.Minute); s.Term().Files.CheckLogRoom("ana") == nil; runtime.Gosched() {
		if time.Now().After(giveUp) {
			t.Fatal("the new leader never counted the logs")
		}
	}
	outcomes(t, "another user's")(bob.DeleteRuns(ctx, []string{id}))
	outcomes(t, api.Deleted)(ana.DeleteRuns(ctx, []string{id}))
	if sizes, err := s.Blobs.RunSizes(ctx); err != nil || len(sizes) != 0 || s.State().Run(id) != nil {
		t.Errorf("left in the store: %v, %v", sizes, err)
	}
	s.Check(submit())
}

func TestLargeRunsHaveABudget(t *testing.T) {
	s, ctx := bounded(t, func(l *config.Limits) { l.UserLargeRunBytes, l.UserRunBytes = 1<<20, 800<<10 }), t.Context()
	ana := s.User("ana", parkedUsage)
	small := api.Submission{Program: apitest.Program(api.ConfGroup, "parked")}
	large := small
	large.Args = []string{strings.Repeat("a", 126_000), strings.Repeat("b", 126_000), strings.Repeat("c", 126_000)}
	fill := func(submission api.Submission) (ids []string, err error) {
		for range 60 {
			submitted, err := ana.Submit(ctx, submission)
			if err != nil {
				return ids, err
			}
			ids = append(ids, submitted.Run.ID)
		}
		return ids, nil
	}
	ids, err := fill(large)
	if refused(t, err, http.StatusTooManyRequests, "1 MiB", "user_large_runs_mb"); len(ids) != 2 {
		t.Fatalf("%d large runs were taken", len(ids))
	}
	more, err := fill(small)
	if refused(t, err, http.StatusTooManyRequests, "user_runs_mb"); len(more) == 0 {
		t.Error("no small run was taken")
	}
	s.Check(errorOf(s.Admin.Submit(ctx, large)))
	outcomes(t, "cancelled", "cancelled")(ana.CancelRuns(ctx, ids))
	refused(t, errorOf(ana.Submit(ctx, large)), http.StatusTooManyRequests, "run delete")
	outcomes(t, api.Deleted, api.Deleted)(ana.DeleteRuns(ctx, ids))
	s.Check(errorOf(ana.Submit(ctx, large)))
}

func TestOneUserCannotFillAQueue(t *testing.T) {
	s := bounded(t, func(l *config.Limits) { l.QueueLength, l.UserQueueLength = 10, 5 })
	ana := s.User("ana", parkedUsage)
	submission := api.Submission{Program: apitest.Program(api.ConfGroup, "parked")}
	var (
		senders sync.WaitGroup
		taken   atomic.Int64
	)
	for range 40 {
		senders.Go(func() {
			if _, err := ana.Submit(t.Context(), submission); err == nil {
				taken.Add(1)
			}
		})
	}
	senders.Wait()
	if taken.Load() > 5 {
		t.Errorf("%d runs of one user were queued", taken.Load())
	}
	for range 5 - taken.Load() {
		s.Check(errorOf(ana.Submit(t.Context(), submission)))
	}
	refused(t, errorOf(ana.Submit(t.Context(), submission)), http.StatusTooManyRequests, "5 runs queued", "user_queue_length")
	s.Queue(s.User("bob", parkedUsage), api.ConfGroup, "parked")
}
