//go:build e2e

package e2e

import (
	"fmt"
	"net"
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"testing"

	"github.com/sparkyard/sparkyard/e2e/stack"
	"github.com/sparkyard/sparkyard/scheduler/api"
)

func thriftFile(name string) string { return filepath.Join(stack.Root(), "e2e/testdata/thrift", name) }

// sparkThriftServer starts Spark's own Thrift server, with a catalog of its own. The function returns its address once it is up.
func sparkThriftServer(t testing.TB, s *stack.Stack, options ...string) func(testing.TB) string {
	return thriftServerOfClass(t, s, "org.apache.spark.sql.hive.thriftserver.HiveThriftServer2", nil, options...)
}

// thriftServerOfClass is sparkThriftServer with a main class, and with Hive's settings as NAME=VALUE.
func thriftServerOfClass(t testing.TB, s *stack.Stack, class string, hiveSettings []string, options ...string) func(testing.TB) string {
	port := stack.FreePort(t)
	address := "127.0.0.1:" + port
	options = append(options, "--conf", "spark.ui.enabled=false", "--class", class, "spark-internal")
	for _, setting := range append(hiveSettings, "hive.server2.thrift.bind.host=127.0.0.1", "hive.server2.thrift.port="+port, "hive.server2.thrift.http.port="+port) {
		options = append(options, "--hiveconf", setting)
	}
	cmd := s.Command(filepath.Join(s.Getenv("SPARK_HOME"), "bin/spark-submit"), options...)
	cmd.Dir = t.TempDir()
	p := stack.Background(t, cmd)
	return func(t testing.TB) string {
		stack.Eventually(t, "Spark's Thrift server is up", func() error {
			conn, err := net.Dial("tcp", address)
			if err != nil {
				return fmt.Errorf("%w; it says %s", err, p.Stderr())
			}
			return conn.Close()
		})
		return address
	}
}

// thriftAddress is the binary transport's HOST:PORT on a server that leads, or on one that does not.
func (s *sqlSite) thriftAddress(t testing.TB, leader bool) string {
	t.Helper()
	files, _ := filepath.Glob(s.Path("server-*.hcl"))
	bind := `"` + s.address(t, leader) + `"`
	for _, file := range files {
		text, _ := os.ReadFile(file)
		if match := regexp.MustCompile(`thrift_bind *= "(.*)"`).FindSubmatch(text); match != nil && strings.Contains(string(text), bind) {
			return string(match[1])
		}
	}
	t.Fatalf("found no thrift_bind beside %s in %v", bind, files)
	return ""
}

// servesBITools has real clients use HiveServer2's protocol on bi. PyHive goes through a follower.
func (s *sqlSite) servesBITools(t *testing.T) {
	reference := sparkThriftServer(t, s.Stack, "--master", "local[1]", "--driver-java-options", "-XX:TieredStopAtLevel=1")
	s.declare(t, `user "tina" {
		default_clusters = ["bi"]
		grant {
			group      = "bi"
			privileges = ["usage"]
		}
	}`)
	token, err := s.API.CreateToken(t.Context(), api.TokenRequest{User: "tina"})
	if err != nil {
		t.Fatal(err)
	}
	pyHive := func(t *testing.T, script string, env ...string) {
		cmd := s.Command(filepath.Join(stack.Root(), ".tools/pyhive/bin/python"), "-B", thriftFile(script))
		cmd.Env = append(cmd.Env, "PYTHONPATH=", api.EnvToken+"="+token.Secret, "SSL_CERT_FILE="+s.Getenv(api.EnvCACert),
			"BINARY_ADDR="+s.thriftAddress(t, false), "HTTP_ADDR="+s.address(t, false))
		cmd.Env = append(cmd.Env, env...)
		stack.Background(t, cmd).Wait(t).OK(t)
	}
	t.Run("Beeline", s.runsBeeline)
	t.Run("ConnectDriver", func(t *testing.T) { s.runsConnectDriver(t, "ana", "bi") })
	t.Run("PyHive", func(t *testing.T) { pyHive(t, "tools.py") })
	t.Run("AnswersEqualSparks", func(t *testing.T) { pyHive(t, "same_answers.py", "REFERENCE_ADDR="+reference(t)) })
}

// runsBeeline gives beeline the two URLs that dev exports, as they are.
func (s *sqlSite) runsBeeline(t *testing.T) {
	script := filepath.Join(t.TempDir(), "script.sql")
	if err := os.WriteFile(script, []byte(`USE CLUSTER bi;
CREATE TEMPORARY VIEW by_beeline AS SELECT ${hivevar:n} AS n, 1.50 AS d, TIMESTAMP'2024-01-02 03:04:05.6' AS t, map('k', array(1)) AS m, NULL AS z;
SELECT * FROM by_beeline;
!columns by_beeline
SELECT * FROM nowhere;
`), 0o600); err != nil {
		t.Fatal(err)
	}
	for _, variable := range []string{"SPARKYARD_JDBC", "SPARKYARD_JDBC_HTTP"} {
		cmd := s.Command("beeline", "-u", s.Getenv(variable), "--hivevar", "n=42", "--outputformat=tsv2", "-f", script)
		cmd.Env = append(cmd.Env, "SPARK_BEELINE_OPTS=-XX:TieredStopAtLevel=1 -Duser.home="+t.TempDir())
		result := stack.Background(t, cmd).Wait(t)
		for _, want := range []string{
			"Connected to: Spark SQL (version 4.1.2)", "42\t1.50\t2024-01-02 03:04:05.6\t{\"k\":[1]}\tNULL",
			"by_beeline\td\t3\tDECIMAL(3,2)", "[TABLE_OR_VIEW_NOT_FOUND]", "state=42P01",
		} {
			if !strings.Contains(result.Stdout+result.Stderr, want) {
				t.Errorf("with %s, beeline did not print %q: %s", variable, want, result)
			}
		}
	}
}
