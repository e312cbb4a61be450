package jobspecs

import (
	"strings"
	"testing"
)

func TestTheServersJobOpensAThriftPortOnlyIfGiven(t *testing.T) {
	for port, want := range map[uint16]bool{0: false, 10000: true} {
		job := DefaultServer()
		job.ThriftPort = port
		printed := strings.Join(strings.Fields(string(must(job.HCL()))), " ")
		for _, part := range []string{`port "thrift" { static = 10000 }`, `thrift_bind = {{ env "NOMAD_ADDR_thrift" | toJSON }}`} {
			if strings.Contains(printed, part) != want {
				t.Errorf("with port %d, want %s to be there: %v\n%s", port, part, want, printed)
			}
		}
	}
}

func TestABadDeploymentIsRefused(t *testing.T) {
	for words, edit := range map[string]func(*Server){
		"must be 1, 3 or 5":      func(s *Server) { s.Count = 2 },
		"--port":                 func(s *Server) { s.Port = 70000 },
		"--thrift-port":          func(s *Server) { s.ThriftPort = 4747 },
		"neither an s3:// URL":   func(s *Server) { s.BlobStore = "blobs" },
		"with no braces":         func(s *Server) { s.BlobStore = `/mnt/{{ env "x" }}` },
		"holds a secret":         func(s *Server) { s.BlobStore = "s3://id:hunter2@bucket" },
		"with Spark's tasks":     func(s *Server) { s.Namespace = s.TaskNamespace },
		"--prefix":               func(s *Server) { s.Prefix = `a"b` },
		"not an absolute path":   func(s *Server) { s.Binary = "sparkyard" },
		"form https://HOST:PORT": func(s *Server) { s.Consul = "https://me:hunter2@consul" },
	} {
		job := DefaultServer()
		edit(job)
		if _, err := job.HCL(); err == nil || !strings.Contains(err.Error(), words) || strings.Contains(err.Error(), "hunter2") {
			t.Errorf("want %q, got %v", words, err)
		}
	}
}
