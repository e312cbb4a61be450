package launcher

import (
	"slices"
	"strings"
	"testing"
)

func TestARunGetsItsOwnPartOfAStreamHoweverItIsSplit(t *testing.T) {
	marker := newMarker()
	own := "a\x00b" + marker[:9] + "\x00"
	for stream, ended := range map[string]bool{"last run" + marker + own + marker + "late": true, marker + own: false} {
		for size := 1; size <= len(stream); size++ {
			var got strings.Builder
			output := newRunOutput(marker, &got)
			for piece := range slices.Chunk([]byte(stream), size) {
				_, _ = output.Write(piece)
			}
			if output.flush(); got.String() != own || closed(output.ended) != ended {
				t.Fatalf("%q in pieces of %d gives %q; ended: %t", stream, size, &got, closed(output.ended))
			}
		}
	}
}
