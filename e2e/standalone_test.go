//go:build e2e

package e2e

import (
	"fmt"
	"path/filepath"
	"strconv"
	"strings"
	"testing"

	"github.com/sparkyard/sparkyard/e2e/stack"
)

// standalone starts Spark's own Master and a Worker, and returns the master URL once they have met.
func standalone(t testing.TB, s *stack.Stack, cores int) string {
	port := stack.FreePort(t)
	address := "127.0.0.1:" + port
	daemon := func(class, ready string, args ...string) {
		cmd := s.Command(filepath.Join(s.Getenv("SPARK_HOME"), "bin/spark-class"),
			append([]string{"org.apache.spark.deploy." + class, "--host", "127.0.0.1", "--webui-port", "0"}, args...)...)
		cmd.Env = append(cmd.Env, "SPARK_LOCAL_IP=127.0.0.1", "SPARK_MASTER_OPTS=-Dspark.master.rest.enabled=false")
		p := stack.Background(t, cmd)
		stack.Eventually(t, class+" is up", func() error {
			if !strings.Contains(p.Stderr(), ready) {
				return fmt.Errorf("it says %s", p.Stderr())
			}
			return nil
		})
	}
	daemon("master.Master", "New state: ALIVE", "--port", port)
	daemon("worker.Worker", "Successfully registered", "--cores", strconv.Itoa(cores), "--memory", "8g", "--work-dir", t.TempDir(), "spark://"+address)
	return "spark://" + address
}
