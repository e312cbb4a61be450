// Package raftnode makes several servers act as one: it runs Raft over mutual TLS, keeps
// the membership, and takes every request to the leader. It knows nothing of the
// replicated state but raft.FSM.
package raftnode

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"net"
	"sync"
	"time"

	"github.com/hashicorp/raft"

	"github.com/sparkyard/sparkyard/scheduler/internal/server/pki"
)

var (
	// ErrClosed is Node.Err after Close.
	ErrClosed = errors.New("the server is stopping")
	// ErrRemoved is Node.Err after RemovePeer has named this server.
	ErrRemoved = errors.New("this server was removed from the cluster")
)

// cachedEntries is how much of the log's end is replicated without reading the disk.
const cachedEntries = 4096

// Node is one server's Raft node.
type Node struct {
	options Options
	self    server
	started time.Time
	log     *throttledLog

	folder     *folder
	identity   *pki.Identity
	port       *port
	directory  *directory
	peers      *peerLink
	transport  *raft.NetworkTransport
	raft       *raft.Raft
	leadership *leadership
	writes     chan *write
	// joining keeps a server from being added while the stored level rises.
	joining sync.Mutex
	// reviewing keeps RemovePeer from acting between a review of the members and the step that follows from it.
	reviewing sync.Mutex
	// removed holds, by ID, the start time of each server that RemovePeer took out in this term. Until such a server has
	// stopped, it looks like one that wants to join.
	removed sync.Map

	ctx   context.Context
	stop  context.CancelCauseFunc
	loops sync.WaitGroup
	// stopped is closed once everything is released, and closeErr is set.
	stopped  chan struct{}
	closeErr error
}

// Open starts a server. It does not wait for a leader, but it does fail if the servers
// that it can reach at once refuse it.
func Open(options Options) (*Node, error) {
	options = options.withDefaults()
	n := &Node{
		options: options, started: time.Now(), log: newThrottledLog(options.Logger),
		directory: newDirectory(), leadership: newLeadership(), writes: make(chan *write, maxBatch), stopped: make(chan struct{}),
	}
	var err error
	if n.folder, err = openFolder(options.DataDir, options.Logger); err != nil {
		return nil, err
	}
	if n.identity, err = pki.OpenIdentity(options.TLS, options.DataDir); err != nil {
		return nil, errors.Join(err, n.folder.bolt.Close())
	}
	if n.port, err = openPort(options, n.identity, n.log); err != nil {
		return nil, errors.Join(err, n.folder.bolt.Close())
	}
	n.self = server{ID: n.folder.identity().ID, Name: options.Name, Addr: cmp.Or(options.Advertise, n.port.tcp.Addr().String())}
	n.ctx, n.stop = context.WithCancelCause(context.Background())
	if err := n.start(); err != nil {
		n.stop(err)
		return nil, errors.Join(err, n.port.close(), n.folder.bolt.Close())
	}
	if err := n.joinAtStart(); err != nil {
		return nil, errors.Join(err, n.Close())
	}
	return n, nil
}

func (n *Node) start() error {
	host, _, err := net.SplitHostPort(n.self.Addr)
	if n.options.Expect > 1 && (err != nil || host == "" || net.ParseIP(host).IsUnspecified()) {
		return fmt.Errorf("other servers cannot reach %q: set advertise to this server's HOST:PORT", n.self.Addr)
	}
	logs, err := raft.NewLogCache(cachedEntries, guardedLog{n.folder.bolt, n.folder.path, n.stop})
	if err != nil {
		return err
	}
	config := n.options.raftConfig(n.self.ID)
	layer := &stream{queue: n.port.raft, ctx: n.ctx, self: n.self, port: n.port, folder: n.folder, directory: n.directory}
	n.transport = raft.NewNetworkTransportWithConfig(&raft.NetworkTransportConfig{
		Stream: layer, Logger: config.Logger, MaxPool: 3, Timeout: ioTimeout, MsgpackUseNewTimeFormat: true,
	})
	if n.raft, err = raft.NewRaft(config, n.options.FSM, logs, n.folder.bolt, n.folder.snapshots, n.transport); err != nil {
		return errors.Join(fmt.Errorf("load the state in %s: %w", n.folder.path, err), n.transport.Close())
	}
	n.peers = newPeerLink(n.port, n.peerHandler())
	n.loops.Go(func() { n.port.serve(layer.check) })
	n.loops.Go(func() { _ = n.peers.server.Serve(n.port.peer) })
	n.loops.Go(n.watchLeader)
	n.loops.Go(n.watchLeaderTimeout)
	n.loops.Go(n.trackTerms)
	n.loops.Go(n.discover)
	n.loops.Go(func() { n.Lead(n.ctx, n.manageMembership) })
	go n.commitWrites() // Not waited for: Raft may leave it without an answer when it stops.
	context.AfterFunc(n.ctx, n.release)
	return nil
}

func (n *Node) release() {
	err := errors.Join(n.raft.Shutdown().Error(), n.port.close())
	n.transport.CloseStreams()
	n.peers.close()
	n.loops.Wait()
	n.closeErr = errors.Join(err, n.folder.bolt.Close())
	close(n.stopped)
}

// Close hands leadership over, if this server has it, and stops. The server stays a member.
func (n *Node) Close() error {
	if err := n.StepDown(n.ctx); err != nil && n.ctx.Err() == nil {
		n.log.Warn("stopping without a successor", "error", err)
	}
	n.stop(ErrClosed)
	<-n.stopped
	return n.closeErr
}

// Done is closed when the node stops, which it does by itself if it cannot write its log, is refused by the other servers or
// is removed.
func (n *Node) Done() <-chan struct{} { return n.ctx.Done() }

// Err says why the node stopped, and is nil until then.
func (n *Node) Err() error { return context.Cause(n.ctx) }

// Listener yields the API's connections, with the TLS handshake done, for
// http.Server.Serve. Closing it does not disturb Raft.
func (n *Node) Listener() net.Listener { return n.port.api }

// Addr is this server's advertised address.
func (n *Node) Addr() string { return n.self.Addr }

// await bounds a Raft call, whose future has no deadline and may never be answered
// after a shutdown.
func (n *Node) await(ctx context.Context, call func() raft.Future) error {
	done := make(chan error, 1)
	go func() { done <- call().Error() }()
	select {
	case err := <-done:
		return err
	case <-ctx.Done():
		return ctx.Err()
	case <-n.ctx.Done():
		return n.Err()
	}
}

// Stats are a server's own figures.
type Stats struct {
	Leader, HasLeader                          bool
	Term, LastIndex, CommitIndex, AppliedIndex uint64
	Servers, Voters                            int
	CertificateExpires                         time.Time
}

// Stats reads the figures without asking any other server.
func (n *Node) Stats() Stats {
	members := n.members()
	_, expires := n.identity.Current()
	return Stats{
		Leader: n.raft.State() == raft.Leader, HasLeader: n.leader().ID != "",
		Term: n.raft.CurrentTerm(), LastIndex: n.raft.LastIndex(),
		CommitIndex: n.raft.CommitIndex(), AppliedIndex: n.raft.AppliedIndex(),
		Servers: len(members), Voters: len(voters(members)), CertificateExpires: expires,
	}
}
