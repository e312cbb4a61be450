package settings_test

import (
	"testing"
	"time"

	"github.com/sparkyard/sparkyard/fsm/model"
	"github.com/sparkyard/sparkyard/jobspecs/settings"
)

func TestRetries(t *testing.T) {
	const yarn = "yarn.maxAppAttempts=4 yarn.am.attemptFailuresValidityInterval="
	for given, want := range map[string]model.Retry{
		"sparkyard.maxAttempts=Unlimited":                   {Unlimited: true},
		"driver.supervise=true sparkyard.maxAttempts=20":    {MaxAttempts: 20, Window: time.Hour},
		"driver.supervise=true sparkyard.failureWindow=10m": {MaxAttempts: 5, Window: 10 * time.Minute},
		yarn + "2h":    {MaxAttempts: 4, Window: 2 * time.Hour},
		yarn + "60000": {MaxAttempts: 4, Window: time.Minute},
		yarn + "-1":    {MaxAttempts: 4},
	} {
		want.Backoff = 10 * time.Second
		same(t, given, resolve(t, input("app.py", given)).Retry, want)
	}
	for given, words := range map[string]string{
		"sparkyard.maxAttempts=forever": "--max-attempts", "sparkyard.maxAttempts=0": "or unlimited", "sparkyard.maxAttempts=101": "1 to 100",
		"sparkyard.failureWindow=60": "failureWindow", "sparkyard.failureWindow=-1h": "failureWindow",
	} {
		_, err := settings.Resolve(input("app.py", given))
		refused(t, err, words)
	}
}
