package dev

import (
	"fmt"
	"hash/crc32"
	"maps"
	"math/rand/v2"
	"net"
	"slices"
	"strconv"
)

const loopback = "127.0.0.1"

// All ports lie below the range that the kernel hands to outgoing connections, so
// that none is taken while its process is down.
const (
	firstAgentPort = 10000
	firstTaskPort  = 20000
	portsPerNode   = 500
	// A node's agent chooses among ports of its own, since the nodes and servers start together.
	firstNodePort = firstTaskPort + MaxNodes*portsPerNode
	nodeChoices   = 32

	// MaxNodes is how many nodes get task ports of their own.
	MaxNodes  = 24
	maxNodeCU = 4096
)

func loopbackAddr(port int) string { return net.JoinHostPort(loopback, strconv.Itoa(port)) }

// claim holds a free port for UDP until release is called, and returns nil if the port is in use. Meanwhile a TCP server can
// start on the port, but no other dev picks it. Gossip needs the port for UDP too, so its claim must be released first.
func claim(port int) (release func()) {
	udp, err := net.ListenPacket("udp", loopbackAddr(port))
	if err != nil {
		return nil
	}
	release = func() { _ = udp.Close() }
	if tcp, err := net.Listen("tcp", loopbackAddr(port)); err != nil || tcp.Close() != nil {
		release()
		return nil
	}
	return release
}

// claimPort claims a port from first up to end, other than those that are spoken for.
func claimPort(first, end int, spokenFor map[string]int) (port int, release func(), err error) {
	taken := slices.Collect(maps.Values(spokenFor))
	for _, offset := range rand.Perm(end - first) {
		if port := first + offset; !slices.Contains(taken, port) {
			if release := claim(port); release != nil {
				return port, release, nil
			}
		}
	}
	return 0, nil, fmt.Errorf("found no free port on %s between %d and %d", loopback, first, end-1)
}

// taskPorts gives each node a range of its own: Nomad keeps ports apart only within
// a node, and these nodes share an address. Folders start at different ranges.
func taskPorts(dir string, node int) (first, last int) {
	offset := int(crc32.ChecksumIEEE([]byte(dir)) % MaxNodes)
	first = firstTaskPort + (offset+node)%MaxNodes*portsPerNode
	return first, first + portsPerNode - 1
}
