"""The steps of a pipeline. Each has a small shuffle query of its own, and none is one that a slot rehearses."""

import sys

from pyspark.sql import SparkSession
from pyspark.sql import functions as F

spark = SparkSession.builder.getOrCreate()
step = int(sys.argv[1])
numbers, n = spark.range(100_000), F.col("id")
query, rows = [
    lambda: (numbers.groupBy(n * n % 11).agg(F.variance(n)), 6),
    lambda: (numbers.groupBy(F.length(F.hex(n))).agg(F.skewness(n)), 5),
    lambda: (numbers.groupBy(F.floor(F.sqrt(n) / 100)).agg(F.corr(n, n % 7)), 4),
    lambda: (numbers.select((n % 3).alias("n")).subtract(numbers.select(n % 2)), 1),
    lambda: (numbers.select((n % 2).alias("a"), (n % 3).alias("b")).rollup("a", "b").count(), 9),
    lambda: (numbers.groupBy(n.bitwiseAND(6)).agg(F.size(F.collect_set(F.crc32(F.bin(n % 50))))), 4),
][step]()
print("step", step, "is", "right" if len(query.collect()) == rows else "wrong")
spark.stop()
