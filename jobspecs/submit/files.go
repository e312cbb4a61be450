package submit

import (
	"errors"
	"fmt"
	"io/fs"
	"net/url"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/sparkyard/sparkyard/fsm/model"
	"github.com/sparkyard/sparkyard/jobspecs/runspec"
	"github.com/sparkyard/sparkyard/jobspecs/settings"
)

// addFiles fills in the program's files. Until the program has been checked, a
// local one holds its path in Upload, which tells apart two of the same name.
func addFiles(p *runspec.Program, appAndArgs []string) error {
	if len(appAndArgs) > 0 {
		var err error
		if p.Main, err = openOne(appAndArgs[0]); err != nil {
			return fmt.Errorf("application: %w", err)
		}
		p.Args = appAndArgs[1:]
	}
	if err := settings.MoveFiles(p, openEntry); err != nil {
		return err
	}
	return addIvySettings(p)
}

// checkMain refuses an application that Spark could not start. Spark takes any
// file for a jar unless its name ends in .py.
func checkMain(p runspec.Program) error {
	switch extension := filepath.Ext(p.Main.Name); {
	case p.Main == model.Resource{}:
	case extension == ".py" && p.Class != "":
		return fmt.Errorf("--class is for jars, and %q is a Python file", p.Main.Name)
	case extension != ".py" && !strings.EqualFold(extension, ".jar") && p.Class == "":
		return fmt.Errorf("the application %q ends in neither .py nor .jar; for a jar by another name, give --class", p.Main.Name)
	}
	return nil
}

// addIvySettings sends the Ivy settings along, since packages are resolved where the driver runs.
func addIvySettings(p *runspec.Program) error {
	source := p.Conf[settings.KeyIvySettings]
	if source == "" {
		return nil
	}
	if path, onWorkers := strings.CutPrefix(source, "local:"); onWorkers {
		p.Conf[settings.KeyIvySettings] = filepath.Clean(path)
		return nil
	}
	if settings.IsRemote(source) {
		return fmt.Errorf("%s must be a file on this machine, or local:/PATH on the workers", settings.KeyIvySettings)
	}
	file, err := openOne(source)
	if err != nil {
		return fmt.Errorf("%s: %w", settings.KeyIvySettings, err)
	}
	if !slices.Contains(p.Files, file) {
		p.Files = append(p.Files, file)
	}
	p.Conf[settings.KeyIvySettings] = file.Name
	return nil
}

// openOne reads a source that is one file, with no pattern or alias.
func openOne(source string) (model.Resource, error) {
	if settings.IsRemote(source) {
		return settings.RemoteResource(source)
	}
	path, err := localPath(source)
	if err != nil {
		return model.Resource{}, err
	}
	return localResource(path, "")
}

// openEntry reads an entry of a list such as --files.
func openEntry(entry string) ([]model.Resource, error) {
	if settings.IsRemote(entry) {
		resource, err := settings.RemoteResource(entry)
		return []model.Resource{resource}, err
	}
	source, alias, _ := strings.Cut(entry, "#")
	path, err := localPath(source)
	if err != nil {
		return nil, err
	}
	paths := []string{path}
	if _, err := os.Lstat(path); err != nil && strings.ContainsAny(path, "*?[") {
		if paths, err = filepath.Glob(path); err != nil || len(paths) == 0 {
			return nil, fmt.Errorf("no file matches %q", path)
		}
		if len(paths) > 1 && alias != "" {
			return nil, fmt.Errorf("%d files match %q, and only one can be named %q", len(paths), path, alias)
		}
	}
	resources := make([]model.Resource, len(paths))
	for i, path := range paths {
		if resources[i], err = localResource(path, alias); err != nil {
			return nil, err
		}
	}
	return resources, nil
}

func localPath(source string) (string, error) {
	if !strings.HasPrefix(strings.ToLower(source), "file:") {
		return source, nil
	}
	path := source[len("file:"):]
	if rest, ok := strings.CutPrefix(path, "//"); ok {
		if path = strings.TrimPrefix(rest, "localhost"); !strings.HasPrefix(path, "/") {
			return "", fmt.Errorf("%q names a host; write file:///PATH, with three slashes", source)
		}
	}
	path, err := url.PathUnescape(path)
	if err != nil {
		return "", fmt.Errorf("%q is not a URI: write a percent sign as %%25", source)
	}
	return path, nil
}

func localResource(path, alias string) (model.Resource, error) {
	info, err := os.Stat(path)
	switch {
	case errors.Is(err, fs.ErrNotExist):
		return model.Resource{}, fmt.Errorf("file %q does not exist; for a file on the workers, write local:/PATH", path)
	case err != nil:
		return model.Resource{}, err
	case info.IsDir():
		return model.Resource{}, fmt.Errorf("%q is a folder; zip it, and pass it with --py-files or --archives", path)
	case !info.Mode().IsRegular():
		return model.Resource{}, fmt.Errorf("%q is not a regular file, and an upload reads its file twice", path)
	}
	file, err := os.Open(path)
	if err != nil {
		return model.Resource{}, err
	}
	file.Close()
	absolute, err := filepath.Abs(path)
	return model.Resource{Name: filepath.Base(path), Alias: alias, Upload: absolute}, err
}
