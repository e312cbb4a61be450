package httpapi_test

import (
	"bytes"
	"io"
	"net/http"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/sparkyard/sparkyard/fsm"
	"github.com/sparkyard/sparkyard/fsm/fsmtest"
	"github.com/sparkyard/sparkyard/fsm/model"
	"github.com/sparkyard/sparkyard/plugins/spark"
	"github.com/sparkyard/sparkyard/scheduler/api"
	"github.com/sparkyard/sparkyard/scheduler/cli/snapshot"
	"github.com/sparkyard/sparkyard/scheduler/internal/front/apitest"
	"github.com/sparkyard/sparkyard/scheduler/internal/node/protocol"
)

func save(t *testing.T, s *apitest.Server) string {
	t.Helper()
	path := filepath.Join(t.TempDir(), "backup.snap")
	s.Check(errorOf(snapshot.Save(t.Context(), s.Admin, path, false)))
	return path
}

func restore(t *testing.T, s *apitest.Server, path string) error {
	return snapshot.Restore(t.Context(), s.Admin, io.Discard, path)
}

func TestARestoreAdoptsWhatLivesHoldsWhatMayHaveRunAndStopsNothing(t *testing.T) {
	t.Parallel()
	s, ctx := apitest.Start(t), t.Context()
	living, ended, starting := s.Queue(s.Admin), s.Queue(s.Admin), s.Queue(s.Admin)
	livingDriver, _ := s.Launch(living, "driver-1")
	endedDriver, _ := s.Launch(ended, "driver-1")
	s.Identity(starting + "-driver-1")
	path := save(t, s)

	s.Check(protocol.ReportExit(ctx, endedDriver, model.Outcome{}))
	startedDriver, _ := s.Launch(starting, "driver-1")
	unknown := s.Queue(s.Admin)
	unknownDriver, _ := s.Launch(unknown, "driver-1")
	before := s.State().Installation().Epoch
	s.Check(restore(t, s, path))

	running := protocol.Heartbeat{Seen: protocol.TaskStatus{State: model.TaskRunning}}
	for _, driver := range []*api.Client{livingDriver, startedDriver, unknownDriver} {
		if status, err := protocol.TaskHeartbeat(ctx, driver, running); err != nil || status.State != model.TaskRunning {
			t.Fatalf("a driver is told %+v, %v", status, err)
		}
	}
	refused(t, errorOf(protocol.SyncDriver(ctx, unknownDriver, spark.DriverReport{})), http.StatusConflict, "restored")
	refused(t, errorOf(s.Admin.Run(ctx, unknown)), http.StatusNotFound, "restore")
	s.Await("the living run is adopted", func(state *fsm.State) bool { return !state.Run(living).Held })
	// This is what the reconciler does about a driver that is gone.
	s.Must(&fsm.EndTask{Task: ended + "-driver-1", Outcome: model.Outcome{Kind: model.CauseLost, Cause: "gone"}})
	fresh := s.Queue(s.Admin)
	if job := s.Identity(fresh + "-driver-1").JobID; model.RunSeq(fresh) <= model.RunSeq(unknown) || strings.Contains(job, before) {
		t.Errorf("a new run is %s, with the job %s", fresh, job)
	}
	held, err := s.Admin.Runs(ctx, api.RunFilter{Held: true})
	if err != nil || len(held.Runs) != 2 || held.Runs[0].ID != starting || held.Runs[1].ID != ended {
		t.Fatalf("held: %+v, %v", held, err)
	}
	if why, err := s.Admin.ExplainRun(ctx, ended); err != nil || !strings.Contains(why.Reason, "run release") {
		t.Errorf("explain: %+v, %v", why, err)
	}
	if health, err := s.Admin.Health(ctx); err != nil || len(health.Warnings) != 2 || !strings.Contains(health.Warnings[1], unknown) {
		t.Errorf("health: %+v, %v", health, err)
	}

	refused(t, errorOf(s.Admin.ReleaseRun(ctx, living)), http.StatusConflict, "not held")
	refused(t, errorOf(s.Admin.ReleaseRun(ctx, starting)), http.StatusConflict, "still running")
	s.Check(errorOf(s.Admin.CancelRun(ctx, starting)))
	refused(t, errorOf(protocol.TaskHeartbeat(ctx, startedDriver, running)), http.StatusGone)
	s.Check(errorOf(s.Admin.ReleaseRun(ctx, ended)))
	s.Launch(ended, "driver-2")
}

func TestARestoreBringsBackBlobsButNoRevokedToken(t *testing.T) {
	s, ctx := apitest.Start(t), t.Context()
	ana := s.User("ana")
	id := s.Queue(s.Admin)
	driver, _ := s.Launch(id, "driver-1")
	s.Check(protocol.PutLogSegment(ctx, driver, api.Stdout, 0, []byte("result")))
	s.Check(protocol.ReportExit(ctx, driver, model.Outcome{}))
	path := save(t, s)
	if info, err := os.Stat(path); err != nil || info.Mode().Perm() != 0o600 {
		t.Errorf("the file: %v, %v", info, err)
	}
	refused(t, errorOf(snapshot.Save(ctx, ana, path, false)), http.StatusForbidden, "admin")
	refused(t, snapshot.Restore(ctx, ana, io.Discard, path), http.StatusForbidden, "admin")

	s.Check(s.Blobs.DeleteRun(ctx, s.State().Run(id)))
	s.Check(s.Admin.RevokeToken(ctx, "of-ana"))
	s.Declare(model.Config{Groups: []model.GroupSpec{fsmtest.NewGroup("later", 0, 0)}})
	s.Check(restore(t, s, path))

	if log, err := s.Admin.ReadLog(ctx, id, api.LogQuery{}); err != nil || string(log.Data) != "result" {
		t.Errorf("the log: %+v, %v", log, err)
	}
	refused(t, errorOf(ana.Self(ctx)), http.StatusUnauthorized)
	refused(t, errorOf(s.Admin.Group(ctx, "later")), http.StatusNotFound)
	if acts, err := s.Admin.Audit(ctx, "", 2); err != nil || acts[0].Action != "restore" || acts[1].Object != `group "later"` {
		t.Errorf("the audit record: %+v, %v", acts, err)
	}
}

func TestABadBackupChangesNothing(t *testing.T) {
	s := apitest.Start(t)
	good, err := os.ReadFile(save(t, s))
	s.Check(err)
	flipped := slices.Clone(good)
	flipped[len(flipped)-6] ^= 1
	foreign, err := os.ReadFile(save(t, apitest.Start(t)))
	s.Check(err)
	epoch := s.State().Installation().Epoch
	for want, content := range map[string][]byte{
		"not a file that": []byte("engine {}"), "cut short": good[:len(good)-20], "invalid checksum": flipped, "--key-out": foreign,
	} {
		if err := s.Admin.RestoreSnapshot(t.Context(), bytes.NewReader(content), int64(len(content))); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("got %v, want %q", err, want)
		}
	}
	if s.State().Installation().Epoch != epoch {
		t.Error("the epoch changed")
	}
}

func TestAfterARestoreAPoolWarmsNewSlotsAndLeavesATakenOneAlone(t *testing.T) {
	s, ctx := apitest.Start(t), t.Context()
	s.Check(applyHCL(t, s.Admin, fastPool))
	s.Check(errorOf(s.Admin.ActOnPool(ctx, "fast", api.PoolStart)))
	claim, slot := warmSlot(t, s, model.RoleDriver)
	_, idle := warmSlot(t, s, model.RoleExecutor)
	// The backup is made while the run waits for its group's only place.
	s.Check(applyHCL(t, s.Admin, `group "one" { max_concurrency = 1 }`))
	ahead := s.Queue(s.Admin, api.ConfGroup, "one")
	s.Await("the run ahead is admitted", func(state *fsm.State) bool { return state.Run(ahead).State.Active() })
	id := s.Queue(s.Admin, api.ConfGroup, "one", api.ConfPool, "fast")
	path := save(t, s)
	s.Check(applyHCL(t, s.Admin, `group "one" { max_concurrency = 2 }`))
	running := protocol.Heartbeat{Seen: protocol.TaskStatus{State: model.TaskRunning}}
	s.Await("the run has taken its slots", func(state *fsm.State) bool { return state.Run(id).State.Active() })
	claimed, err := protocol.ClaimTask(ctx, s.Admin, claim)
	s.Check(err)
	driver := s.Admin.WithToken(claimed.Token)
	s.Check(restore(t, s, path))

	for _, old := range []*api.Client{slot, idle} {
		refused(t, errorOf(protocol.TaskHeartbeat(ctx, old, running)), http.StatusGone)
	}
	refused(t, errorOf(protocol.ClaimTask(ctx, s.Admin, claim)), http.StatusGone)
	if status, err := protocol.TaskHeartbeat(ctx, driver, running); err != nil || status.State != model.TaskRunning {
		t.Errorf("the driver is told %+v, %v", status, err)
	}
	claim, _ = warmSlot(t, s, model.RoleDriver)
	warmSlot(t, s, model.RoleExecutor)
	fresh := s.Queue(s.Admin, api.ConfPool, "fast")
	state := s.Await("a new run has taken the new slots", func(state *fsm.State) bool { return state.Run(fresh).State.Active() })
	if run := state.Run(id); !run.Held || run.State != model.RunQueued || state.Pool("fast").ReservedCU != 7 {
		t.Errorf("the run is %s, held %t, and the pool %+v", run.State, run.Held, state.Pool("fast"))
	}
	if claimed, err = protocol.ClaimTask(ctx, s.Admin, claim); err != nil || claimed.Assignment.Run != fresh || !claimed.Assignment.Warm {
		t.Errorf("the new slot is given %+v, %v", claimed.Assignment, err)
	}
}
