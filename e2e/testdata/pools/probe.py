"""Prints all that an application can see of how it was started, leaves traces, and fails."""

import gc
import json
import os
import stat
import sys
import tempfile

from pyspark.sql import SparkSession
from pyspark.sql import functions as F

# The session comes first, or the script would get a new interpreter.
spark = SparkSession.builder.getOrCreate()
modules = sorted(sys.modules)
folder = sys.argv[1]
files = sorted(os.listdir("."))
jvm = spark._jvm


def preloaded(_: object = None) -> bool:
    """Only a slot's interpreter freezes what it has imported."""
    return gc.get_freeze_count() > 10_000


def litter(_: object) -> str:
    import helper

    for place in (".", os.environ["HOME"], tempfile.gettempdir()):
        with open(os.path.join(place, "alice-was-here"), "w") as trace:
            trace.write("alice-was-here")
    return helper.shout(os.environ["SPARKYARD_TEAM"])


spark.udf.registerJavaFunction("getenv", "Vault$Variable", "string")
sales = spark.read.csv("vault://" + folder + "/sales.csv", schema="town string, amount int")
totals = sales.groupBy("town").agg(F.sum("amount").alias("total"))
rows = totals.select("town", "total", F.udf(litter)("town"), F.expr("getenv('SPARKYARD_TEAM')")).collect()
out = tempfile.mkdtemp(dir=folder) + "/totals"
totals.coalesce(1).write.csv(out)
jvm.System.setProperty("alice-was-here", "alice-was-here")

print("preloaded:", preloaded(), spark.range(1).select(F.udf(preloaded)("id")).first()[0], file=sys.stderr)
print(json.dumps({
    "rows": sorted(map(list, rows)),
    "arguments": sys.argv[2:],
    "team": [litter(None), jvm.System.getenv("SPARKYARD_TEAM")],
    "umask": sorted({oct(stat.S_IMODE(entry.stat().st_mode)) for entry in os.scandir(out)}),
    "hadoop": jvm.org.apache.spark.deploy.SparkHadoopUtil.get().conf().get("fs.permissions.umask-mode"),
    "files": files,
    "modules": modules,
    "main": [__name__, os.path.basename(__file__)],
    "path": [os.path.basename(entry) for entry in sys.path if "userFiles" not in entry and "localPyFiles" not in entry],
    "variables": sorted(os.environ.keys()),
    "settings": sorted(key for key, _ in spark.sparkContext.getConf().getAll()),
    "heap": jvm.Runtime.getRuntime().maxMemory() >> 26,
    "logging": jvm.org.apache.logging.log4j.LogManager.getRootLogger().getLevel().toString(),
}))
raise LookupError("no such day")
