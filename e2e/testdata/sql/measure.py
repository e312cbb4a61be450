"""Times the same work over several Connect URLs, taking turns, and prints each URL's times as JSON."""

import json
import sys
import time
from collections.abc import Callable

from pyspark.sql.connect.session import SparkSession

SMALL = "SELECT count(*) FROM range(0, 1000, 1, 1)"
LARGE = "SELECT id, repeat('x', 988) AS text FROM range(0, 200000, 1, 8)"


def small(session: SparkSession) -> None:
    assert session.sql(SMALL).collect()[0][0] == 1000


def large(session: SparkSession) -> None:
    assert session.sql(LARGE).toArrow().nbytes >= 200_000_000


def times(sessions: list[SparkSession], work: Callable[[SparkSession], None], warm_up: int, rounds: int) -> list[list[float]]:
    seconds: list[list[float]] = [[] for _ in sessions]
    for turn in range(warm_up + rounds):
        # Each URL goes first as often as the others.
        for offset in range(len(sessions)):
            i = (turn + offset) % len(sessions)
            began = time.perf_counter()
            work(sessions[i])
            seconds[i].append(time.perf_counter() - began)
    return [each[warm_up:] for each in seconds]


def main() -> None:
    rounds, sessions = int(sys.argv[1]), [SparkSession(url) for url in sys.argv[2:]]
    print(json.dumps({"small": times(sessions, small, 5 * rounds, 15 * rounds), "large": times(sessions, large, 1, rounds)}))


if __name__ == "__main__":
    main()
