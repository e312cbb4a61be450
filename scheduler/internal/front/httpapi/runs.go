package httpapi

import (
	"net/http"

	"github.com/sparkyard/sparkyard/fsm/model"
	"github.com/sparkyard/sparkyard/scheduler/api"
	"github.com/sparkyard/sparkyard/scheduler/internal/leader/access"
)

func (s *Server) runRoutes() {
	userRoute(s, "POST /v1/runs", func(r *http.Request, caller access.Caller, in api.Submission) (api.Submitted, error) {
		return s.term().Runs.Submit(r.Context(), caller, in)
	})
	userRoute(s, "POST /v1/runs/preview", func(r *http.Request, caller access.Caller, in api.Submission) (api.Preview, error) {
		return s.term().Runs.Preview(r.Context(), caller, in)
	})
	userRoute(s, "GET /v1/runs", s.listRuns)
	userRoute(s, "GET /v1/runs/{id}", s.showRun)
	userRoute(s, "GET /v1/runs/{id}/logs", s.readLog)
	userRoute(s, "GET /v1/runs/{id}/log-tasks", func(r *http.Request, caller access.Caller, _ none) ([]string, error) {
		return s.term().Files.LogTasks(r.Context(), caller, r.PathValue("id"))
	})
	userRoute(s, "GET /v1/runs/{id}/explain", func(r *http.Request, caller access.Caller, _ none) (api.Explanation, error) {
		return s.term().Runs.Explain(r.Context(), caller, r.PathValue("id"))
	})
	userRoute(s, "GET /v1/runs/{id}/advice", func(r *http.Request, caller access.Caller, _ none) (api.Advice, error) {
		return s.term().Runs.Advise(caller, r.PathValue("id"))
	})
	userRoute(s, "POST /v1/runs/{id}/cancel", func(r *http.Request, caller access.Caller, _ none) (api.Run, error) {
		return s.term().Runs.Cancel(r.Context(), caller, r.PathValue("id"))
	})
	userRoute(s, "POST /v1/runs/{id}/lease", func(r *http.Request, caller access.Caller, _ none) (api.Lease, error) {
		return s.term().Runs.RenewLease(caller, r.PathValue("id"))
	})
	userRoute(s, "GET /v1/uploads/{sum}", s.upload)
	userRoute(s, "PUT /v1/uploads/{sum}", s.upload)
}

func (s *Server) listRuns(r *http.Request, caller access.Caller, _ none) (api.RunPage, error) {
	q := query{r: r}
	filter := api.RunFilter{
		State: model.RunState(q.text("state")), Group: q.text("group"), Owner: q.text("owner"), Name: q.text("name"),
		Limit: int(q.number("limit")), Before: q.text("before"), Held: q.text("held") == "true",
		Labels: q.texts("label"), Since: q.time("since"),
	}
	if q.err != nil {
		return api.RunPage{}, q.err
	}
	return s.term().Runs.List(caller, filter)
}

func (s *Server) showRun(r *http.Request, caller access.Caller, _ none) (api.Run, error) {
	q := query{r: r}
	wait := q.duration("wait")
	if q.err != nil {
		return api.Run{}, q.err
	}
	return s.term().Runs.Get(r.Context(), caller, r.PathValue("id"), model.RunState(q.text("while")), wait)
}

func (s *Server) readLog(r *http.Request, caller access.Caller, _ none) (api.LogChunk, error) {
	q := query{r: r}
	piece := api.LogQuery{Task: q.text("task"), Stream: api.Stream(q.text("stream")), Offset: q.number("offset"), Wait: q.duration("wait")}
	if q.text("tail") != "" {
		piece.Tail = new(int(q.number("tail")))
	}
	if q.err != nil {
		return api.LogChunk{}, q.err
	}
	return s.term().Files.ReadLog(r.Context(), caller, r.PathValue("id"), piece)
}

func (s *Server) upload(r *http.Request, caller access.Caller, _ none) (api.Upload, error) {
	q := query{r: r}
	size := max(q.number("bytes"), r.ContentLength)
	switch {
	case q.err != nil:
		return api.Upload{}, q.err
	case r.Method == http.MethodPut:
		return s.term().Files.PutUpload(r.Context(), caller, r.PathValue("sum"), size, r.Body)
	}
	return s.term().Files.FindUpload(r.Context(), caller, r.PathValue("sum"), size)
}
