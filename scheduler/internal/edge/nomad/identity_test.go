package nomad

import (
	"crypto/ed25519"
	"errors"
	"net/http"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/go-jose/go-jose/v4"
	"github.com/go-jose/go-jose/v4/jwt"
	nomadapi "github.com/hashicorp/nomad/api"

	"github.com/sparkyard/sparkyard/fsm"
	"github.com/sparkyard/sparkyard/fsm/model"
)

func newKey(seed string) ed25519.PrivateKey {
	return ed25519.NewKeyFromSeed([]byte(strings.Repeat(seed, ed25519.SeedSize)))
}

func (r *rig) publish(id string) { r.nomad.edit(func() { r.nomad.keys[id] = newKey(id) }) }

func claimsOf(task *model.Task) workloadClaims {
	return workloadClaims{
		Claims:    jwt.Claims{Audience: jwt.Audience{"sparkyard"}, Expiry: jwt.NewNumericDate(time.Now().Add(time.Hour))},
		Namespace: "sparkyard", Alloc: task.Job.ID, Task: "driver",
	}
}

func (r *rig) sign(id string, key ed25519.PrivateKey, claims workloadClaims) string {
	signer, err := jose.NewSigner(jose.SigningKey{Algorithm: jose.EdDSA, Key: jose.JSONWebKey{KeyID: id, Key: key}}, nil)
	if err != nil {
		r.Fatal(err)
	}
	token, err := jwt.Signed(signer).Claims(claims).Serialize()
	if err != nil {
		r.Fatal(err)
	}
	return token
}

func TestIdentifyTellsAnAlteredJobFromOurOwn(t *testing.T) {
	task := func(a *nomadapi.Allocation) *nomadapi.Task { return a.Job.TaskGroups[0].Tasks[0] }
	for name, alter := range map[string]func(*nomadapi.Allocation){
		"unaltered":       func(*nomadapi.Allocation) {},
		"another command": func(a *nomadapi.Allocation) { task(a).Config["command"] = "/bin/sh" },
		"a variable":      func(a *nomadapi.Allocation) { task(a).Env["LD_PRELOAD"] = "x" },
		"another CA":      func(a *nomadapi.Allocation) { task(a).Env["SPARKYARD_CACERT_DATA"] = "b3RoZXI=" },
		"a second task":   func(a *nomadapi.Allocation) { a.Job.TaskGroups[0].AddTask(&nomadapi.Task{Name: "spy"}) },
		"a later version": func(a *nomadapi.Allocation) { a.Job.Version = new(uint64(1)) },
		"another node":    func(a *nomadapi.Allocation) { a.NodeID = "b" },
	} {
		bubble(t, func(r *rig) {
			driver := r.admit()
			r.publish("1")
			r.wait(moment)
			r.nomad.edit(func() { alter(r.nomad.allocs[driver.Job.ID]) })
			who, err := r.client.Identify(r.Context(), r.sign("1", newKey("1"), claimsOf(driver)))
			if err != nil || who.Genuine != (name == "unaltered") || who.JobID != driver.Job.ID || who.MemoryMB != 4096 {
				r.Errorf("%s: %+v, %v", name, who, err)
			}
		})
	}
}

func TestIdentifyRefusesABadIdentity(t *testing.T) {
	bubble(t, func(r *rig) {
		task, ended := r.admit(), r.start()
		r.end(ended, "complete")
		r.publish("1")
		with := func(edit func(*workloadClaims)) string {
			claims := claimsOf(task)
			edit(&claims)
			return r.sign("1", newKey("1"), claims)
		}
		for _, c := range [][2]string{
			{"not a JWT", ""},
			{"did not sign", r.sign("1", newKey("2"), claimsOf(task))},
			{"did not sign", r.sign("2", newKey("2"), claimsOf(task))},
			{"audience", with(func(c *workloadClaims) { c.Audience = jwt.Audience{"vault.io"} })},
			{"has expired", with(func(c *workloadClaims) { c.Expiry = jwt.NewNumericDate(time.Now().Add(-time.Hour)) })},
			{"never expires", with(func(c *workloadClaims) { c.Expiry = nil })},
			{"no allocation", with(func(c *workloadClaims) { c.Alloc = "gone" })},
			{"not that of a task", with(func(c *workloadClaims) { c.Task = "" })},
			{"has ended", with(func(c *workloadClaims) { c.Alloc = ended.Job.ID })},
		} {
			if _, err := r.client.Identify(r.Context(), c[1]); !errors.Is(err, fsm.ErrForbidden) || !strings.Contains(err.Error(), c[0]) {
				r.Errorf("want a refusal with %q, got %v", c[0], err)
			}
		}
		r.intercept(func(*http.Request) (int, string) { return http.StatusTooManyRequests, "" })
		if _, err := r.client.Identify(r.Context(), with(func(*workloadClaims) {})); err == nil || errors.Is(err, fsm.ErrForbidden) {
			r.Errorf("a busy Nomad gave %v", err)
		}
	})
}

func TestANewKeyIsFetchedOnceForAllWhoBringIt(t *testing.T) {
	bubble(t, func(r *rig) {
		task := r.start()
		var callers sync.WaitGroup
		for _, id := range []string{"1", "2"} {
			r.publish(id)
			token := r.sign(id, newKey(id), claimsOf(task))
			for range 20 {
				callers.Go(func() {
					if _, err := r.client.Identify(r.Context(), token); err != nil {
						r.Error(err)
					}
				})
			}
			callers.Wait()
		}
		if n := r.nomad.count("GET /.well-known"); n != 2 {
			r.Fatalf("%d fetches of two keys", n)
		}
	})
}

func TestVariable(t *testing.T) {
	bubble(t, func(r *rig) {
		if items, err := r.client.Variable(r.Context(), "", "team/s3"); err != nil || items["a"] != "b" {
			r.Errorf("%v, %v", items, err)
		}
		if _, err := r.client.Variable(r.Context(), "", "team/none"); !errors.Is(err, fsm.ErrNotFound) {
			r.Errorf("a missing variable gave %v", err)
		}
	})
}

func TestAnUpdatedJobIsNoReplacement(t *testing.T) {
	for name, c := range map[string]struct {
		previous string
		version  uint64
		want     bool
	}{
		"the first":               {"", 0, false},
		"of the same version":     {"old", 0, true},
		"of a new version":        {"old", 1, false},
		"after a collected first": {"gone", 1, true},
	} {
		bubble(t, func(r *rig) {
			task := r.start()
			r.publish("1")
			r.nomad.edit(func() {
				alloc := r.nomad.allocs[task.Job.ID]
				old := *alloc
				old.ID, old.ClientStatus, old.Job = "old", nomadapi.AllocClientStatusComplete, &nomadapi.Job{Version: new(uint64(0))}
				r.nomad.allocs["old"], alloc.PreviousAllocation, alloc.Job.Version = &old, c.previous, &c.version
			})
			if who, err := r.client.Identify(r.Context(), r.sign("1", newKey("1"), claimsOf(task))); err != nil || who.Replacement != c.want {
				r.Errorf("%s: %+v, %v", name, who, err)
			}
		})
	}
}
