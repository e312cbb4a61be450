package settings

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"strings"
	"unicode"
	"unicode/utf8"

	"github.com/sparkyard/sparkyard/fsm/model"
	"github.com/sparkyard/sparkyard/jobspecs/runspec"
	"github.com/sparkyard/sparkyard/jobspecs/secrets"
)

const prefix = "spark.sparkyard."

// ConfPlain says whether a driver-only Python file in an ml group runs with the
// interpreter alone. It does unless this is false or the run brings jars.
const ConfPlain = prefix + "plain"

const (
	keyQueue        = "spark.yarn.queue"
	keyYARNAttempts = "spark.yarn.maxAppAttempts"
	keySupervise    = "spark.driver.supervise"
	keyAuth         = "spark.authenticate"
	keyCACert       = prefix + "caCert"
	keyExit         = prefix + "exitAfterMain"
	keySecret       = "spark.authenticate.secret"
)

var ownKeys = []string{
	runspec.ConfEngine, runspec.ConfGroup, runspec.ConfPool, runspec.ConfApplication, runspec.ConfRuntime, runspec.ConfImage,
	runspec.ConfDriverCU, runspec.ConfExecutorCU, runspec.ConfDriverOnly, runspec.ConfDriverGPUs, runspec.ConfExecutorGPUs,
	runspec.ConfPriority, runspec.ConfPreemptible, runspec.ConfAllOrNothing, runspec.ConfDeadline, runspec.ConfMaxRunTime, runspec.ConfQueueTimeout,
	runspec.ConfMaxAttempts, runspec.ConfRetryBackoff, runspec.ConfFailureWindow, runspec.ConfAutotune, ConfFewerTasks, ConfPlain, keyCACert, keyExit,
}

// launcherKeys are set by whoever starts the driver, which in client mode is the user.
var launcherKeys = []string{
	"spark.master", "spark.remote", "spark.submit.deployMode", keySecret, keyCACert,
	"spark.driver.host", "spark.driver.bindAddress", "spark.driver.port", "spark.ui.port",
	"spark.driver.blockManager.port", "spark.blockManager.port", "spark.port.maxRetries",
	"spark.local.dir", "spark.jars.ivy",
	"spark.ui.filters", "spark.ui.proxyBase", "spark.ui.proxyRedirectUri", "spark.ui.reverseProxy", "spark.ui.reverseProxyUrl",
}

// forced holds the settings that are needed to remove executors from a live run. No worker runs a shuffle service,
// so Spark has to track shuffle output and move it off an executor that leaves.
var forced = map[string]string{
	"spark.shuffle.service.enabled":                    "false",
	"spark.dynamicAllocation.shuffleTracking.enabled":  "true",
	"spark.decommission.enabled":                       "true",
	"spark.storage.decommission.enabled":               "true",
	"spark.storage.decommission.shuffleBlocks.enabled": "true",
	"spark.storage.decommission.rddBlocks.enabled":     "true",
	// With Spark's 30 s, an executor stays that long after its blocks have moved.
	"spark.storage.decommission.replicationReattemptInterval": "500ms",
}

// changes records what became of settings that do not apply as they were written.
type changes struct {
	translated, dropped []string
	// refused is the error for the first setting that cannot be left out.
	refused error
	// containers says that the engine runs images. Elsewhere the image of a Kubernetes application is left out.
	containers bool
}

// layer returns one source of settings in Sparkyard's terms.
func (c *changes) layer(conf map[string]string, mode model.Mode) map[string]string {
	out := make(map[string]string, len(conf)+24)
	for _, key := range slices.Sorted(maps.Keys(conf)) {
		value := conf[key]
		if targets := translate(key); len(targets) > 0 {
			targets = slices.DeleteFunc(targets, func(to string) bool {
				return conf[to] != "" || invalidLabel(to, value) || to == runspec.ConfImage && !c.containers
			})
			for _, to := range targets {
				if to == runspec.ConfImage && out[to] != "" && out[to] != value {
					c.refused = cmp.Or(c.refused, fmt.Errorf("%s differs from another image of the run; its driver and executors share one", key))
				}
				out[to] = translatedValue(key, value)
			}
			if len(targets) > 0 {
				c.translated = append(c.translated, key+" as "+strings.Join(targets, " and "))
			} else {
				c.dropped = append(c.dropped, key)
			}
		} else if !applies(key, value, mode) {
			c.refused = cmp.Or(c.refused, refusal(key, value, mode))
			c.dropped = append(c.dropped, key)
		} else if _, translated := out[key]; !translated {
			out[key] = value
		}
	}
	return out
}

func applies(key, value string, mode model.Mode) bool {
	value = strings.TrimSpace(value)
	if want, ok := forced[key]; ok {
		return strings.EqualFold(value, want)
	}
	if mode != model.ModeClient {
		if slices.Contains(launcherKeys, key) || key == keyAuth && !strings.EqualFold(value, "true") {
			return false
		}
		if ListsFiles(key) {
			return true
		}
	}
	return strings.HasPrefix(key, "spark.") && !hasAnyPrefix(key, foreignPrefixes...)
}

func hasAnyPrefix(text string, prefixes ...string) bool {
	return slices.ContainsFunc(prefixes, func(p string) bool { return strings.HasPrefix(text, p) })
}

// warning names all the changes at once, or is empty.
func (c *changes) warning() string {
	var parts []string
	if len(c.translated) > 0 {
		parts = append(parts, "read "+sortedList(c.translated))
	}
	if len(c.dropped) > 0 {
		parts = append(parts, "left out settings that do not apply on Sparkyard: "+sortedList(c.dropped))
	}
	return strings.Join(parts, "; ")
}

func sortedList(items []string) string {
	slices.Sort(items)
	return strings.Join(slices.Compact(items), ", ")
}

// checkKey refuses a setting that could not reach Spark intact, or that Sparkyard would never read.
func checkKey(key, value string) error {
	// Spark would take such a name for another setting, and ignore it. What follows may be a secret.
	if at := strings.IndexFunc(key, func(r rune) bool { return unicode.IsSpace(r) || unicode.Is(unicode.Cf, r) }); at >= 0 {
		blank, _ := utf8.DecodeRuneInString(key[at:])
		return fmt.Errorf("the name of a setting has a blank or invisible character (%U) after %s; remove or retype it", blank, secrets.Quote(key[:at]))
	}
	if key == "" || len(key) > maxKeyBytes || strings.ContainsFunc(key, isControl) {
		return fmt.Errorf("%s is not the name of a setting: want 1 to %d bytes and no control characters", secrets.Quote(key), maxKeyBytes)
	}
	if err := checkText(key, value); err != nil {
		return err
	}
	for _, env := range []string{runspec.ConfDriverEnvPrefix, executorEnvPrefix} {
		if name, ok := strings.CutPrefix(key, env); ok {
			if name == "" || strings.Contains(name, "=") {
				return fmt.Errorf("%s does not end in the name of an environment variable", key)
			}
			return checkArgument(key, name+"="+value)
		}
	}
	switch {
	case strings.HasPrefix(key, prefix) && !slices.Contains(ownKeys, key) && !strings.HasPrefix(key, runspec.ConfLabelPrefix):
		return fmt.Errorf("unknown setting %s; Sparkyard reads %s, %sNAME and %sNAME",
			key, strings.Join(ownKeys, ", "), runspec.ConfLabelPrefix, runspec.ConfDriverEnvPrefix)
	case strings.HasSuffix(key, "JavaOptions") && strings.Contains(" "+value, " -Xmx"):
		return fmt.Errorf("%s sets -Xmx, which Spark forbids; use --driver-memory or --executor-memory", key)
	case strings.HasSuffix(key, "JavaOptions"), strings.HasSuffix(key, ".extraClassPath"), strings.HasSuffix(key, ".extraLibraryPath"):
		return checkArgument(key, value)
	}
	return nil
}

func checkConf(conf map[string]string) error {
	for _, key := range slices.Sorted(maps.Keys(conf)) {
		if err := checkKey(key, conf[key]); err != nil {
			return err
		}
	}
	return nil
}
