package jobspecs

import (
	"testing"

	"github.com/sparkyard/sparkyard/fsm/model"
)

func TestOnlyAnOlderLauncherGetsTheAuthorityByTemplate(t *testing.T) {
	launch, task := sampleLaunch(model.DriverExec), &model.Task{Role: model.RoleDriver, CU: 1}
	current := launch.TaskJob(task)
	launch.Worker.Level = 0
	older := launch.TaskJob(task)
	if now, before := len(current.TaskGroups[0].Tasks[0].Templates), len(older.TaskGroups[0].Tasks[0].Templates); now != 0 || before != 1 {
		t.Errorf("a task has %d templates, and %d on an older worker", now, before)
	}
	if ServersOf(current).CACert != launch.Servers.CACert || ServersOf(older).CACert != launch.Servers.CACert {
		t.Error("the authority cannot be read back from both jobs")
	}
	if !SameProcess(older, current) {
		t.Error("a job that was registered before its worker's upgrade no longer passes for the scheduler's")
	}
}
