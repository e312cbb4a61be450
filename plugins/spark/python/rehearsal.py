"""The PySpark application that a slot runs, for the code that only Python reaches."""

import sys
from collections.abc import Callable

from pyspark.sql import SparkSession
from pyspark.sql import functions as F


def main() -> None:
    spark = SparkSession.builder.appName("rehearsal").getOrCreate()
    warm = spark._jvm.io.sparkyard.spark.warm  # type: ignore[union-attr]
    executor = warm.InProcessExecutor.startFor(spark._jsc.sc())
    facts = spark.range(300).withColumn("kind", F.col("id") % 4).withColumn("label", F.col("id").cast("string"))
    steps: list[Callable[[], object]] = [
        lambda: facts.where(F.col("id") > 2).groupBy("kind").agg(F.sum("id").alias("total"), F.max("label")).orderBy("kind").collect(),
        lambda: facts.select((F.col("id") * 3).alias("n")).repartition(2).distinct().count(),
        lambda: facts.groupBy("label").count().sort(F.desc("count")).first(),
    ]
    if "all" in sys.argv:
        steps += [
            lambda: facts.select(F.udf(lambda label: label * 2)("label"))._jdf.showString(3, 20, False),
            lambda: spark.sparkContext.parallelize(range(9), 2).map(lambda n: (n % 2, n)).reduceByKey(max).collect(),
        ]
    for step in steps:
        if not warm.Rehearsal.mustStop():
            step()
    executor.shutDown()
    spark.stop()


main()
