package logs_test

import (
	"bytes"
	"context"
	"errors"
	"path/filepath"
	"strings"
	"testing"

	"github.com/sparkyard/sparkyard/scheduler/api"
	"github.com/sparkyard/sparkyard/scheduler/internal/node/launcher/logs"
	"github.com/sparkyard/sparkyard/scheduler/internal/node/protocol"
)

func TestASecretIsMaskedHoweverWritesCutIt(t *testing.T) {
	const text, want = "a sesame-seed, open sesame! ses", "a *****, open *****! ses"
	for size := 1; size <= len(text); size++ {
		var out bytes.Buffer
		masker := logs.NewMasker(&out, []string{"sesame", "me-seed"})
		for at := 0; at < len(text); at += size {
			_, _ = masker.Write([]byte(text[at:min(at+size, len(text))]))
		}
		if masker.Flush(); out.String() != want {
			t.Errorf("in writes of %d bytes: %q", size, out.String())
		}
	}
}

func TestALogPastItsLimitKeepsItsStartAndItsEnd(t *testing.T) {
	const limit = 2*api.LogSegmentBytes + 100
	spool, err := logs.NewSpool(filepath.Join(t.TempDir(), "stdout"), limit)
	if err != nil {
		t.Fatal(err)
	}
	segments, shipped, latest := make([][]byte, 4), make(chan error), make(chan protocol.Latest, 1000)
	go func() {
		shipped <- spool.Ship(t.Context(), func(_ context.Context, n int64, data []byte) error {
			if n == protocol.LatestSegment {
				latest <- protocol.DecodeLatest(data)
				return errors.New("an earlier release refuses this")
			}
			segments[n] = data
			return nil
		})
	}()
	text := strings.Repeat("0123456789\n", 200_000) + "last words\n"
	for line := range strings.Lines(text) {
		_, _ = spool.Write([]byte(line[:5]))
		_, _ = spool.Write([]byte(line[5:]))
	}
	awaitLatest := func() {
		t.Helper()
		var got protocol.Latest
		for got.End < int64(len(text)) {
			got = <-latest
		}
		if got.End != int64(len(text)) || string(got.Data) != text[len(text)-protocol.LatestBytes:] {
			t.Errorf("the latest output has %d bytes and ends at %d", len(got.Data), got.End)
		}
	}
	awaitLatest()
	text += "and more\n"
	_, _ = spool.Write([]byte("and more\n"))
	spool.Finish()
	awaitLatest()
	if err := <-shipped; err != nil {
		t.Fatal(err)
	}
	stored := string(bytes.Join(segments, nil))
	if !strings.HasPrefix(stored, text[:limit]) || !strings.HasSuffix(stored, text[len(text)-logs.TailBytes:]) || !strings.Contains(stored, "bytes left out") {
		t.Errorf("%d bytes were stored, with this in the middle: %q", len(stored), stored[limit-10:limit+200])
	}
}
