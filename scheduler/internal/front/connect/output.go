package connect

import (
	"net/http"
	"strings"

	"github.com/sparkyard/sparkyard/scheduler/api"
	"github.com/sparkyard/sparkyard/scheduler/internal/sql/connect"
)

// output writes Spark's answer to a client.
type output struct {
	w http.ResponseWriter
	// begun says that the answer's headers have been written.
	begun bool
}

// begin writes the headers, once. Until then another server may still answer instead.
func (o *output) begin(answer *connect.Answer) {
	if o.begun {
		return
	}
	if o.begun = true; answer != nil {
		header, _ := answer.Metadata()
		copyMetadata(o.w.Header(), header, "")
	}
	writeHeader(o.w)
}

// send writes whole messages of an answer. The last need no flush, since the end of the call follows.
func (o *output) send(answer *connect.Answer, frames []byte, last bool) error {
	o.begin(answer)
	_, err := o.w.Write(frames)
	if err == nil && !last {
		_ = http.NewResponseController(o.w).Flush() // The next write reports a lost client.
	}
	return err
}

// end passes on the trailers of an answer that has been read to its end.
func (o *output) end(answer *connect.Answer) {
	o.begin(answer)
	_, trailer := answer.Metadata()
	copyMetadata(o.w.Header(), trailer, http.TrailerPrefix)
}

// copyMetadata copies headers, except for hop-by-hop ones and those with which a client could impersonate the gateway.
func copyMetadata(to, from http.Header, prefix string) {
	for name, values := range from {
		switch name {
		case "Authorization", "Authentication", "Cookie", "Content-Type", "Content-Length", "Date", "Te", "Trailer", "Accept-Encoding",
			"Grpc-Encoding", "Grpc-Accept-Encoding", api.HeaderIdempotencyKey, headerForwarded:
		default:
			if !strings.HasPrefix(name, "Sparkyard-") {
				to[prefix+name] = values
			}
		}
	}
}
