"""Prints what it finds of an earlier run, and then leaves traces of every kind itself.

Its first line names its JVMs. With the argument "last" it also calls Java code that retires the driver's slot.
"""

import glob
import json
import os
import subprocess
import sys

from pyspark.sql import SparkSession

RUN = os.environ["SPARKYARD_RUN"]
KEYS = ("trace.password", "spark.trace")


def look_and_leave(_: object = None) -> list[object]:
    """Runs in the driver's Python and in an executor's."""
    folders = [".", *(os.environ[name] for name in ("HOME", "TMPDIR"))]
    found = [glob.glob(folder + "/trace*") for folder in folders], os.environ.get("TRACE"), getattr(json, "trace", None)
    for folder in folders:
        os.makedirs(folder + "/trace/deep", exist_ok=True)
    os.environ["TRACE"] = RUN
    setattr(json, "trace", RUN)  # noqa: B010
    # One write, so that no line of the JVM's can split it.
    os.write(2, f"a line of {RUN}-\n".encode())
    return [*found]


def main() -> None:
    spark = SparkSession.builder.getOrCreate()
    sc, jvm = spark.sparkContext, spark._jvm
    assert jvm is not None
    hadoop = sc._jsc.hadoopConfiguration()

    def in_both_jvms(call: str) -> list[str]:
        return [spark.sql(f"SELECT reflect({call}) FROM {rows}").collect()[0][0] for rows in ("VALUES (1)", "range(0, 1, 1, 1)")]

    print(in_both_jvms("'java.lang.ProcessHandle', 'current'"))
    files = jvm.org.apache.hadoop.fs.FileSystem.get(hadoop)
    print(json.dumps({
        "tables": [row[1] for row in spark.sql("SHOW TABLES").collect() + spark.sql("SHOW TABLES IN global_temp").collect()],
        "databases": [row[0] for row in spark.sql("SHOW DATABASES").collect()],
        "functions": spark.sql("SHOW USER FUNCTIONS").count(),
        "cached": len(sc._jsc.getPersistentRDDs()),
        "zone": spark.conf.get("spark.sql.session.timeZone"),
        "settings": [[spark.conf.get(key, None), hadoop.get(key), files.getConf().get(key), sc.getLocalProperty(key)] for key in KEYS],
        "properties": in_both_jvms("'java.lang.System', 'getProperty', 'spark.first', 'unset'")[0] if "first" not in sys.argv else "unset",
        "variables": in_both_jvms("'java.lang.System', 'getenv', 'FIRST'") if "first" not in sys.argv else ["null", "null"],
        "levels": [str(jvm.org.apache.log4j.LogManager.getLogger(name).getEffectiveLevel()) for name in ("org.apache.spark", "trace")],
        "driver": look_and_leave(),
        "executor": sc.parallelize([0], 1).map(look_and_leave).collect(),
    }))

    spark.sql(f"CREATE DATABASE trace LOCATION '{os.environ['TMPDIR']}/trace-database'")
    spark.sql(f"CREATE TABLE trace_table (id INT) USING csv LOCATION '{os.environ['TMPDIR']}/trace-table'")
    spark.range(3).createTempView("trace_view")
    spark.range(3).createGlobalTempView("trace_view")
    spark.table("trace_view").cache().count()
    spark.udf.register("trace", len)
    spark.conf.set("spark.sql.session.timeZone", "Asia/Kathmandu")
    for key in KEYS:
        for change in (spark.conf.set, hadoop.set, files.getConf().set, sc.setLocalProperty):
            change(key, RUN)
    sc.setLogLevel("ERROR")
    jvm.org.apache.log4j.LogManager.getLogger("trace").setLevel(jvm.org.apache.log4j.Level.DEBUG)
    subprocess.Popen(["sh", "-c", f"while sleep 0.05; do echo a late line of {RUN}- >&2; done"], stdout=subprocess.DEVNULL)
    if "last" in sys.argv:
        user = jvm.org.apache.hadoop.security.UserGroupInformation.getCurrentUser()
        secrets = [bytes(user.getCredentials().getSecretKey(key)).decode() for key in user.getCredentials().getAllSecretKeys()]
        assert set(secrets) <= {sc.getConf().get("spark.authenticate.secret")}, "Hadoop's user has another run's secret"


main()
