"""A PySpark Connect client that a test steers.

Each line of input is Python code as a JSON string. Each line of output is the value of
the code's last expression, or its error.
"""

import ast
import json
import logging
import sys
from concurrent.futures import ThreadPoolExecutor
from typing import Any

from pyspark.sql import SparkSession, functions
from pyspark.sql.connect.client import DefaultChannelBuilder
from pyspark.sql.connect.session import SparkSession as ConnectSession

# A session that the collector finds on gRPC's own thread deadlocks PySpark as it closes.
opened: list[ConnectSession] = []


def connect(url: str, **options: int) -> ConnectSession:
    """Opens a session. Options are gRPC's, without their prefix."""
    channel = DefaultChannelBuilder(url, [(f"grpc.{name}", value) for name, value in options.items()])
    opened.append(ConnectSession(channel))
    return opened[-1]


def one(session: ConnectSession, sql: str) -> Any:
    return session.sql(sql).collect()[0][0]


def evaluate(code: str, scope: dict[str, Any]) -> Any:
    *steps, last = ast.parse(code).body
    if not isinstance(last, ast.Expr):
        return exec(code, scope)
    exec(compile(ast.Module(steps, []), "test", "exec"), scope)
    return eval(compile(ast.Expression(last.value), "test", "eval"), scope)


def main() -> None:
    logging.disable(logging.CRITICAL)
    scope = {"connect": connect, "one": one, "SparkSession": SparkSession, "F": functions, "pool": ThreadPoolExecutor(16)}
    for line in sys.stdin:
        try:
            answer = {"value": str(evaluate(json.loads(line), scope))}
        except Exception as error:
            answer = {"error": f"{type(error).__name__}: {error}"}
        print(json.dumps(answer), flush=True)


if __name__ == "__main__":
    main()
