package blobs

import (
	"context"
	"path"

	"github.com/sparkyard/sparkyard/scheduler/api"
)

// countSegments counts the stored segments of a log.
func (s *Store) countSegments(ctx context.Context, log Log) (segments int64, err error) {
	for object, err := range s.List(ctx, path.Dir(log.key(0))+"/") {
		if err != nil {
			return 0, err
		}
		if !unfinished(object.Key) {
			segments++
		}
	}
	return segments, nil
}

// TailOffset returns the offset at which the last lines of a log begin. It reads the log from its end, and no further
// than it must. A last line counts whether or not it has its line break.
func (s *Store) TailOffset(ctx context.Context, log Log, lines int) (int64, error) {
	segments, err := s.countSegments(ctx, log)
	if err != nil {
		return 0, err
	}
	// One more segment may be waiting in the backlog.
	for segment, atEnd := segments, true; segment >= 0; segment-- {
		start := segment * api.LogSegmentBytes
		data, _, err := s.ReadLog(ctx, log, start)
		if err != nil {
			return 0, err
		}
		for i := len(data) - 1; i >= 0; i-- {
			if data[i] == '\n' && !atEnd {
				lines--
			}
			if atEnd = false; lines == 0 {
				return start + int64(i) + 1, nil
			}
		}
	}
	return 0, nil
}
