package thrift

import (
	"bytes"
	"io"
	"net/http"
	"net/http/httptest"
	"testing"
	"testing/synctest"
	"time"

	"github.com/apache/thrift/lib/go/thrift"
	hive "github.com/beltran/gohive/hiveserver"
	"github.com/google/uuid"
)

func TestOnlyTheSameCallForAFinishedStatusIsRepeated(t *testing.T) {
	const finished, name = hive.TOperationState_FINISHED_STATE, "GetOperationStatus"
	one, other := uuid.UUID{1}, uuid.UUID{2}
	for what, c := range map[string]struct {
		state     hive.TOperationState
		between   string
		pause     time.Duration
		token     string
		operation uuid.UUID
		repeated  bool
	}{
		"the same call":         {finished, "", 0, "ana", one, true},
		"after a fetch":         {finished, "FetchResults", 0, "ana", one, true},
		"a running operation":   {hive.TOperationState_RUNNING_STATE, "", 0, "ana", one, false},
		"another operation":     {finished, "", 0, "ana", other, false},
		"another token":         {finished, "", 0, "bob", one, false},
		"after a cancel":        {finished, "CancelOperation", 0, "ana", one, false},
		"after a close":         {finished, "CloseOperation", 0, "ana", one, false},
		"after a session's end": {finished, "CloseSession", 0, "ana", one, false},
		"after a while":         {finished, "", repeatTime, "ana", one, false},
	} {
		synctest.Test(t, func(t *testing.T) {
			reply := func(sequence int32) []byte {
				result := &hive.TCLIServiceGetOperationStatusResult{Success: &hive.TGetOperationStatusResp{Status: status(nil), OperationState: &c.state}}
				return encode(t.Context(), name, thrift.REPLY, sequence, result)
			}
			var reached int32
			front := NewFront(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
				message, _ := io.ReadAll(r.Body)
				_, _, reached, _ = reader(message).ReadMessageBegin(t.Context())
				writeAnswer(w, reply(reached))
			}))
			call := func(name, token string, operation uuid.UUID, sequence int32) {
				args := &hive.TCLIServiceGetOperationStatusArgs{Req: &hive.TGetOperationStatusReq{OperationHandle: &hive.TOperationHandle{OperationId: handle(operation)}}}
				w, r := httptest.NewRecorder(), httptest.NewRequest(http.MethodPost, path, bytes.NewReader(encode(t.Context(), name, thrift.CALL, sequence, args)))
				r.SetBasicAuth("", token)
				if front.ServeHTTP(w, r); !bytes.Equal(w.Body.Bytes(), reply(sequence)) {
					t.Errorf("%s: call %d got %q", what, sequence, w.Body)
				}
			}
			if call(name, "ana", one, 1); c.between != "" {
				call(c.between, "ana", one, 2)
			}
			time.Sleep(c.pause)
			synctest.Wait()
			if call(name, c.token, c.operation, 3); (reached != 3) != c.repeated {
				t.Errorf("%s: the leader's last call was number %d", what, reached)
			}
		})
	}
}
