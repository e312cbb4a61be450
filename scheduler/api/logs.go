package api

import (
	"context"
	"errors"
	"fmt"
	"io"
	"net/url"
	"strconv"
	"time"
)

// Stream is one of a task's outputs.
type Stream string

// The outputs of a task.
const (
	Stdout Stream = "stdout"
	Stderr Stream = "stderr"
)

// LogSegmentBytes is the size of the segments in which a log is stored. Segment n
// holds the bytes from n*LogSegmentBytes, and all but the last are full.
const LogSegmentBytes = 256 << 10

// LogQuery picks a piece of a log.
type LogQuery struct {
	// Task is a name such as "executor-3". Empty means the latest driver attempt.
	Task   string
	Stream Stream
	Offset int64
	// Tail, if set, takes the place of Offset: the piece begins where that many last lines do.
	Tail *int
	// Wait is how long the server may wait for bytes at Offset.
	Wait time.Duration
}

// Advance makes the query that of the piece after one that it got.
func (q *LogQuery) Advance(chunk LogChunk) {
	if q.Tail != nil || chunk.Offset > 0 {
		q.Offset, q.Tail = chunk.Offset, nil
	}
	q.Offset += int64(len(chunk.Data))
}

// LogChunk is a piece of a log.
type LogChunk struct {
	Task string `json:"task"`
	// Offset is where in the log Data begins. After a Tail of a log that has reached its limit, it may not be the one asked for.
	Offset int64  `json:"offset,omitempty"`
	Data   []byte `json:"data"`
	// Done says that the task has ended and nothing follows Data.
	Done bool `json:"done"`
	// Missing says why the log stops short after Data, if it does.
	Missing string `json:"missing,omitempty"`
}

// ErrLogMissing means that the servers lack part of a log.
var ErrLogMissing = errors.New("the log is incomplete")

// ReadLog returns the bytes at an offset, at most a segment of them.
func (c *Client) ReadLog(ctx context.Context, run string, q LogQuery) (LogChunk, error) {
	query := url.Values{
		"task": {q.Task}, "stream": {string(q.Stream)},
		"offset": {strconv.FormatInt(q.Offset, 10)}, "wait": {q.Wait.String()},
	}
	if q.Tail != nil {
		query.Set("tail", strconv.Itoa(*q.Tail))
	}
	return get[LogChunk](ctx, c, runPath(run)+"/logs?"+query.Encode())
}

// CopyLog writes a log to w: all that there is now or, with follow, all until
// its task ends. It returns the task's name. A log that stops short gives ErrLogMissing.
func (c *Client) CopyLog(ctx context.Context, w io.Writer, run string, q LogQuery, follow bool) (string, error) {
	if follow {
		q.Wait = 30 * time.Second
	}
	for {
		chunk, err := c.ReadLog(ctx, run, q)
		if err != nil {
			return q.Task, err
		}
		q.Task = chunk.Task
		if _, err := w.Write(chunk.Data); err != nil {
			return q.Task, err
		}
		q.Advance(chunk)
		if chunk.Done || (!follow && len(chunk.Data) == 0) {
			if chunk.Missing != "" {
				return q.Task, fmt.Errorf("%w: %s", ErrLogMissing, chunk.Missing)
			}
			return q.Task, nil
		}
	}
}

// MaxLogTasks is the most drivers, and the most executors, that LogTasks names. They are the latest.
const MaxLogTasks = 200

// LogTasks names the tasks of a run that are running or have left a log: drivers with the latest first, then executors in order.
func (c *Client) LogTasks(ctx context.Context, run string) ([]string, error) {
	return get[[]string](ctx, c, runPath(run)+"/log-tasks")
}
