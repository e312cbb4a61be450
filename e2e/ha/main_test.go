//go:build e2e

// Package ha puts installations of three servers through faults and an upgrade. Each of its
// tests has a stack, which its subtests share and leave healthy.
package ha

import (
	"fmt"
	"os"
	"testing"
	"time"

	"github.com/sparkyard/sparkyard/e2e/stack"
)

// lease is the one timer that the tests shorten, since they must sit it out.
const lease = 15 * time.Second

var serverConfig = fmt.Sprintf("lease_timeout = %q\n", lease)

func TestMain(m *testing.M) {
	// For the tests' own S3 server. The SDK is to look nowhere else for credentials.
	for name, value := range map[string]string{
		"AWS_ACCESS_KEY_ID": "sparkyard-test", "AWS_SECRET_ACCESS_KEY": "sparkyard-test-secret", "AWS_SESSION_TOKEN": "",
		"AWS_EC2_METADATA_DISABLED": "true", "AWS_CONFIG_FILE": os.DevNull, "AWS_SHARED_CREDENTIALS_FILE": os.DevNull,
	} {
		if os.Setenv(name, value) != nil {
			os.Exit(1)
		}
	}
	os.Exit(m.Run())
}

func TestFaults(t *testing.T) {
	t.Parallel()
	y := newYard(t, stack.Options{Servers: 3, QuickJVMs: true, ServerConfig: serverConfig})
	y.rewire()
	y.each(
		scene{"stream", streamWritesExactlyOnce},
		scene{"stream replaced", replacedTwiceThroughAFailover},
		scene{"leader killed during a launch", leaderKilledDuringALaunch},
		scene{"leader killed during a cancel", leaderKilledDuringACancel},
		scene{"history", historyIsLinearizable},
		scene{"full disk", leaderWithAFullDisk},
		scene{"all servers lost", allServersLost},
		scene{"agents restarted", agentsRestarted},
		scene{"key and certificates", keyAndCertificatesReplaced},
		scene{"failing blob store", blobStoreFails},
		scene{"soak", shortSoak},
		scene{"greedy tenant", greedyTenant},
	)
}

func TestSecureDeployment(t *testing.T) {
	t.Parallel()
	y := newYard(t, stack.Options{Servers: 3, Secure: true, QuickJVMs: true, ServerConfig: serverConfig + `blob_store = "` + startS3(t) + `"`})
	y.each(
		scene{"doctor", doctorFindsNoFailure},
		scene{"least privilege", leastPrivilegeIsEnough},
		scene{"Spark", sparkThroughFailovers},
		scene{"membership", serversLeaveAndJoin},
		scene{"lost quorum", quorumRecovered},
		scene{"restore", restoredOnNewServers},
		scene{"killed worker", workerKilled},
	)
}
