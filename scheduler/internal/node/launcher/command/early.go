package command

import (
	"errors"
	"maps"
	"path/filepath"
	"slices"
	"strings"

	"github.com/sparkyard/sparkyard/fsm/model"
	"github.com/sparkyard/sparkyard/jobspecs/settings"
)

const earlyExecutorClass = "io.sparkyard.spark.EarlyExecutor"

// EarlyExecutor starts an executor's JVM before its driver is known. The JVM gets the driver's address,
// and the settings for connecting to it, later: as the Call of Executor, on its input.
func (t Task) EarlyExecutor() (Launch, error) {
	if options, _ := t.userOptions(); slices.ContainsFunc(options, func(o string) bool { return strings.Contains(o, "{{APP_ID}}") }) {
		return Launch{}, errors.New("the executor's Java options need the application's ID")
	}
	t.Spec.Conf = maps.Clone(t.Spec.Conf)
	maps.DeleteFunc(t.Spec.Conf, func(key, _ string) bool { return settings.NeededToConnect(key) })
	c, err := t.executorCall(model.Driver{})
	if err != nil {
		return Launch{}, err
	}
	return t.jvm(call{
		name: "early", class: earlyExecutorClass, args: []string{t.EarlyMarker()}, options: c.options, env: c.env,
		files: []File{{Path: t.EarlyMarker()}},
	})
}

// EarlyMarker is the file that the JVM of EarlyExecutor removes once it is ready for its input.
func (t *Task) EarlyMarker() string { return filepath.Join(t.Dirs.Bin, "starting-early") }
