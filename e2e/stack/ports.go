package stack

import (
	"math/rand/v2"
	"net"
	"strconv"
	"testing"
)

// FreePort returns a port on loopback for a process that will listen on it later. It lies below dev's ports, and below
// those that the kernel hands out, so nothing takes it meanwhile.
func FreePort(t testing.TB) string {
	t.Helper()
	const first, count = 6100, 500
	for _, offset := range rand.Perm(count) {
		port := strconv.Itoa(first + offset)
		if listener, err := net.Listen("tcp", "127.0.0.1:"+port); err == nil && listener.Close() == nil {
			return port
		}
	}
	t.Fatalf("no port from %d to %d is free", first, first+count-1)
	return ""
}
