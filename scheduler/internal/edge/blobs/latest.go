package blobs

import (
	"bytes"
	"context"
)

// latestKey lies beside the folder of the log's segments, so it is not counted as one.
func (l Log) latestKey() string {
	return logsPrefix(l.Run) + l.Task + "/" + string(l.Stream) + ".latest"
}

// ReadLatest returns what PutLatest has stored, which may be nothing.
func (s *Store) ReadLatest(ctx context.Context, log Log) ([]byte, error) {
	data, err := s.readAll(ctx, log.latestKey())
	if Missing(err) {
		return nil, nil
	}
	return data, err
}

// PutLatest replaces the newest output of a log that has reached its limit. A later copy must sort after an earlier one,
// so that a call which arrives late changes nothing. It returns by how much the store grew.
//
// A task may end during the call, so it does not wait long for a store that fails. The next copy makes up for a lost one.
func (s *Store) PutLatest(ctx context.Context, log Log, data []byte) (grown int64, err error) {
	if err := s.Failure(); err != nil {
		return 0, err
	}
	ctx, cancel := context.WithTimeout(ctx, lastWriteTimeout)
	defer cancel()
	defer s.lock(log.latestKey())()
	stored, err := s.ReadLatest(ctx, log)
	if err != nil || bytes.Compare(data, stored) <= 0 {
		return 0, err
	}
	if err := s.put(ctx, log.latestKey(), data); err != nil {
		return 0, err
	}
	return int64(len(data) - len(stored)), nil
}
