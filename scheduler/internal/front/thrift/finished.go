package thrift

import (
	"bytes"
	"context"
	"sync"
	"time"

	"github.com/apache/thrift/lib/go/thrift"
	hive "github.com/beltran/gohive/hiveserver"
)

const (
	// nameStart is where a message's name starts, behind its version and the name's length.
	nameStart = 8
	// statusCall is how a call for an operation's status starts. A sequence number follows, and then the arguments.
	// The answer has that number in the same place.
	statusCall      = "\x80\x01\x00\x01\x00\x00\x00\x12GetOperationStatus"
	statusArguments = len(statusCall) + 4

	// repeatTime is the longest that a server repeats an answer. It then asks the leader again, which checks the token.
	repeatTime = 500 * time.Millisecond
)

// finishedStatuses holds the leader's recent answers that an operation has finished. Hive's JDBC driver 2.3.10 asks for the
// status before every row, and neither the leader nor the user's rate limit should see those calls.
// A failure in the middle of a result still reaches the client, with its next fetch at the latest.
type finishedStatuses struct {
	mu sync.Mutex
	// answers are keyed by the Authorization header of their call, and then by its arguments.
	answers map[string]map[string][]byte
}

func isStatusCall(message []byte) bool {
	return len(message) > statusArguments && bytes.HasPrefix(message, []byte(statusCall))
}

// changesStatus recognizes CancelOperation, CloseOperation and CloseSession.
func changesStatus(message []byte) bool {
	name := message[min(nameStart, len(message)):]
	return bytes.HasPrefix(name, []byte("Cancel")) || bytes.HasPrefix(name, []byte("Close"))
}

// remember keeps the answer to a call for the status, if it says that the operation has finished.
func (f *finishedStatuses) remember(ctx context.Context, authorization string, message, answer []byte) {
	var result hive.TCLIServiceGetOperationStatusResult
	reply := reader(answer)
	if _, kind, _, _ := reply.ReadMessageBegin(ctx); kind != thrift.REPLY || result.Read(ctx, reply) != nil || !result.IsSetSuccess() ||
		result.Success.GetOperationState() != hive.TOperationState_FINISHED_STATE {
		return
	}
	f.mu.Lock()
	defer f.mu.Unlock()
	if f.answers == nil {
		f.answers = map[string]map[string][]byte{}
	}
	if f.answers[authorization] == nil {
		f.answers[authorization] = map[string][]byte{}
		time.AfterFunc(repeatTime, func() { f.forget(authorization) })
	}
	f.answers[authorization][string(message[statusArguments:])] = answer
}

func (f *finishedStatuses) forget(authorization string) {
	f.mu.Lock()
	defer f.mu.Unlock()
	delete(f.answers, authorization)
}

// repeat returns the answer to a message if that is kept, and otherwise nil.
func (f *finishedStatuses) repeat(authorization string, message []byte) []byte {
	if !isStatusCall(message) {
		return nil
	}
	f.mu.Lock()
	defer f.mu.Unlock()
	answer := bytes.Clone(f.answers[authorization][string(message[statusArguments:])])
	if answer != nil {
		copy(answer[len(statusCall):], message[len(statusCall):statusArguments])
	}
	return answer
}
