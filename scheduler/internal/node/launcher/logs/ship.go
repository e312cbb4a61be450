package logs

import (
	"context"
	"math"
	"time"

	"github.com/sparkyard/sparkyard/scheduler/api"
	"github.com/sparkyard/sparkyard/scheduler/internal/node/protocol"
)

// A growing segment is sent whole each time, so a stream that keeps writing is
// sent less and less often, between these two pauses.
const (
	shortPause = 5 * time.Millisecond
	longPause  = time.Second
	// quiet is the silence after which a stream starts from the short pause again.
	quiet = time.Second
)

// Put stores a segment. It returns an error only when it has given up.
type Put func(ctx context.Context, segment int64, data []byte) error

// Ship sends the spool as it grows, and returns once it is finished and stored. Past its limit, it sends the latest
// output about once a second.
func (s *Spool) Ship(ctx context.Context, put Put) error {
	var sent, sentLatest int64
	pause, lastPut := shortPause, time.Time{}
	for {
		size, final := s.size()
		if sent == size {
			if latest := s.latest(); latest.End > sentLatest {
				// The log is complete without this, and servers of an earlier release refuse it.
				_ = put(ctx, protocol.LatestSegment, latest.Encode())
				sentLatest = latest.End
				if _, err := s.gather(ctx, math.MaxInt64, longPause); err != nil {
					return err
				}
				continue
			}
			if final {
				return nil
			}
			select {
			case <-s.grown:
				continue
			case <-ctx.Done():
				return ctx.Err()
			}
		}
		segment := sent / api.LogSegmentBytes
		start := segment * api.LogSegmentBytes
		if time.Since(lastPut) > quiet {
			pause = shortPause
		}
		end, err := s.gather(ctx, start+api.LogSegmentBytes, pause)
		if err != nil {
			return err
		}
		data, err := s.read(start, end)
		if err != nil {
			return err
		}
		if err := put(ctx, segment, data); err != nil {
			return err
		}
		sent, lastPut, pause = end, time.Now(), min(2*pause, longPause)
	}
}

// gather waits for the pause, or until the spool has reached the size full or is finished. It returns the offset
// up to which to send.
func (s *Spool) gather(ctx context.Context, full int64, pause time.Duration) (int64, error) {
	over := time.After(pause)
	for waited := false; ; {
		if size, final := s.size(); waited || final || size >= full {
			return min(size, full), nil
		}
		select {
		case <-s.grown:
		case <-over:
			waited = true
		case <-ctx.Done():
			return 0, ctx.Err()
		}
	}
}
