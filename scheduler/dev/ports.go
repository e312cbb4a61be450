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

// portIsFree tries UDP too, which gossip needs.
func portIsFree(port int) bool {
	tcp, err := net.Listen("tcp", loopbackAddr(port))
	if err != nil {
		return false
	}
	defer tcp.Close()
	udp, err := net.ListenPacket("udp", loopbackAddr(port))
	if err != nil {
		return false
	}
	return udp.Close() == nil
}

func freePort(first, end int, spokenFor map[string]int) (int, error) {
	taken := slices.Collect(maps.Values(spokenFor))
	for range 1000 {
		port := first + rand.IntN(end-first)
		if !slices.Contains(taken, port) && portIsFree(port) {
			return port, nil
		}
	}
	return 0, fmt.Errorf("found no free port on %s between %d and %d", loopback, first, end-1)
}

// taskPorts gives each node a range of its own: Nomad keeps ports apart only within
// a node, and these nodes share an address. Folders start at different ranges.
func taskPorts(dir string, node int) (first, last int) {
	offset := int(crc32.ChecksumIEEE([]byte(dir)) % MaxNodes)
	first = firstTaskPort + (offset+node)%MaxNodes*portsPerNode
	return first, first + portsPerNode - 1
}
