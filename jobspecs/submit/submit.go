// Package submit reads spark-submit's command line, and the files that it names,
// into a submission.
package submit

import (
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"strings"
	"unicode/utf8"

	"github.com/sparkyard/sparkyard/jobspecs/runspec"
	"github.com/sparkyard/sparkyard/jobspecs/secrets"
	"github.com/sparkyard/sparkyard/jobspecs/settings"
)

// Action is what a command line asks for.
type Action int

// The actions. If a command line asks for several, the last in this list wins.
const (
	Run Action = iota
	Status
	Kill
	Version
	Help
)

const (
	keyMaster     = "spark.master"
	keyDeployMode = "spark.submit.deployMode"
	masterScheme  = "sparkyard://"

	// uploadIDBytes is the room that a file's ID takes in a submission, at most.
	uploadIDBytes = 160
	maxKeyBytes   = 200
)

// Command is a command line, checked as far as can be without a server.
type Command struct {
	Action Action
	// Submission's local files have neither Upload nor URI yet.
	Submission runspec.Submission
	// Local holds their paths, by their index in Submission.Resources().
	Local map[int]string
	// Run is the ID that --kill or --status names.
	Run string
	// NoWait says that a setting of another cluster manager asks for what --detach does.
	NoWait bool
	// Addrs are the servers that the master URL names, if it does.
	Addrs    []string
	Verbose  bool
	Warnings []string
	// Master and DeployMode are as they were given.
	Master, DeployMode string
}

// Parse reads the arguments of spark-submit. extra are flags of the caller's own.
func Parse(args []string, getenv func(string) string, extra ...Flag) (*Command, error) {
	p := newParser()
	if err := p.read(args, extra); err != nil {
		return nil, err
	}
	if p.Action == Help || p.Action == Version {
		return &p.Command, nil
	}
	getenv, err := withSparkEnv(getenv)
	if err != nil {
		return nil, err
	}
	conf, err := p.settings(getenv)
	if err != nil {
		return nil, err
	}
	p.forwardVariables(conf, getenv)
	p.takeWait(conf)
	if err := p.takeMaster(conf); err != nil {
		return nil, err
	}
	switch {
	case p.Action == Run:
		err = p.complete(conf)
	case len(p.rest) > 0:
		err = errors.New("--kill and --status take a run's ID and no application")
	}
	if err == nil && p.Action == Run {
		err = p.addConfigFiles(getenv)
	}
	if err != nil {
		return nil, err
	}
	return &p.Command, nil
}

// settings merges the sources of settings in Spark's order, the weakest first.
func (p *parser) settings(getenv func(string) string) (map[string]string, error) {
	conf := map[string]string{}
	for variable, key := range map[string]string{
		"MASTER": keyMaster, "SPARK_DRIVER_MEMORY": "spark.driver.memory",
		"SPARK_EXECUTOR_MEMORY": "spark.executor.memory", "SPARK_EXECUTOR_CORES": "spark.executor.cores",
	} {
		if value := getenv(variable); value != "" {
			conf[key] = value
		}
	}
	var file map[string]string
	if p.propertiesFile == "" || p.loadDefaults {
		defaults, err := readDefaults(getenv)
		if err != nil {
			return nil, err
		}
		settings.Overlay(conf, defaults)
	}
	if p.propertiesFile != "" {
		var err error
		if file, err = ReadProperties(p.propertiesFile); err != nil {
			return nil, err
		}
		settings.Overlay(conf, file)
	}
	// The command line is one layer, so that a conflict within it is refused.
	maps.Copy(p.conf, p.flagConf)
	settings.Overlay(conf, p.conf)
	if p.Submission.Replace {
		return conf, checkOwnName(conf, p.conf, file)
	}
	return conf, nil
}

// checkOwnName refuses the settings of a replacement whose name comes from none of the layers that were given for it.
// The servers cannot tell, since they get the merged settings.
func checkOwnName(conf map[string]string, given ...map[string]string) error {
	key := confFlags["--name"]
	if !settings.HasName(conf) {
		// A saved application then gives the name.
		key = runspec.ConfApplication
	}
	if name := settings.Named(key, conf); name != settings.Named(key, given...) {
		return fmt.Errorf("--replace needs --name, to say which run it replaces; %s is %s only by your spark-defaults.conf, so unrelated runs may share it",
			key, secrets.Quote(name))
	}
	return nil
}

// takeMaster acts on the master URL and the deploy mode. Another master that comes
// from a file is left for the server to name in its warning. On the command line
// it is refused: the user means another cluster.
func (p *parser) takeMaster(conf map[string]string) error {
	p.Master, p.DeployMode = conf[keyMaster], conf[keyDeployMode]
	if servers, ours := strings.CutPrefix(strings.ReplaceAll(p.Master, airflowScheme, masterScheme), masterScheme); ours {
		p.Addrs = runspec.SplitAddrs(strings.ReplaceAll(servers, masterScheme, ""))
		delete(conf, keyMaster)
	} else if master, given := p.conf[keyMaster]; given {
		return fmt.Errorf("--master %.80q is not Sparkyard: write %sHOST:PORT or leave it out (for a run with no executors, add --driver-only)",
			secrets.MaskText(master), masterScheme)
	}
	switch mode := conf[keyDeployMode]; mode {
	case "", "cluster":
	case "client":
		p.Warnings = append(p.Warnings, "--deploy-mode client is read as cluster: the driver runs on a worker and its output comes here; "+
			localEnvironment+"; for a driver on this machine, use the stock spark-submit with --master "+masterScheme+"HOST:PORT")
	default:
		return fmt.Errorf("--deploy-mode is %.80q: want client or cluster", mode)
	}
	delete(conf, keyDeployMode)
	return nil
}

// complete builds the submission, and refuses one that no server would take.
func (p *parser) complete(conf map[string]string) error {
	if len(p.rest) == 0 && conf[runspec.ConfApplication] == "" && p.Submission.Rerun == "" {
		return errors.New("no application is named: give a Python file or a jar after the options; see --help")
	}
	s := &p.Submission
	if len(s.Key) > maxKeyBytes || !utf8.ValidString(s.Key) {
		return fmt.Errorf("--idempotency-key: want at most %d bytes of UTF-8", maxKeyBytes)
	}
	s.Conf = conf
	if strings.EqualFold(conf[runspec.ConfDriverOnly], "true") {
		for _, flag := range []string{"--executor-cu", "--executor-cores", "--executor-memory", "--executor-gpus", "--total-executor-cores"} {
			if p.flagConf[confFlags[flag]] != "" {
				p.Warnings = append(p.Warnings, flag+" has no effect, since the run is driver-only")
			}
		}
	}
	if err := addFiles(&s.Program, p.rest); err != nil {
		return err
	}
	if err := settings.CheckProgram(s.Program); err != nil {
		return err
	}
	if err := checkMain(s.Program); err != nil {
		return err
	}
	p.Local = map[int]string{}
	for i, resource := range s.Resources() {
		if resource.Upload != "" {
			p.Local[i], resource.Upload = resource.Upload, ""
		}
	}
	encoded, err := json.Marshal(s)
	if size := len(encoded) + len(p.Local)*uploadIDBytes; size > runspec.MaxSubmissionBytes {
		return fmt.Errorf("the arguments, settings and file names take %d KiB, and the limit is %d KiB; "+
			"put long values in a file, and many files in an archive", (size+1023)>>10, runspec.MaxSubmissionBytes>>10)
	}
	return err
}
