//go:build e2e

package e2e

import (
	"crypto/tls"
	"crypto/x509"
	"encoding/json"
	"flag"
	"fmt"
	"io"
	"net"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"testing"

	"github.com/sparkyard/sparkyard/e2e/stack"
	"github.com/sparkyard/sparkyard/scheduler/dev/devtest"
)

var gatewayRounds = flag.Int("gateway-rounds", 9, "the large results that BenchmarkGateway reads in each way; at most 5 with -short")

// BenchmarkGateway compares PySpark through the leader and through a follower with three baselines: PySpark on the driver's
// own port, which it opens with a credential made from the servers' key, and the same through one and two bare TLS relays.
func BenchmarkGateway(b *testing.B) {
	s := newSQLSite(b, stack.Start(b, stack.Options{Servers: 3, Workers: 1}))
	s.declareGroup(b, "bench")
	s.session(b, "admin", "bench").run(b, "SELECT count(*) FROM range(10)")
	run, leader := s.server(b, "bench"), s.Leader(b)
	credential, err := devtest.ConnectCredential(s.Path("secrets", "key"), run.ID, run.Epoch)
	if err != nil {
		b.Fatal(err)
	}
	rounds := *gatewayRounds
	if testing.Short() {
		rounds = min(rounds, 5)
	}
	certificate, err := tls.LoadX509KeyPair(s.Path("tls", leader+".pem"), s.Path("tls", leader+"-key.pem"))
	if err != nil {
		b.Fatal(err)
	}
	secure := &tls.Config{Certificates: []tls.Certificate{certificate}, NextProtos: []string{"h2"}, RootCAs: x509.NewCertPool()}
	secure.RootCAs.AddCert(certificate.Leaf)
	driver, asGateway := s.driverPort(b, "bench"), "/;sparkyard-code=true;sparkyard-credential="+credential
	relay := tlsRelay(b, secure, func() (net.Conn, error) { return net.Dial("tcp", driver) })
	second := tlsRelay(b, secure, func() (net.Conn, error) { return tls.Dial("tcp", relay, secure) })
	ways := []string{"direct", "relay", "two-relays", "leader", "follower"}
	measure := s.Command("python", filepath.Join(stack.Root(), "e2e/testdata/sql/measure.py"), strconv.Itoa(rounds),
		"sc://"+driver+asGateway, "sc://"+relay+asGateway+";use_ssl=true", "sc://"+second+asGateway+";use_ssl=true",
		s.remote(s.address(b, true), "admin", ";cluster=bench"), s.remote(s.address(b, false), "admin", ";cluster=bench"))
	measure.Stderr = os.Stderr
	before := peakMB(b, s.PID(b, leader))
	output, err := measure.Output()
	var seconds struct{ Small, Large [][]float64 }
	if err != nil || json.Unmarshal(output, &seconds) != nil {
		b.Fatalf("%v: %s", err, output)
	}
	b.ReportMetric(0, "ns/op")
	middle := func(times []float64) float64 { return slices.Sorted(slices.Values(times))[len(times)/2] }
	for i, way := range ways {
		small, large := middle(seconds.Small[i]), middle(seconds.Large[i])
		b.Logf("%s, in seconds: small %.4f, large %.3f", way, seconds.Small[i], seconds.Large[i])
		b.ReportMetric(1000*small, way+"-ms")
		b.ReportMetric(200/large, way+"-MB/s")
		if way == "leader" || way == "follower" {
			b.ReportMetric(small/middle(seconds.Small[1]), way+"-latency/relay")
			b.ReportMetric(middle(seconds.Large[1])/large, way+"-throughput/relay")
		}
	}
	b.ReportMetric(peakMB(b, s.PID(b, leader))-before, "leader-peak-growth-MB")
}

// tlsRelay ends TLS, and copies the bytes of each connection to and from one that it dials. It returns its address.
func tlsRelay(b *testing.B, secure *tls.Config, dial func() (net.Conn, error)) string {
	b.Helper()
	listener, err := tls.Listen("tcp", "127.0.0.1:0", secure)
	if err != nil {
		b.Fatal(err)
	}
	b.Cleanup(func() { _ = listener.Close() })
	pass := func(to, from net.Conn) {
		_, _ = io.Copy(to, from)
		_ = to.Close()
	}
	go func() {
		for near, err := listener.Accept(); err == nil; near, err = listener.Accept() {
			far, err := dial()
			if err != nil {
				_ = near.Close()
				continue
			}
			go pass(far, near)
			go pass(near, far)
		}
	}()
	return listener.Addr().String()
}

// peakMB is the most memory that a process has had resident.
func peakMB(b *testing.B, pid int) float64 {
	b.Helper()
	status, _ := os.ReadFile(fmt.Sprintf("/proc/%d/status", pid))
	_, line, _ := strings.Cut(string(status), "VmHWM:")
	var kB float64
	if _, err := fmt.Sscan(line, &kB); err != nil {
		b.Fatal(err)
	}
	return kB / 1024
}
