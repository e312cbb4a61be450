package launcher

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
)

// ownFolders are those that only this task writes to, and that may be emptied.
func (t *task) ownFolders() []string {
	folders := append([]string{filepath.Dir(t.Dirs.Work), t.Dirs.Conf}, t.Dirs.Disks...)
	if alloc := t.Environ["NOMAD_ALLOC_DIR"]; alloc != "" {
		folders = append(folders, filepath.Join(alloc, "data"), filepath.Join(alloc, "tmp"))
	}
	return folders
}

// walk visits all that is in some folders, apart from what the launcher removes in other ways.
func (t *task) walk(folders []string, visit func(path string, entry fs.DirEntry) error) error {
	var errs []error
	for _, folder := range folders {
		errs = append(errs, filepath.WalkDir(folder, func(path string, entry fs.DirEntry, err error) error {
			switch {
			case errors.Is(err, fs.ErrNotExist):
				return nil
			case err != nil:
				return err
			case slices.Contains([]string{t.Dirs.Bin, t.Dirs.Logs, t.Dirs.Events}, path):
				return fs.SkipDir
			}
			return visit(path, entry)
		}))
	}
	return errors.Join(errs...)
}

// listFiles returns the paths that a slot has before its first run.
func (t *task) listFiles() map[string]bool {
	paths := map[string]bool{}
	// What cannot be read now fails removeNewFiles too.
	_ = t.walk(append(t.ownFolders(), t.PrivateFolders()...), func(path string, _ fs.DirEntry) error {
		paths[path] = true
		return nil
	})
	return paths
}

// removeNewFiles removes all that is not listed from the task's own folders. A new file in a place such as a container's
// /tmp is an error instead, since that may be a volume of the host's.
func (t *task) removeNewFiles(listed map[string]bool) error {
	removing := t.walk(t.ownFolders(), func(path string, entry fs.DirEntry) error {
		if listed[path] {
			return nil
		}
		if err := os.RemoveAll(path); err != nil || !entry.IsDir() {
			return err
		}
		return fs.SkipDir
	})
	return errors.Join(removing, t.walk(t.PrivateFolders(), func(path string, entry fs.DirEntry) error {
		if listed[path] || entry.IsDir() {
			return nil
		}
		return fmt.Errorf("%s is outside the task's folders", path)
	}))
}
