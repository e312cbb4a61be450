package host

import (
	"context"
	"crypto/sha256"
	"errors"
	"fmt"
	"log/slog"
	"os"
	"os/exec"
	"strings"
	"time"

	"github.com/hashicorp/go-hclog"
	"github.com/hashicorp/go-plugin"
	"google.golang.org/grpc"
)

const (
	// searchPath lets a script find its interpreter without the server's PATH.
	searchPath = "PATH=/usr/local/bin:/usr/bin:/bin"
	// stopGrace is how long a plugin has to exit when the server shuts down.
	stopGrace = 2 * time.Second
)

// SocketDir is the folder for temporary files, unless that leaves too little of
// the 104 bytes that a socket's path may have.
func SocketDir() string {
	if dir := os.TempDir(); len(dir) <= 50 {
		return dir
	}
	return "/tmp"
}

// program is a plugin's file. A nil checksum is not checked.
type program struct {
	path     string
	checksum []byte
}

// process is a running plugin, from one start to its exit.
type process[T any] struct {
	connection[T]
	// failed receives the first error for which the process has to be replaced.
	failed chan error

	group   *processGroup
	cmd     *exec.Cmd
	plugin  *plugin.Client
	tempDir string
}

// launch starts a program and connects to it, or kills it once ctx ends.
func launch[T any](ctx context.Context, kind Kind[T], file program, logger *slog.Logger) (*process[T], error) {
	group, err := newProcessGroup()
	if err != nil {
		return nil, err
	}
	// The plugin's socket goes in a folder that the host removes, since a killed plugin cannot clean up.
	tempDir, err := os.MkdirTemp(SocketDir(), "sparkyard-plugin")
	if err != nil {
		group.close()
		return nil, err
	}
	p := &process[T]{failed: make(chan error, 1), group: group, cmd: exec.Command(file.path), tempDir: tempDir}
	p.cmd.Env = []string{searchPath, "TMPDIR=" + tempDir}
	group.include(p.cmd)
	output := logWriter{logger}
	config := &plugin.ClientConfig{
		HandshakeConfig:  kind.handshake(),
		VersionedPlugins: kind.pluginSets(),
		Cmd:              p.cmd,
		AllowedProtocols: []plugin.Protocol{plugin.ProtocolGRPC},
		AutoMTLS:         true,
		SkipHostEnv:      true,
		Logger:           hclog.NewNullLogger(),
		Stderr:           output,
		SyncStdout:       output,
		SyncStderr:       output,
		GRPCDialOptions:  []grpc.DialOption{grpc.WithDefaultCallOptions(grpc.MaxCallRecvMsgSize(maxMessageBytes))},
	}
	if file.checksum != nil {
		config.SecureConfig = &plugin.SecureConfig{Checksum: file.checksum, Hash: sha256.New()}
	}
	if deadline, set := ctx.Deadline(); set {
		// Killing the group does not reach a plugin that starts after the deadline, as after a slow checksum.
		// This limit comes a second later, so that the failure is reported with the cause that ctx has.
		config.StartTimeout = max(0, time.Until(deadline)) + time.Second
	}
	p.plugin = plugin.NewClient(config)

	disarm := context.AfterFunc(ctx, group.kill)
	err = p.connect(kind.Name)
	if !disarm() {
		err = context.Cause(ctx)
	}
	if errors.Is(err, plugin.ErrChecksumsDoNotMatch) {
		err = fmt.Errorf("the SHA-256 of %s is not the configured checksum", file.path)
	}
	if err != nil {
		p.kill()
		return nil, err
	}
	return p, nil
}

func (p *process[T]) connect(kind string) error {
	protocol, err := p.plugin.Client()
	if err != nil {
		return err
	}
	dispensed, err := protocol.Dispense(kind)
	if err != nil {
		return err
	}
	p.connection = dispensed.(connection[T])
	return nil
}

func (p *process[T]) fail(err error) {
	select {
	case p.failed <- err:
	default:
	}
}

// stop asks the plugin to exit. go-plugin sets no deadline on that request.
func (p *process[T]) stop() {
	done := make(chan struct{})
	go func() {
		defer close(done)
		p.plugin.Kill()
	}()
	select {
	case <-done:
	case <-time.After(stopGrace):
	}
	p.kill()
	<-done
}

func (p *process[T]) kill() {
	p.group.close()
	if p.cmd.Process != nil {
		_ = p.cmd.Process.Kill() // in case it left the group
	}
	p.plugin.Kill()
	_ = os.RemoveAll(p.tempDir)
}

// logWriter passes what a plugin prints to the server's log.
type logWriter struct{ logger *slog.Logger }

func (w logWriter) Write(p []byte) (int, error) {
	if text := strings.TrimSpace(string(p)); text != "" {
		w.logger.Info("plugin output", "text", text)
	}
	return len(p), nil
}
