package launcher

import (
	"context"
	"crypto/tls"
	"errors"
	"fmt"
	"io"
	"net"
	"time"

	"github.com/sparkyard/sparkyard/scheduler/internal/node/protocol"
	"github.com/sparkyard/sparkyard/scheduler/internal/tlsbatch"
)

// acceptPause is the wait after a failure to accept, such as a lack of file descriptors.
const acceptPause = 100 * time.Millisecond

// servePorts puts TLS in front of a driver's UI and Connect server, until closePorts.
func (t *task) servePorts() error {
	for _, forward := range t.Forwards() {
		config, err := protocol.PortTLS(t.Spec.Secret)
		if err != nil {
			return err
		}
		listener, err := net.Listen("tcp", forward.From)
		if err != nil {
			return fmt.Errorf("opening a port that Nomad gave the driver: %w", err)
		}
		t.ports = append(t.ports, listener)
		go func() {
			for {
				switch conn, err := listener.Accept(); {
				case err == nil:
					go relay(tls.Server(tlsbatch.Writes(conn), config), forward.To)
				case errors.Is(err, net.ErrClosed):
					return
				default:
					time.Sleep(acceptPause)
				}
			}
		}()
	}
	return nil
}

func (t *task) closePorts() {
	for _, listener := range t.ports {
		_ = listener.Close()
	}
}

// relay copies between a server and Spark until either hangs up. It calls Spark before the handshake, so that
// the server learns that Spark does not listen before it has sent a request.
func relay(server *tls.Conn, to string) {
	defer server.Close()
	spark, err := net.DialTimeout("tcp", to, protocol.HandshakeTimeout)
	if err != nil {
		return
	}
	defer spark.Close()
	ctx, cancel := context.WithTimeout(context.Background(), protocol.HandshakeTimeout)
	defer cancel()
	if server.HandshakeContext(ctx) != nil {
		return
	}
	go func() {
		_, _ = io.Copy(spark, server)
		_ = spark.(*net.TCPConn).CloseWrite()
	}()
	// Seen as a plain reader, the connection does not copy with a small buffer of its own.
	_, _ = io.CopyBuffer(server, struct{ io.Reader }{spark}, make([]byte, tlsbatch.Bytes))
}
