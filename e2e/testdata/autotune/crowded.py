"""Four tasks that each hold 420 MB of heap for two seconds, and then four that run out of memory in Python once."""

import time
from collections.abc import Iterable, Iterator

from pyspark import TaskContext
from pyspark.sql import SparkSession

spark = SparkSession.builder.getOrCreate()
holds = "startswith(repeat('x', 420000000 + int(id)), java_method('java.lang.Thread', 'sleep', 2000L + id))"
print("rows", len(spark.range(4, numPartitions=4).selectExpr(holds).collect()))


def second_try(_: Iterable[int]) -> Iterator[tuple[float, float]]:
    context = TaskContext.get()
    if context is not None and context.attemptNumber() == 0:
        raise MemoryError
    began = time.monotonic()
    time.sleep(0.3)
    yield began, time.monotonic()


spans = spark.sparkContext.range(4, numSlices=4).mapPartitions(second_try).collect()
together = max(sum(began <= moment < ended for began, ended in spans) for moment, _ in spans)
print("at most two together", together <= 2)
print("parallelism", spark.sparkContext.defaultParallelism)
