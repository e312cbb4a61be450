package submit

import (
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/sparkyard/sparkyard/jobspecs/runspec"
)

// Flag is an option of the command line.
type Flag struct {
	Name string
	// Value says that the flag takes a value. Otherwise Set gets "true".
	Value bool
	Set   func(value string) error
}

// confFlags are the flags that stand for a setting.
var confFlags = map[string]string{
	"--name":                      "spark.app.name",
	"--jars":                      "spark.jars",
	"--py-files":                  "spark.submit.pyFiles",
	"--files":                     "spark.files",
	"--archives":                  "spark.archives",
	"--packages":                  "spark.jars.packages",
	"--exclude-packages":          "spark.jars.excludes",
	"--repositories":              "spark.jars.repositories",
	"--driver-memory":             "spark.driver.memory",
	"--driver-cores":              "spark.driver.cores",
	"--driver-java-options":       "spark.driver.extraJavaOptions",
	"--driver-library-path":       "spark.driver.extraLibraryPath",
	"--driver-class-path":         "spark.driver.extraClassPath",
	"--driver-default-class-path": "spark.driver.defaultExtraClassPath",
	"--executor-memory":           "spark.executor.memory",
	"--executor-cores":            "spark.executor.cores",
	"--num-executors":             "spark.executor.instances",
	"--total-executor-cores":      "spark.cores.max",
	"--master":                    keyMaster,
	"--deploy-mode":               keyDeployMode,
	"--queue":                     runspec.ConfGroup,
	"--group":                     runspec.ConfGroup,
	"--engine":                    runspec.ConfEngine,
	"--pool":                      runspec.ConfPool,
	"--application":               runspec.ConfApplication,
	"--image":                     runspec.ConfImage,
	"--runtime":                   runspec.ConfRuntime,
	"--driver-cu":                 runspec.ConfDriverCU,
	"--executor-cu":               runspec.ConfExecutorCU,
	"--driver-gpus":               runspec.ConfDriverGPUs,
	"--executor-gpus":             runspec.ConfExecutorGPUs,
	"--priority":                  runspec.ConfPriority,
	"--deadline":                  runspec.ConfDeadline,
	"--max-run-time":              runspec.ConfMaxRunTime,
	"--queue-timeout":             runspec.ConfQueueTimeout,
	"--max-attempts":              runspec.ConfMaxAttempts,
	"--failure-window":            runspec.ConfFailureWindow,
	"--retry-backoff":             runspec.ConfRetryBackoff,
}

// confSwitches set a setting to true.
var confSwitches = map[string]string{
	"--supervise":      "spark.driver.supervise",
	"--autotune":       runspec.ConfAutotune,
	"--driver-only":    runspec.ConfDriverOnly,
	"--preemptible":    runspec.ConfPreemptible,
	"--all-or-nothing": runspec.ConfAllOrNothing,
}

// mayBeEmpty are the flags that accept an empty value.
var mayBeEmpty = []string{
	"--name", "--pool", "--jars", "--py-files", "--files", "--archives", "--packages", "--exclude-packages", "--repositories",
	"--driver-java-options", "--driver-library-path", "--driver-class-path", "--driver-default-class-path",
}

const noKerberos = "Sparkyard does not log in to Kerberos"

// refusedFlags are spark-submit's flags that mean nothing here, with the reason.
var refusedFlags = map[string]string{
	"--proxy-user": "a run belongs to the user whose token submits it; set " + runspec.EnvToken + " to that user's",
	"--principal":  noKerberos,
	"--keytab":     noKerberos,
	"--remote":     "it connects to a Spark Connect server and submits no run; start the application with python or the stock spark-submit",
}

// parser builds a Command from the arguments.
type parser struct {
	Command
	// flagConf comes from flags such as --name, and conf from --conf.
	flagConf, conf map[string]string
	propertiesFile string
	loadDefaults   bool
	// rest is the application and its arguments.
	rest []string
}

func newParser() *parser {
	p := &parser{flagConf: map[string]string{}, conf: map[string]string{}}
	p.Submission.Attached = true
	return p
}

func (p *parser) flags() []Flag {
	text := func(to *string) func(string) error {
		return func(value string) error {
			if *to = value; value == "" {
				return errEmpty
			}
			return nil
		}
	}
	set := func(to *bool, on bool) func(string) error { return func(string) error { *to = on; return nil } }
	action := func(a Action) func(string) error { return func(value string) error { return p.act(a, value) } }
	flags := []Flag{
		{"--class", true, text(&p.Submission.Class)},
		{"--idempotency-key", true, text(&p.Submission.Key)},
		{"--properties-file", true, text(&p.propertiesFile)},
		{"--conf", true, pair(p.conf, "")}, {"-c", true, pair(p.conf, "")},
		{"--label", true, pair(p.flagConf, runspec.ConfLabelPrefix)},
		{"--load-spark-defaults", false, set(&p.loadDefaults, true)},
		{"--replace", false, set(&p.Submission.Replace, true)},
		{"--detach", false, set(&p.Submission.Attached, false)},
		{"--verbose", false, set(&p.Verbose, true)}, {"-v", false, set(&p.Verbose, true)},
		{"--kill", true, action(Kill)}, {"--status", true, action(Status)}, {"--version", false, action(Version)},
		{"--help", false, action(Help)}, {"-h", false, action(Help)}, {"--usage-error", false, action(Help)},
	}
	for name, key := range confFlags {
		flags = append(flags, Flag{name, true, func(value string) error { return p.setConf(name, key, value) }})
	}
	for name, key := range confSwitches {
		flags = append(flags, Flag{name, false, func(value string) error { return p.setConf(name, key, value) }})
	}
	return flags
}

var errEmpty = errors.New("the value is empty")

func (p *parser) setConf(flag, key, value string) error {
	// An unset shell variable must not give a run the default group or size.
	if strings.TrimSpace(value) == "" && !slices.Contains(mayBeEmpty, flag) {
		return errEmpty
	}
	if earlier, repeated := p.flagConf[key]; repeated && earlier != value {
		if key == runspec.ConfGroup {
			return fmt.Errorf("--queue and --group both name the group, and %q is not %q", earlier, value)
		}
		p.Warnings = append(p.Warnings, flag+" is given more than once; as in Spark, the last one counts")
	}
	p.flagConf[key] = value
	return nil
}

func (p *parser) act(action Action, value string) error {
	if action == Kill || action == Status {
		if p.Run != "" {
			return errors.New("give only one of --kill and --status")
		}
		if p.Run = value; value == "" {
			return errEmpty
		}
	}
	p.Action = max(p.Action, action)
	return nil
}

// pair splits on the first "=" alone, since values hold more of them.
func pair(conf map[string]string, prefix string) func(string) error {
	return func(text string) error {
		key, value, ok := strings.Cut(text, "=")
		if !ok || key == "" {
			// What follows the name may be a secret.
			if end := strings.IndexAny(key, " \t:"); end >= 0 {
				key = key[:end]
			}
			return fmt.Errorf("want NAME=VALUE, not %.80q", key)
		}
		conf[prefix+key] = value
		return nil
	}
}

// read takes options up to the first word that is not one, which names the application.
// All that follows is passed to the application, even if it looks like an option.
func (p *parser) read(args []string, extra []Flag) error {
	flags := slices.Concat(extra, p.flags())
	for len(args) > 0 && strings.HasPrefix(args[0], "-") {
		name, value, inline := args[0], "", false
		if strings.HasPrefix(name, "--") {
			name, value, inline = strings.Cut(name, "=")
		}
		args = args[1:]
		if reason, refused := refusedFlags[name]; refused {
			return fmt.Errorf("%s is not supported: %s", name, reason)
		}
		i := slices.IndexFunc(flags, func(f Flag) bool { return f.Name == name })
		switch {
		case i < 0:
			name, _, _ = strings.Cut(name, "=")
			return fmt.Errorf("unknown option %.80q; see --help, and put the application's own options after its file", name)
		case !flags[i].Value && inline:
			return fmt.Errorf("%s takes no value", name)
		case !flags[i].Value:
			value = "true"
		case !inline && len(args) == 0:
			return fmt.Errorf("%s needs a value", name)
		case !inline:
			value, args = args[0], args[1:]
		}
		if err := flags[i].Set(value); err != nil {
			return fmt.Errorf("%s: %w", name, err)
		}
	}
	p.rest = args
	return nil
}
