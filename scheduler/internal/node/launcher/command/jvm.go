package command

import (
	"errors"
	"fmt"
	"path/filepath"
	"slices"
	"strconv"
	"strings"

	"github.com/sparkyard/sparkyard/fsm/model"
	"github.com/sparkyard/sparkyard/plugins/spark"
	"github.com/sparkyard/sparkyard/scheduler/internal/node/launcher/process"
)

const initialHeapMB = 512

// call is a main class with its arguments, apart from the JVM that runs it.
type call struct {
	// name tells this call's files from those of another in the same task.
	name  string
	class string
	// hidden arguments come first, and stay off the command line, which every
	// user of the machine can read. So do the JVM's options.
	hidden, args []string
	options      []string
	env          map[string]string
	files        []File
}

// jvm starts a JVM for a call.
func (t *Task) jvm(c call) (Launch, error) {
	if t.host() == "" || t.Environ["NOMAD_PORT_blocks"] == "" {
		return Launch{}, errors.New(`the Nomad job lacks the ports "rpc" and "blocks"`)
	}
	options, err := spark.JVMOptions(t.Runtime.SparkHome)
	if err != nil {
		return Launch{}, err
	}
	options = append(options,
		"-Djava.awt.headless=true", "-Dfile.encoding=UTF-8", "-Duser.home="+t.Dirs.Home, "-Djava.io.tmpdir="+t.Dirs.Tmp,
		// Logging configurations that were written for YARN name this folder.
		"-Dspark.yarn.app.container.log.dir="+t.Dirs.Tmp,
		// From the JVM's small defaults, Spark's start would be cut up by full collections.
		"-XX:MetaspaceSize=256m", fmt.Sprintf("-XX:InitialHeapSize=%dm", min(t.Size().HeapMB, initialHeapMB)),
		// Spark's start runs much code a few thousand times and never again. Optimizing that
		// takes a fifth of the start's processor time; code that runs for each row still gets there at once.
		"-XX:Tier4InvocationThreshold=40000", "-XX:Tier4MinInvocationThreshold=5000", "-XX:Tier4CompileThreshold=120000",
		// Standard output belongs to the application.
		"-Xlog:disable", "-Xlog:all=warning:stderr", "-XX:+DisplayVMOutputToStderr")
	classPath, classData := t.classPath(c)
	options = append(options, classData...)
	// Of two options the JVM takes the later, so the user's cannot change the size.
	options = append(options, c.options...)
	if c.name == "copy" {
		// Hadoop's shell is there to write into the task's folders, but needs the agent's name for a numeric user.
		options = append(options, spark.WriteGuard(filepath.Join(t.Dirs.Bin, spark.JarName), nil, nil)...)
	} else {
		options = append(options, t.writeGuard()...)
		options = append(options, `-Xlog:gc:file="`+t.Dirs.GCLog()+`":none:filecount=0`)
	}
	if t.OOMCounter != "" {
		options = append(options, "-Dsparkyard.oomCounter="+t.OOMCounter)
	}
	options = append(options, fmt.Sprintf("-Xmx%dm", t.Size().HeapMB), "-XX:ActiveProcessorCount="+strconv.Itoa(t.cores()))

	jar := File{Path: filepath.Join(t.Dirs.Bin, spark.JarName), Content: spark.Jar}
	arguments := File{
		Path:    filepath.Join(t.Dirs.Secrets, c.name+".args"),
		Content: argumentFile(slices.Concat(options, []string{c.class}, c.hidden)),
	}
	properties := map[string]string{}
	for _, option := range c.options {
		if property, ok := strings.CutPrefix(option, "-D"); ok {
			key, value, _ := strings.Cut(property, "=")
			properties[key] = value
		}
	}
	return Launch{
		Call: Call{Class: c.class, Args: slices.Concat(c.hidden, c.args), Properties: properties, Env: c.env},
		Command: process.Command{
			Path: filepath.Join(t.Runtime.JavaHome, "bin", "java"),
			Args: append([]string{"-cp", classPath, "@" + arguments.Path}, c.args...),
			Env:  environ(c.env), Dir: t.Dirs.Work,
		},
		Files: slices.Concat(c.files, []File{jar, arguments}, t.pythonScripts()),
	}, nil
}

// userOptions are the JVM options in the run's settings, after those that spark-submit takes from a variable.
func (t *Task) userOptions() (all []string, err error) {
	env := t.environment()
	if t.Role == model.RoleDriver {
		// The application's own ID is made only once its JVM is up.
		env["APP_ID"] = t.Run
		if all, err = splitOptions(env["SPARK_SUBMIT_OPTS"]); err != nil {
			return nil, fmt.Errorf("SPARK_SUBMIT_OPTS: %w", err)
		}
	}
	for _, name := range []string{"defaultJavaOptions", "extraJavaOptions"} {
		options, err := splitOptions(t.setting(name))
		if err != nil {
			return nil, fmt.Errorf("spark.%s.%s: %w", t.Role, name, err)
		}
		for _, option := range options {
			all = append(all, t.expand(option, env, false))
		}
	}
	return all, nil
}

// splitOptions splits as Spark does: at white space, outside single and double
// quotes. A backslash escapes the next character, except in single quotes.
func splitOptions(text string) ([]string, error) {
	var (
		options         []string
		word            strings.Builder
		quote           rune
		inWord, escaped bool
	)
	for _, r := range text {
		switch {
		case escaped:
			escaped = false
			word.WriteRune(r)
		case r == '\\' && quote != '\'':
			escaped, inWord = true, true
		case quote != 0 && r == quote:
			quote = 0
		case quote == 0 && (r == '"' || r == '\''):
			quote, inWord = r, true
		case quote == 0 && strings.ContainsRune(" \t\n\r\f\v", r):
			if inWord {
				options = append(options, word.String())
			}
			word.Reset()
			inWord = false
		default:
			inWord = true
			word.WriteRune(r)
		}
	}
	if quote != 0 || escaped {
		return nil, errors.New("a quote is not closed, or a backslash has nothing after it")
	}
	if inWord {
		options = append(options, word.String())
	}
	return options, nil
}

// argumentFile is in the format that java reads for an argument "@FILE".
func argumentFile(args []string) []byte {
	escape := strings.NewReplacer(`\`, `\\`, `"`, `\"`, "\n", `\n`, "\r", `\r`)
	var file []byte
	for _, arg := range args {
		file = fmt.Appendf(file, "\"%s\"\n", escape.Replace(arg))
	}
	return file
}
