package cause

import (
	"slices"
	"strings"

	"github.com/sparkyard/sparkyard/fsm/lazy"
)

var (
	// logLine starts a line in Spark's log formats, plain and JSON, or in Python's.
	logLine   = lazy.Regexp(`^(\d\d(\d\d)?[/-]\d\d[/-]\d\d[ T]\d\d:\d\d|\{"ts":|(WARNING|INFO|DEBUG):|Using Spark's default|Setting default log level|To adjust logging level|\[Stage \d)`)
	errorLine = lazy.Regexp(`^\S+ \S+ (?:ERROR|FATAL) (.*)`)
	exception = lazy.Regexp(`^(?:Exception in thread "[^"]*" |Caused by: |: )?((?:[a-z]\w*\.)+[\w$]*(?:Exception|Error)\b.*)`)
)

// finding is the failure that a log ends with.
type finding struct {
	// line is its most telling line, and trace all that belongs to it.
	line, trace string
}

// Summary returns the most telling line of a failed JVM's error output.
func Summary(stderr string) string { return oneLine(diagnose(stderr, true).line) }

// diagnose looks for what ended a process. Unless it crashed, that is, exited
// with a code that an uncaught exception gives, any trace is of something that
// it survived, and only its last words count.
func diagnose(stderr string, crashed bool) finding {
	lines := strings.FieldsFunc(stderr, func(r rune) bool { return r == '\n' || r == '\r' })
	all := records(lines)
	if !crashed {
		return lastWords(all)
	}
	for _, r := range slices.Backward(all) {
		if r.uncaught {
			return r.finding()
		}
	}
	if words := lastWords(all); words.line != "" {
		return words
	}
	for _, r := range slices.Backward(all) {
		if errorLine().MatchString(r.lines[0]) {
			return r.finding()
		}
	}
	return finding{}
}

// record is a log entry with its stack trace, an uncaught exception, or a line
// that the application printed.
type record struct {
	lines            []string
	logged, uncaught bool
}

const traceback = "Traceback (most recent call last):"

func records(lines []string) []record {
	all := []record{{lines: []string{""}, logged: true}}
	for _, line := range lines {
		last := &all[len(all)-1]
		previous := last.lines[len(last.lines)-1]
		// A worker's traceback that Spark logs follows a line that announces it.
		quoted := last.logged && strings.Contains(previous, "Exception")
		switch {
		case logLine().MatchString(line):
			all = append(all, record{lines: []string{line}, logged: true})
		case strings.HasPrefix(line, `Exception in thread "main"`), line == traceback && !quoted && !last.uncaught:
			all = append(all, record{lines: []string{line}, uncaught: true})
		case last.uncaught, indented(line), exception().MatchString(line), line == traceback, strings.HasPrefix(previous, "  "):
			last.lines = append(last.lines, line)
		default:
			all = append(all, record{lines: []string{line}})
		}
	}
	return all
}

func indented(line string) bool { return strings.HasPrefix(line, " ") || strings.HasPrefix(line, "\t") }

// lastWords is what was printed last, outside the log, as by sys.exit("why").
func lastWords(all []record) finding {
	for _, r := range slices.Backward(all) {
		if r.uncaught {
			break
		}
		if !r.logged {
			return r.finding()
		}
	}
	return finding{}
}

// finding prefers the error of the last Python traceback, which is the worker's
// where there are two, and then the innermost Java exception.
func (r record) finding() finding {
	var python, java string
	inTraceback := false
	for _, line := range r.lines {
		match := exception().FindStringSubmatch(line)
		switch {
		case strings.HasSuffix(line, traceback):
			inTraceback = true
		case indented(line):
		case inTraceback:
			inTraceback, python = false, strings.TrimSpace(line)
		case match != nil:
			java = match[1]
		}
	}
	if strings.HasPrefix(python, "py4j.protocol.Py4JJavaError") && java != "" {
		python = ""
	}
	first := r.lines[0]
	if match := errorLine().FindStringSubmatch(first); match != nil {
		first = match[1]
	}
	for _, line := range []string{python, java} {
		if line != "" {
			first = line
			break
		}
	}
	return finding{line: first, trace: strings.Join(r.lines, "\n")}
}
