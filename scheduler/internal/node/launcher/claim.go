package launcher

import (
	"context"
	"crypto/rand"
	"encoding/json"
	"fmt"
	"net/http"
	"os"
	"strings"
	"time"

	"github.com/sparkyard/sparkyard/scheduler/api"
	"github.com/sparkyard/sparkyard/scheduler/internal/loop"
	"github.com/sparkyard/sparkyard/scheduler/internal/node/launcher/process"
	"github.com/sparkyard/sparkyard/scheduler/internal/node/protocol"
)

const (
	identityFile = "nomad_sparkyard.jwt"
	// callTimeout bounds one try of a call that a lease is counted from.
	callTimeout = 5 * time.Second
)

// readJob reads the program of a job that a user registered, if this is one.
func readJob(path string) (job api.Program, err error) {
	if path == "" {
		return job, nil
	}
	content, err := os.ReadFile(path)
	if err == nil {
		err = json.Unmarshal(content, &job)
	}
	if err != nil {
		return job, fmt.Errorf("reading the job's program: %w", err)
	}
	return job, nil
}

// claimer uses the same nonce for each claim, so that the servers recognize a repeat.
type claimer struct {
	client       *api.Client
	identityPath string
	join         protocol.Join
	config       Config
}

func newClaimer(client *api.Client, identityPath string, job api.Program, config Config) *claimer {
	return &claimer{client, identityPath, protocol.Join{Claim: protocol.Claim{Nonce: rand.Text(), TLS: true, Reuse: true}, Program: job}, config}
}

// claim makes this the one process of its task. It also returns when, by
// process.Uptime, the successful try was sent.
func (c *claimer) claim(ctx context.Context) (claimed protocol.Claimed, sent time.Duration, err error) {
	join, client, config := c.join, c.client, c.config
	ctx, cancel := context.WithTimeout(ctx, config.Timing.Claim)
	defer cancel()
	var unreadable error
	err = retry(ctx, func() error {
		// Nomad renews the identity, so each try reads it again.
		var identity []byte
		if identity, unreadable = os.ReadFile(c.identityPath); unreadable != nil {
			return nil
		}
		join.Identity, sent = strings.TrimSpace(string(identity)), process.Uptime()
		try, cancel := context.WithTimeout(ctx, 2*callTimeout)
		defer cancel()
		if config.Join != "" {
			claimed, err = protocol.JoinRun(try, client, join)
		} else {
			claimed, err = protocol.ClaimTask(try, client, join.Claim)
		}
		return err
	})
	switch {
	case unreadable != nil:
		return claimed, 0, fmt.Errorf(`the Nomad job lacks the workload identity "sparkyard": %w`, unreadable)
	case err != nil && ctx.Err() != nil:
		return claimed, 0, fmt.Errorf("gave up claiming the task (the limit is %s), so nothing was started: %w", config.Timing.Claim, err)
	case err != nil:
		return claimed, 0, fmt.Errorf("the claim of this task was refused, so nothing was started: %w", err)
	}
	return claimed, sent, nil
}

// retry repeats a call until it succeeds or is refused for good, or ctx ends.
func retry(ctx context.Context, call func() error) error {
	backoff := loop.Backoff{Min: 50 * time.Millisecond, Max: 2 * time.Second}
	for {
		err := call()
		status := api.Status(err)
		if !api.Temporary(err) && status != http.StatusTooManyRequests && status < http.StatusInternalServerError {
			return err
		}
		if !backoff.Sleep(ctx) {
			return err
		}
	}
}
