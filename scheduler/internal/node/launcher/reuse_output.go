package launcher

import (
	"bytes"
	"crypto/rand"
	"io"
	"sync"
)

// newMarker returns a text that no run prints by chance. Its first byte occurs nowhere else in it.
func newMarker() string { return "\x00" + rand.Text() }

// runOutput passes on one run's part of a stream that outlasts the run: that between the first marker and the second.
type runOutput struct {
	marker []byte
	to     io.Writer
	// ended is closed at the second marker.
	ended chan struct{}

	mu      sync.Mutex
	markers int
	// held may be the start of a marker.
	held []byte
}

func newRunOutput(marker string, to io.Writer) *runOutput {
	return &runOutput{marker: []byte(marker), to: to, ended: make(chan struct{})}
}

func (o *runOutput) Write(p []byte) (int, error) {
	o.mu.Lock()
	defer o.mu.Unlock()
	rest := p
	if len(o.held) > 0 {
		rest, o.held = append(o.held, p...), nil
	}
	for {
		before, after, found := bytes.Cut(rest, o.marker)
		if !found {
			break
		}
		o.pass(before)
		if o.markers++; o.markers == 2 {
			close(o.ended)
		}
		rest = after
	}
	if i := bytes.LastIndexByte(rest, o.marker[0]); i >= 0 && bytes.HasPrefix(o.marker, rest[i:]) {
		rest, o.held = rest[:i], bytes.Clone(rest[i:])
	}
	o.pass(rest)
	return len(p), nil
}

// flush passes on what has turned out not to start a marker, once the stream has ended.
func (o *runOutput) flush() {
	o.mu.Lock()
	defer o.mu.Unlock()
	o.pass(o.held)
	o.held = nil
}

func (o *runOutput) pass(p []byte) {
	if o.markers == 1 && len(p) > 0 {
		_, _ = o.to.Write(p) // The stream must be read to its end, whatever becomes of it.
	}
}
