"""Streams the numbers from 0 on into text files, one batch after the other without a pause: counting.py FOLDER."""

import os
import sys

from pyspark.sql import SparkSession


def executor_pid(_: int) -> int:
    """The pid of the JVM, whose child starts the Python workers."""
    with open(f"/proc/{os.getppid()}/stat", encoding="utf-8") as stat:
        return int(stat.read().rsplit(")", 1)[1].split()[1])


folder = sys.argv[1]
spark = SparkSession.builder.appName("all numbers").getOrCreate()
if not os.path.exists(f"{folder}/checkpoint"):
    print("pids", os.getppid(), spark.sparkContext.parallelize([0], 1).map(executor_pid).first(), flush=True)

numbers = spark.readStream.format("rate-micro-batch").option("rowsPerBatch", 100).option("numPartitions", 2).load()
sink = numbers.selectExpr("CAST(value AS STRING)").writeStream.format("text")
sink.option("checkpointLocation", f"{folder}/checkpoint").start(f"{folder}/out").awaitTermination()
