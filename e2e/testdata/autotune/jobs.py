"""Five recurring jobs. Each prints its result, which must not depend on the run's size.

The arguments are the job's name, a file of orders (time, customer, product, price, note) and a folder for output.
"""

import sys
from operator import add
from pathlib import Path

from pyspark.ml.feature import VectorAssembler
from pyspark.ml.regression import LinearRegression
from pyspark.sql import DataFrame, SparkSession, Window
from pyspark.sql import functions as F

name, source, target = sys.argv[1:]
spark = SparkSession.builder.getOrCreate()


def orders() -> DataFrame:
    return spark.read.csv(source, schema="at long, customer int, product int, price int, note string")


def extract() -> object:
    """Writes a sample with IDs. The rows, the IDs and the number of files all follow the input's partitions."""
    # PySpark 4.1 ignores a named seed unless the fraction is named too.
    sample = orders().sample(fraction=0.5, seed=1).withColumns({"id": F.monotonically_increasing_id(), "draw": F.rand(2)})
    sample.write.mode("overwrite").parquet(target)
    digest = spark.read.parquet(target).agg(F.count("*"), F.bit_xor(F.xxhash64("id", "draw", "at"))).collect()
    return digest, len(list(Path(target).glob("*.parquet")))


def words() -> object:
    counts = spark.sparkContext.textFile(source).flatMap(lambda line: line.split(",")[4].split()).map(lambda word: (word, 1)).reduceByKey(add)
    return counts.getNumPartitions(), counts.takeOrdered(5, key=lambda pair: (-pair[1], pair[0]))


def model() -> object:
    features = VectorAssembler(inputCols=["customer", "product"], outputCol="features").transform(orders().drop("note")).cache()
    fitted = LinearRegression(labelCol="price", solver="l-bfgs", maxIter=5).fit(features)
    return [round(float(weight), 4) for weight in fitted.coefficients.toArray()]


def report() -> object:
    totals = orders().groupBy("product").agg(F.sum("price").alias("revenue"), F.countDistinct("customer"))
    return totals.orderBy(F.desc("revenue"), "product").take(5)


def sessions() -> object:
    pause = F.col("at") - F.lag("at").over(Window.partitionBy("customer").orderBy("at"))
    return orders().withColumn("pause", pause).where("pause is null or pause > 1800").count()


print(globals()[name]())
