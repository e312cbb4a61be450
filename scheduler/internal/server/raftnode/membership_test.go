package raftnode

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"sync/atomic"
	"testing"
	"time"
)

func TestMoreServersThanExpectedBootstrapOnce(t *testing.T) {
	y := newTestNetwork(t, 3)
	for i := range 5 {
		y.start(fmt.Sprint("s", i+1))
	}
	servers := y.settle()
	for _, s := range servers {
		if got, want := s.folder.identity().Cluster, servers[0].folder.identity().Cluster; got != want {
			t.Errorf("%s is in cluster %s, the leader in %s", s.self.Name, got, want)
		}
	}
	y.write(servers[4], "a")
	servers[0].kill()
	servers[1].kill()
	y.write(servers[2], "b")
	y.expectWords(servers[3], "a b")

	members, err := servers[2].Members(t.Context())
	must(t, err)
	for _, m := range members {
		if dead := m.Name == servers[0].self.Name || m.Name == servers[1].self.Name; dead && (m.Healthy || m.Leader) || !m.Voter {
			t.Errorf("member %+v, dead: %v", m, dead)
		}
	}
	if len(members) != 5 || len(servers[2].Addrs()) != 5 {
		t.Errorf("members %v at %v, want 5", members, servers[2].Addrs())
	}
}

func TestAllServersComeBackAtNewAddresses(t *testing.T) {
	y := newTestNetwork(t, 3)
	old := y.form()
	y.write(old[1], "a")
	for _, s := range old {
		s.kill()
	}
	for _, s := range old {
		y.restart(s)
	}
	y.expectWords(y.settle()[1], "a")
}

func TestLoneServerLeadsWithoutWaitingForATimeout(t *testing.T) {
	y := newTestNetwork(t, 1)
	y.tune = func(o *Options) { o.ElectionTimeout = time.Hour }
	s := y.form()[0]
	y.write(s, "a")
	must(t, s.Close())
	y.expectWords(y.restart(s), "a")
	y.settle()
}

func TestWipedServerIsNotItsFormerSelf(t *testing.T) {
	y := newTestNetwork(t, 3)
	servers := y.form()
	y.write(servers[0], "a")
	servers[1].kill()
	servers[2].kill()
	eventually(t, "the leader steps down", func() bool { return !servers[0].leads() })

	options := y.options(servers[1].self.Name, t.TempDir())
	options.Bind = servers[1].Addr()
	wiped := y.open(options)
	layer := &stream{ctx: t.Context(), port: servers[0].port, folder: servers[0].folder, directory: servers[0].directory}
	_, err := layer.dialOnce(t.Context(), servers[1].self)
	wantError(t, err, "does not answer as")
	if stats := wiped.Stats(); stats.Term != 0 || stats.Servers != 0 {
		t.Fatalf("the wiped server took part in Raft: %+v", stats)
	}

	y.restart(servers[2])
	if includes(y.settle()[0].members(), servers[1].self.ID) {
		t.Error("the former self is still a member")
	}
	eventually(t, "the wiped server catches up", func() bool { return wiped.state.String() == "a" })
}

func TestSpareReplacesADeadServer(t *testing.T) {
	y := newTestNetwork(t, 3)
	y.tune = func(o *Options) { o.DeadAfter = time.Second }
	servers := y.form()
	y.write(servers[0], "a")
	servers[0].kill()
	spare := y.start("spare")
	y.settle()
	servers[1].kill()
	y.write(spare, "b")
	y.expectWords(spare, "a b")
}

func TestRemovePeer(t *testing.T) {
	y := newTestNetwork(t, 3)
	servers := y.form()
	remove := func(name string) (err error) {
		eventually(t, "a leader decides", func() bool {
			for _, s := range y.running() {
				if err = s.RemovePeer(t.Context(), name, func() error { return nil }); !errors.Is(err, ErrNotAppended) {
					return true
				}
			}
			return false
		})
		return err
	}
	if err := remove("nobody"); !errors.Is(err, ErrNoMember) {
		t.Errorf("removing a stranger: %v", err)
	}
	servers[2].kill()
	if err := remove(servers[1].self.Name); !errors.Is(err, ErrQuorum) {
		t.Errorf("removing one of two live voters: %v", err)
	}
	y.restart(servers[2])
	leader := y.settle()[0]
	eventually(t, "the leader is removed", func() bool { return errors.Is(remove(leader.self.Name), ErrNoMember) })
	eventually(t, "it stops", func() bool { return errors.Is(leader.Err(), ErrRemoved) })
	y.write(y.settle()[1], "a")
}

func TestARemovedServerJoinsAgainOnlyAfterARestart(t *testing.T) {
	y := newTestNetwork(t, 3)
	servers := y.form()
	leader, slow := servers[0], servers[2]
	stop := slow.stop
	var told atomic.Int32
	slow.stop = func(cause error) {
		if errors.Is(cause, ErrRemoved) {
			told.Add(1)
		} else {
			stop(cause)
		}
	}
	if err := leader.RemovePeer(t.Context(), slow.self.Name, func() error { return nil }); err != nil {
		t.Fatal(err)
	}
	if members, newcomers := leader.review(t.Context(), map[string]time.Time{}); len(members) != 2 || len(newcomers) > 0 {
		t.Errorf("while it is slow to stop, the members are %v, and %v want to join", members, newcomers)
	}
	if told.Load() < 2 {
		t.Error("it was not told again to stop")
	}
	slow.kill()
	y.restart(slow)
	y.write(y.settle()[2], "a")
}

func TestServerWithAnotherKeyIsRefused(t *testing.T) {
	y := newTestNetwork(t, 3)
	useKey := func(key string) {
		y.tune = func(o *Options) {
			o.Proof = key
			o.Admit = func(_ context.Context, _, proof string, _ []string) error {
				if proof != key {
					return errors.New("their keys differ")
				}
				return nil
			}
		}
	}
	refused := func(name, dir string) {
		t.Helper()
		useKey("wrong")
		_, err := Open(y.options(name, dir))
		wantError(t, err, "their keys differ")
		useKey("right")
	}
	useKey("right")
	y.start("s1")
	refused("before-founding", t.TempDir())
	y.start("s2")
	y.start("s3")
	servers := y.settle()
	refused("after-founding", t.TempDir())
	servers[2].kill()
	refused(servers[2].self.Name, servers[2].options.DataDir)
	y.restart(servers[2])
	if running := y.settle(); len(running) != 3 {
		t.Errorf("%d servers are left, want 3", len(running))
	}
}

func TestNextStep(t *testing.T) {
	at := func(id, name, addr string) server { return server{ID: id, Name: name, Addr: addr} }
	a, b, c, d := at("1", "a", "a:1"), at("2", "b", "b:1"), at("3", "c", "c:1"), at("4", "d", "d:1")
	newC := at("5", "c", "e:1")
	voter := func(s server) memberHealth { return memberHealth{member: member{s, true}, now: s, healthy: true} }
	silent := func(s server) memberHealth { return memberHealth{member: member{s, true}} }
	dead := func(s server) memberHealth { return memberHealth{member: member{s, true}, dead: true} }
	learner := func(s server, healthy bool) memberHealth {
		return memberHealth{member: member{s, false}, now: s, healthy: healthy}
	}
	for name, test := range map[string]struct {
		others    []memberHealth
		newcomers []server
		want      step
	}{
		"a dead voter stays without a spare":     {others: []memberHealth{dead(c)}},
		"a newcomer starts without a vote":       {[]memberHealth{dead(c)}, []server{d}, step{add, d}},
		"a newcomer that lags replaces nobody":   {others: []memberHealth{dead(c), learner(d, false)}},
		"a newcomer votes before the dead goes":  {[]memberHealth{dead(c), learner(d, true)}, nil, step{promote, d}},
		"a spare replaces a dead voter":          {[]memberHealth{dead(c), voter(d)}, nil, step{drop, c}},
		"a short silence is forgiven":            {others: []memberHealth{silent(c), voter(d)}},
		"a namesake replaces without a wait":     {[]memberHealth{silent(c), voter(newC)}, nil, step{drop, c}},
		"the name of a running server is taken":  {others: []memberHealth{voter(c)}, newcomers: []server{newC}},
		"a dead non-voter goes":                  {[]memberHealth{{member: member{d, false}, dead: true}}, nil, step{drop, d}},
		"a server that moved keeps its identity": {[]memberHealth{{member: member{c, true}, now: at("3", "c", "f:1")}}, nil, step{move, at("3", "c", "f:1")}},
	} {
		members := slices.Concat([]memberHealth{voter(a), voter(b)}, test.others)
		if got, _ := nextStep(members, test.newcomers, 3); got != test.want {
			t.Errorf("%s: got %v, want %v", name, got, test.want)
		}
	}
}
