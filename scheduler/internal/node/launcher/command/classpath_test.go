package command

import (
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/sparkyard/sparkyard/scheduler/api"
	"github.com/sparkyard/sparkyard/scheduler/internal/node/classdata"
	"github.com/sparkyard/sparkyard/scheduler/internal/node/launcher/stage"
)

func TestTheArchiveIsLeftOutWhereItCouldHideTheUsersClasses(t *testing.T) {
	task, without := driverIn(t, "/task", api.Program{})
	task.Runtime.Cache = t.TempDir()
	folder := classdata.Folder(task.Runtime)
	if err := os.Mkdir(folder, 0o700); err != nil {
		t.Fatal(err)
	}
	if err := os.WriteFile(filepath.Join(folder, "packages"), []byte("org"), 0o600); err != nil {
		t.Fatal(err)
	}
	for _, c := range []struct {
		key, value, first string
		archived          bool
	}{
		{"spark.driver.userClassPathFirst", "true", "", true},
		{"spark.driver.extraClassPath", "/patch.jar", "/patch.jar:", false},
		{"spark.driver.extraJavaOptions", "-Xshare:off", "", false},
	} {
		task.Spec.Conf = map[string]string{c.key: c.value}
		launch, err := task.Driver(stage.Staged{})
		if err != nil {
			t.Fatal(err)
		}
		if path := strings.ReplaceAll(launch.Args[1], "/dev/null/../..", ""); path != c.first+without.Args[1] || holdsText(launch, folder) != c.archived {
			t.Errorf("with %s the class path is %s, and the archive is used: %t", c.key, launch.Args[1], !c.archived)
		}
	}
}
