package files

import (
	"bytes"
	"context"

	"github.com/sparkyard/sparkyard/scheduler/api"
	"github.com/sparkyard/sparkyard/scheduler/internal/edge/blobs"
	"github.com/sparkyard/sparkyard/scheduler/internal/leader/failure"
	"github.com/sparkyard/sparkyard/scheduler/internal/node/protocol"
)

// A log that has reached its limit stops growing until its task ends. Meanwhile the launcher keeps replacing one blob
// with the latest output. A reader who asks for the tail is given offsets in that.

const (
	// latestBase is added to a position in the task's whole output. No stored log is that long.
	latestBase = 1 << 40
	leftOut    = "\n[sparkyard: output is left out here, since the log has reached its limit]\n"
)

// putLatest stores a log's latest output. A task that has ended is not made to wait for the blob store.
func (s *Service) putLatest(ctx context.Context, log blobs.Log, data []byte, ended bool) error {
	if err := s.checkLogWrite(log.Run); err != nil {
		return err
	}
	defer s.announceLog(log.Run.ID)
	grown, err := s.Blobs.PutLatest(ctx, log, data)
	if s.logSizes.add(log.Run, grown); ended {
		return nil
	}
	return failure.Unavailable(failure.BlobStore, err)
}

// tailOffset returns the offset at which a task's last lines begin.
func (s *Service) tailOffset(ctx context.Context, log blobs.Log, lines int, ended bool) (int64, error) {
	encoded, err := s.Blobs.ReadLatest(ctx, log)
	if err != nil {
		return 0, err
	}
	latest := protocol.DecodeLatest(encoded)
	if ended || latest.End == 0 {
		return s.Blobs.TailOffset(ctx, log, lines)
	}
	start := len(latest.Data)
	for ; lines > 0 && start > 0; lines-- {
		start = bytes.LastIndexByte(latest.Data[:start-1], '\n') + 1
	}
	if start == 0 {
		// The lines begin earlier, which the reader is then told.
		return latestBase, nil
	}
	return latestBase + latest.End - int64(len(latest.Data)-start), nil
}

// readLatest fills in a chunk from the latest output. If that has moved past the chunk's offset, so does the chunk.
func (s *Service) readLatest(ctx context.Context, log blobs.Log, chunk *api.LogChunk, ended bool) error {
	encoded, err := s.Blobs.ReadLatest(ctx, log)
	latest := protocol.DecodeLatest(encoded)
	if unread := max(0, latestBase+latest.End-chunk.Offset); unread <= int64(len(latest.Data)) {
		chunk.Data = latest.Data[int64(len(latest.Data))-unread:]
	} else {
		chunk.Data = append([]byte(leftOut), latest.Data...)
		chunk.Offset = latestBase + latest.End - int64(len(chunk.Data))
	}
	chunk.Done, chunk.Missing = ended, s.missing(log, 0, false)
	if refusal := s.checkLogWrite(log.Run); refusal != nil && !ended {
		chunk.Missing = "newer output is not stored: " + refusal.Error()
	}
	return err
}
