package raftnode

import (
	"bytes"
	"context"
	"fmt"
	"io"
	"log/slog"
	"net/http"
	"net/http/httputil"
	"strings"
	"sync"
	"time"

	"github.com/sparkyard/sparkyard/scheduler/internal/loop"
)

// proxy sends a request to the leader. On an error, nothing has been written to w.
func (n *Node) proxy(w http.ResponseWriter, r *http.Request, leader server) (err error) {
	ctx, cancel := context.WithCancel(r.Context())
	defer cancel()
	go n.cancelOnSuccessor(ctx, cancel, leader)
	transport := n.peers.requests
	if r.ContentLength < 0 || r.ContentLength > replayLimit {
		transport = n.peers.uploads
	}
	proxy := httputil.ReverseProxy{
		Transport: transport, BufferPool: &copyBuffers,
		Rewrite: func(p *httputil.ProxyRequest) {
			p.Out.URL.Scheme, p.Out.URL.Host, p.Out.URL.RawQuery = "https", leader.Addr, r.URL.RawQuery
			p.Out.Header.Set(headerClient, r.RemoteAddr)
			// Package front/connect tells by this header that the follower can stream a result from Spark itself.
			p.Out.Header.Set("Forwarded", "proto=https")
			p.Out.Header.Del("Expect")
		},
		ModifyResponse: receive,
		ErrorHandler: func(_ http.ResponseWriter, _ *http.Request, cause error) {
			err = fmt.Errorf("leader %s: %w", leader.Name, cause)
		},
		ErrorLog: slog.NewLogLogger(n.log.Handler(), slog.LevelDebug),
	}
	proxy.ServeHTTP(w, r.WithContext(ctx))
	return err
}

// bufferPool saves allocating a 32 KiB buffer for each forwarded request.
type bufferPool struct{ sync.Pool }

type copyBuffer = [32 << 10]byte

var copyBuffers = bufferPool{sync.Pool{New: func() any { return new(copyBuffer) }}}

func (p *bufferPool) Get() []byte       { return p.Pool.Get().(*copyBuffer)[:] }
func (p *bufferPool) Put(buffer []byte) { p.Pool.Put((*copyBuffer)(buffer)) }

// cancelOnSuccessor cancels a request to a leader that froze or was cut off, as soon as there is another leader.
func (n *Node) cancelOnSuccessor(ctx context.Context, cancel context.CancelFunc, leader server) {
	defer cancel()
	for ctx.Err() == nil && n.ctx.Err() == nil {
		_, changed := n.leadership.current()
		if now := n.leader(); now.ID != "" && now != leader {
			return
		}
		loop.Await(ctx, time.Time{}, changed, n.ctx.Done())
	}
}

// receive reads a small answer to its end before the client sees any of it, so that a
// leader that dies halfway can be replaced. Anything else is passed on as a stream.
func receive(response *http.Response) error {
	if response.StatusCode == http.StatusServiceUnavailable {
		return refusalIn(response.Body)
	}
	document := strings.HasPrefix(response.Header.Get("Content-Type"), "application/json")
	if response.ContentLength > replayLimit || response.ContentLength < 0 && !document {
		return nil
	}
	start, err := io.ReadAll(io.LimitReader(response.Body, replayLimit))
	response.Body = struct {
		io.Reader
		io.Closer
	}{io.MultiReader(bytes.NewReader(start), response.Body), response.Body}
	return err
}
