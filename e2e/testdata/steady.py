"""Prints the seconds that a scan, an aggregation and a join take, run as often as the argument says."""

import sys
import time

from pyspark.sql import SparkSession

QUERIES = [
    "SELECT sum(hash(id, id * 7)), max(sqrt(id)) FROM range(0, 300000000, 1, 4)",
    "SELECT max(n) FROM (SELECT count(*) AS n FROM range(0, 12000000, 1, 4) GROUP BY concat('k', id % 300007))",
    "SELECT /*+ MERGE(a) */ sum(a.id) FROM range(0, 5000000, 1, 4) a JOIN range(0, 5000000, 1, 4) b ON a.id * 3 = b.id * 2",
]

spark = SparkSession.builder.config("spark.sql.shuffle.partitions", "8").getOrCreate()
# The clock starts once the executor has run a task, so that neither side's start counts.
spark.range(2).collect()
began = time.monotonic()
for query in QUERIES * int(sys.argv[1]):
    spark.sql(query).collect()
print(time.monotonic() - began)
spark.stop()
