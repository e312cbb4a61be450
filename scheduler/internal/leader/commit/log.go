// Package commit is how the leader reads the replicated state and adds commands to its log.
package commit

import (
	"context"
	"errors"
	"time"

	"github.com/sparkyard/sparkyard/fsm"
	"github.com/sparkyard/sparkyard/fsm/level"
	"github.com/sparkyard/sparkyard/fsm/model"
	"github.com/sparkyard/sparkyard/scheduler/internal/leader/failure"
)

// Raft is the replicated log.
type Raft interface {
	// Apply commits an entry and returns the FSM's result.
	Apply(ctx context.Context, entry []byte) (any, error)
}

// Servers knows which levels of the stored data the servers can read.
type Servers interface {
	// WhenAllRead calls record if every server reads a level. Otherwise it refuses
	// with fsm.ErrInvalid, and names those that do not.
	WhenAllRead(ctx context.Context, level int, record func() error) error
}

// Log commits commands, and never one that some server could not read.
type Log struct {
	Servers Servers
	FSM     *fsm.FSM
	Raft    Raft
	// Audited, unless nil, is told of the acts that the Log adds to the audit record by itself.
	Audited func([]model.Act)
	// Ending, unless nil, adds what the leader decides about a task's end, whether its launcher or Nomad reported it.
	Ending func(*fsm.EndTask)
}

// State returns the present state.
func (l *Log) State() *fsm.State { return l.FSM.State() }

// Apply commits a command that the leader issues by itself or for a task. A refusal is returned as the error.
// Fields that are newer than the state's level are dropped, as an older leader would drop them.
func (l *Log) Apply(ctx context.Context, command fsm.Command) (fsm.Result, error) {
	if end, ok := command.(*fsm.EndTask); ok && l.Ending != nil {
		l.Ending(end)
	}
	return l.Commit(ctx, fsm.Entry{Command: level.Trim(command, l.State().Level())})
}

// Commit commits an entry with all of its fields, or refuses it if some server could not read it.
func (l *Log) Commit(ctx context.Context, entry fsm.Entry) (fsm.Result, error) {
	if l.State().Level() < level.Current {
		if err := l.Require(ctx, entry.Need()); err != nil {
			return fsm.Result{}, err
		}
	}
	result, err := l.append(ctx, entry)
	if err == nil && result.GroupStart != nil && len(entry.Acts) == 0 {
		l.audit(ctx, *result.GroupStart)
	}
	return result, err
}

// audit records what a command turned out to do. That takes an entry of its own, since servers of the first release
// must reach the same state from the command's entry.
func (l *Log) audit(ctx context.Context, acts ...model.Act) {
	if l.Audited != nil {
		l.Audited(acts)
	}
	// This fails only if the server stops leading, and the command has been carried out all the same.
	_, _ = l.append(context.WithoutCancel(ctx), fsm.Entry{Command: &fsm.RecordAudit{}, Acts: acts})
}

// append gives an entry the present time and adds it to the log.
func (l *Log) append(ctx context.Context, entry fsm.Entry) (fsm.Result, error) {
	entry.At = time.Now()
	data, err := entry.Encode()
	if err != nil {
		return fsm.Result{}, err
	}
	answer, err := l.Raft.Apply(ctx, data)
	if err != nil {
		return fsm.Result{}, failure.Unavailable("the log", err)
	}
	result := answer.(fsm.Result)
	return result, result.Err
}

// The level is the version of the stored data, and a leader writes nothing above the state's. It rises when something first
// needs that and every server can read it. Until then, the servers can go back to their earlier release.

// Require raises the state's level to what something needs, or refuses and names the servers that are too old.
func (l *Log) Require(ctx context.Context, need level.Need) error {
	if need.Level <= l.State().Level() {
		return nil
	}
	err := l.Servers.WhenAllRead(ctx, need.Level, func() error {
		_, err := l.append(ctx, fsm.Entry{Command: &fsm.RaiseLevel{Level: need.Level}})
		return err
	})
	if errors.Is(err, fsm.ErrInvalid) {
		return fsm.Refuse(fsm.ErrInvalid, "%s is new at level %d of the stored data, and %v", need.Field, need.Level, err)
	}
	return failure.Unavailable("the cluster", err)
}

// RetryPause is how long the leader's loops wait after a failed commit.
const RetryPause = 250 * time.Millisecond

// Deadline is when a long poll that asks for a wait must be answered: in a minute at most.
func Deadline(wait time.Duration) time.Time { return time.Now().Add(min(wait, time.Minute)) }

// Await reports whether either channel closed before the deadline and the end of ctx.
func Await(ctx context.Context, deadline time.Time, a, b <-chan struct{}) bool {
	select {
	case <-a:
	case <-b:
	case <-time.After(time.Until(deadline)):
		return false
	case <-ctx.Done():
		return false
	}
	return true
}
