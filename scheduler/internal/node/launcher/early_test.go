package launcher_test

import (
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/sparkyard/sparkyard/fsm/model"
	"github.com/sparkyard/sparkyard/plugins/spark"
	"github.com/sparkyard/sparkyard/scheduler/api"
	"github.com/sparkyard/sparkyard/scheduler/internal/node/protocol"
)

func TestAnExecutorsJVMStartsBeforeItsDriverIsUp(t *testing.T) {
	for name, c := range map[string]struct {
		inCode  map[string]string
		unready bool
		want    []string
	}{
		"and goes on": {
			inCode: map[string]string{"spark.network.timeout": "77s"},
			want:   []string{"early\n", `"--driver-url","spark://driver:1"`, `"spark.network.timeout":"77s"`},
		},
		"and gives way to a variable set in code": {inCode: map[string]string{"spark.executorEnv.SHIFT": "night"}, want: []string{"cold night\n"}},
		"and gives way if it is not ready":        {unready: true, want: []string{"cold \n"}},
	} {
		t.Run(name, func(t *testing.T) {
			r := newRig(t, `grep -q EarlyExecutor "${3#@}" || { echo "cold $SHIFT"; exit; }
[ -e "$OUT/unready" ] || rm "$4"
echo early; echo $$ >"$OUT/early"; cat`)
			if c.unready {
				r.Check(os.WriteFile(filepath.Join(r.dir, "unready"), nil, 0o600))
			}
			id := r.submit(r.program())
			driver, _ := r.Launch(id, "driver-1")
			l := r.launch(id + "-executor-1")
			r.read("early")
			_, err := protocol.SyncDriver(t.Context(), driver,
				spark.DriverReport{Driver: model.Driver{URL: "spark://driver:1", AppID: "app"}, Wanted: 1, ExecutorSettings: c.inCode})
			r.Check(err)
			l.wait()
			r.gone("early")
			log := r.log(id, "executor-1", api.Stdout)
			if r.contains(log, c.want...); strings.Contains(log, "early") && strings.Contains(log, "cold") {
				t.Errorf("the log has the output of both JVMs: %s", log)
			}
		})
	}
}
