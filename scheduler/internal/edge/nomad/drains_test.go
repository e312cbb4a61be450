package nomad

import (
	"testing"
	"time"

	nomadapi "github.com/hashicorp/nomad/api"

	"github.com/sparkyard/sparkyard/fsm"
	"github.com/sparkyard/sparkyard/fsm/model"
)

func TestWorkThatARestoreLostOccupiesItsMachine(t *testing.T) {
	bubble(t, func(r *rig) {
		want := func(job string) {
			t.Helper()
			r.wait(moment)
			listed, err := r.reconciler.Occupant("a")
			asked, other := r.reconciler.OccupantNow(t.Context(), "a")
			if listed != job || asked != job || err != nil || other != nil {
				t.Fatalf("the occupant is %q (%v) and, asked afresh, %q (%v); want %q", listed, err, asked, other, job)
			}
		}
		r.start()
		lost := r.admit()
		want("")

		// The state has no record that the second driver was claimed.
		r.resign()
		r.do(&fsm.NewEpoch{Epoch: "restored"})
		r.lead()
		r.wait(2 * heartbeatTimeout)
		if want(lost.Job.ID); r.nomad.job(lost.Job.ID) == nil || r.stopped(lost) {
			t.Error("its job was stopped")
		}
		r.end(lost, nomadapi.AllocClientStatusComplete)
		want("")
	})
}

func TestADrainIsKnownAtOnceAfterCatchingUp(t *testing.T) {
	bubble(t, func(r *rig) {
		// After one change the list of nodes pauses, and so misses the next.
		r.nomad.editNode("a", func(*nomadapi.Node) {})
		r.wait(time.Millisecond)
		r.nomad.editNode("a", func(node *nomadapi.Node) { node.DrainStrategy = &nomadapi.DrainStrategy{} })
		for _, want := range []model.DrainCause{"", model.DrainNomad} {
			if drain, err := r.reconciler.Drain(r.Context(), r.State().Worker("a")); err != nil || drain.Cause != want {
				t.Errorf("the drain is %+v (%v), want the cause %q", drain, err, want)
			}
			if err := r.reconciler.CatchUp(r.Context(), "a"); err != nil {
				t.Fatal(err)
			}
		}
	})
}
