//go:build e2e

package e2e

import (
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"testing"

	"github.com/sparkyard/sparkyard/e2e/stack"
	"github.com/sparkyard/sparkyard/fsm/model"
	"github.com/sparkyard/sparkyard/scheduler/api"
)

// BenchmarkOwnServer measures the time to the first answer for a user who has no server yet: from a warm
// pool, and from a cold start of Spark's own Connect server on a standalone cluster. Each has one executor of 2 cores.
func BenchmarkOwnServer(b *testing.B) {
	s := newSQLSite(b, stack.Start(b, stack.Options{}))
	s.declare(b, poolOf("fast", 2, 1, 1)+notebooksGroup(`parameters = { "spark.sparkyard.pool" = "fast" }`))
	s.CLI(b, "pool", "start", "fast").OK(b)
	master := standalone(b, s.Stack, 2)
	firstAnswer := func(args ...string) float64 {
		awaitPool(b, s.Stack, "fast", "is warm", func(p api.Pool) bool { return p.Warm == 2 })
		awaitRest(b, s.Stack)
		cmd := s.Command("python", append([]string{filepath.Join(stack.Root(), "e2e/testdata/sql/first_answer.py")}, args...)...)
		cmd.Dir = b.TempDir()
		seconds, err := strconv.ParseFloat(strings.TrimSpace(stack.Background(b, cmd).Wait(b).OK(b)), 64)
		if err != nil {
			b.Fatal(err)
		}
		return seconds
	}
	var cold, warm []float64
	for range *startRounds {
		port := stack.FreePort(b)
		address := "127.0.0.1:" + port
		cold = append(cold, firstAnswer("sc://"+address, filepath.Join(s.Getenv("SPARK_HOME"), "bin/spark-submit"),
			"--master", master, "--driver-memory", "3g", "--executor-memory", "6g", "--conf", "spark.driver.host=127.0.0.1",
			"--conf", "spark.connect.grpc.binding.address=127.0.0.1", "--conf", "spark.connect.grpc.binding.port="+port,
			"--class", "org.apache.spark.sql.connect.service.SparkConnectServer", "spark-internal"))
		warm = append(warm, firstAnswer(s.remote(s.address(b, true), model.AdminUser, ";cluster=notebooks")))
		if status := s.CLI(b, "run", "status", s.group(b, "notebooks").Server).OK(b); !strings.Contains(status, "warm: the driver took a warm slot") {
			b.Fatalf("the server did not start warm:\n%s", status)
		}
		s.CLI(b, "group", "suspend", "notebooks").OK(b)
	}
	b.Logf("cold: %.2f, warm: %.2f", cold, warm)
	median := func(seconds []float64) float64 { return slices.Sorted(slices.Values(seconds))[len(seconds)/2] }
	b.ReportMetric(0, "ns/op")
	b.ReportMetric(median(cold), "spark-cold-s")
	b.ReportMetric(median(warm), "warm-s")
	b.ReportMetric(median(cold)/median(warm), "speedup")
}
