package raftnode

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/hashicorp/raft"

	"github.com/sparkyard/sparkyard/scheduler/api"
)

// maxLag is how many entries a healthy server may be behind.
const maxLag = 4096

var (
	// ErrNoMember means that no server has the given name.
	ErrNoMember = errors.New("no such server")
	// ErrQuorum means that a removal would leave too few healthy voters.
	ErrQuorum = errors.New("the cluster would lose its quorum")
)

// member is a server in Raft's configuration.
type member struct {
	server
	votes bool
}

func (n *Node) members() []member {
	servers := n.raft.GetConfiguration().Configuration().Servers
	members := make([]member, len(servers))
	for i, s := range servers {
		members[i] = member{serverAt(s.Address), s.Suffrage == raft.Voter}
	}
	return members
}

func voters(members []member) []member {
	return slices.DeleteFunc(slices.Clone(members), func(m member) bool { return !m.votes })
}

func without(members []member, id string) []member {
	return slices.DeleteFunc(slices.Clone(members), func(m member) bool { return m.ID == id })
}

func includes(members []member, id string) bool {
	return slices.ContainsFunc(members, func(m member) bool { return m.ID == id })
}

// locate returns the addresses where members were last seen.
func (n *Node) locate(members []member) []string {
	addrs := make([]string, len(members))
	for i, m := range members {
		if addrs[i] = n.directory.locate(m.server); m.ID == n.self.ID {
			addrs[i] = n.self.Addr
		}
	}
	return addrs
}

// healthy reports whether a server follows a leader and has caught up.
func (n *Node) healthy(seen status) bool {
	return seen.Refusal == "" && seen.Member && seen.Leader != "" && seen.LastIndex+maxLag >= n.raft.LastIndex()
}

// poll returns, by ID, the statuses of this server and of those that answer at addrs.
func (n *Node) poll(ctx context.Context, addrs []string) map[string]status {
	answers := map[string]status{n.self.ID: n.status()}
	for seen := range n.exchangeStatuses(ctx, addrs) {
		answers[seen.ID] = seen
	}
	return answers
}

// Members lists the servers by name, asking each one for its status.
func (n *Node) Members(ctx context.Context) ([]api.Member, error) {
	members := n.members()
	addrs := n.locate(members)
	answers := n.poll(ctx, addrs)
	leader := n.leader()
	list := make([]api.Member, len(members))
	for i, m := range members {
		seen, answered := answers[m.ID]
		list[i] = api.Member{
			Name: cmp.Or(seen.Name, m.Name), Addr: addrs[i],
			Leader: m.ID == leader.ID, Voter: m.votes, Healthy: n.healthy(seen), Version: seen.Version,
		}
		if answered {
			list[i].Level = seen.reads()
		}
	}
	slices.SortStableFunc(list, func(a, b api.Member) int { return cmp.Compare(a.Name, b.Name) })
	return list, ctx.Err()
}

// Addrs lists the advertised HOST:PORT of every server, sorted.
func (n *Node) Addrs() []string {
	addrs := append(n.locate(n.members()), n.self.Addr)
	slices.Sort(addrs)
	return slices.Compact(addrs)
}

// RemovePeer removes a member, and stops it if it runs. Only the leader can: on a follower the error wraps ErrNotAppended. A
// leader that is asked to remove itself steps down and returns that error too. approve is called just before the removal, and
// can refuse it.
func (n *Node) RemovePeer(ctx context.Context, name string, approve func() error) error {
	if n.raft.State() != raft.Leader {
		return fmt.Errorf("%w: %w", ErrNotAppended, raft.ErrNotLeader)
	}
	members := n.members()
	// Of two with one name, the first is the older, which is being replaced.
	at := slices.IndexFunc(members, func(m member) bool { return m.Name == name })
	if at < 0 {
		return fmt.Errorf("%w: %q is not in `sparkyard server members`", ErrNoMember, name)
	}
	target := members[at]
	rest := voters(without(members, target.ID))
	answers := n.poll(ctx, n.locate(members))
	healthy := len(slices.DeleteFunc(slices.Clone(rest), func(m member) bool { return !n.healthy(answers[m.ID]) }))
	if healthy <= len(rest)/2 {
		return fmt.Errorf("%w: without %s, %d of %d voters are healthy; add or mend a server first", ErrQuorum, name, healthy, len(rest))
	}
	if target.ID == n.self.ID {
		return fmt.Errorf("%w: %w", ErrNotAppended, cmp.Or(n.StepDown(ctx), errors.New("the next leader must remove this one")))
	}
	if err := approve(); err != nil {
		return err
	}
	n.reviewing.Lock()
	defer n.reviewing.Unlock()
	last, _ := n.directory.find(target.ID)
	n.removed.Store(target.ID, last.Started)
	if err := n.change(ctx, step{drop, target.server}); err != nil {
		return fmt.Errorf("%w: %w", ErrUncertain, err)
	}
	n.dismiss(ctx, target.server)
	return nil
}

// wasRemoved reports whether RemovePeer took a server out, and it has not restarted since.
func (n *Node) wasRemoved(seen status) bool {
	started, ok := n.removed.Load(seen.ID)
	return ok && seen.Started.Equal(started.(time.Time))
}

// dismiss tells a removed server to stop, unless it is known to have restarted.
func (n *Node) dismiss(ctx context.Context, s server) {
	if last, known := n.directory.find(s.ID); known && !n.wasRemoved(last) {
		return
	}
	// A dead server cannot be told, and a live one may stop before it answers.
	_ = n.peers.call(ctx, n.directory.locate(s), pathLeave, s.ID, &struct{}{})
}
