package io.sparkyard.spark.warm;

import java.nio.file.Files;
import java.nio.file.Path;
import java.util.List;
import org.apache.spark.sql.Dataset;
import org.apache.spark.sql.Row;
import org.apache.spark.sql.SparkSession;

/**
 * The application that a slot runs to load and compile Spark's code. Its results go nowhere. It goes in short steps,
 * beginning with those that every run needs, and leaves out the rest once a run has taken the slot.
 */
public final class Rehearsal {
  /** The launcher makes this file. See StopRehearsalFile in the Go package. */
  private static final Path STOP = Path.of(".sparkyard-stop-rehearsal");

  private static final List<String> QUERIES = List.of(
      "SELECT kind, sum(amount), max(label), count(*) FROM facts WHERE id > 3 GROUP BY kind ORDER BY kind",
      "SELECT a.label, count(DISTINCT b.day) AS days FROM facts a JOIN facts b ON a.id = b.kind GROUP BY 1 ORDER BY 2 DESC LIMIT 3",
      // Enough rows to get the code that runs for each of them compiled.
      "SELECT id DIV 9000, sum(id * 3), avg(id - 1) FROM range(400000) GROUP BY 1");

  private static volatile boolean underWay;

  private interface Step {
    void run() throws Exception;
  }

  private Rehearsal() {}

  /** Whether this JVM is a slot's, and has not yet finished rehearsing. */
  public static boolean isUnderWay() {
    return underWay;
  }

  static void setUnderWay(boolean value) {
    underWay = value;
  }

  public static boolean mustStop() {
    return Files.exists(STOP);
  }

  /** With the argument "all", it also writes and reads Parquet. */
  public static void main(String[] args) throws Exception {
    step(() -> {
      SparkSession spark = SparkSession.builder().getOrCreate();
      step(() -> {
        InProcessExecutor executor = InProcessExecutor.startFor(spark.sparkContext());
        query(spark, List.of(args).contains("all"));
        executor.shutDown();
      });
      spark.stop();
    });
  }

  private static void query(SparkSession spark, boolean all) throws Exception {
    step(() -> spark.range(1));
    step(() -> spark.range(0, 400, 1, 3)
        .selectExpr("id", "id % 5 AS kind", "id * 0.5D AS amount", "concat('n-', id % 9) AS label", "date_add(DATE'2020-01-01', int(id)) AS day")
        .createOrReplaceTempView("facts"));
    run(spark, QUERIES);
    if (all) {
      String folder = Files.createTempDirectory(Path.of(System.getenv("SPARK_LOCAL_DIRS")), "rehearsal") + "/facts";
      step(() -> spark.table("facts").write().parquet(folder));
      step(() -> spark.read().parquet(folder).groupBy("kind").count().collectAsList());
    }
  }

  private static void run(SparkSession spark, List<String> queries) throws Exception {
    for (String query : queries) {
      step(() -> {
        Dataset<Row> result = spark.sql(query);
        step(() -> result.queryExecution().executedPlan());
        step(result::collectAsList);
      });
    }
  }

  /** A step is never interrupted, since a class whose initializer fails is of no use for the rest of the JVM's life. */
  private static void step(Step step) throws Exception {
    if (!mustStop()) {
      step.run();
    }
  }
}
