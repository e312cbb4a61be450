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

const sessionWithoutAJVM = `
import builtins, sys
plain = builtins.__import__
def first_call(builder):
    for converter in sys.modules["py4j.protocol"].INPUT_CONVERTER:
        converter.can_convert(True)
def hooked(name, globals=None, locals=None, fromlist=(), level=0):
    module = plain(name, globals, locals, fromlist, level)
    if name == "pyspark.sql" and "SparkSession" in (fromlist or ()):
        module.SparkSession.Builder.getOrCreate = first_call
        builtins.__import__ = plain
    return module
builtins.__import__ = hooked
`

func TestOnlyNamesMayComeBeforeTheSessionOfAPreloadedScript(t *testing.T) {
	const (
		imports = "import os\nfrom pyspark.sql import SparkSession\n"
		session = "SparkSession.builder.getOrCreate()\n"
		// The loaded modules are stand-ins, since the check only looks up their members.
		checker = `
import opening, sys
sys.modules["pyspark.sql"] = module = type(sys)("pyspark.sql")
module.SparkSession = module.functions = None
print(opening.makes_session_first("app.py"), end="")`
	)
	python, err := filepath.Abs("../../.tools/spark3/bin/python")
	check(t, err)
	dir := t.TempDir()
	check(t, os.WriteFile(filepath.Join(dir, "opening.py"), spark.StandbyModules["opening.py"], 0o600))
	for script, want := range map[string]bool{
		"\ufeff'A text.'\r\n" + imports + "spark = " + session:       true,
		"from pyspark.sql import *\n" + session:                      true,
		imports + "def make(): return " + session + "spark = make()": true,
		imports:                                false,
		imports + "import helpers\n" + session: false,
		imports + "from pyspark.sql import connect\n" + session:             false,
		imports + "os.environ['A'] = 'b'\n" + session:                       false,
		imports + "os.sep = 'b'\n" + session:                                false,
		imports + "def f(a=os.chdir('x')): pass\n" + session:                false,
		imports + "def f(a: os.chdir('x')): pass\n" + session:               false,
		imports + "@os.chdir\ndef f(): pass\n" + session:                    false,
		imports + "def set(): os.chdir('x')\nset()\n" + session:             false,
		imports + "def main():\n " + session + " yield\nmain()":             false,
		imports + "def main(SparkSession):\n " + session + "main(os)":       false,
		imports + "def main(): main()\nmain()":                              false,
		imports + "SparkSession = os\n" + session:                           false,
		imports + "__name__ = ''\nif __name__ == '__main__': " + session:    false,
		imports + "if os.sep: " + session:                                   false,
		imports + "SparkSession.builder.appName(os.getcwd()).getOrCreate()": false,
		imports + "SparkSession.builder.appName('a')":                       false,
	} {
		check(t, os.WriteFile(filepath.Join(dir, "app.py"), []byte(script), 0o600))
		cmd := exec.CommandContext(t.Context(), python, "-S", "-c", checker)
		cmd.Dir = dir
		if out, err := cmd.CombinedOutput(); err != nil || strings.ToLower(string(out)) != fmt.Sprint(want) {
			t.Errorf("the answer is %s (%v) for:\n%s", out, err, script)
		}
	}
}

// TestAProgramCannotTellTheStandbyFromANewInterpreter runs each program both ways. Its
// last line says on stderr whether PySpark was preloaded, by the collector's not seeing frozen objects.
// No JVM runs here, so a stand-in for getOrCreate does only what its first call to the JVM would do.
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
		// Spark puts this jar on its Python's path too.
		core, err := filepath.Glob(filepath.Join(in.home, "jars/spark-core_*.jar"))
		check(t, err)
		libraries = append(libraries, core...)
		for name, content := range spark.StandbyModules {
			write("bin/"+name, string(content))
		}
		userSite := "PYTHONUSERBASE=" + filepath.Join(in.dir, "user")
		site := exec.CommandContext(t.Context(), python, "-c", "import site; print(site.getusersitepackages(), end='')")
		site.Env = []string{userSite}
		packages, err := site.Output()
		check(t, err)
		write(filepath.Join(strings.TrimPrefix(string(packages), in.dir), "usercustomize.py"), sessionWithoutAJVM)
		standby, err := in.command(t.Context(), "standby", python, write("bin/standby.py", string(spark.Standby)), in.dir, "driver")
		check(t, err)
		standby.Env = append(standby.Env, userSite)
		check(t, standby.Start())
		t.Cleanup(func() { _ = standby.Wait() })
		relay := write("bin/relay.py", string(spark.Relay))
		eventually(t, "the standby to listen", func() bool { _, err := os.Stat(filepath.Join(in.dir, "python.sock")); return err == nil })
		write("vendor/py4j/__init__.py", "raise SystemExit('the vendored py4j')")
		write("late/resource.py", "print('the own resource')")
		write("shadow/json.py", "dumps = loads = None; print('the own json'); raise SystemExit(5)")
		write("own/program/__init__.py", "from .jobs import daily")
		write("own/program/jobs.py", "daily = 1")
		write("tuned/setup/__init__.py", "")
		write("tuned/setup/threads.py", "import os\nos.environ.update({'OMP' + '_NUM_THREADS': '1'})")
		// A product this large runs on all the threads that numpy's BLAS has.
		const blas = "\nimport numpy, os\nnumpy.eye(500) @ numpy.eye(500)\nprint(len(os.listdir('/proc/self/task')))"
		const (
			imports = "import os, sys\nfrom pyspark.sql import SparkSession\n"
			session = imports + "spark = SparkSession.builder.getOrCreate()\n"
			modules = "\nprint(sorted(sys.modules))"
		)

		for name, c := range map[string]struct{ folder, variable, program, preloaded string }{
			"surroundings": {variable: "SPARKYARD_RUN=Zürich", preloaded: "preloaded", program: session + `
print(sys.argv, __name__, __file__, sys.path[:], os.getcwd(), os.environ["SPARKYARD_RUN"], sys.stdin.read(), sorted(globals()))
os.system("echo $SPARKYARD_RUN")
from pyspark.sql import SparkSession, functions
print(functions.__file__)` + modules},
			"an exception":              {program: session + "import atexit\natexit.register(print, 'at exit')\ndef fail(): raise KeyError('day')\nfail()"},
			"a syntax error":            {program: "def (:"},
			"an exit code":              {program: session + "import threading, time\nthreading.Thread(target=lambda: (time.sleep(.1), print('late'))).start()\nraise SystemExit(9)"},
			"a package put first":       {program: "import sys\ns = sys; s.path.insert(0, 'vendor')\n" + session},
			"a module beside it":        {folder: "shadow", program: "import json\n" + session},
			"an interpreter's variable": {variable: "PYTHONHASHSEED=7", preloaded: "new", program: session + "print(hash('a'))"},
			"a variable read at import": {variable: "PYSPARK_ENABLE_NAMEDTUPLE_PATCH=1", preloaded: "new", program: session},
			"a package of its own":      {folder: "own", preloaded: "preloaded", program: session + "import program\nprint(program.daily, '\\d')"},
			"threads set by the script": {preloaded: "new", program: "import os\nos.environ['OMP_NUM_THREADS'] = '1'\n" + session + blas},
			"threads set by a module":   {folder: "tuned", preloaded: "new", program: "from setup import threads\n" + session + blas},
			"a variable of the run's":   {variable: "TEAM=data", preloaded: "new", program: session},
			"changes after the session": {preloaded: "preloaded", program: session + "os.environ['OMP_NUM_THREADS'] = '1'\nsys.path.insert(0, 'late')\nimport resource"},
			"a session made in main": {preloaded: "preloaded", program: imports + `NAME = "daily"
def main(day: str = "today") -> None:
    SparkSession.builder.appName(NAME).config("spark.sql.shuffle.partitions", 4).getOrCreate()
if __name__ == "__main__":
    main()` + modules},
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
