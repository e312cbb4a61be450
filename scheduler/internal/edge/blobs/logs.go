package blobs

import (
	"context"
	"fmt"
	"hash/crc32"
	"os"
	"path/filepath"

	"github.com/sparkyard/sparkyard/fsm/model"
	"github.com/sparkyard/sparkyard/scheduler/api"
)

const runs = "runs/"

// RunPrefix starts the key of every blob that is deleted with the run.
func RunPrefix(run *model.Run) string { return runs + run.Epoch + "/" + run.ID + "/" }

// Log names one output of one task.
type Log struct {
	Run    *model.Run
	Task   string
	Stream api.Stream
}

func (l Log) key(segment int64) string {
	return fmt.Sprintf("%s%s/%s/%06d", logsPrefix(l.Run), l.Task, l.Stream, segment)
}

// PutSegment stores a segment, unless a copy at least as long is there: a call
// that its sender gave up on may arrive after a later one. It returns by how much the store grew.
func (s *Store) PutSegment(ctx context.Context, log Log, segment int64, data []byte) (grown int64, err error) {
	key := log.key(segment)
	defer s.lock(key)()
	stored, err := s.bucket.Attributes(ctx, key)
	if grown = int64(len(data)); err == nil {
		grown -= stored.Size
	} else if !Missing(err) {
		s.noteWrite(ctx, len(data), err)
		return 0, err
	}
	if err == nil && grown <= 0 {
		return 0, nil
	}
	if err := s.put(ctx, key, data); err != nil {
		return 0, err
	}
	return grown, nil
}

// lock orders the writes under one key, and returns what unlocks it.
func (s *Store) lock(key string) func() {
	lock := &s.segments[crc32.ChecksumIEEE([]byte(key))%uint32(len(s.segments))]
	lock.Lock()
	return lock.Unlock
}

// ReadLog returns a log's bytes from an offset to the end of their segment, and
// whether that segment is full.
func (s *Store) ReadLog(ctx context.Context, log Log, offset int64) (data []byte, full bool, err error) {
	// S3 refuses a range that starts at the end, which is where a follower always asks.
	key := log.key(offset / api.LogSegmentBytes)
	if data = s.backlog.find(key); data == nil {
		data, err = s.readAll(ctx, key)
	}
	if Missing(err) {
		return nil, false, nil
	}
	if err != nil {
		return nil, false, err
	}
	return data[min(int(offset%api.LogSegmentBytes), len(data)):], len(data) == api.LogSegmentBytes, nil
}

// LogEnd returns the last two segments of a log, and whether anything precedes them.
func (s *Store) LogEnd(ctx context.Context, log Log) (data []byte, cut bool, err error) {
	segments, err := s.countSegments(ctx, log)
	if err != nil {
		return nil, false, err
	}
	for segment := max(0, segments-2); segment < segments; segment++ {
		piece, _, err := s.ReadLog(ctx, log, segment*api.LogSegmentBytes)
		if err != nil {
			return nil, false, err
		}
		data = append(data, piece...)
	}
	return data, segments > 2, nil
}

// DeleteRun removes all of a run's blobs.
func (s *Store) DeleteRun(ctx context.Context, run *model.Run) error {
	return s.deleteAll(ctx, RunPrefix(run))
}

func (s *Store) deleteAll(ctx context.Context, prefix string) error {
	s.backlog.drop(prefix)
	if s.dir != "" {
		// Deleting by key would leave the folders.
		return os.RemoveAll(filepath.Join(s.dir, prefix))
	}
	for object, err := range s.List(ctx, prefix) {
		if err == nil {
			err = s.remove(ctx, object.Key)
		}
		if err != nil {
			return err
		}
	}
	return nil
}
