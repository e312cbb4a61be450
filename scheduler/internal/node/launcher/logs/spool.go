// Package logs keeps a task's output on disk and ships it to the servers.
package logs

import (
	"bytes"
	"fmt"
	"os"
	"sync"

	"github.com/sparkyard/sparkyard/scheduler/internal/loop"
	"github.com/sparkyard/sparkyard/scheduler/internal/node/protocol"
)

const (
	// Limit is how much of each stream is stored before its middle is left out.
	Limit = 1 << 30
	// TailBytes is how much of a stream's end is kept whatever happens.
	TailBytes = 256 << 10
)

// Spool is a stream as it will be stored. Its content only ever grows. Writing
// never fails and never waits for the servers.
type Spool struct {
	file  *os.File
	limit int64
	grown loop.Signal

	mu     sync.Mutex
	onDisk int64
	// ending follows the bytes on disk once the limit is reached or the disk is full.
	ending  []byte
	skipped int64
	tail    []byte
	diskErr error
	closed  bool
}

// NewSpool creates a spool in a new file, of at most limit bytes.
func NewSpool(path string, limit int64) (*Spool, error) {
	file, err := os.OpenFile(path, os.O_RDWR|os.O_CREATE|os.O_TRUNC, 0o600)
	if err != nil {
		return nil, err
	}
	return &Spool{file: file, limit: limit, grown: loop.NewSignal()}, nil
}

func (s *Spool) Write(p []byte) (int, error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	defer s.grown.Notify()
	s.tail = append(s.tail, p...)
	if len(s.tail) > 2*TailBytes {
		s.tail = append(s.tail[:0], s.tail[len(s.tail)-TailBytes:]...)
	}
	if s.ending != nil {
		s.skipped += int64(len(p))
		return len(p), nil
	}
	n, err := s.file.Write(p[:min(int64(len(p)), s.limit-s.onDisk)])
	s.onDisk += int64(n)
	if n < len(p) {
		why := fmt.Sprintf("it reached the limit of %d MiB", s.limit>>20)
		if err != nil {
			why = err.Error()
		}
		s.diskErr, s.skipped = err, int64(len(p)-n)
		s.ending = fmt.Appendf(nil, "\n[sparkyard: log truncated: %s; its end follows when the task ends]\n", why)
	}
	return len(p), nil
}

// Finish ends the stream, with its tail if it was truncated.
func (s *Spool) Finish() {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.ending != nil {
		kept := min(s.skipped, int64(len(s.tail)), TailBytes)
		s.ending = fmt.Appendf(s.ending, "[sparkyard: %d bytes left out]\n", s.skipped-kept)
		s.ending = append(s.ending, s.tail[int64(len(s.tail))-kept:]...)
	}
	s.closed = true
	s.grown.Notify()
}

// Tail returns the end of what was written, truncated or not.
func (s *Spool) Tail() string {
	s.mu.Lock()
	defer s.mu.Unlock()
	return string(s.tail[max(0, len(s.tail)-TailBytes):])
}

// Err returns the error, if any, that stopped writing to disk.
func (s *Spool) Err() error {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.diskErr
}

// latest returns the newest output of a truncated stream, and otherwise the zero value.
func (s *Spool) latest() protocol.Latest {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.ending == nil {
		return protocol.Latest{}
	}
	return protocol.Latest{End: s.onDisk + s.skipped, Data: bytes.Clone(s.tail[max(0, len(s.tail)-protocol.LatestBytes):])}
}

func (s *Spool) size() (size int64, final bool) {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.onDisk + int64(len(s.ending)), s.closed
}

// read returns the bytes from start to end, which is at most the size.
func (s *Spool) read(start, end int64) ([]byte, error) {
	s.mu.Lock()
	onDisk := s.onDisk
	ending := bytes.Clone(s.ending[max(0, start-onDisk):max(0, end-onDisk)])
	s.mu.Unlock()
	data := make([]byte, max(0, min(end, onDisk)-start))
	_, err := s.file.ReadAt(data, start)
	return append(data, ending...), err
}
