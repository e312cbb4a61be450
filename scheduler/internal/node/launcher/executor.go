package launcher

import (
	"context"
	"fmt"
	"maps"
	"net/http"
	"slices"

	"github.com/sparkyard/sparkyard/jobspecs/settings"
	"github.com/sparkyard/sparkyard/scheduler/api"
	"github.com/sparkyard/sparkyard/scheduler/internal/node/launcher/stage"
	"github.com/sparkyard/sparkyard/scheduler/internal/node/protocol"
)

// adoptDriverSettings lays the settings that the application made in code over the run's.
// It comes before the executor starts, so no task ever runs without them.
func (t *task) adoptDriverSettings(ctx context.Context, stager *stage.Stager) error {
	var driver protocol.ExecutorSettings
	err := retry(ctx, func() (err error) {
		driver, err = protocol.FetchExecutorSettings(ctx, t.client)
		return err
	})
	switch {
	case api.Status(err) == http.StatusNotFound:
		// The leader is of a release that does not pass settings on.
		t.checkEarly()
		return nil
	case api.Status(err) == http.StatusGone:
		// The next heartbeat gets the same answer, and ends the task.
		<-ctx.Done()
		return err
	case err != nil:
		return err
	}
	if driver.Conf == nil {
		// Such a driver runs as its worker's user, and an executor must be able to write into the folders that it makes.
		t.Owner = ""
	}
	made, err := settings.MadeInCode(t.Spec.Conf, driver.Conf)
	if err != nil {
		return fmt.Errorf("a setting made in the application's code: %w", err)
	}
	// Secrets from Nomad Variables were read just now, and the driver may have older ones.
	maps.DeleteFunc(made, func(key, _ string) bool { return slices.Contains(t.Spec.Hidden, key) })
	conf := map[string]string{}
	maps.Copy(conf, t.Spec.Conf)
	maps.Copy(conf, made)
	t.Spec.Conf = conf
	t.output.stdout.Add(t.secretValues())
	t.output.stderr.Add(t.secretValues())
	for _, key := range slices.Sorted(maps.Keys(made)) {
		if t.slot != nil && settings.ReadAtStart(key, made[key], t.Role) {
			t.killSlot()
			_, _ = fmt.Fprintf(t.output.stderr, "sparkyard: this executor starts cold: the application sets %.200s, which a JVM reads only as it starts\n", key)
		}
	}
	t.checkEarly()
	return stager.ExecutorRest(ctx, t.Spec.Program)
}
