package files

import (
	"cmp"
	"context"
	"fmt"

	"github.com/sparkyard/sparkyard/fsm"
	"github.com/sparkyard/sparkyard/fsm/model"
	"github.com/sparkyard/sparkyard/scheduler/api"
	"github.com/sparkyard/sparkyard/scheduler/internal/edge/blobs"
	"github.com/sparkyard/sparkyard/scheduler/internal/leader/access"
	"github.com/sparkyard/sparkyard/scheduler/internal/leader/commit"
	"github.com/sparkyard/sparkyard/scheduler/internal/leader/failure"
	"github.com/sparkyard/sparkyard/scheduler/internal/node/protocol"
)

// maxLogSegments bounds one stream of one task at 2 GiB. A launcher's own limit is much lower.
const maxLogSegments = 2 << 30 / api.LogSegmentBytes

func checkStream(stream api.Stream) error {
	if stream != api.Stdout && stream != api.Stderr {
		return fsm.Refuse(fsm.ErrInvalid, "the stream is %.40q and must be stdout or stderr", stream)
	}
	return nil
}

// PutLog stores a segment of a task's own log. A task that has ended is not refused for the blob store's sake.
func (s *Service) PutLog(ctx context.Context, token string, stream api.Stream, segment int64, data []byte, ended bool) error {
	state := s.State()
	task, err := s.Credentials.TaskOf(state, token)
	if err := cmp.Or(err, checkStream(stream)); err != nil {
		return err
	}
	run := state.Run(task.Run)
	log := blobs.Log{Run: run, Task: task.Name(), Stream: stream}
	if segment == protocol.LatestSegment {
		return s.putLatest(ctx, log, data, ended)
	}
	if segment < 0 || segment >= maxLogSegments {
		return fsm.Refuse(failure.ErrTooLarge, "a log has at most %d segments", maxLogSegments)
	}
	if err := s.checkLogWrite(run); err != nil {
		s.noteOverQuota(ctx, log, segment*api.LogSegmentBytes+int64(len(data)))
		return err
	}
	defer s.announceLog(task.Run)
	if ended {
		return s.putLastSegment(ctx, log, segment, data)
	}
	grown, err := s.Blobs.PutSegment(ctx, log, segment, data)
	s.logSizes.add(run, grown)
	return failure.Unavailable(failure.BlobStore, err)
}

// ReadLog returns the next piece of a log. If there is none yet, it waits for one until query.Wait is over.
func (s *Service) ReadLog(ctx context.Context, caller access.Caller, id string, query api.LogQuery) (api.LogChunk, error) {
	query.Stream = cmp.Or(query.Stream, api.Stdout)
	if err := checkStream(query.Stream); err != nil {
		return api.LogChunk{}, err
	}
	for deadline := commit.Deadline(query.Wait); ; {
		// A task stores its logs before it ends, so the state is read before the blob.
		state := s.State()
		run, err := caller.VisibleRun(state, id)
		if err != nil {
			return api.LogChunk{}, err
		}
		chunk := api.LogChunk{Task: cmp.Or(query.Task, model.TaskName(model.RoleDriver, max(1, run.Attempt)))}
		ended, err := taskEnded(state, run, chunk.Task)
		if err != nil {
			return api.LogChunk{}, err
		}
		if dropped := run.Restarts.Dropped; dropped.Covers(chunk.Task) {
			chunk.Done, chunk.Missing = true, fmt.Sprintf("the logs of attempts 1 to %d are no longer kept", dropped.Attempt)
			return chunk, nil
		}
		grown := s.logGrown(run.ID)
		log := blobs.Log{Run: run, Task: chunk.Task, Stream: query.Stream}
		if query.Tail != nil {
			if query.Offset, err = s.tailOffset(ctx, log, *query.Tail, ended); err != nil {
				return chunk, failure.Unavailable(failure.BlobStore, err)
			}
			query.Task, query.Tail = chunk.Task, nil
		}
		chunk.Offset = query.Offset
		err = s.readChunk(ctx, log, &chunk, ended)
		if _, changed := state.WatchRun(id); err != nil || len(chunk.Data) > 0 || ended || !commit.Await(ctx, deadline, changed, grown) {
			return chunk, failure.Unavailable(failure.BlobStore, err)
		}
	}
}

// readChunk fills in a chunk with what there is at its offset.
func (s *Service) readChunk(ctx context.Context, log blobs.Log, chunk *api.LogChunk, ended bool) error {
	if chunk.Offset >= latestBase {
		return s.readLatest(ctx, log, chunk, ended)
	}
	data, full, err := s.Blobs.ReadLog(ctx, log, chunk.Offset)
	chunk.Data, chunk.Done = data, ended && !full
	if !full {
		chunk.Missing = s.missing(log, chunk.Offset+int64(len(data)), ended)
	}
	return err
}

// taskEnded reports whether a task has ended or will never start.
func taskEnded(state *fsm.State, run *model.Run, name string) (bool, error) {
	role, number := model.ParseTaskName(name)
	last, known := map[model.Role]int{model.RoleDriver: run.Attempt, model.RoleExecutor: run.LastExecutor}[role]
	if !known {
		return false, fsm.Refuse(fsm.ErrInvalid, "%.40q is not a task; they are named like driver-1 and executor-3", name)
	}
	return state.Task(model.TaskID(run.ID, role, number)) == nil && (number <= last || run.State.Terminal()), nil
}

func (s *Service) logGrown(run string) <-chan struct{} {
	s.logsMu.Lock()
	defer s.logsMu.Unlock()
	if s.logged[run] == nil {
		s.logged[run] = make(chan struct{})
	}
	return s.logged[run]
}

func (s *Service) announceLog(run string) {
	s.logsMu.Lock()
	defer s.logsMu.Unlock()
	if grown := s.logged[run]; grown != nil {
		close(grown)
		delete(s.logged, run)
	}
}
