package thrift

import (
	"bytes"
	"io"
	"net/http"
)

// maxShortBytes is more than a call about one operation takes, with its credential.
const maxShortBytes = 2 << 10

// Front is where the calls of both transports enter a server, whether or not that leads.
// It repeats that an operation has finished, and passes all other calls on to the leader.
type Front struct {
	leader   http.Handler
	finished finishedStatuses
}

// NewFront takes a handler that brings a request to the leader, where it must reach that of [New].
func NewFront(leader http.Handler) *Front { return &Front{leader: leader} }

// ServeHTTP serves the HTTP transport, at [Routes].
func (f *Front) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	authorization := r.Header.Get("Authorization")
	if r.ContentLength <= 0 || r.ContentLength > int64(maxShortBytes-len(authorization)) {
		f.leader.ServeHTTP(w, r)
		return
	}
	message := make([]byte, r.ContentLength)
	if _, err := io.ReadFull(r.Body, message); err != nil {
		http.Error(w, "the request was cut short", http.StatusBadRequest)
		return
	}
	if answer := f.finished.repeat(authorization, message); answer != nil {
		writeAnswer(w, answer)
		return
	}
	if changesStatus(message) {
		f.finished.forget(authorization)
	}
	r.Body = io.NopCloser(bytes.NewReader(message))
	if !isStatusCall(message) {
		f.leader.ServeHTTP(w, r)
		return
	}
	copied := &copyingWriter{ResponseWriter: w}
	f.leader.ServeHTTP(copied, r)
	f.finished.remember(r.Context(), authorization, message, copied.body)
}

// copyingWriter keeps a copy of a response's body.
type copyingWriter struct {
	http.ResponseWriter
	body []byte
}

func (c *copyingWriter) Write(p []byte) (int, error) {
	c.body = append(c.body, p...)
	return c.ResponseWriter.Write(p)
}
