"""A slot's Python: it imports PySpark once, and forks for each program that relay.py brings.

usage: python standby.py FOLDER driver|executor

The program must not be able to tell. It keeps this interpreter only if it would have loaded the
same modules, from the same files and with the same environment, before any code of its own ran.
"""

from __future__ import annotations

import sys

STARTUP_MODULES = set(sys.modules)

import gc
import glob
import marshal
import os
import resource
import signal
import socket
import warnings
from importlib import import_module
from importlib.machinery import PathFinder

import opening
import program

# The program may have modules of these names. PySpark itself imports all else that this script does.
for own_import in ("program", "opening", "glob", "resource"):
    del sys.modules[own_import]

# What a driver imports after its start, on Spark 4. These are compiled ahead, but not run.
COMPILE = ("sql/classic/__init__", "sql/classic/dataframe", "sql/classic/column", "sql/classic/window", "sql/pandas/map_ops")
# Spark, Sparkyard and the shell set these for each program. Only Python code reads them, and that can be watched.
# What the interpreter and native libraries read cannot be watched, so no other variable may change.
RUN_VARIABLES = ("PYTHONPATH", "MASTER", "HADOOP_USER_NAME", "HADOOP_CONF_DIR", "PWD", "OLDPWD", "SHLVL", "_")
RUN_PREFIXES = (
    "SPARK_", "_SPARK_", "PYSPARK_", "SPARKYARD_",
    *(f"PYTHON_{word}_" for word in ("WORKER", "UNIX", "DAEMON", "FAULTHANDLER", "TRACEBACK", "UDF")),
)


class Preloaded:
    """Imports PySpark, and remembers what that depended on."""

    def __init__(self, driver: bool) -> None:
        home = glob.escape(os.environ["SPARK_HOME"])
        self.driver = driver
        self.interpreter_path = sys.path[1:]
        self.libraries = glob.glob(home + "/python/lib/*.zip")
        self.spark_path = self.libraries + glob.glob(home + "/jars/spark-core_*.jar")
        sys.path[:1] = self.spark_path
        self.environment = dict(os.environ)
        self.variables_read: set[str] = set()
        self.modules_sought = {*(sys.modules.keys() - STARTUP_MODULES), "sitecustomize", "usercustomize"}
        compiled: dict[tuple[str, bytes], bytes] = {}
        self.load(compiled)
        with open(program.COMPILED, "wb") as file:
            marshal.dump(compiled, file)

    def load(self, compiled: dict[tuple[str, bytes], bytes]) -> None:
        kind = type(os.environ)
        lookup = kind.__getitem__
        kind.__getitem__ = lambda environment, name: self.variables_read.add(name) or lookup(environment, name)  # type: ignore[method-assign, func-returns-value]
        program.reuse_code(compiled)
        sys.meta_path.insert(0, self)
        import_module("pyspark")
        if self.driver:
            # Each call to the JVM asks these converters, and those of Spark 4.1 then import pandas and PyArrow.
            for converter in import_module("py4j.protocol").INPUT_CONVERTER:
                converter.can_convert("")
            for path in COMPILE:
                folder, name = os.path.split(path)
                PathFinder.find_spec(name, [os.path.join(sys.modules["pyspark"].__path__[0], folder)])
        else:
            import_module("pyspark.worker")
        sys.meta_path.remove(self)
        kind.__getitem__ = lookup  # type: ignore[method-assign]

    def find_spec(self, name: str, path: object = None, target: object = None) -> None:
        """As an import hook, this also sees the optional modules that are not found."""
        self.modules_sought.add(name)

    def changed_variables(self) -> set[str]:
        return {name for name in {*self.environment, *os.environ} if os.environ.get(name) != self.environment.get(name)}

    def suits(self, arguments: list[str]) -> bool:
        """Whether the program would have imported the same modules, in the same state."""
        own = [entry for entry in sys.path if entry not in self.spark_path + self.interpreter_path]
        if any(name in self.variables_read or not is_for_the_run(name) for name in self.changed_variables()):
            return False
        if not set(self.libraries) <= set(sys.path) or any(PathFinder.find_spec(name, own) for name in self.modules_sought if "." not in name):
            return False
        if self.driver:
            return arguments[0] != "-m" and opening.makes_session_first(arguments[0])
        # It imports PySpark, and so numpy, before any code of the user's.
        return arguments[:2] == ["-m", "pyspark.daemon"]

    def start_anew(self, arguments: list[str]) -> None:
        """Becomes a new interpreter, which is spared compiling PySpark unless it has options of its own."""
        if not any(name.startswith("PYTHON") and not is_for_the_run(name) for name in self.changed_variables()):
            arguments = [program.__file__, *arguments]
        os.execv(sys.executable, [sys.executable, *arguments])


def is_for_the_run(variable: str) -> bool:
    return variable in RUN_VARIABLES or variable.startswith(RUN_PREFIXES)


def serve(listener: socket.socket) -> socket.socket:
    """Returns only in a process that is to run a program, with the connection that asks for it."""
    signal.signal(signal.SIGCHLD, signal.SIG_IGN)
    while True:
        relay, _ = listener.accept()
        if os.fork() == 0:
            break
        relay.close()
    listener.close()
    signal.signal(signal.SIGCHLD, signal.SIG_DFL)
    child = os.fork()
    if child == 0:
        return relay
    signal.signal(signal.SIGTERM, signal.SIG_IGN)
    code = os.waitstatus_to_exitcode(os.waitpid(child, 0)[1])
    relay.send(bytes([code if code >= 0 else 128 - code]))
    os._exit(0)


def take_over(relay: socket.socket) -> list[str]:
    """Takes on the relay's streams, environment and folder, and returns its arguments."""
    with relay, relay.makefile("rb") as request:
        streams = socket.recv_fds(relay, 1, 3)[1]
        arguments, environment, folder = marshal.loads(request.read())
    for number, stream in enumerate(streams):
        os.dup2(stream, number)
        os.close(stream)
    os.environb.clear()
    os.environb.update(environment)
    os.chdir(folder)
    # As for any child of a JVM.
    most = resource.getrlimit(resource.RLIMIT_NOFILE)[1]
    resource.setrlimit(resource.RLIMIT_NOFILE, (most, most))
    return arguments  # type: ignore[no-any-return]


def main() -> None:
    listener = socket.socket(socket.AF_UNIX)
    folder = os.open(sys.argv[1], os.O_RDONLY)
    listener.bind(f"/proc/self/fd/{folder}/python.sock")
    os.close(folder)
    listener.listen()
    preloaded = Preloaded(driver=sys.argv[2] == "driver")
    gc.freeze()

    with warnings.catch_warnings():
        # Of forking beside a thread: PyArrow's allocator has one, and is made to be forked.
        warnings.simplefilter("ignore", DeprecationWarning)
        arguments = take_over(serve(listener))
    given = [os.path.abspath(entry) for entry in os.environ.get("PYTHONPATH", "").split(os.pathsep) if entry]
    sys.path[:] = [program.first_path_entry(arguments), *dict.fromkeys(given + preloaded.interpreter_path)]
    if not preloaded.suits(arguments):
        preloaded.start_anew(arguments)
    if "numpy.random" in sys.modules:
        # Or all programs of this slot would draw the same numbers.
        sys.modules["numpy.random"].seed()
    program.run(arguments)


main()
