package nomad

import (
	"net/http"
	"strings"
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

// drainEmptyWorker drains a worker that has no task, and waits a minute.
func (r *rig) drainEmptyWorker(id string) {
	r.nomad.editNode(id, func(node *nomadapi.Node) { node.DrainStrategy = &nomadapi.DrainStrategy{} })
	r.wait(time.Minute)
}

func TestOnlyTheDrainsOfWorkersAreRepeated(t *testing.T) {
	bubble(t, func(r *rig) {
		r.nomad.edit(func() {
			r.nomad.nodes["other"] = newNode("other")
			r.nomad.allocs["logs"] = &nomadapi.Allocation{
				ID: "logs", JobID: "logs", NodeID: "a", ClientStatus: nomadapi.AllocClientStatusRunning,
				Job: &nomadapi.Job{Type: new(nomadapi.JobTypeSystem), Version: new(uint64(0))},
			}
		})
		if r.drainEmptyWorker("other"); r.nomad.count("PUT /v1/node/") != 0 {
			t.Error("the drain of a node that is no worker was set again")
		}
		if r.drainEmptyWorker("a"); r.nomad.count("PUT /v1/node/a/") != 1 {
			t.Error("a system job kept a worker from counting as empty")
		}
	})
}

func TestADrainThatWasJustCancelledStaysCancelled(t *testing.T) {
	bubble(t, func(r *rig) {
		r.nomad.editNode("a", func(node *nomadapi.Node) { node.DrainStrategy = &nomadapi.DrainStrategy{} })
		r.wait(drainPoll / 2)
		// Without a new index, the list of nodes goes on showing the drain.
		r.nomad.mu.Lock()
		r.nomad.nodes["a"].DrainStrategy = nil
		r.nomad.mu.Unlock()
		if r.wait(5 * drainPoll); r.nomad.count("GET /v1/node/a") == 0 || r.nomad.count("PUT /v1/node/") != 0 {
			t.Error("want the node to be read, and its drain left alone")
		}
	})
}

func TestADrainThatNomadDoesNotCompleteIsRepeatedEverLessOften(t *testing.T) {
	bubble(t, func(r *rig) {
		r.intercept(func(request *http.Request) (int, string) {
			if strings.HasSuffix(request.URL.Path, "/drain") {
				return http.StatusOK, "{}"
			}
			return 0, ""
		})
		r.drainEmptyWorker("a")
		r.wait(time.Hour)
		if repeats := r.nomad.count("PUT /v1/node/a/"); repeats < 5 || repeats > 30 {
			t.Errorf("the drain was set again %d times in an hour", repeats)
		}
	})
}
