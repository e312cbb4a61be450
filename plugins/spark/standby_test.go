//go:build e2e

package spark_test

import (
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"github.com/sparkyard/sparkyard/plugins/spark"
)

// TestAProgramCannotTellTheStandbyFromANewInterpreter runs each program both ways. Its
// last line says on stderr whether PySpark was preloaded, by the collector's not seeing frozen objects.
func TestAProgramCannotTellTheStandbyFromANewInterpreter(t *testing.T) {
	const epilogue = "\nimport gc, pyspark, sys; sys.stderr.write('preloaded' if id(pyspark) not in map(id, gc.get_objects()) else 'new')\n"
	onEachSpark(t, func(t *testing.T, in installation) {
		python := filepath.Join(in.env, "bin/python")
		write := func(name, content string) string {
			path := filepath.Join(in.dir, name)
			check(t, os.MkdirAll(filepath.Dir(path), 0o700))
			check(t, os.WriteFile(path, []byte(content), 0o600))
			return path
		}
		libraries, err := filepath.Glob(filepath.Join(in.home, "python/lib/*.zip"))
		check(t, err)
		for name, content := range spark.StandbyModules {
			write("bin/"+name, string(content))
		}
		standby, err := in.command(t.Context(), "standby", python, write("bin/standby.py", string(spark.Standby)), in.dir, "driver")
		check(t, err)
		check(t, standby.Start())
		t.Cleanup(func() { _ = standby.Wait() })
		relay := write("bin/relay.py", string(spark.Relay))
		eventually(t, "the standby to listen", func() bool { _, err := os.Stat(filepath.Join(in.dir, "python.sock")); return err == nil })
		write("vendor/py4j/__init__.py", "raise SystemExit('the vendored py4j')")
		write("shadow/json.py", "dumps = loads = None; print('the own json'); raise SystemExit(5)")
		write("own/program/__init__.py", "from .jobs import daily")
		write("own/program/jobs.py", "daily = 1")
		write("tuned/setup/__init__.py", "")
		write("tuned/setup/threads.py", "import os\nos.environ.update({'OMP' + '_NUM_THREADS': '1'})")
		// A product this large runs on all the threads that numpy's BLAS has.
		const blas = "\nimport numpy, os\nnumpy.eye(500) @ numpy.eye(500)\nprint(len(os.listdir('/proc/self/task')))"

		for name, c := range map[string]struct{ folder, variable, program, preloaded string }{
			"surroundings": {variable: "TEAM=Zürich", preloaded: "preloaded", program: `
import os, sys
print(sys.argv, __name__, __file__, sys.path[:], os.getcwd(), os.environ["TEAM"], sys.stdin.read(), sorted(globals()))
os.system("echo $TEAM")
from pyspark.sql import SparkSession, functions
print(functions.__file__)`},
			"an exception":              {program: "import atexit\natexit.register(print, 'at exit')\ndef fail(): raise KeyError('day')\nfail()"},
			"a syntax error":            {program: "def (:"},
			"an exit code":              {program: "import threading, time\nthreading.Thread(target=lambda: (time.sleep(.1), print('late'))).start()\nraise SystemExit(9)"},
			"a package put first":       {program: "import sys\nsys.path.insert(0, 'vendor')\nimport pyspark"},
			"a module beside it":        {folder: "shadow", program: "import json"},
			"an interpreter's variable": {variable: "PYTHONHASHSEED=7", preloaded: "new", program: "print(hash('a'))"},
			"a variable read at import": {variable: "PYSPARK_ENABLE_NAMEDTUPLE_PATCH=1", preloaded: "new"},
			"a package of its own":      {folder: "own", preloaded: "preloaded", program: "import program\nprint(program.daily, '\\d')"},
			"threads set by the script": {preloaded: "new", program: "import os\nos.environ['OMP_NUM_THREADS'] = '1'" + blas},
			"an installed package":      {preloaded: "new", program: "import dateutil"},
			"threads set by a module":   {folder: "tuned", preloaded: "new", program: "from setup import threads" + blas},
			"a new interpreter's surroundings": {preloaded: "new", program: `
import os, sys
print(sys.argv, __name__, __file__, sys.path, sys.stdin.read(), "pyspark" in sys.modules, sorted(globals()), os.listdir("/proc/self/fd"))`},
		} {
			script := write(filepath.Join(c.folder, "app.py"), c.program+epilogue)
			run := func(args ...string) (string, string) {
				cmd := exec.CommandContext(t.Context(), python, append(args, script, "", "a b")...)
				var stderr strings.Builder
				cmd.Dir, cmd.Stdin, cmd.Stderr = in.dir, strings.NewReader("input"), &stderr
				cmd.Env = append(standby.Environ(), "PYTHONPATH="+strings.Join(libraries, ":"))
				if c.variable != "" {
					cmd.Env = append(cmd.Env, c.variable)
				}
				out, _ := cmd.Output()
				rest := strings.TrimSuffix(strings.TrimSuffix(stderr.String(), "new"), "preloaded")
				return fmt.Sprintf("%s\n%s\nexit code %d", out, rest, cmd.ProcessState.ExitCode()), stderr.String()[len(rest):]
			}
			want, _ := run()
			if got, preloaded := run("-I", "-S", relay, in.dir); got != want || preloaded != c.preloaded {
				t.Errorf("%s: through the standby (%s):\n%s\nin a new interpreter:\n%s", name, preloaded, got, want)
			}
		}
	})
}
