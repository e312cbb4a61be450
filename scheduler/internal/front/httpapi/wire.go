package httpapi

import (
	"bytes"
	"cmp"
	"encoding/json"
	"errors"
	"io"
	"net/http"
	"strconv"
	"time"
	"unicode/utf8"

	"github.com/sparkyard/sparkyard/fsm"
	"github.com/sparkyard/sparkyard/scheduler/api"
	"github.com/sparkyard/sparkyard/scheduler/internal/leader/access"
	"github.com/sparkyard/sparkyard/scheduler/internal/leader/failure"
	"github.com/sparkyard/sparkyard/scheduler/internal/node/protocol"
)

// maxBodyBytes bounds a JSON request that states no lower limit.
const maxBodyBytes = 4 << 20

func readBody(r *http.Request, limit int64) ([]byte, error) {
	tooLarge := func() error {
		return fsm.Refuse(failure.ErrTooLarge, "the request is over the limit of %d KiB", limit>>10)
	}
	if r.ContentLength > limit {
		return nil, tooLarge()
	}
	var body bytes.Buffer
	// The start is read first, since a body of unknown length is usually small. If it is not, it may be as large as the limit.
	_, err := body.ReadFrom(io.LimitReader(r.Body, smallBodyBytes+1))
	if err == nil && body.Len() > smallBodyBytes {
		size := r.ContentLength
		if size < 0 {
			size = limit
		}
		if err := reserve(r.Context(), size); err != nil {
			return nil, err
		}
		body.Grow(int(size))
		_, err = body.ReadFrom(io.LimitReader(r.Body, limit+1-int64(body.Len())))
	}
	switch {
	case err != nil:
		return nil, fsm.Refuse(failure.ErrUnavailable, "the request was cut short: %v", err)
	case int64(body.Len()) > limit:
		return nil, tooLarge()
	}
	return body.Bytes(), nil
}

// readJSON decodes a request. user is nil for a task's. In a user's, a field that would be ignored is refused.
func readJSON[T any](r *http.Request, user *access.Caller) (in T, err error) {
	limit, values := int64(maxBodyBytes), maxValues
	switch any(in).(type) {
	case none:
		return in, nil
	case api.Statement:
		limit = 2 * api.MaxStatementBytes // JSON escapes quotes and line ends.
	case api.Apply:
		if values = maxDeclaredValues; user.Admin {
			values = maxBodyBytes
		}
	}
	body, err := readBody(r, limit)
	if err == nil {
		err = checkValues(body, values)
	}
	if err != nil {
		return in, err
	}
	if !utf8.Valid(body) {
		// The decoder would replace the bytes silently.
		return in, fsm.Refuse(fsm.ErrInvalid, "the request is not UTF-8")
	}
	decoder := json.NewDecoder(bytes.NewReader(body))
	if user != nil {
		decoder.DisallowUnknownFields()
	}
	if err := decoder.Decode(&in); err != nil {
		return in, fsm.Refuse(fsm.ErrInvalid, "the request is not the JSON that this call takes: %v", err)
	}
	switch in := any(in).(type) {
	case api.Submission:
		err = checkProgramSize(len(body), in.Program)
	case protocol.Join:
		err = checkProgramSize(len(body), in.Program)
	}
	return in, err
}

// checkProgramSize does not count a request's configuration files, which have a limit of their own.
func checkProgramSize(request int, program api.Program) error {
	files, err := json.Marshal(program.ConfigFiles)
	if request-len(files) > api.MaxSubmissionBytes {
		return fsm.Refuse(failure.ErrTooLarge, "the request is over the limit of %d KiB", api.MaxSubmissionBytes>>10)
	}
	return err
}

// answer writes a value, unless there is an error to return.
func answer(w http.ResponseWriter, value any, err error) error {
	if err == nil {
		writeJSON(w, http.StatusOK, value)
	}
	return err
}

func writeJSON(w http.ResponseWriter, status int, value any) {
	w.Header().Set("Content-Type", "application/json")
	w.WriteHeader(status)
	_ = json.NewEncoder(w).Encode(value) // Fails only for a client that has gone.
}

var statuses = map[error]int{
	fsm.ErrInvalid:             http.StatusBadRequest,
	failure.ErrUnauthenticated: http.StatusUnauthorized,
	fsm.ErrForbidden:           http.StatusForbidden,
	fsm.ErrNotFound:            http.StatusNotFound,
	fsm.ErrConflict:            http.StatusConflict,
	fsm.ErrGone:                http.StatusGone,
	failure.ErrTooLarge:        http.StatusRequestEntityTooLarge,
	fsm.ErrFull:                http.StatusTooManyRequests,
	failure.ErrUnavailable:     http.StatusServiceUnavailable,
}

// Status is the HTTP status that stands for an error.
func Status(err error) int {
	for reason, status := range statuses {
		if errors.Is(err, reason) {
			return status
		}
	}
	return http.StatusInternalServerError
}

func (s *Server) writeError(w http.ResponseWriter, r *http.Request, err error) {
	status, body := Status(err), api.Error{Message: err.Error()}
	if refusal, ok := errors.AsType[*fsm.Refusal](err); ok {
		body.Object = refusal.Object
	}
	switch status {
	case http.StatusUnauthorized:
		w.Header().Set("WWW-Authenticate", "Bearer")
	case http.StatusTooManyRequests:
		w.Header().Set("Retry-After", "1")
	case http.StatusInternalServerError:
		if r.Context().Err() == nil {
			s.service.Logger.Error("a request failed", "route", r.Pattern, "error", err)
		}
	}
	writeJSON(w, status, body)
}

// query reads a URL's parameters and keeps the first error.
type query struct {
	r   *http.Request
	err error
}

func (q *query) text(name string) string { return q.r.URL.Query().Get(name) }

// texts returns the values of a parameter that may be repeated.
func (q *query) texts(name string) []string { return q.r.URL.Query()[name] }

func (q *query) number(name string) int64 {
	n, err := strconv.ParseUint(cmp.Or(q.text(name), "0"), 10, 62)
	if err != nil && q.err == nil {
		q.err = fsm.Refuse(fsm.ErrInvalid, "%s must be a whole number from 0", name)
	}
	return int64(n)
}

func (q *query) time(name string) time.Time {
	at, err := time.Parse(time.RFC3339, q.text(name))
	if err != nil && q.text(name) != "" && q.err == nil {
		q.err = fsm.Refuse(fsm.ErrInvalid, "%s must be a time with its zone, such as 2030-01-31T06:00:00Z", name)
	}
	return at
}

func (q *query) duration(name string) time.Duration {
	d, err := time.ParseDuration(cmp.Or(q.text(name), "0"))
	if err != nil && q.err == nil {
		q.err = fsm.Refuse(fsm.ErrInvalid, "%s must be a length of time, such as 30s", name)
	}
	return d
}
