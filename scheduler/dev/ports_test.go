package dev

import (
	"net"
	"testing"
)

func TestAClaimedPortIsLeftToItsAgent(t *testing.T) {
	port, release, err := claimPort(firstAgentPort, firstTaskPort, nil)
	if err != nil {
		t.Fatal(err)
	}
	defer release()
	if _, _, err := claimPort(port, port+1, nil); err == nil {
		t.Errorf("port %d was claimed twice", port)
	}
	agent, err := net.Listen("tcp", loopbackAddr(port))
	if err != nil {
		t.Fatal(err)
	}
	agent.Close()
}
