//go:build e2e

package e2e

import (
	"flag"
	"fmt"
	"os"
	"path/filepath"
	"strconv"
	"strings"
	"testing"

	"github.com/sparkyard/sparkyard/e2e/stack"
)

var thriftRows = flag.Int("thrift-rows", 1_000_000, "the rows of BenchmarkThrift's large result; it reads half with -short, and a twentieth over HTTP")

// BenchmarkThrift puts a small query and a large result through beeline's driver: to Spark's own Thrift server on
// a standalone cluster, and to Sparkyard, by each transport. Each server has one executor of one core.
func BenchmarkThrift(b *testing.B) {
	s := newSQLSite(b, stack.Start(b, stack.Options{Servers: 1, Workers: 1}))
	dir, jars := b.TempDir(), filepath.Join(s.Getenv("SPARK_HOME"), "jars/*")
	jdk := func(program string, args ...string) string {
		cmd := s.Command(filepath.Join(s.Getenv("JAVA_HOME"), "bin", program), args...)
		cmd.Stderr = os.Stderr
		output, err := cmd.Output()
		if err != nil {
			b.Fatalf("%s: %v: %s", program, err, output)
		}
		return string(output)
	}
	keys := filepath.Join(dir, "keys.p12")
	jdk("keytool", "-genkeypair", "-keyalg", "EC", "-dname", "CN=127.0.0.1", "-ext", "SAN=ip:127.0.0.1", "-keystore", keys, "-storepass", "changeit")
	jdk("javac", "-proc:none", "-cp", jars, "-d", dir, thriftFile("LoopbackThriftServer.java"))
	master := standalone(b, s.Stack, 3)
	reference := func(hiveSettings ...string) func(testing.TB) string {
		return thriftServerOfClass(b, s.Stack, "LoopbackThriftServer", hiveSettings, "--master", master, "--total-executor-cores", "1",
			"--driver-memory", "2g", "--executor-memory", "2g", "--driver-class-path", dir, "--driver-java-options", "-Djava.net.preferIPv4Stack=true")
	}
	plain, overHTTP := reference(), reference("hive.server2.transport.mode=http")
	secure := reference("hive.server2.use.SSL=true", "hive.server2.keystore.path="+keys, "hive.server2.keystore.password=changeit")
	s.declareGroup(b, "bench")
	s.session(b, "admin", "bench").run(b, "SELECT count(*) FROM range(10)")

	rounds, rows := "3", *thriftRows
	if testing.Short() {
		rounds, rows = "1", rows/2
	}
	const cluster = "?sparkyard.cluster=bench"
	ways := []struct {
		name, url string
		rows      int
	}{
		{"spark", "jdbc:hive2://" + plain(b), rows},
		{"spark-tls", "jdbc:hive2://" + secure(b) + "/;ssl=true;trustStorePassword=changeit;sslTrustStore=" + keys, rows},
		{"binary", s.Getenv("SPARKYARD_JDBC") + cluster, rows},
		{"spark-http", "jdbc:hive2://" + overHTTP(b) + "/;transportMode=http;httpPath=cliservice", rows / 20},
		{"http", s.Getenv("SPARKYARD_JDBC_HTTP") + cluster, rows / 20},
	}
	args := []string{"-cp", jars, thriftFile("Measure.java"), rounds}
	for _, way := range ways {
		args = append(args, way.url, strconv.Itoa(way.rows))
	}
	leader := s.PID(b, s.Leader(b))
	before := peakMB(b, leader)
	lines := strings.Split(jdk("java", args...), "\n")
	latency, throughput := map[string]float64{}, map[string]float64{}
	b.ReportMetric(0, "ns/op")
	for i, way := range ways {
		var small, large float64
		if _, err := fmt.Sscan(lines[i], &small, &large); err != nil {
			b.Fatalf("%v: %q", err, lines)
		}
		b.Logf("%s, in seconds: %s", way.name, lines[i])
		latency[way.name], throughput[way.name] = small, float64(way.rows)/large
		b.ReportMetric(1000*small, way.name+"-ms")
		b.ReportMetric(throughput[way.name], way.name+"-rows/s")
	}
	for baseline, ours := range map[string]string{"spark": "binary", "spark-tls": "binary", "spark-http": "http"} {
		b.ReportMetric(latency[ours]/latency[baseline], "latency/"+baseline)
		b.ReportMetric(throughput[ours]/throughput[baseline], "throughput/"+baseline)
	}
	b.ReportMetric(peakMB(b, leader)-before, "leader-peak-growth-MB")
}
