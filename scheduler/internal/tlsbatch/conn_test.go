package tlsbatch

import (
	"bytes"
	"errors"
	"net"
	"slices"
	"testing"
	"testing/synctest"
	"time"
)

// recordingConn keeps each write, until it is broken.
type recordingConn struct {
	net.Conn
	writes [][]byte
	broken error
}

func (c *recordingConn) Write(p []byte) (int, error) {
	if c.broken != nil {
		return 0, c.broken
	}
	c.writes = append(c.writes, slices.Clone(p))
	return len(p), nil
}

func TestFullRecordsGoOutTogetherAndNoneIsLeftBehind(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		raw := new(recordingConn)
		conn := Writes(raw)
		full, short := bytes.Repeat([]byte("f"), fullRecord+22), []byte("short")
		for _, record := range [][]byte{short, full, full, short, full} {
			if _, err := conn.Write(record); err != nil {
				t.Fatal(err)
			}
		}
		time.Sleep(flushDelay)
		synctest.Wait()
		if !slices.EqualFunc(raw.writes, [][]byte{short, slices.Concat(full, full, short), full}, bytes.Equal) {
			t.Errorf("the writes began %.8q", raw.writes)
		}

		raw.broken = net.ErrClosed
		_, _ = conn.Write(full)
		time.Sleep(flushDelay)
		synctest.Wait()
		raw.broken = nil
		if _, err := conn.Write(short); !errors.Is(err, net.ErrClosed) {
			t.Errorf("the write after a lost record gave %v", err)
		}
	})
}
