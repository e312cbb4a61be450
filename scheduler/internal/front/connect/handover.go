package connect

// A statement's result crosses one server only. When a follower forwards the call, the leader admits and records it as
// any other, but answers with an order in place of calling Spark. The follower then calls Spark itself (follower.go), and
// reports how far the result has come. The leader keeps the forwarded call open until the last report, so that each of
// the two notices when the other has gone. This file has the leader's side.

import (
	"context"
	"crypto/rand"
	"encoding/json"
	"errors"
	"io"
	"net/http"
	"sync"

	"github.com/sparkyard/sparkyard/scheduler/internal/sql/connect"
	"github.com/sparkyard/sparkyard/scheduler/internal/sql/servers"
)

const (
	// headerForwarded is set by the followers that take orders. Those of earlier releases remove it from a client's
	// request, unlike a header of our own, so a client cannot get an order and its secrets through one of them.
	headerForwarded = "Forwarded"
	// headerOrder carries an order's ID. The answer that has it starts with the order, as JSON in one message.
	headerOrder = "Sparkyard-Order"
	// reportPath takes a report on the order in that header.
	reportPath = connect.Service + "SparkyardReport"
	// maxOrderedBytes bounds the request in an order. The leader relays a larger one itself.
	maxOrderedBytes = 1 << 20
)

// order tells a follower which call to make.
type order struct {
	Server  servers.Endpoint
	Header  http.Header
	Request connect.Message
}

// report tells the leader how an order is going.
type report struct {
	// Answered says that Spark has sent a response. Rows counts the rows so far, and Complete says that there are no more.
	Answered bool
	Rows     int64
	Complete bool
	// Last marks the last report. Spark is then Spark's own error, and Failure any other.
	Last    bool
	Spark   *connect.Status
	Failure string
	// Unsent says that the follower cannot reach the server, and leaves the call to the leader.
	Unsent bool
}

// response stands for Spark's responses so far, and has those of their fields that the leader reads.
func (r report) response() connect.Message {
	response := connect.Nest(connect.Message(nil).WithNumber(batchRows, uint64(r.Rows)), responseBatch)
	if r.Complete {
		return response.With(connect.ResultComplete, nil)
	}
	return response
}

// orders holds the orders that this server has given and that are still open.
type orders struct{ byID sync.Map }

type openOrder struct {
	reports chan report
	closed  chan struct{}
}

// ordersKey finds the orders in the context of a call whose follower would take one.
type ordersKey struct{}

// ServeHTTP takes a report. It needs no token, because only the follower knows the order's ID.
func (o *orders) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	known, _ := o.byID.Load(r.Header.Get(headerOrder))
	var next report
	if open, ok := known.(openOrder); ok && json.NewDecoder(io.LimitReader(r.Body, maxOrderedBytes)).Decode(&next) == nil {
		select {
		case open.reports <- next:
			w.WriteHeader(http.StatusNoContent)
			return
		case <-open.closed:
		}
	}
	w.WriteHeader(http.StatusNotFound)
}

// handOver has the follower make the call, and returns as relay does. It returns connect.ErrUnreachable if the follower has not made it.
func (c *call) handOver(ctx context.Context, orders *orders, s *servers.Server, header http.Header, inspect inspector) (spark, err error) {
	endpoint, err := s.Endpoint()
	if err != nil {
		return nil, err
	}
	encoded, err := json.Marshal(order{Server: endpoint, Header: header, Request: c.request})
	if err != nil {
		return nil, err
	}
	id, open := rand.Text(), openOrder{reports: make(chan report), closed: make(chan struct{})}
	orders.byID.Store(id, open)
	defer orders.byID.Delete(id)
	defer close(open.closed)
	c.relayed(ctx)
	c.w.Header().Set(headerOrder, id)
	if err := c.send(nil, connect.Frame(encoded), false); err != nil {
		return nil, err
	}
	var latest report
	for !latest.Last {
		select {
		case latest = <-open.reports:
		case <-ctx.Done():
			return nil, ctx.Err()
		}
		if latest.Answered {
			if _, err := inspect(latest.response()); err != nil {
				return nil, err
			}
		}
	}
	switch {
	case latest.Unsent:
		return nil, connect.ErrUnreachable
	case latest.Failure != "":
		return nil, errors.New(latest.Failure)
	case latest.Spark != nil:
		spark = latest.Spark
	}
	// This lets the follower end its client's call as Spark did.
	new(connect.Status).Write(c.w)
	return spark, nil
}
