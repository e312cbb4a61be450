package sealing

import (
	"encoding/json"
	"strings"
	"testing"

	"github.com/sparkyard/sparkyard/fsm/model"
	"github.com/sparkyard/sparkyard/jobspecs/settings"
	"github.com/sparkyard/sparkyard/scheduler/api"
	"github.com/sparkyard/sparkyard/scheduler/internal/leader/access"
)

func TestASpecificationIsStoredShortAndComesBackWhole(t *testing.T) {
	var controls strings.Builder
	for code := range rune(' ') {
		controls.WriteRune(code)
	}
	for _, c := range []struct {
		args    []string
		longest int
	}{{nil, 300}, {append([]string{controls.String()}, phrases...), 2000}} {
		resolved, err := settings.Resolve(settings.Input{
			Program: api.Program{Main: model.Resource{Name: "app.py", URI: "local:/app.py"}},
			Engine:  &model.Engine{}, Group: &model.GroupSpec{},
		})
		if err != nil {
			t.Fatal(err)
		}
		resolved.Spec.Args = c.args
		plain, _ := json.Marshal(resolved.Spec)
		short := shorten.Replace(string(plain))
		if got := spellOut.Replace(short); got != string(plain) || len(short) > c.longest {
			t.Errorf("%s was stored in %d bytes and came back as %s", plain, len(short), got)
		}
	}
}

func TestThePhrasesOfStoredRunsStayAsTheyAre(t *testing.T) {
	const released = 26
	if sum := access.ShortKey(phrases[:released]...); sum != "LdLFvOzy-88Ldl9IrlGzEgtP" || len(phrases) > ' ' {
		t.Errorf("there are %d phrases, and the first %d have the digest %s", len(phrases), released, sum)
	}
}
