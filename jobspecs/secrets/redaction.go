package secrets

import (
	"maps"
	"regexp"
	"slices"
	"strings"
)

// ConfRedaction is the setting that says what Spark hides in its UI and its event log.
const ConfRedaction = "spark.redaction.regex"

// Redaction returns a value of ConfRedaction that adds all that Sparkyard masks to the run's own
// and to Spark's default. Spark hides a setting if this matches its name or its value, and so it
// hides this one. The settings named in hidden count as secrets in any case.
func Redaction(conf map[string]string, hidden ...string) string {
	patterns := []string{"(?i:secret|password|token|access[.]?key)"}
	for _, value := range Values(conf, hidden...) {
		patterns = append(patterns, regexp.QuoteMeta(value))
	}
	for _, key := range slices.Sorted(maps.Keys(conf)) {
		if IsSecret(key, conf[key]) || slices.Contains(hidden, key) {
			patterns = append(patterns, regexp.QuoteMeta(key))
		}
	}
	if own := conf[ConfRedaction]; own != "" {
		patterns = append(patterns, own)
	}
	return strings.Join(patterns, "|")
}
