package httpapi_test

import (
	"bytes"
	"crypto/rand"
	"net/http"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/sparkyard/sparkyard/fsm"
	"github.com/sparkyard/sparkyard/fsm/model"
	"github.com/sparkyard/sparkyard/plugins/spark"
	"github.com/sparkyard/sparkyard/scheduler/api"
	"github.com/sparkyard/sparkyard/scheduler/internal/declare"
	"github.com/sparkyard/sparkyard/scheduler/internal/front/apitest"
	"github.com/sparkyard/sparkyard/scheduler/internal/node/protocol"
)

const fastPool = `
pool "fast" {
  shape {
    role = "driver"
    cu   = 1
    max  = 1
  }
  shape {
    role = "executor"
    cu   = 2
    max  = 3
  }
}
`

func applyHCL(t *testing.T, client *api.Client, text string) error {
	t.Helper()
	path := filepath.Join(t.TempDir(), "pools.hcl")
	if err := os.WriteFile(path, []byte(text), 0o600); err != nil {
		t.Fatal(err)
	}
	declared, err := declare.Read(path)
	if err != nil {
		t.Fatal(err)
	}
	_, err = declared.Send(t.Context(), client, false)
	return err
}

func submitTo(t *testing.T, client *api.Client, conf ...string) error {
	return errorOf(client.Submit(t.Context(), api.Submission{Program: apitest.Program(conf...)}))
}

// warmSlot plays the launcher of a role's starting slot, and returns its claim and its client.
func warmSlot(t *testing.T, s *apitest.Server, role model.Role) (protocol.Claim, *api.Client) {
	t.Helper()
	var id string
	s.Await("a slot is starting", func(state *fsm.State) bool {
		for task := range state.PoolTasks("fast") {
			if task.Idle() && task.Role == role && task.State == model.TaskStarting {
				id = task.ID
			}
		}
		return id != ""
	})
	claim := protocol.Claim{Identity: s.Nomad.Issue(s.Identity(id)), Nonce: rand.Text()}
	claimed, err := protocol.ClaimTask(t.Context(), s.Admin, claim)
	s.Check(err)
	if claimed.Assignment != nil || claimed.Rehearsal.Role != role {
		t.Fatalf("the slot was given %+v", claimed)
	}
	slot := s.Admin.WithToken(claimed.Token)
	s.Check(protocol.ReportRehearsed(t.Context(), slot, protocol.Rehearsed{MemoryMB: 700}))
	return claim, slot
}

func TestASlotServesOneRunAcrossAnElection(t *testing.T) {
	s, ctx := apitest.Start(t), t.Context()
	s.Check(applyHCL(t, s.Admin, fastPool))
	s.Check(errorOf(s.Admin.ActOnPool(ctx, "fast", api.PoolStart)))
	claim, slot := warmSlot(t, s, model.RoleDriver)
	refused(t, protocol.PutLogSegment(ctx, slot, api.Stdout, 0, nil), http.StatusForbidden, "idle slot")
	refused(t, errorOf(protocol.TaskAssignment(ctx, slot)), http.StatusForbidden, "idle slot")

	s.Elect()
	pool, err := s.Admin.Pool(ctx, "fast")
	s.Check(err)
	if pool.State != model.PoolCreating || pool.Warm != 1 || pool.ReservedCU != 7 || pool.Slots[0].MemoryMB != 700 {
		t.Errorf("the pool is %+v", pool)
	}
	warmSlot(t, s, model.RoleExecutor)
	first := s.Queue(s.Admin, api.ConfPool, "fast")
	second := s.Queue(s.Admin, api.ConfPool, "fast")
	_, err = protocol.TaskHeartbeat(ctx, slot, protocol.Heartbeat{Seen: protocol.TaskStatus{State: model.TaskRunning}, Wait: time.Minute})
	refused(t, err, http.StatusGone)
	claimed, err := protocol.ClaimTask(ctx, s.Admin, claim)
	s.Check(err)
	if a := claimed.Assignment; a.Run != first || !a.Warm || a.Shape != (model.Shape{DriverCU: 1, ExecutorCU: 2, MinExecutors: 1, InitialExecutors: 1, MaxExecutors: 3}) {
		t.Errorf("the launcher was given %s, warm %t, %+v", a.Run, a.Warm, a.Shape)
	}
	refused(t, errorOf(protocol.SyncDriver(ctx, slot, spark.DriverReport{})), http.StatusGone)
	if pool, err = s.Admin.Pool(ctx, "fast"); err != nil || pool.QueuedRuns != 1 {
		t.Errorf("the pool is %+v, %v", pool, err)
	}
	run, err := s.Admin.Run(ctx, second)
	s.Check(err)
	if run.QueueTimeout != 20*time.Minute || !strings.Contains(run.Waiting, "1 of its 1 are in use") {
		t.Errorf("the second run waits up to %s for %q", run.QueueTimeout, run.Waiting)
	}
}

func TestWhatAPoolCannotHoldIsRefused(t *testing.T) {
	s := apitest.Start(t)
	s.Check(applyHCL(t, s.Admin, fastPool))
	refused(t, submitTo(t, s.Admin, api.ConfPool, "fast", api.ConfExecutorCU, "4"), http.StatusBadRequest, "no executor of 4 CU", "driver of 1 CU, executor of 2 CU")
	refused(t, submitTo(t, s.Admin, api.ConfPool, "fast", "spark.executor.instances", "4"), http.StatusBadRequest, "has 3 at most")
	refused(t, submitTo(t, s.Admin, api.ConfPool, "fats"), http.StatusNotFound, `no pool "fats"`, "fast")
	refused(t, applyHCL(t, s.Admin, strings.Replace(fastPool, "max  = 3", "max = 8", 1)), http.StatusBadRequest, "pools.hcl:2", "17 CU", "16 CU to spare")
	refused(t, applyHCL(t, s.Admin, strings.Replace(fastPool, "max  = 3", "max = 1000", 1)), http.StatusBadRequest, "1001 slots")
	refused(t, applyHCL(t, s.Admin, strings.Replace(fastPool, "shape", "time_zone = \"Berlin\"\nshape", 1)), http.StatusBadRequest, "Europe/Berlin")

	s.Check(applyHCL(t, s.Admin, strings.NewReplacer("fast", "large", "max  = 3", "max = 5").Replace(fastPool)))
	s.Check(errorOf(s.Admin.ActOnPool(t.Context(), "large", api.PoolStart)))
	refused(t, errorOf(s.Admin.ActOnPool(t.Context(), "fast", api.PoolStart)), http.StatusConflict, "11 in started pools")
	refused(t, submitTo(t, s.Admin, api.ConfPool, "fast"), http.StatusConflict, "11 in started pools")
	refused(t, applyHCL(t, s.Admin, `group "etl" { min_cu = 6 }`), http.StatusBadRequest, `pool "large"`, "6 guaranteed")

	s.Check(s.Admin.Delete(t.Context(), model.Ref{Kind: model.KindPool, Name: "fast"}))
	refused(t, submitTo(t, s.Admin, api.ConfPool, "fast"), http.StatusNotFound, "has been deleted")
	s.Check(applyHCL(t, s.Admin, fastPool))
}

func TestAnApplicationGivesDefaultsThatARunOverrides(t *testing.T) {
	s, ctx := apitest.Start(t), t.Context()
	const orders = `
group "etl" {}
application "orders" {
  group = "etl"
  pool = "fast"
  file = "s3a://jobs/orders.py"
  args = [" a b "]
  executors = 2
  parameters = { "spark.sql.shuffle.partitions" = 8, "spark.hadoop.fs.s3a.secret.key" = "a-dummy-secret" }
}
`
	refused(t, applyHCL(t, s.Admin, orders), http.StatusBadRequest, `application "orders"`, `no pool "fast"`)
	refused(t, applyHCL(t, s.Admin, fastPool+strings.Replace(orders, "executors = 2", "executor_cu = 1", 1)), http.StatusBadRequest, "no executor of 1 CU")
	s.Check(applyHCL(t, s.Admin, fastPool+strings.Replace(fastPool, "fast", "other", 1)+orders))
	status := func(p api.Program) api.Run {
		submitted, err := s.Admin.Submit(ctx, api.Submission{Program: p})
		s.Check(err)
		run, err := s.Admin.Run(ctx, submitted.Run.ID)
		s.Check(err)
		return run
	}
	run := status(api.Program{Conf: map[string]string{api.ConfApplication: "orders"}})
	if run.Name != "orders" || run.Group != "etl" || run.Pool != "fast" || run.MinExecutors != 2 || run.Conf["spark.sql.shuffle.partitions"] != "8" {
		t.Errorf("the run is %s of %s in %s, with %v", run.Name, run.Group, run.Pool, run.Conf)
	}
	run = status(apitest.Program(api.ConfApplication, "orders", api.ConfPool, "other", "spark.sql.shuffle.partitions", "3", "spark.dataflow.acquireQuotaTimeout", "45min"))
	if run.Pool != "other" || run.Conf["spark.sql.shuffle.partitions"] != "3" || run.QueueTimeout != 45*time.Minute {
		t.Errorf("the run is in %s for %s, with %v", run.Pool, run.QueueTimeout, run.Conf)
	}
	outside := s.Queue(s.Admin, api.ConfApplication, "orders", api.ConfPool, "", api.ConfDriverOnly, "true")
	if _, a := s.Launch(outside, "driver-1"); a.Spec.Conf["spark.hadoop.fs.s3a.secret.key"] != "a-dummy-secret" || s.State().Run(outside).QueueTimeout != 0 {
		t.Errorf("the driver was given %v", a.Spec.Conf)
	}

	list, err := s.Admin.Applications(ctx)
	s.Check(err)
	if !slices.Equal(list[0].Args, []string{" a b "}) || list[0].Parameters["spark.hadoop.fs.s3a.secret.key"] != "*****" ||
		bytes.Contains(bytes.Join(s.Entries(), nil), []byte("a-dummy-secret")) {
		t.Errorf("the secret is not sealed, or the list is wrong: %+v", list)
	}
	stranger := s.User("stranger", model.Grant{Privilege: model.PrivilegeUsage, Group: model.DefaultJobGroup("default")})
	refused(t, submitTo(t, stranger, api.ConfApplication, "orders", api.ConfGroup, model.DefaultJobGroup("default")), http.StatusForbidden, "group etl")
	refused(t, s.Admin.Delete(ctx, model.Ref{Kind: model.KindPool, Name: "fast"}), http.StatusConflict, `application "orders"`)
}

func TestUsersAreConfinedToPoolsAndHeldToAQuota(t *testing.T) {
	s, ctx := apitest.Start(t), t.Context()
	analyst := s.User("analyst")
	s.Check(applyHCL(t, s.Admin, fastPool+strings.Replace(fastPool, "fast", "closed", 1)+`
role "analysts" {
  pools_only = true
  grant {
    group      = "default-job-rg-default"
    privileges = ["usage"]
  }
  grant {
    pool       = "fast"
    privileges = ["usage"]
  }
  pool_quota {
    max_slots   = 6
    driver_cu   = [1]
    executor_cu = [1, 2]
  }
}
user "analyst" { roles = ["analysts"] }
`))
	s.Check(submitTo(t, analyst, api.ConfPool, "fast"))
	refused(t, submitTo(t, analyst), http.StatusForbidden, "only in pools", "fast")
	refused(t, submitTo(t, analyst, api.ConfPool, "closed"), http.StatusForbidden, "no usage grant on pool closed")
	refused(t, errorOf(analyst.ActOnPool(ctx, "fast", api.PoolStop)), http.StatusForbidden, "admin")
	refused(t, analyst.Delete(ctx, model.Ref{Kind: model.KindPool, Name: "fast"}), http.StatusForbidden, "admin")

	own := strings.Replace(fastPool, "fast", "own", 1)
	refused(t, applyHCL(t, analyst, fastPool), http.StatusBadRequest, "another user's pool")
	refused(t, applyHCL(t, analyst, own+`user "analyst" { admin = true }`), http.StatusForbidden, "admin")
	refused(t, applyHCL(t, analyst, strings.Replace(own, "cu   = 2", "cu = 3", 1)), http.StatusBadRequest, "executors of [1 2] CU, not 3")
	refused(t, applyHCL(t, analyst, strings.Replace(own, "shape", "template { user = \"root\" }\nshape", 1)), http.StatusBadRequest, "template")
	refused(t, applyHCL(t, s.User("other"), own), http.StatusBadRequest, "no pool_quota")
	s.Check(applyHCL(t, analyst, own))
	refused(t, applyHCL(t, analyst, strings.Replace(own, "own", "second", 1)), http.StatusBadRequest, "8 slots, and the quota is 6")
	pools, err := analyst.Pools(ctx)
	s.Check(err)
	if len(pools) != 2 || pools[1].Owner != "analyst" {
		t.Errorf("the analyst sees %+v", pools)
	}
	s.Check(analyst.Delete(ctx, model.Ref{Kind: model.KindPool, Name: "own"}))
}
