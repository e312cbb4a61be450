package settings

import (
	"cmp"
	"strconv"
	"strings"
	"time"

	"github.com/sparkyard/sparkyard/fsm/model"
	"github.com/sparkyard/sparkyard/jobspecs/duration"
	"github.com/sparkyard/sparkyard/jobspecs/runspec"
	"github.com/sparkyard/sparkyard/jobspecs/secrets"
)

const (
	maxAttempts    = 100
	defaultBackoff = 10 * time.Second
	// A supervised run is given up after supervisedAttempts failures within supervisedWindow.
	supervisedAttempts = 5
	supervisedWindow   = time.Hour

	keyYARNWindow = "spark.yarn.am.attemptFailuresValidityInterval"
)

// AsksForRetries reports whether settings allow more than one attempt, without checking them.
func AsksForRetries(conf map[string]string) bool {
	return (&reader{conf: conf}).retry().Enabled()
}

// retry reads the settings for further attempts.
func (r *reader) retry() model.Retry {
	retry := model.Retry{MaxAttempts: 1, Backoff: r.duration(runspec.ConfRetryBackoff, defaultBackoff)}
	if r.boolean(keySupervise, false) {
		retry.MaxAttempts, retry.Window = supervisedAttempts, supervisedWindow
	}
	if r.has(runspec.ConfFailureWindow) {
		var err error
		if retry.Window, err = duration.Parse(r.conf[runspec.ConfFailureWindow]); err != nil {
			r.fail("%s: %w (--failure-window)", runspec.ConfFailureWindow, err)
		}
	}
	text := r.text(runspec.ConfMaxAttempts)
	switch n, err := strconv.Atoi(text); {
	case text == "":
	case strings.EqualFold(text, "unlimited"):
		retry.MaxAttempts, retry.Unlimited = 0, true
	case err != nil || n < 1 || n > maxAttempts:
		r.fail("%s is %s: want a whole number from 1 to %d, or unlimited (--max-attempts)", runspec.ConfMaxAttempts, secrets.Quote(text), maxAttempts)
	default:
		retry.MaxAttempts = n
	}
	return retry
}

// retries gives a run the attempts that it asks for, if Sparkyard starts its driver.
func (r *reader) retries(mode model.Mode, out *Resolved) {
	switch retry := r.retry(); {
	case retry.Enabled() && mode == model.ModeCluster:
		out.Retry = retry
	case retry.Enabled():
		asked := strconv.Itoa(retry.MaxAttempts)
		out.warn("the run gets one attempt, not %s: in %s mode Sparkyard does not start the driver", cmp.Or(r.text(runspec.ConfMaxAttempts), asked), mode)
	case r.has(runspec.ConfFailureWindow):
		out.warn("%s has no effect, since the run has one attempt; add --supervise or --max-attempts", runspec.ConfFailureWindow)
	}
}

// translatedValue rewrites a value of another cluster manager that would not be valid under its key here. YARN's
// window is in milliseconds if it has no unit, and a negative one means none.
func translatedValue(key, value string) string {
	if millis, err := strconv.ParseInt(strings.TrimSpace(value), 10, 64); key == keyYARNWindow && err == nil {
		return strconv.FormatInt(max(0, millis), 10) + "ms"
	}
	return value
}
