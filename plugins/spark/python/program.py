"""Runs a program as the interpreter would, for standby.py or as a new interpreter's script.

usage: python program.py ARGUMENT...

It imports only what every interpreter starts with, so that all else is found where the program would find it.
"""

import builtins
import marshal
import os
import sys
import zipimport

INTERRUPTED = 130
# standby.py leaves PySpark's compiled code here. Spark's zip files have only the source.
COMPILED = os.path.join(os.path.dirname(__file__), "compiled.marshal")


def reuse_code(compiled: "dict[tuple[str, bytes], bytes]") -> None:
    """Has imports from zip files take their code from a dictionary, and add to it."""
    plain = zipimport._compile_source  # type: ignore[attr-defined]

    def compile_source(path: str, source: bytes, *rest: object) -> object:
        if (path, source) not in compiled:
            compiled[path, source] = marshal.dumps(plain(path, source, *rest))
        return marshal.loads(compiled[path, source])

    zipimport._compile_source = compile_source  # type: ignore[attr-defined]


def first_path_entry(arguments: "list[str]") -> str:
    return os.getcwd() if arguments[0] == "-m" else os.path.dirname(os.path.realpath(arguments[0]))


def run(arguments: "list[str]") -> None:
    sys.orig_argv = [sys.executable, *arguments]
    if arguments[0] == "-m":
        import runpy

        sys.argv = arguments[1:]
        runpy.run_module(arguments[1], run_name="__main__", alter_sys=True)
        return
    sys.argv, path = arguments, arguments[0]
    module = type(sys)("__main__")
    loader = type(globals()["__loader__"])("__main__", path)
    vars(module).update(__file__=path, __cached__=None, __loader__=loader, __builtins__=builtins, __annotations__={})
    sys.modules["__main__"] = module
    try:
        exec(compile(loader.get_data(path), path, "exec", dont_inherit=True), vars(module))
    except SystemExit:
        raise
    except BaseException as failure:
        own = failure.__traceback__.tb_next  # type: ignore[union-attr]
        sys.excepthook(type(failure), failure.with_traceback(own), own)
        sys.exit(INTERRUPTED if isinstance(failure, KeyboardInterrupt) else 1)


def main() -> None:
    with open(COMPILED, "rb") as compiled:
        reuse_code(marshal.loads(compiled.read()))
    sys.path[0] = first_path_entry(sys.argv[1:])
    run(sys.argv[1:])


if __name__ == "__main__":
    main()
