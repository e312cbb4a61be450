package launcher_test

import (
	"testing"

	"github.com/sparkyard/sparkyard/fsm"
	"github.com/sparkyard/sparkyard/fsm/model"
	"github.com/sparkyard/sparkyard/plugins/spark"
	"github.com/sparkyard/sparkyard/scheduler/api"
)

func TestARunTakesAHalfWarmSlot(t *testing.T) {
	const untilStopped = "while [ ! -e " + spark.StopRehearsalFile + " ]; do sleep 0.02; done; "
	for name, c := range map[string]struct{ rehearsal, want string }{
		"the rehearsal stops":           {untilStopped + "echo more noise", "warm\napp.jar\n"},
		"the rehearsal fails meanwhile": {untilStopped + "exit 1", "cold\napp.jar\n"},
	} {
		t.Run(name, func(t *testing.T) {
			r := newRig(t, standby(c.rehearsal))
			l := r.startSlot()
			r.read("rehearsed")
			r.Must(&fsm.MovePool{Pool: "fast", To: model.PoolActive, Planned: true})
			id := r.submit(r.program(api.ConfPool, "fast"))
			l.wait()
			if start, out := r.ended(id).Start, r.log(id, "", api.Stdout); start.Reason != model.HalfWarm(model.RoleDriver) || out != c.want {
				t.Errorf("the start was %+v and printed %q", start, out)
			}
		})
	}
}
