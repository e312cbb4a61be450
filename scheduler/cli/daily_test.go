package cli

import (
	"fmt"
	"io"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/sparkyard/sparkyard/fsm/model"
	"github.com/sparkyard/sparkyard/scheduler/api"
	"github.com/sparkyard/sparkyard/scheduler/internal/front/apitest"
)

func TestRerunChangesWhatItsOptionsName(t *testing.T) {
	s, dir := apitest.Start(t), t.TempDir()
	file := func(name, content string) string {
		s.Check(os.WriteFile(filepath.Join(dir, name), []byte(content), 0o600))
		return filepath.Join(dir, name)
	}
	t.Setenv(api.EnvAddr, s.HTTP.URL)
	t.Setenv(api.EnvToken, s.Admin.Config().Token)
	t.Setenv(api.EnvCACert, file("ca.pem", s.CACert))
	first := strings.TrimSpace(output(t, "submit", "--detach", "--name", "daily", "--executor-memory", "1g", "--max-attempts", "3",
		"--files", file("old.csv", "1"), "--py-files", file("lib.py", "2"), "--archives", "local:/env.zip", file("app.py", "3"), "monday"))
	_, err := s.Admin.CancelRun(t.Context(), first)
	s.Check(err)
	s.Check(os.Remove(filepath.Join(dir, "app.py")))

	second := strings.TrimSpace(output(t, "run", "rerun", "--detach", first, "--executor-cu", "2", "--supervise",
		"--files", file("new.csv", "4"), "--archives", "", "--", "--day", "tuesday"))
	_, work := s.Launch(second, "driver-1")
	var names []string
	for _, resource := range work.Spec.Resources() {
		names = append(names, resource.Name)
	}
	run := s.State().Run(second)
	if !slices.Equal(names, []string{"app.py", "lib.py", "new.csv"}) || !slices.Equal(work.Spec.Args, []string{"--day", "tuesday"}) ||
		run.Name != "daily" || run.ExecutorCU != 2 || work.Spec.ExecutorSize.HeapMB <= 1024 || run.Retry.MaxAttempts != 5 || run.State != model.RunInitializing {
		t.Errorf("the rerun is %+v with %+v", run, work.Spec)
	}
}

func TestBadValuesOfRunFlagsAreRefusedByName(t *testing.T) {
	t.Setenv(api.EnvAddr, "")
	root.SetOut(io.Discard)
	for line, words := range map[string]string{
		"run list --since yesterday": `"--since"`, "run logs run-1 --tail -1": `"--tail"`, "run logs run-1 --tail all": `"--tail"`,
		"run rerun": "ID of a finished run", "run rerun run-1 other.py": "go after --", "run rerun run-1 --": "no arguments follow",
		"run rerun run-1 --nope": `"--nope"`, "run rerun run-1 --replace=no": "--replace takes no value", "run rerun run-1 --failure-window": "--failure-window needs",
	} {
		root.SetArgs(strings.Fields(line))
		if err := root.Execute(); !strings.Contains(fmt.Sprint(err), words) {
			t.Errorf("%s: got %v, want %s", line, err, words)
		}
	}
}
