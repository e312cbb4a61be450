package sizing

import (
	"fmt"
	"time"

	"github.com/sparkyard/sparkyard/scheduler/internal/text"
)

func conf(key string, value any) string { return fmt.Sprintf("--conf %s=%v", key, value) }

func seconds(millis int64) string {
	if millis == 0 {
		return "under 1ms"
	}
	return text.Duration(time.Duration(millis) * time.Millisecond)
}

func megabytes(mb int) string { return text.Bytes(int64(mb) * mib) }
