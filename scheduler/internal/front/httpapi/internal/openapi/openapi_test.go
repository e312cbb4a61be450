package main

import (
	"bytes"
	"cmp"
	"encoding/json"
	"fmt"
	"io"
	"maps"
	"net/http"
	"net/url"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/sparkyard/sparkyard/fsm/fsmtest"
	"github.com/sparkyard/sparkyard/fsm/model"
	"github.com/sparkyard/sparkyard/plugins/spark"
	"github.com/sparkyard/sparkyard/scheduler/api"
	"github.com/sparkyard/sparkyard/scheduler/internal/front/apitest"
	"github.com/sparkyard/sparkyard/scheduler/internal/node/protocol"
)

func published(t *testing.T) []byte {
	t.Helper()
	content, err := os.ReadFile(file)
	if err != nil {
		t.Fatal(err)
	}
	return content
}

func TestThePublishedFileHasTheServersRoutesAndTypes(t *testing.T) {
	if current, err := describe(); err != nil {
		t.Error(err)
	} else if !bytes.Equal(published(t), current) {
		t.Error("docs/openapi.json is out of date: run `go generate ./scheduler/internal/front/httpapi/...`")
	}
}

func TestTheQueryParametersAreThoseThatTheServerReads(t *testing.T) {
	read, described := map[string]bool{}, map[string]bool{}
	sources, _ := filepath.Glob("../../*.go")
	sources = slices.DeleteFunc(sources, func(name string) bool { return strings.HasSuffix(name, "_test.go") })
	for _, source := range sources {
		code, _ := os.ReadFile(source)
		for _, match := range regexp.MustCompile(`(?:\bq\.\w+|Query\(\)\.Get)\("(\w+)"\)`).FindAllSubmatch(code, -1) {
			read[string(match[1])] = true
		}
	}
	for _, op := range operations {
		for _, p := range op.query {
			described[p.Name] = true
		}
	}
	if !maps.Equal(read, described) {
		t.Errorf("the server reads %v, and operations.go has %v", slices.Sorted(maps.Keys(read)), slices.Sorted(maps.Keys(described)))
	}
}

// schema is the part of JSON Schema that the file uses.
type schema struct {
	Ref                  string `json:"$ref"`
	Type, Format         string
	Examples             []string
	Enum                 []any
	AnyOf                []*schema
	Items                *schema
	Properties           map[string]*schema
	AdditionalProperties *schema
}

type document struct {
	Paths map[string]map[string]struct {
		Security   *[]any
		Parameters []struct {
			Name, In string
			Required bool
			Schema   schema
		}
		Responses map[string]struct {
			Content map[string]struct{ Schema *schema }
		}
	}
	Components struct{ Schemas map[string]*schema }
}

// check also refuses a field that the schema does not name.
func (d document) check(s *schema, value any) error {
	switch {
	case s == nil:
		return fmt.Errorf("nothing describes %.80v", value)
	case s.Ref != "":
		return d.check(d.Components.Schemas[filepath.Base(s.Ref)], value)
	case s.AnyOf != nil && value == nil:
		return nil
	case s.AnyOf != nil:
		return d.check(s.AnyOf[0], value)
	case s.Enum != nil && !slices.Contains(s.Enum, value):
		return fmt.Errorf("%v is not among %v", value, s.Enum)
	}
	goTypes := map[string]any{"string": "", "boolean": true, "integer": 0.0, "number": 0.0, "array": []any{}, "object": object{}}
	if fmt.Sprintf("%T", value) != fmt.Sprintf("%T", goTypes[s.Type]) {
		return fmt.Errorf("%.80v is no %s", value, s.Type)
	}
	items, _ := value.([]any)
	for _, item := range items {
		if err := d.check(s.Items, item); err != nil {
			return err
		}
	}
	fields, _ := value.(object)
	for name, field := range fields {
		if err := d.check(cmp.Or(s.Properties[name], s.AdditionalProperties), field); err != nil {
			return fmt.Errorf("%s: %w", name, err)
		}
	}
	return nil
}

func TestTheServerAnswersAsTheFileSays(t *testing.T) {
	s := apitest.Start(t)
	s.Declare(model.Config{
		Groups: []model.GroupSpec{fsmtest.NewGroup("etl", 0, 2)},
		Pools:  []model.PoolSpec{{Name: "etl", Shapes: []model.PoolShape{{Role: model.RoleDriver, CU: 1, Max: 1}, {Role: model.RoleExecutor, CU: 1, Max: 1}}}},
	})
	run := s.Queue(s.Admin, "spark.sparkyard.group", "etl")
	driver, _ := s.Launch(run, "driver-1")
	// The executors' settings are known only once the driver has reported.
	_, err := protocol.SyncDriver(t.Context(), driver, spark.DriverReport{Driver: model.Driver{URL: "spark://CoarseGrainedScheduler@127.0.0.1:7077", AppID: "app-1"}})
	s.Check(err)
	s.Queue(s.Admin, "spark.sparkyard.group", "etl")
	session, err := s.Admin.OpenSession(t.Context(), api.Target{})
	s.Check(err)
	_, err = s.Admin.Execute(t.Context(), api.Statement{SQL: "SELECT username FROM sys.users", Session: session.ID}, func(api.StatementEvent) error { return nil })
	s.Check(err)
	queries, err := s.Admin.Queries(t.Context(), api.QueryFilter{})
	if s.Check(err); len(queries) != 1 {
		t.Fatalf("the queries are %+v", queries)
	}
	examples := strings.NewReplacer("/sql/sessions/{id}", "/sql/sessions/"+session.ID, "/queries/{id}", "/queries/"+queries[0].ID, "{id}", run, "{segment}", "0")
	var d document
	s.Check(json.Unmarshal(published(t), &d))
	call := func(method, path, token string) (status int, body any) {
		path = placeholder.ReplaceAllString(examples.Replace(path), "etl")
		request, err := http.NewRequest(strings.ToUpper(method), s.HTTP.URL+path, strings.NewReader("{}"))
		s.Check(err)
		request.Header.Set("Authorization", "Bearer "+token)
		response, err := s.HTTP.Client().Do(request)
		s.Check(err)
		defer response.Body.Close()
		content, err := io.ReadAll(response.Body)
		s.Check(err)
		_ = json.Unmarshal(content, &body) // Some answers are files.
		return response.StatusCode, body
	}
	// These need what this server lacks: an upload, or Nomad and Consul.
	unanswered := []string{"/v1/uploads/{sum}", "/v1/doctor"}
	for path, methods := range d.Paths {
		for method, op := range methods {
			if _, own := ownRoutes["GET "+path]; own {
				continue
			}
			status, refusal := call(method, path, "")
			if open := op.Security != nil && len(*op.Security) == 0; !open &&
				(status != http.StatusUnauthorized || d.check(d.Components.Schemas["Error"], refusal) != nil) {
				t.Errorf("%s %s with no token: %d %v", method, path, status, refusal)
			}
			token, answer := s.Admin.Config().Token, op.Responses["200"].Content["application/json"].Schema
			if method != "get" || answer == nil || slices.Contains(unanswered, path) {
				continue
			}
			if strings.HasPrefix(path, "/v1/task/") {
				token = driver.Config().Token
			}
			query := url.Values{}
			for _, p := range op.Parameters {
				if p.In == "query" && p.Required {
					query.Set(p.Name, p.Schema.Examples[0])
				}
			}
			if status, body := call(method, path+"?"+query.Encode(), token); status != http.StatusOK || d.check(answer, body) != nil {
				t.Errorf("GET %s: %d: %v", path, status, d.check(answer, body))
			}
			for _, p := range op.Parameters {
				if p.In == "query" && (p.Schema.Type == "integer" || p.Schema.Format != "") {
					if status, _ := call(method, path+"?"+p.Name+"=many", token); status != http.StatusBadRequest {
						t.Errorf("GET %s does not read %s: %d", path, p.Name, status)
					}
				}
			}
		}
	}
}
