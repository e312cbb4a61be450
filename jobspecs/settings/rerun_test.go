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

func TestARerunChangesItsIvySettingsApartFromItsFiles(t *testing.T) {
	program := func(ivy string, names ...string) runspec.Program {
		p := runspec.Program{Conf: map[string]string{}}
		if ivy != "" {
			p.Conf[settings.KeyIvySettings], names = ivy, append(names, ivy)
		}
		for _, name := range names {
			p.Files = append(p.Files, model.Resource{Name: name})
		}
		return p
	}
	for _, c := range []struct{ changes, want runspec.Program }{
		{program(""), program("old.xml", "old.csv")},
		{program("", "new.csv"), program("old.xml", "new.csv")},
		{program("new.xml"), program("new.xml", "old.csv")},
	} {
		if got := settings.Changed(program("old.xml", "old.csv"), c.changes); !slices.Equal(got.Files, c.want.Files) {
			t.Errorf("with %+v the files are %v, want %v", c.changes, got.Files, c.want.Files)
		}
	}
}
