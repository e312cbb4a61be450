package blobs

import (
	"context"
	"errors"
	"io/fs"
	"os"
	"path"
	"path/filepath"
	"strings"

	"gocloud.dev/blob"

	"github.com/sparkyard/sparkyard/fsm/model"
)

func logsPrefix(run *model.Run) string { return RunPrefix(run) + "logs/" }

// LoggedTasks names, in no order, the tasks of a run that have stored a log. It does not list their segments.
func (s *Store) LoggedTasks(ctx context.Context, run *model.Run) (tasks []string, err error) {
	if s.dir != "" {
		entries, err := os.ReadDir(filepath.Join(s.dir, logsPrefix(run)))
		for _, entry := range entries {
			tasks = append(tasks, entry.Name())
		}
		if errors.Is(err, fs.ErrNotExist) {
			err = nil
		}
		return tasks, err
	}
	folders, failure := s.bucket.List(&blob.ListOptions{Prefix: logsPrefix(run), Delimiter: "/"}).All(ctx)
	for folder := range folders {
		tasks = append(tasks, path.Base(folder.Key))
	}
	return tasks, failure()
}

// DeleteBefore removes the logs and event logs of the tasks before a mark. It returns how many bytes it freed, also with an error.
func (s *Store) DeleteBefore(ctx context.Context, run *model.Run, mark model.TaskMark) (freed int64, err error) {
	emptied := map[string]bool{}
	for object, err := range s.List(ctx, RunPrefix(run)) {
		if err != nil {
			return freed, err
		}
		// The name of an event log does not tell its attempt.
		old := object.ModTime.Before(mark.At)
		if name, isLog := strings.CutPrefix(object.Key, logsPrefix(run)); isLog {
			task, _, _ := strings.Cut(name, "/")
			if old = mark.Covers(task); old {
				emptied[logsPrefix(run)+task+"/"] = true
			}
		}
		if !old {
			continue
		}
		if err := s.remove(ctx, object.Key); err != nil {
			return freed, err
		}
		freed += object.Size
	}
	for prefix := range emptied {
		if err := s.deleteAll(ctx, prefix); err != nil {
			return freed, err
		}
	}
	return freed, nil
}
