//go:build e2e

package e2e

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/sparkyard/sparkyard/e2e/stack"
	"github.com/sparkyard/sparkyard/fsm/model"
	"github.com/sparkyard/sparkyard/scheduler/api"
)

const strangersJob = `
job "stranger" {
  update {
    min_healthy_time = "2s"
  }
  constraint {
    attribute = "${node.unique.name}"
    value     = "MACHINE"
  }
  group "sleep" {
    task "sleep" {
      driver = "raw_exec"
      config {
        command = "/bin/sleep"
        args    = ["3600"]
      }
    }
  }
}
`

func TestScalingOutlastsALeaderAndARestoreAndSparesSomeoneElsesJob(t *testing.T) {
	s := &scaling{yard: &yard{Stack: stack.Start(t, stack.Options{Servers: 3, Workers: 1, WorkerCU: 3}), t: t, dir: t.TempDir()}}
	machines := func(n int, up bool) (list []api.Machine) {
		stack.Eventually(t, fmt.Sprintf("there are %d machines", n), func() error {
			status := s.scalingStatus()
			if list = status.Machines; len(list) != n || (up && status.Booting > 0) {
				return fmt.Errorf("%+v", status)
			}
			return nil
		})
		return list
	}
	leader := s.Leader(t)
	s.apply(strings.Replace(scalingEngine, "primary_workers = 1", "min_workers = 3", 1))
	requested := machines(2, false)
	s.Kill(t, leader)
	kept, spare := machines(2, true)[0].Name, requested[1].Name
	if kept != requested[0].Name {
		t.Fatalf("the new leader has %s in place of %s", kept, requested[0].Name)
	}

	// Restored servers delete these machines only because they are their workers.
	backup := filepath.Join(s.dir, "backup.snap")
	s.cli("snapshot", "save", backup).OK(t)
	s.cli("snapshot", "restore", backup).OK(t)
	s.contains(s.logged(model.ScaleAdopted, kept).Text, "reports to these servers")

	s.Run(t, "nomad", "job", "run", s.file("stranger.hcl", strings.Replace(strangersJob, "MACHINE", kept, 1))).OK(t)
	s.apply(scalingEngine)
	s.logged(model.ScaleRemoved, spare)
	stack.Eventually(t, "the log says what keeps the other", func() error {
		if log := s.cli("autoscale", "log").OK(t); !strings.Contains(log, "1 with someone else's job") {
			return fmt.Errorf("it is:\n%s", log)
		}
		return nil
	})
	s.Run(t, "nomad", "job", "stop", "-detach", "stranger").OK(t)
	machines(0, false)
	if left, err := os.ReadDir(s.Path("machines")); err != nil || len(left) > 0 {
		t.Errorf("the provider still has %v (%v)", left, err)
	}
}
