package worker

import (
	"log/slog"
	"path/filepath"

	"github.com/sparkyard/sparkyard/fsm/model"
	"github.com/sparkyard/sparkyard/scheduler/internal/node/classdata"
)

// oldestJavaWithArchive is the first long-term release that takes an archive with the class path of a task.
const oldestJavaWithArchive = 17

// addCache names the folder of --cache in the runtimes that can have a class-data archive there.
// A worker can do without one, so a folder that it cannot use only gets a warning.
func addCache(runtimes []model.Runtime, cache string) {
	for i, r := range runtimes {
		if cache == "" || r.InImage() {
			continue
		}
		if java, _ := javaVersion(r.JavaHome); java < oldestJavaWithArchive {
			continue
		}
		path, err := filepath.Abs(cache)
		if err == nil {
			err = classdata.Prepare(path)
		}
		if err != nil {
			slog.Warn("tasks start more slowly without class-data archives: give --cache a folder of this user's own", "error", err)
			return
		}
		runtimes[i].Cache = path
	}
}
