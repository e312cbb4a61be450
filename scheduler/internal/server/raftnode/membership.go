package raftnode

import (
	"context"
	"log/slog"
	"slices"
	"time"

	"github.com/hashicorp/raft"

	"github.com/sparkyard/sparkyard/scheduler/internal/loop"
)

type action string

const (
	add     action = "added as a non-voter"
	move    action = "readdressed"
	promote action = "made a voter"
	drop    action = "removed"
)

// step is one change to the membership.
type step struct {
	action action
	server server
}

// memberHealth is what the leader knows of a member.
type memberHealth struct {
	member
	// now is how the member describes itself, and zero if it did not answer.
	now     server
	healthy bool
	// dead is whether it has been silent for Options.DeadAfter.
	dead bool
}

func (s memberHealth) answers() bool { return s.now.ID != "" }

// nextStep picks the next change, if one is due. Only healthy servers gain a vote and
// only silent ones lose it, so no step takes a working quorum away.
func nextStep(members []memberHealth, newcomers []server, expect int) (step, bool) {
	var healthyVoters []memberHealth
	for _, m := range members {
		switch {
		case m.answers() && m.now != m.server:
			return step{move, m.now}, true
		case m.healthy && !m.votes:
			return step{promote, m.server}, true
		case m.healthy:
			healthyVoters = append(healthyVoters, m)
		}
	}
	for _, m := range members {
		replaced := slices.ContainsFunc(healthyVoters, func(s memberHealth) bool { return s.Name == m.Name || s.Addr == m.Addr })
		spare := m.dead && (!m.votes || len(healthyVoters) >= expect)
		if !m.answers() && (replaced || spare) {
			return step{drop, m.server}, true
		}
	}
	for _, newcomer := range newcomers {
		if !nameTaken(members, newcomer.Name) {
			return step{add, newcomer}, true
		}
	}
	return step{}, false
}

func nameTaken(members []memberHealth, name string) bool {
	return slices.ContainsFunc(members, func(m memberHealth) bool { return m.now.Name == name })
}

// idleTimeouts is how many election timeouts pass between reviews while every member is healthy. A server that is new or has
// moved brings the next review forward.
const idleTimeouts = 8

// manageMembership adds, promotes, readdresses and removes members for one term.
func (n *Node) manageMembership(ctx context.Context) {
	n.removed.Clear()
	missed := map[string]time.Time{}
	for {
		if pause := n.adjust(ctx, missed); pause > 0 && !loop.SleepOrWake(ctx, pause, n.directory.changed) {
			return
		}
	}
}

// adjust reviews the members, makes the change that is due, and returns the time until the next review.
func (n *Node) adjust(ctx context.Context, missed map[string]time.Time) time.Duration {
	n.reviewing.Lock()
	defer n.reviewing.Unlock()
	members, newcomers := n.review(ctx, missed)
	next, due := nextStep(members, newcomers, n.options.Expect)
	if !due {
		if len(newcomers) == 0 && !slices.ContainsFunc(members, func(m memberHealth) bool { return !m.healthy }) {
			return idleTimeouts * n.options.ElectionTimeout
		}
		return n.options.ElectionTimeout
	}
	var err error
	if next.action == add {
		err = n.addServer(ctx, next.server)
	} else {
		err = n.change(ctx, next)
	}
	if err == nil {
		return 0
	}
	if ctx.Err() == nil {
		n.log.throttled(slog.LevelWarn, "cannot change the membership", "server", next.server.Name, "error", err)
	}
	return n.options.ElectionTimeout
}

// review asks the members, and the servers that have lately contacted this one, for their status. missed records, from one
// review to the next, when each silent member first failed to answer.
func (n *Node) review(ctx context.Context, missed map[string]time.Time) (health []memberHealth, newcomers []server) {
	members := n.members()
	answers := n.poll(ctx, append(n.locate(members), n.directory.addrs(2*callTimeout)...))
	mine := answers[n.self.ID]
	for _, m := range members {
		seen, answered := answers[m.ID]
		if answered {
			delete(missed, m.ID)
		} else if missed[m.ID].IsZero() {
			missed[m.ID] = time.Now()
		}
		health = append(health, memberHealth{m, seen.server, n.healthy(seen), !answered && time.Since(missed[m.ID]) > n.options.DeadAfter})
		delete(answers, m.ID)
	}
	if n.Recovered() {
		// Only this server knows of the recovery, so no other may come to lead yet.
		return health, nil
	}
	for _, seen := range answers {
		if !seen.admitted() || foreign(mine, seen) {
			continue
		}
		if n.wasRemoved(seen) {
			n.log.throttled(slog.LevelInfo, "a removed server still runs, and is told to stop", "server", seen.Name)
			n.dismiss(ctx, seen.server)
			continue
		}
		if nameTaken(health, seen.Name) {
			n.log.throttled(slog.LevelWarn, "a server cannot join under the name of a running member", "server", seen.Name, "addr", seen.Addr)
		}
		newcomers = append(newcomers, seen.server)
	}
	return health, newcomers
}

func (n *Node) change(ctx context.Context, s step) error {
	id := raft.ServerID(s.server.ID)
	err := n.await(ctx, func() raft.Future {
		switch s.action {
		case promote:
			return n.raft.AddVoter(id, s.server.address(), 0, ioTimeout)
		case drop:
			return n.raft.RemoveServer(id, 0, ioTimeout)
		default:
			// For a voter, this changes the address alone.
			return n.raft.AddNonvoter(id, s.server.address(), 0, ioTimeout)
		}
	})
	if err == nil {
		n.log.Info("a server was "+string(s.action), "server", s.server.Name, "addr", s.server.Addr)
	}
	return err
}
