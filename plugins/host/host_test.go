package host

import (
	"context"
	"crypto/sha256"
	"errors"
	"fmt"
	"io"
	"log/slog"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"syscall"
	"testing"
	"time"

	"google.golang.org/grpc"
)

const waitLimit = 2 * time.Minute

// bare is a kind of plugin with no calls of its own.
var bare = Kind[*grpc.ClientConn]{
	Name:    "bare",
	Clients: map[int]func(*grpc.ClientConn) *grpc.ClientConn{1: func(conn *grpc.ClientConn) *grpc.ClientConn { return conn }},
}

// TestMain lets the test binary stand in for a plugin, and for a server that runs one.
func TestMain(m *testing.M) {
	switch os.Getenv("ACT_AS") {
	case "plugin":
		bare.Serve(1, func(*grpc.Server) {})
	case "newer plugin":
		bare.Serve(2, func(*grpc.Server) {})
	case "server":
		folder, err := Open(bare, Options{Dir: os.Args[1]})
		if err == nil {
			err = folder.Start(context.Background(), "p")
		}
		fmt.Println(err)
		_, _ = io.Copy(io.Discard, os.Stdin)
	default:
		m.Run()
	}
}

func check(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func failsWith(t *testing.T, err error, words string) {
	t.Helper()
	if err == nil || !strings.Contains(err.Error(), words) {
		t.Errorf("got %v, want %q", err, words)
	}
}

// serve is the end of a script that is a working plugin.
const serve = `ACT_AS=plugin exec "$0.d/binary"`

// install writes a script as the plugin "p". It returns the folder, and the
// one that the script knows as "$0.d".
func install(t *testing.T, script string) (dir, own string) {
	t.Helper()
	dir = t.TempDir()
	own = filepath.Join(dir, "sparkyard-bare-p.d")
	self, err := os.Executable()
	check(t, errors.Join(err, os.Mkdir(own, 0o700), os.Symlink(self, filepath.Join(own, "binary"))))
	check(t, os.WriteFile(filepath.Join(dir, "sparkyard-bare-p"), []byte("#!/bin/sh\n"+script+"\n"), 0o700))
	return dir, own
}

func opened(t *testing.T, options Options) *Folder[*grpc.ClientConn] {
	t.Helper()
	folder, err := Open(bare, options)
	check(t, err)
	t.Cleanup(folder.Close)
	return folder
}

func TestChecksums(t *testing.T) {
	dir, own := install(t, `touch "$0.d/ran"; `+serve)
	script, err := os.ReadFile(filepath.Join(dir, "sparkyard-bare-p"))
	check(t, err)
	right, wrong := fmt.Sprintf("%X\n", sha256.Sum256(script)), strings.Repeat("0", 64)
	start := func(name, sum string) error {
		return opened(t, Options{Dir: dir, Checksums: map[string]string{name: sum}}).Start(t.Context(), "p")
	}
	failsWith(t, start("p", wrong), "is not the configured checksum")
	failsWith(t, start("misspelt", right), `has checksums, but none for "p"`)
	if _, err := os.Stat(filepath.Join(own, "ran")); err == nil {
		t.Error("a refused plugin ran")
	}
	check(t, start("p", right))
	check(t, start("sparkyard-bare-p", right))

	_, err = Open(bare, Options{Checksums: map[string]string{"p": "abc123"}})
	failsWith(t, err, "not a SHA-256 of 64 hex digits")
}

func TestAPluginGetsNoneOfTheServersEnvironment(t *testing.T) {
	t.Setenv("NOMAD_TOKEN", "from the server")
	t.Setenv("PATH", os.Getenv("PATH")+":/from the server")
	dir, own := install(t, `env >"$0.d/env"; `+serve)
	check(t, opened(t, Options{Dir: dir}).Start(t.Context(), "p"))
	env, err := os.ReadFile(filepath.Join(own, "env"))
	check(t, err)
	if !strings.Contains(string(env), "SPARKYARD_PLUGIN=bare") || strings.Contains(string(env), "from the server") {
		t.Errorf("the plugin's environment:\n%s", env)
	}
}

func TestALongTMPDIRStillLeavesRoomForTheSocket(t *testing.T) {
	dir, _ := install(t, serve)
	long := filepath.Join(t.TempDir(), strings.Repeat("x", 120))
	check(t, os.Mkdir(long, 0o700))
	t.Setenv("TMPDIR", long)
	check(t, opened(t, Options{Dir: dir}).Start(t.Context(), "p"))
}

func TestWhatCannotStartSaysWhy(t *testing.T) {
	dir, _ := install(t, `ACT_AS="newer plugin" exec "$0.d/binary"`)
	check(t, os.WriteFile(filepath.Join(dir, "sparkyard-bare-text"), nil, 0o600))
	folder := opened(t, Options{Dir: dir})
	for name, words := range map[string]string{
		"p": "API version", "text": "permission denied", "absent": "there is no file", "p.d/binary": "cannot be a plugin's name",
	} {
		failsWith(t, folder.Start(t.Context(), name), words)
	}
	silent, _ := install(t, "sleep 600")
	// The shorter time is up before the script has even started.
	for _, limit := range []time.Duration{time.Nanosecond, 50 * time.Millisecond} {
		failsWith(t, opened(t, Options{Dir: silent, StartTimeout: limit}).Start(t.Context(), "p"), "no handshake within "+limit.String())
	}
	failsWith(t, opened(t, Options{}).Start(t.Context(), "p"), "names no plugin folder")
	_, err := Open(bare, Options{Dir: filepath.Join(dir, "absent")})
	failsWith(t, err, "plugin folder: ")
}

func TestACallerThatGivesUpIsNotThePluginsFault(t *testing.T) {
	dir, _ := install(t, serve)
	folder := opened(t, Options{Dir: dir})
	check(t, folder.Start(t.Context(), "p"))
	ctx, cancel := context.WithCancel(t.Context())
	defer cancel()
	failsWith(t, folder.Call(ctx, "p", func(ctx context.Context, _ *grpc.ClientConn) error { cancel(); return ctx.Err() }), "canceled")
	if got := folder.Status("p"); got.State != Ready || got.LastError != "" {
		t.Errorf("got %+v", got)
	}
}

// lines is a log that hands over each record.
type lines chan string

func (l lines) Write(p []byte) (int, error) {
	l <- string(p)
	return len(p), nil
}

func TestTheWaitBeforeARestartDoubles(t *testing.T) {
	dir, _ := install(t, "echo out of ideas >&2; exit 1")
	log := make(lines, 100)
	folder := opened(t, Options{Dir: dir, Logger: slog.New(slog.NewTextHandler(log, nil)), MinBackoff: time.Millisecond, MaxBackoff: 6 * time.Millisecond})
	// The call is what has the plugin tried once more after the longest wait.
	failsWith(t, folder.Start(t.Context(), "p"), "cannot start")
	var waits []string
	var logged string
	for len(waits) < 5 {
		select {
		case line := <-log:
			logged += line
			if _, wait, ok := strings.Cut(line, "restart_in="); ok {
				waits = append(waits, strings.TrimSpace(wait))
			}
		case <-time.After(waitLimit):
			t.Fatalf("the restarts stopped:\n%s", logged)
		}
	}
	if !slices.Equal(waits, []string{"1ms", "2ms", "4ms", "6ms", "6ms"}) || !strings.Contains(logged, "out of ideas") {
		t.Errorf("the log:\n%s", logged)
	}
}

// family installs a plugin with a child that ignores signals. Both hold a pipe
// open, which the function returned reads to its end.
func family(t *testing.T) (dir, own string, awaitExit func()) {
	dir, own = install(t, `exec 9>"$0.d/pipe"; echo $$ >"$0.d/pid"; (trap '' HUP TERM; exec sleep 600) & `+serve)
	pipe := filepath.Join(own, "pipe")
	check(t, syscall.Mkfifo(pipe, 0o600))
	ended := make(chan error, 1)
	go func() {
		_, err := os.ReadFile(pipe)
		ended <- err
	}()
	return dir, own, func() {
		select {
		case err := <-ended:
			check(t, err)
		case <-time.After(waitLimit):
			t.Fatal("the plugin or its child lives on")
		}
	}
}

func freeze(t *testing.T, own string) {
	text, err := os.ReadFile(filepath.Join(own, "pid"))
	check(t, err)
	pid, err := strconv.Atoi(strings.TrimSpace(string(text)))
	check(t, err)
	check(t, syscall.Kill(pid, syscall.SIGSTOP))
}

func TestCloseEndsAFrozenPluginAndItsChildren(t *testing.T) {
	dir, own, awaitExit := family(t)
	folder := opened(t, Options{Dir: dir})
	check(t, folder.Start(t.Context(), "p"))
	freeze(t, own)
	folder.Close()
	awaitExit()
	failsWith(t, folder.Start(t.Context(), "p"), "shut down")
}

func TestNoPluginOutlivesAKilledServer(t *testing.T) {
	for _, frozen := range []bool{false, true} {
		dir, own, awaitExit := family(t)
		// A killed server leaves its temporary files. The path is short, as it holds a socket.
		temp, err := os.MkdirTemp("", "")
		check(t, err)
		t.Cleanup(func() { _ = os.RemoveAll(temp) })
		server := exec.CommandContext(t.Context(), filepath.Join(own, "binary"), dir)
		server.Env = []string{"ACT_AS=server", "TMPDIR=" + temp}
		_, err = server.StdinPipe()
		check(t, err)
		output, err := server.StdoutPipe()
		check(t, errors.Join(err, server.Start()))
		var started string
		if _, err := fmt.Fscan(output, &started); started != "<nil>" {
			t.Fatalf("the server said %q, %v", started, err)
		}
		if frozen {
			freeze(t, own)
		}
		check(t, server.Process.Kill())
		failsWith(t, server.Wait(), "killed")
		awaitExit()
	}
}
