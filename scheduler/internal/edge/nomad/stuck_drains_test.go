package nomad

import (
	"testing"
	"time"

	nomadapi "github.com/hashicorp/nomad/api"
)

func TestNomadIsToldOfADrainedWorkerOnceItIsEmpty(t *testing.T) {
	for name, deadline := range map[string]time.Duration{"with a deadline": time.Hour, "with none": 0} {
		t.Run(name, func(t *testing.T) {
			bubble(t, func(r *rig) {
				task := r.start()
				drain := nomadapi.DrainStrategy{DrainSpec: nomadapi.DrainSpec{Deadline: deadline, IgnoreSystemJobs: true}}
				if deadline > 0 {
					drain.ForceDeadline = time.Now().Add(deadline)
				}
				r.nomad.editNode("a", func(node *nomadapi.Node) { node.DrainStrategy = &drain })
				if r.wait(time.Minute); r.nomad.count("PUT /v1/node/") > 0 {
					t.Fatal("the drain was set again while a task ran")
				}

				r.end(task, nomadapi.AllocClientStatusComplete)
				r.wait(time.Minute)
				r.nomad.edit(func() {
					if len(r.nomad.drains) != 1 {
						t.Fatalf("the drain was set again as %+v, want once", r.nomad.drains)
					}
					again := r.nomad.drains[0]
					if again.Equal(&drain) || !again.IgnoreSystemJobs || again.ForceDeadline.Before(time.Now()) ||
						deadline > 0 && !again.ForceDeadline.Equal(drain.ForceDeadline) {
						t.Errorf("the drain %+v was set again as %+v", drain, again)
					}
				})
			})
		})
	}
}
