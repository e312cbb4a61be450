package settings

import (
	"fmt"
	"math"
	"strconv"
	"strings"
	"time"

	"github.com/sparkyard/sparkyard/fsm/lazy"
	"github.com/sparkyard/sparkyard/fsm/model"
	"github.com/sparkyard/sparkyard/jobspecs/secrets"
)

const (
	mib = 1 << 20
	// maxMB keeps sums of sizes far from overflow; no machine has a pebibyte.
	maxMB = 1 << 30
)

var (
	sizePattern     = lazy.Regexp(`^(\d+)(b|([kmgtp])i?b?)?$`)
	durationPattern = lazy.Regexp(`^(\d+(?:\.\d+)?)(ms|min|s|m|h|d) ?`)
	durationUnits   = map[string]time.Duration{
		"ms": time.Millisecond, "s": time.Second, "m": time.Minute, "min": time.Minute, "h": time.Hour, "d": 24 * time.Hour,
	}
)

// ParseDuration reads a length of time as Spark or Go writes one: 90s, 45min, 1h30m, 7d.
// A number with no unit is refused, except for 0.
func ParseDuration(text string) (time.Duration, error) {
	rest := strings.ToLower(strings.TrimSpace(text))
	if rest == "0" {
		return 0, nil
	}
	var total float64
	for {
		m := durationPattern().FindStringSubmatch(rest)
		if m == nil {
			return 0, fmt.Errorf("%s is not a duration such as 90s, 45min, 1h30m or 7d", quote(text))
		}
		n, err := strconv.ParseFloat(m[1], 64)
		if total += n * float64(durationUnits[m[2]]); err != nil || total > float64(36500*durationUnits["d"]) {
			return 0, fmt.Errorf("%s is longer than 100 years", quote(text))
		}
		if rest = rest[len(m[0]):]; rest == "" {
			return time.Duration(math.Round(total)), nil
		}
	}
}

// FormatDuration writes a duration without the zeros at its end: 10m, not 10m0s.
func FormatDuration(d time.Duration) string {
	text := d.String()
	if d != 0 && d%time.Minute == 0 {
		text = strings.TrimSuffix(text, "0s")
	}
	if d%time.Hour == 0 {
		text = strings.TrimSuffix(text, "0m")
	}
	return text
}

// quote shows a user's value in a message: briefly, and without its credentials.
func quote(value string) string {
	value = secrets.MaskText(value)
	if len(value) > 120 {
		return fmt.Sprintf("%.120q...", value)
	}
	return strconv.Quote(value)
}

// reader reads typed settings and keeps the first error, so that the code which
// uses them reads straight through. An empty value counts as unset.
type reader struct {
	conf map[string]string
	// pool is nil outside pools.
	pool *model.PoolSpec
	err  error
}

func (r *reader) fail(format string, args ...any) {
	if r.err == nil {
		r.err = fmt.Errorf(format, args...)
	}
}

func (r *reader) text(key string) string { return strings.TrimSpace(r.conf[key]) }

func (r *reader) has(key string) bool { return r.text(key) != "" }

func (r *reader) setDefault(key, value string) {
	if !r.has(key) {
		r.conf[key] = value
	}
}

func (r *reader) setInt(key string, n int) { r.conf[key] = strconv.Itoa(n) }

func (r *reader) setMB(key string, n int) { r.conf[key] = strconv.Itoa(n) + "m" }

func (r *reader) integer(key string, unset, least, most int) int {
	if !r.has(key) {
		return unset
	}
	n, err := strconv.Atoi(r.text(key))
	if err != nil || n < least || n > most {
		r.fail("%s is %s: want a whole number from %d to %d", key, quote(r.conf[key]), least, most)
		return unset
	}
	return n
}

func (r *reader) boolean(key string, unset bool) bool {
	switch strings.ToLower(r.text(key)) {
	case "true":
		return true
	case "false":
		return false
	case "":
	default:
		r.fail("%s is %s: want true or false", key, quote(r.conf[key]))
	}
	return unset
}

func (r *reader) factor(key string, unset float64) float64 {
	if !r.has(key) {
		return unset
	}
	if f, err := strconv.ParseFloat(r.text(key), 64); err == nil && f > 0 && f <= 100 {
		return f
	}
	r.fail("%s is %s: want a number above 0 and up to 100, such as 0.1", key, quote(r.conf[key]))
	return unset
}

func (r *reader) duration(key string, unset time.Duration) time.Duration {
	if !r.has(key) {
		return unset
	}
	d, err := ParseDuration(r.conf[key])
	if err != nil {
		r.fail("%s: %w", key, err)
	}
	return d
}

// megabytes reads a size, rounded up to MiB. A bare number counts in bareUnit
// bytes, which differs from key to key in Spark.
func (r *reader) megabytes(key string, unset int, bareUnit float64) int {
	if !r.has(key) {
		return unset
	}
	m := sizePattern().FindStringSubmatch(strings.ToLower(r.text(key)))
	if m == nil {
		r.fail("%s is %s: want a whole number and a unit, such as 1536m or 4g", key, quote(r.conf[key]))
		return unset
	}
	unit := bareUnit
	if m[3] != "" {
		unit = math.Pow(1024, float64(1+strings.Index("kmgtp", m[3])))
	} else if m[2] == "b" {
		unit = 1
	}
	n, err := strconv.ParseFloat(m[1], 64)
	if err != nil || n*unit/mib > maxMB {
		r.fail("%s is %s, which is over the limit of 1p", key, quote(r.conf[key]))
		return unset
	}
	return int(math.Ceil(n * unit / mib))
}
