// Package tlsbatch saves system calls under TLS, which reads and writes each record of 16 KiB by itself.
package tlsbatch

import (
	"bufio"
	"net"
	"sync"
	"time"
)

const (
	// fullRecord is the largest payload of a TLS record. A record that is longer than this once encrypted is full, or nearly.
	fullRecord = 16 << 10
	// flushDelay is how long a full record waits in the buffer if no other follows it.
	flushDelay = time.Millisecond
	// Bytes is the most that one system call moves.
	Bytes = 256 << 10
)

var batches = sync.Pool{New: func() any { return bufio.NewWriterSize(nil, Bytes) }}

// Reads returns a connection that reads all records that have arrived at once. It holds a buffer for as long as it is open.
func Reads(conn net.Conn) net.Conn { return &bufferedConn{conn, bufio.NewReaderSize(conn, Bytes)} }

type bufferedConn struct {
	net.Conn
	in *bufio.Reader
}

func (c *bufferedConn) Read(p []byte) (int, error) { return c.in.Read(p) }

// Writes returns a connection that buffers full records until a shorter one marks the end of the write.
func Writes(conn net.Conn) net.Conn { return &batchingConn{Conn: conn} }

type batchingConn struct {
	net.Conn

	mu sync.Mutex
	// batch is nil while nothing is buffered. After a failed write it stays, and repeats the error.
	batch *bufio.Writer
	timer *time.Timer
}

func (c *batchingConn) Write(record []byte) (int, error) {
	c.mu.Lock()
	defer c.mu.Unlock()
	full := len(record) > fullRecord
	switch {
	case c.batch != nil:
	case !full:
		return c.Conn.Write(record)
	default:
		c.batch = batches.Get().(*bufio.Writer)
		c.batch.Reset(c.Conn)
		c.timer = time.AfterFunc(flushDelay, func() {
			c.mu.Lock()
			defer c.mu.Unlock()
			_ = c.flush() // The next write reports it.
		})
	}
	n, err := c.batch.Write(record)
	if err != nil || full {
		return n, err
	}
	return n, c.flush()
}

func (c *batchingConn) flush() error {
	if c.batch == nil {
		return nil
	}
	c.timer.Stop()
	if err := c.batch.Flush(); err != nil {
		return err
	}
	c.batch.Reset(nil)
	batches.Put(c.batch)
	c.batch = nil
	return nil
}
