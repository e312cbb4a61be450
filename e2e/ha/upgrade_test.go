//go:build e2e

package ha

import (
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"syscall"
	"testing"
	"time"

	"github.com/hashicorp/hcl/v2"
	"github.com/hashicorp/hcl/v2/hclwrite"

	"github.com/sparkyard/sparkyard/e2e/stack"
	"github.com/sparkyard/sparkyard/fsm/level"
	"github.com/sparkyard/sparkyard/fsm/model"
	"github.com/sparkyard/sparkyard/scheduler/api"
)

// firstRelease reads level 1 and reports no level.
const firstRelease = "9620b04"

// rollout is a stack of the first release that is being upgraded to this source.
type rollout struct {
	*yard
	old, current string
	// binaries says what each server runs.
	binaries map[string]string
}

func TestRollingUpgrade(t *testing.T) {
	current, err := stack.Binary()
	if err != nil {
		t.Fatal(err)
	}
	old := stack.BuildCommit(t, firstRelease)
	r := &rollout{newYard(t, stack.Options{Servers: 3, Workers: 2, Binary: old}), old, current, map[string]string{}}
	for _, name := range servers {
		r.binaries[name] = old
	}
	for _, node := range []string{"node-1", "node-2"} {
		r.apply(fmt.Sprintf(groupOnNode, node))
	}
	spark := r.cli("submit", "--detach", "--num-executors", "1", testdata("failover.py"), r.dir)
	var driver, executor int // The pids of the two JVMs.
	_, err = fmt.Sscanf(r.awaitOutput(spark, "before"), "before %d %d", &driver, &executor)
	r.check(err)
	stopLoad := r.load()

	t.Log("One server is new, and wins an election. So is one worker.")
	r.upgradeServer("server-1")
	r.elect("server-1")
	r.upgradeSecondWorker()
	r.refused("upgrade server server-2; upgrade server server-3")
	r.runOn("node-2", "new-leader")
	r.cli("snapshot", "save", r.dir+"/mixed.snap")
	r.Run(t, old, "snapshot", "inspect", r.dir+"/mixed.snap").OK(t)

	t.Log("Two are new, and the old one leads again.")
	r.upgradeServer("server-2")
	r.refused("parameters is new at level 2", "upgrade server server-3")
	r.elect("server-3")
	r.refused("upgrade")
	r.runOn("node-2", "old-leader")

	t.Log("The last one is down, and then new.")
	r.stop("server-3")
	r.refused("server server-3, which does not answer")
	r.start("server-3", current)
	r.awaitServers(3)
	r.setParameter("first").OK(t)
	if members := r.Run(t, current, "server", "members").OK(t); strings.Count(members, fmt.Sprintf(" %d ", level.Current)) != 3 {
		t.Errorf("not all show their level:\n%s", members)
	}

	t.Log("The level outlasts its leader, and shuts the old release out.")
	leader := r.awaitServers(3)
	r.Kill(t, leader)
	r.setParameter("second").OK(t)
	r.wipe(leader)
	r.contains(r.Run(t, old, "server", "--config", r.Path(leader+".hcl")).Stderr, "the cluster's is at level 2: upgrade "+leader)
	r.start(leader, current)
	r.awaitServers(3)
	stopLoad()
	r.newerRunsAvoidTheOldWorker()

	r.file("failed-over", "")
	r.contains(r.awaitOutput(spark, "pin"), fmt.Sprint("after [(0, 2450), (1, 2500)] ", executor))
	r.Run(t, old, "run", "cancel", spark).OK(t)
	r.awaitIdle()
}

const groupOnNode = `
group %[1]q {
  type = "ml"
  template {
    constraint {
      attribute = "$${node.unique.name}"
      value     = %[1]q
    }
  }
}`

// load runs one light program after another. The function that it returns ends that,
// and checks that each ran exactly once and succeeded.
func (r *rollout) load() func() {
	var ids []string
	var submitter sync.WaitGroup
	done := make(chan struct{})
	submitter.Go(func() {
		for busy := false; ; {
			select {
			case <-done:
				return
			case <-time.After(50 * time.Millisecond):
			}
			var err error
			if busy {
				var run api.Run
				run, err = r.API.Run(r.t.Context(), ids[len(ids)-1])
				busy = !run.State.Terminal()
			} else {
				var submitted api.Submitted
				submitted, err = r.API.Submit(r.t.Context(), r.program(fmt.Sprint("load-", len(ids)), 0, 0))
				ids, busy = append(ids, submitted.Run.ID), true
			}
			if err != nil {
				r.t.Errorf("a client failed during the upgrade: %v", err)
				return
			}
		}
	})
	stop := sync.OnceFunc(func() { close(done); submitter.Wait() })
	r.t.Cleanup(stop)
	return func() {
		stop()
		for _, id := range ids {
			r.ended(id, model.RunSucceeded, 1)
		}
		r.t.Logf("%d runs went through the upgrade", len(ids))
	}
}

// start starts a stopped server, after the changelog's step for its file.
func (r *rollout) start(name, binary string) {
	r.t.Helper()
	path := r.Path(name + ".hcl")
	file, problems := hclwrite.ParseConfig([]byte(r.read(path)), path, hcl.InitialPos)
	if problems.HasErrors() {
		r.t.Fatal(problems)
	}
	file.Body().RemoveAttribute("sql_parameters")
	r.check(os.WriteFile(path, file.Bytes(), 0o600))
	r.binaries[name], r.Binary = binary, binary
	r.Revive(r.t, name)
	r.Binary = r.current
}

func (r *rollout) upgradeServer(name string) {
	r.t.Helper()
	r.stop(name)
	r.start(name, r.current)
	r.awaitServers(3)
}

// elect makes a server the leader. The other follower is kept from an entry of the
// log and the leader is killed, so that only the winner can get two votes.
func (r *rollout) elect(winner string) {
	r.t.Helper()
	for elections := 0; ; elections++ {
		leader := r.awaitServers(3)
		if leader == winner && elections > 0 {
			return
		}
		if elections == 5 {
			r.t.Fatalf("%s leads, and not %s", leader, winner)
		}
		if leader == winner {
			r.stop(winner)
			r.start(winner, r.binaries[winner])
			continue
		}
		loser := servers[slices.IndexFunc(servers, func(name string) bool { return name != leader && name != winner })]
		r.stop(loser)
		r.cli("run", "cancel", r.submit(r.program("parked", 0, 0, api.ConfGroup, "parked")))
		r.Kill(r.t, leader)
		r.start(loser, r.binaries[loser])
		r.Leader(r.t)
		r.start(leader, r.binaries[leader])
	}
}

// upgradeSecondWorker starts the worker of node-2 again from the current binary.
func (r *rollout) upgradeSecondWorker() {
	r.t.Helper()
	// The first release has no --cache. In dev's folder, the worker finds the archives that other tests have built.
	cache, err := os.UserCacheDir()
	r.check(err)
	r.Binary = r.current
	r.RestartWorker(r.t, "worker-2", syscall.SIGTERM, "--cache", filepath.Join(cache, "sparkyard"))
	r.awaitWorker("is back", func(w api.Worker) bool { return w.Name == "node-2" && w.Launcher != r.old })
}

func (r *rollout) awaitWorker(what string, met func(api.Worker) bool) {
	r.t.Helper()
	r.eventually("the new worker "+what, func() error {
		workers, err := r.API.Workers(r.t.Context())
		return want(slices.ContainsFunc(workers, func(w api.Worker) bool { return w.Usable() && met(w) }), "there are %+v, %v", workers, err)
	})
}

func (r *rollout) runOn(node, name string) {
	r.t.Helper()
	r.ended(r.submit(r.program(name, 0, 0, api.ConfGroup, node)), model.RunSucceeded, 1)
}

// setParameter uses a feature of level 2.
func (r *rollout) setParameter(value string) stack.Result {
	r.t.Helper()
	return r.Run(r.t, r.current, "apply", r.file("engine.hcl", fmt.Sprintf(`engine "second" {
  max_cu     = 1
  parameters = { "spark.shop.round" = %q }
}`, value)))
}

func (r *rollout) refused(parts ...string) {
	r.t.Helper()
	result := r.setParameter("too early")
	if r.contains(result.Stderr, parts...); result.Code == 0 {
		r.t.Fatalf("it was accepted: %s", result)
	}
	r.t.Log(result.Stderr)
}

func (r *rollout) newerRunsAvoidTheOldWorker() {
	r.t.Helper()
	r.awaitWorker("shows its level", func(w api.Worker) bool { return w.Level == level.Current })
	newer := func(group string) api.Submission {
		submission := r.program("newer", forever, 0, api.ConfGroup, group)
		submission.ConfigFiles = []model.ConfigFile{{Name: "core-site.xml", Content: []byte("<configuration/>")}}
		return submission
	}
	_, err := r.API.Submit(r.t.Context(), newer("node-1"))
	r.contains(fmt.Sprint(err), "upgrade worker node-1")
	id := r.submit(newer("light"))
	r.awaitStarts("newer", 1)
	r.contains(r.cli("run", "status", id), "started on node-2")
	r.finish(id, "newer")
}

// awaitOutput waits until a run has printed a line with some text, and returns all that it has printed.
func (y *yard) awaitOutput(id, text string) string {
	y.t.Helper()
	var out strings.Builder
	y.await(id, "printed "+text, func(api.Run) bool {
		out.Reset()
		_, err := y.API.CopyLog(y.t.Context(), &out, id, api.LogQuery{}, false)
		return err == nil && strings.Contains(out.String(), text) && strings.HasSuffix(out.String(), "\n")
	})
	return out.String()
}
