package server

import (
	"context"
	"crypto/tls"
	"fmt"
	"net"

	"github.com/sparkyard/sparkyard/scheduler/internal/front/thrift"
	"github.com/sparkyard/sparkyard/scheduler/internal/leader"
	"github.com/sparkyard/sparkyard/scheduler/internal/server/pki"
)

// serveThrift serves the binary transport of HiveServer2's protocol until ctx ends, if the server has a port for it.
func serveThrift(ctx context.Context, service *leader.Service, front *thrift.Front) error {
	if service.Config.ThriftBind == "" {
		return nil
	}
	identity, err := pki.OpenIdentity(service.Config.TLS, service.Config.DataDir)
	if err != nil {
		return err
	}
	listener, err := net.Listen("tcp", service.Config.ThriftBind)
	if err != nil {
		return fmt.Errorf("thrift_bind: %w", err)
	}
	certificate := func() tls.Certificate {
		current, _ := identity.Current()
		return current
	}
	front.ServeBinary(ctx, listener, certificate, service.Logger)
	return nil
}
