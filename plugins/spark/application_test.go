//go:build e2e

package spark_test

import (
	"bufio"
	"context"
	"encoding/json"
	"fmt"
	"net"
	"os"
	"os/exec"
	"path/filepath"
	"strconv"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/sparkyard/sparkyard/plugins/spark"
	"github.com/sparkyard/sparkyard/plugins/spark/internal/jarbuild"
)

// waitLimit bounds each wait. JVMs start slowly on a loaded machine.
const waitLimit = 3 * time.Minute

// quickJVM spends less on compiling than these short-lived JVMs would win back.
const quickJVM = "-XX:TieredStopAtLevel=1 -XX:+UseSerialGC"

// installation is one version of Spark, with a folder for a test's files.
type installation struct {
	version, env, home, dir string
}

// onEachSpark tests the versions beside each other and other tests, since each mostly waits for one JVM.
func onEachSpark(t *testing.T, test func(*testing.T, installation)) {
	t.Parallel()
	for _, tool := range []struct{ name, version string }{{"spark3", "3.5.5"}, {"spark4", "4.1.2"}} {
		t.Run(tool.version, func(t *testing.T) {
			t.Parallel()
			env, err := filepath.Abs(filepath.Join("../../.tools", tool.name))
			check(t, err)
			home, err := jarbuild.SparkHome(env)
			check(t, err)
			test(t, installation{version: tool.version, env: env, home: home, dir: t.TempDir()})
		})
	}
}

// command makes a process group that ends with ctx and writes to the log of the given name.
func (in installation) command(ctx context.Context, log, program string, args ...string) (*exec.Cmd, error) {
	output, err := os.Create(filepath.Join(in.dir, log+".log"))
	if err != nil {
		return nil, err
	}
	context.AfterFunc(ctx, func() { output.Close() })
	cmd := exec.CommandContext(ctx, program, args...)
	cmd.Dir, cmd.Stdout, cmd.Stderr = in.dir, output, output
	cmd.Env = []string{
		"PATH=" + filepath.Join(in.env, "bin") + ":/usr/bin:/bin", "JAVA_HOME=" + filepath.Join(in.env, "lib/jvm"),
		"SPARK_HOME=" + in.home, "SPARK_LOCAL_IP=127.0.0.1", "SPARK_LOCAL_HOSTNAME=127.0.0.1", "SPARK_LOCAL_DIRS=" + in.dir,
	}
	cmd.SysProcAttr = &syscall.SysProcAttr{Setpgid: true}
	cmd.Cancel = func() error { return syscall.Kill(-cmd.Process.Pid, syscall.SIGKILL) }
	return cmd, nil
}

// application is testdata/puppet.py under stock spark-submit.
type application struct {
	t       *testing.T
	in      installation
	conn    net.Conn
	answers *bufio.Reader
	exited  chan struct{}
}

func submit(t *testing.T, in installation, env []string, options ...string) *application {
	jar := filepath.Join(in.dir, spark.JarName)
	check(t, os.WriteFile(jar, spark.Jar, 0o600))
	script, err := filepath.Abs("testdata/puppet.py")
	check(t, err)
	listener, err := net.ListenTCP("tcp", &net.TCPAddr{IP: net.IPv4(127, 0, 0, 1)})
	check(t, err)
	defer listener.Close()

	options = append(options, "--driver-class-path", jar, "--driver-java-options", quickJVM, "--conf", "spark.ui.enabled=false",
		script, strconv.Itoa(int(listener.Addr().(*net.TCPAddr).AddrPort().Port())))
	cmd, err := in.command(t.Context(), "driver", filepath.Join(in.home, "bin/spark-submit"), options...)
	check(t, err)
	cmd.Env = append(cmd.Env, env...)
	check(t, cmd.Start())
	app := &application{t: t, in: in, exited: make(chan struct{})}
	go func() {
		_ = cmd.Wait() // The tests read the exit code from the driver's last report.
		close(app.exited)
	}()
	t.Cleanup(func() {
		<-app.exited
		if t.Failed() {
			t.Log(app.output())
		}
	})
	check(t, listener.SetDeadline(time.Now().Add(waitLimit)))
	app.conn, err = listener.Accept()
	check(t, err)
	t.Cleanup(func() { app.conn.Close() })
	app.answers = bufio.NewReader(app.conn)
	return app
}

// send starts a Python expression. Its outcome is read with receive or failsWith.
func (a *application) send(expression string) *application {
	a.t.Helper()
	check(a.t, a.conn.SetDeadline(time.Now().Add(waitLimit)))
	_, err := fmt.Fprintln(a.conn, expression)
	check(a.t, err)
	return a
}

func (a *application) outcome() (value, failure string) {
	a.t.Helper()
	line, err := a.answers.ReadBytes('\n')
	check(a.t, err)
	var answer map[string]string
	check(a.t, json.Unmarshal(line, &answer))
	return answer["value"], answer["error"]
}

func (a *application) receive() string {
	a.t.Helper()
	value, failure := a.outcome()
	if failure != "" {
		a.t.Fatal(failure)
	}
	return value
}

func (a *application) failsWith(want string) {
	a.t.Helper()
	if value, failure := a.outcome(); !strings.Contains(failure, want) {
		a.t.Fatalf("got the value %q and the error %q, want an error with %q", value, failure, want)
	}
}

func (a *application) eval(expression string) string {
	a.t.Helper()
	return a.send(expression).receive()
}

func (a *application) expect(expression, want string) {
	a.t.Helper()
	if got := a.eval(expression); got != want {
		a.t.Fatalf("%s = %s, want %s", expression, got, want)
	}
}

func (a *application) output() string {
	text, err := os.ReadFile(filepath.Join(a.in.dir, "driver.log"))
	check(a.t, err)
	return string(text)
}

func (a *application) awaitOutput(want string) {
	a.t.Helper()
	eventually(a.t, "the driver to print "+want, func() bool { return strings.Contains(a.output(), want) })
}

func eventually(t *testing.T, what string, holds func() bool) {
	t.Helper()
	poll, timeout := time.Tick(50*time.Millisecond), time.After(waitLimit)
	for !holds() {
		select {
		case <-poll:
		case <-timeout:
			t.Fatalf("timed out waiting for %s", what)
		}
	}
}

func check(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}
