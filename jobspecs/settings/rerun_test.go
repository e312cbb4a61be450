package settings_test

import (
	"slices"
	"testing"

	"github.com/sparkyard/sparkyard/fsm/model"
	"github.com/sparkyard/sparkyard/jobspecs/runspec"
	"github.com/sparkyard/sparkyard/jobspecs/settings"
)

func TestARerunOfASavedApplicationTakesNewArguments(t *testing.T) {
	saved := model.Application{Name: "orders", Main: model.Resource{Name: "orders.py", URI: "local:/orders.py"}, Args: []string{"today"}}
	first := runspec.Program{Conf: map[string]string{runspec.ConfApplication: saved.Name}}
	for want, given := range map[string][]string{"today": nil, "2030-01-31": {"2030-01-31"}} {
		got := settings.WithApplication(settings.Changed(first, runspec.Program{Args: given}), saved)
		if got.Main != saved.Main || !slices.Equal(got.Args, []string{want}) {
			t.Errorf("with %q the rerun is %+v, want the argument %s", given, got, want)
		}
	}
}
