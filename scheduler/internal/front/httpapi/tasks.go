package httpapi

import (
	"io"
	"net/http"
	"strconv"

	"github.com/sparkyard/sparkyard/fsm"
	"github.com/sparkyard/sparkyard/plugins/spark"
	"github.com/sparkyard/sparkyard/scheduler/api"
	"github.com/sparkyard/sparkyard/scheduler/internal/node/protocol"
)

// taskRoutes are those of launchers and drivers.
func (s *Server) taskRoutes() {
	openRoute(s, "POST /v1/task/claim", func(r *http.Request, in protocol.Claim) (protocol.Claimed, error) {
		return s.term().Tasks.Claim(r.Context(), in)
	})
	openRoute(s, "POST /v1/task/join", func(r *http.Request, in protocol.Join) (protocol.Claimed, error) {
		return s.term().Tasks.Join(r.Context(), in)
	})
	openRoute(s, "GET /v1/task/assignment", func(r *http.Request, _ none) (protocol.Assignment, error) {
		return s.term().Tasks.Assignment(r.Context(), bearer(r))
	})
	openRoute(s, "GET /v1/task/executor-settings", func(r *http.Request, _ none) (protocol.ExecutorSettings, error) {
		return s.term().Tasks.ExecutorSettings(r.Context(), bearer(r))
	})
	openRoute(s, "POST /v1/task/heartbeat", func(r *http.Request, in protocol.Heartbeat) (protocol.TaskStatus, error) {
		return s.term().Tasks.Heartbeat(r.Context(), bearer(r), in)
	})
	openRoute(s, "POST /v1/task/exit", func(r *http.Request, in protocol.Ending) (none, error) {
		return none{}, s.term().Tasks.Exit(r.Context(), bearer(r), in)
	})
	openRoute(s, "PUT /v1/task/logs/{stream}/{segment}", s.putLog)
	s.handle("GET /v1/task/uploads/{id}", s.download)
	openRoute(s, "POST /v1/driver/sync", func(r *http.Request, in spark.DriverReport) (spark.DriverOrders, error) {
		return s.term().Tasks.Sync(r.Context(), bearer(r), in)
	})
}

func (s *Server) putLog(r *http.Request, _ none) (none, error) {
	segment, err := strconv.ParseInt(r.PathValue("segment"), 10, 64)
	if err != nil {
		return none{}, fsm.Refuse(fsm.ErrInvalid, "a segment is named by its number")
	}
	data, err := readBody(r, api.LogSegmentBytes)
	if err != nil {
		return none{}, err
	}
	return none{}, s.term().Files.PutLog(r.Context(), bearer(r), api.Stream(r.PathValue("stream")), segment, data, r.URL.Query().Has("ended"))
}

func (s *Server) download(w http.ResponseWriter, r *http.Request) error {
	content, err := s.term().Files.TaskUpload(r.Context(), bearer(r), r.PathValue("id"))
	if err != nil {
		return err
	}
	defer content.Close()
	w.Header().Set("Content-Type", "application/octet-stream")
	w.Header().Set("Content-Length", strconv.FormatInt(content.Size(), 10))
	_, _ = io.Copy(w, content) // The stated length tells the client of a copy that is cut short.
	return nil
}
