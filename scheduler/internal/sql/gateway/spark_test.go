package gateway_test

import (
	"crypto/sha256"
	"encoding/hex"
	"net"
	"os"
	"slices"
	"strings"
	"sync"

	"google.golang.org/grpc"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/metadata"
	"google.golang.org/grpc/status"

	"github.com/sparkyard/sparkyard/scheduler/api"
	"github.com/sparkyard/sparkyard/scheduler/internal/node/protocol"
	"github.com/sparkyard/sparkyard/scheduler/internal/sql/connect"
)

// fakeSpark stands in for a group's driver. It holds a statement that contains "wait" until it
// is told to go on, fails one that contains "fail", and gives one row for a query. For one that contains "batch", it first sends batchData.
type fakeSpark struct {
	run        string
	assignment protocol.Assignment
	task       *api.Client
	grpc       *grpc.Server
	listener   net.Listener
	proceed    chan struct{}
	// abort ends a waiting statement as if its job had been cancelled.
	abort chan struct{}
	// onStatement, if set, is called before a statement is carried out.
	onStatement func()

	mu    sync.Mutex
	calls []sparkCall
	// controls are the gateway's calls that stop queries, as "QUERY INTERRUPT", or that take the server over.
	controls []string
	// figures are what the server reports, by query.
	figures map[string]string
}

type sparkCall struct {
	method  string
	request connect.Message
	header  metadata.MD
}

const (
	sqlInput connect.Field = 6
	sqlQuery connect.Field = 10

	userIDField         connect.Field = 1
	resultBatchField    connect.Field = 2
	resultRelationField connect.Field = 5
	batchDataField      connect.Field = 2
	analyzedSchemaField connect.Field = 2
	configUnsetField    connect.Field = 6
	configPairsField    connect.Field = 2
	pairKeyField        connect.Field = 1
	pairValueField      connect.Field = 2
)

var sqlPath = []connect.Field{connect.ExecuteRoot, connect.PlanCommand, connect.CommandSQL, sqlInput, sqlQuery, connect.Only}

func (s *fakeSpark) answer(_ any, stream grpc.ServerStream) error {
	name, _ := grpc.MethodFromServerStream(stream)
	call := sparkCall{method: strings.TrimPrefix(name, connect.Service)}
	call.header, _ = metadata.FromIncomingContext(stream.Context())
	if sum := sha256.Sum256([]byte(strings.Join(call.header.Get(connect.HeaderCredential), ""))); hex.EncodeToString(sum[:]) != s.assignment.Spec.Args[0] {
		return status.Error(codes.Unauthenticated, "not the gateway")
	}
	action := strings.Join(call.header.Get(connect.HeaderControl), "")
	if action == connect.ControlStop || action == connect.ControlMeasure {
		return s.control(stream, action)
	}
	for request := connect.Message(nil); stream.RecvMsg(&request) == nil; {
		s.mu.Lock()
		call.request = request
		s.calls = append(s.calls, call)
		if action == connect.ControlTakeOver {
			s.controls = append(s.controls, action)
		}
		s.mu.Unlock()
	}
	response := connect.Nest(call.request.Text(connect.SessionID), connect.SessionID)
	switch call.method {
	case connect.ExecutePlan, connect.ReattachExecute:
		return s.execute(stream, call.request)
	case connect.AnalyzePlan:
		if strings.Contains(string(call.request), "SELECT") || strings.Contains(string(call.request), "NAMESPACE") {
			const structType, stringType = 21, 11
			column := connect.Nest("name", 1).With(2, connect.Nest("", stringType))
			response = connect.Nest(connect.Nest(column, 1).With(1, column), analyzedSchemaField, connect.Only, structType)
		}
	case connect.Config:
		response = response.With(configPairsField, connect.Nest("from-spark", pairValueField))
	case connect.CloneSession:
		response = response.WithText(connect.ClonedSessionID, cloneID)
	}
	return stream.SendMsg(&response)
}

func (s *fakeSpark) control(stream grpc.ServerStream, action string) error {
	var request, response connect.Message
	if err := stream.RecvMsg(&request); err != nil {
		return err
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	if action == connect.ControlStop {
		pairs := request.At(connect.ConfigOperation, connect.ConfigSet).All(connect.Only)
		s.controls = append(s.controls, pairs[1].Text(pairValueField)+" "+pairs[0].Text(pairValueField))
	}
	for query, figures := range s.figures {
		response = response.With(configPairsField, connect.Nest(query, pairKeyField).WithText(pairValueField, figures))
	}
	return stream.SendMsg(&response)
}

// told counts the controls that equal one.
func (s *fakeSpark) told(control string) int {
	s.mu.Lock()
	defer s.mu.Unlock()
	return len(slices.DeleteFunc(slices.Clone(s.controls), func(other string) bool { return other != control }))
}

const cloneID = "00000000-0000-4000-8000-000000000001"

const batchData, batchRows = "the rows of a result", 7

func (s *fakeSpark) execute(stream grpc.ServerStream, request connect.Message) error {
	sql := request.SQL()
	if s.onStatement != nil {
		s.onStatement()
	}
	if strings.Contains(sql, "'batch'") {
		batch := connect.Nest(batchData, batchDataField).WithNumber(connect.Only, batchRows)
		if err := stream.SendMsg(new(connect.Nest(batch, resultBatchField))); err != nil {
			return err
		}
	}
	switch {
	case strings.Contains(sql, "fail"):
		stream.SetTrailer(metadata.Pairs("spark-detail", "kept"))
		return status.Error(codes.Internal, "[PARSE_SYNTAX_ERROR] 100% wrong: é")
	case strings.Contains(sql, "pause"):
		return nil
	case strings.Contains(sql, "wait"):
		select {
		case <-s.abort:
			return status.Error(codes.Internal, "[OPERATION_CANCELED] The job was cancelled.")
		case <-s.proceed:
		case <-stream.Context().Done():
			return stream.Context().Err()
		}
	}
	response := connect.Nest(sql, resultRelationField, connect.Only, sqlQuery, connect.Only)
	if sql == "" {
		batch, err := os.ReadFile("../connect/testdata/namespace.arrows")
		if err != nil {
			return err
		}
		response = connect.Nest(batch, resultBatchField, batchDataField)
	}
	if err := stream.SendMsg(&response); err != nil {
		return err
	}
	return stream.SendMsg(new(connect.Nest("", connect.ResultComplete)))
}

func (s *fakeSpark) called(method string) []sparkCall {
	s.mu.Lock()
	defer s.mu.Unlock()
	return slices.DeleteFunc(slices.Clone(s.calls), func(c sparkCall) bool { return c.method != method })
}

// statements lists those that contain a text.
func (s *fakeSpark) statements(containing string) (all []string) {
	for _, call := range s.called(connect.ExecutePlan) {
		if sql := call.request.SQL(); sql != "" && strings.Contains(sql, containing) {
			all = append(all, sql)
		}
	}
	return all
}

type rawCodec struct{}

func (rawCodec) Name() string                  { return "proto" }
func (rawCodec) Marshal(v any) ([]byte, error) { return *v.(*connect.Message), nil }
func (rawCodec) Unmarshal(data []byte, v any) error {
	*v.(*connect.Message) = slices.Clone(data)
	return nil
}
