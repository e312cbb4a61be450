"""Decides whether a script would load PySpark's libraries before any code of its own could affect them.

Native libraries read the environment as they load, and cannot be loaded again. So they may be loaded ahead of a
script only if it would load them first thing anyway, as making a SparkSession does. This follows the script's first
statements in the order in which they run, and accepts only the few kinds that do nothing but give names to things.
"""

from __future__ import annotations

import ast
import sys
import warnings

SESSION_CLASSES = ("pyspark.sql.SparkSession", "pyspark.sql.session.SparkSession")
BUILDER_OPTIONS = ("appName", "master", "config", "enableHiveSupport")
# The value of __name__ that the interpreter gave the script.
MAIN = object()


def makes_session_first(script: str) -> bool:
    """The modules that a SparkSession loads must be in sys.modules, and no others."""
    try:
        with warnings.catch_warnings(), open(script, "rb") as text:
            warnings.simplefilter("ignore")
            return Opening().reaches_session(ast.parse(text.read()).body)
    except Exception:  # The program's own interpreter will report any error in it.
        return False


class Opening:
    def __init__(self) -> None:
        # What each name stands for: a function of the script's, the full name of an import, or None for anything else.
        self.names: dict[str, object] = {"__name__": MAIN}

    def reaches_session(self, statements: list[ast.stmt]) -> bool:
        for statement in statements:
            if self.only_names(statement):
                continue
            if isinstance(statement, ast.If):
                is_main = self.names["__name__"] is MAIN and ast.unparse(statement.test) == "__name__ == '__main__'"
                return is_main and self.reaches_session(statement.body)
            # These evaluate their value before anything else.
            value = statement.value if isinstance(statement, (ast.Expr, ast.Assign, ast.AnnAssign, ast.Return)) else None
            return isinstance(value, ast.Call) and self.call_reaches_session(value)
        return False

    def only_names(self, statement: ast.stmt) -> bool:
        """Whether a statement runs no code but that of the loaded modules. It also records the names that it gives."""
        if isinstance(statement, ast.Import):
            self.names.update({alias.asname or alias.name.partition(".")[0]: None for alias in statement.names})
            return all(alias.name in sys.modules for alias in statement.names)
        if isinstance(statement, ast.ImportFrom) and statement.level == 0 and statement.module in sys.modules:
            members = vars(sys.modules[statement.module])
            given = {alias.asname or alias.name: alias.name for alias in statement.names}
            if "*" in given:
                given = {name: name for name in members.get("__all__", members) if not name.startswith("__")}
            self.names.update({name: f"{statement.module}.{member}" for name, member in given.items()})
            return all(member in members for member in given.values())
        if isinstance(statement, ast.FunctionDef):
            self.names[statement.name] = statement
            # A definition evaluates its decorators, defaults and annotations.
            arguments = statement.args
            annotations = [node.annotation for node in ast.walk(arguments) if isinstance(node, ast.arg)]
            evaluated = [*arguments.defaults, *arguments.kw_defaults, *annotations, statement.returns]
            return not statement.decorator_list and all(node is None or is_plain(node) for node in evaluated)
        if isinstance(statement, ast.Assign) and is_plain(statement.value):
            self.names.update({ast.unparse(target): None for target in statement.targets})
            return all(isinstance(target, ast.Name) for target in statement.targets)
        return isinstance(statement, ast.Expr) and is_plain(statement.value)

    def call_reaches_session(self, call: ast.Call) -> bool:
        if isinstance(call.func, ast.Name):
            function = self.names.pop(call.func.id, None)
            if not isinstance(function, ast.FunctionDef) or not has_plain_arguments(call):
                return False
            self.names.update({node.arg: None for node in ast.walk(function.args) if isinstance(node, ast.arg)})
            is_generator = any(isinstance(node, (ast.Yield, ast.YieldFrom)) for node in ast.walk(function))
            return not is_generator and self.reaches_session(function.body)
        builder: ast.expr = call
        methods: tuple[str, ...] = ("getOrCreate",)
        while isinstance(builder, ast.Call) and isinstance(builder.func, ast.Attribute):
            if builder.func.attr not in methods or not has_plain_arguments(builder):
                return False
            builder, methods = builder.func.value, BUILDER_OPTIONS
        owner, _, attribute = ast.unparse(builder).partition(".")
        return attribute == "builder" and self.names.get(owner) in SESSION_CLASSES


def has_plain_arguments(call: ast.Call) -> bool:
    return all(map(is_plain, call.args)) and all(keyword.arg and is_plain(keyword.value) for keyword in call.keywords)


def is_plain(node: ast.expr) -> bool:
    """Whether an expression is a name or a literal, and so calls nothing."""
    try:
        ast.literal_eval(node)
    except ValueError:
        return isinstance(node, ast.Name)
    # It takes set() for a literal, but the script may have a function of that name.
    return not any(isinstance(part, ast.Call) for part in ast.walk(node))
