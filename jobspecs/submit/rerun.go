package submit

import (
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/sparkyard/sparkyard/jobspecs/settings"
)

// ParseRerun reads the command line that submits a finished run again: its ID, the options that change, and any new
// arguments after "--". It reads nothing from the environment or from Spark's defaults, since the run has what it took from there.
func ParseRerun(args []string) (*Command, error) {
	var appArgs []string
	if at := slices.Index(args, "--"); at >= 0 {
		if args, appArgs = args[:at], args[at+1:]; len(appArgs) == 0 {
			return nil, errors.New("no arguments follow --; leave it out to keep the run's own")
		}
	}
	p := newParser()
	err := p.read(args, nil)
	if err == nil && len(p.rest) > 0 {
		p.Submission.Rerun = p.rest[0]
		err = p.read(p.rest[1:], nil)
	}
	switch {
	case err != nil:
		return nil, err
	case p.Action == Help:
		return &p.Command, nil
	case p.Action != Run || p.loadDefaults:
		return nil, errors.New("--kill, --status, --version and --load-spark-defaults are for `sparkyard submit`")
	case p.Submission.Rerun == "":
		return nil, errors.New("give the ID of a finished run")
	case len(p.rest) > 0:
		return nil, fmt.Errorf("%.80q is not an option; new arguments for the application go after --", p.rest[0])
	}
	conf, err := p.settings(func(string) string { return "" })
	if err != nil {
		return nil, err
	}
	if err := p.takeMaster(conf); err != nil {
		return nil, err
	}
	p.Submission.Args = appArgs
	if err := p.complete(conf); err != nil {
		return nil, err
	}
	// The servers must learn that a list is to be emptied, and complete has taken its setting out.
	for key, value := range p.conf {
		if settings.ListsFiles(key) && strings.TrimSpace(value) == "" {
			conf[key] = ""
		}
	}
	return &p.Command, nil
}
