package io.sparkyard.spark;

import java.io.File;
import java.io.IOException;
import java.net.URI;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.List;
import java.util.stream.Stream;
import java.util.zip.ZipEntry;
import java.util.zip.ZipFile;
import javax.net.ssl.SSLContext;
import javax.net.ssl.SSLEngine;
import org.apache.spark.api.java.JavaSparkContext;
import org.apache.spark.sql.SparkSession;
import scala.Tuple2;

/**
 * The application that a worker runs in local mode, to learn which classes belong in a runtime's
 * class-data archive. The JVM lists the classes that it loads. The results go nowhere.
 */
public final class ClassSurvey {
  private static final List<String> QUERIES = List.of(
      "SELECT shop, sum(price), avg(price), stddev(price), max(item), count(DISTINCT day) FROM sales WHERE id > 2 GROUP BY shop ORDER BY 2",
      "SELECT a.item, count(*) FROM sales a JOIN sales b ON a.id = b.shop GROUP BY 1 ORDER BY 2 DESC LIMIT 4",
      "SELECT /*+ MERGE(a) */ min(b.day) FROM sales a LEFT JOIN sales b ON a.item = b.item WHERE a.shop IN (SELECT shop FROM sales)",
      "SELECT year(day), CAST(price AS DECIMAL(9, 2)), row_number() OVER (PARTITION BY shop ORDER BY price) FROM sales WHERE item LIKE 'i%'",
      "SELECT DISTINCT explode(split(item, ' ')) FROM sales UNION ALL SELECT CASE WHEN id < 7 THEN lower(item) END FROM sales");

  /** What the names start with of the classes that a cluster or PySpark needs, and local mode does not load. */
  private static final List<String> CLUSTER_CLASSES = List.of(
      "org/apache/spark/executor/", "org/apache/spark/rpc/", "org/apache/spark/scheduler/cluster/Coarse",
      "org/apache/spark/network/client/", "org/apache/spark/network/netty/", "org/apache/spark/network/protocol/",
      "org/apache/spark/network/shuffle/protocol/", "org/apache/spark/storage/", "org/apache/spark/ExecutorAllocation",
      "org/apache/spark/api/", "org/apache/spark/deploy/PythonRunner", "org/apache/spark/security/", "org/apache/spark/sql/api/",
      "org/apache/spark/sql/functions", "org/apache/spark/sql/execution/python/EvaluatePython", "py4j/", "net/razorvine/pickle/");

  /** The JDK's packages with which a driver calls the servers. */
  private static final List<String> HTTPS_PACKAGES = List.of("sun/security/ssl", "sun/security/x509", "sun/net/www");

  private ClassSurvey() {}

  /** Writes into the working folder. */
  public static void main(String[] unused) throws Exception {
    SparkSession spark = SparkSession.builder().getOrCreate();
    new JavaSparkContext(spark.sparkContext()).parallelize(List.of(3, 1, 4, 1), 2)
        .mapToPair(n -> new Tuple2<>(n, 1)).reduceByKey(Integer::sum).collect();
    spark.range(0, 60, 1, 2)
        .selectExpr("id", "id % 4 AS shop", "id / 8 AS price", "concat('item ', id % 7) AS item", "date_add(DATE'2024-03-01', int(id)) AS day")
        .createOrReplaceTempView("sales");
    for (String query : QUERIES) {
      spark.sql(query).collectAsList();
    }
    for (String format : List.of("parquet", "csv", "json")) {
      spark.table("sales").write().format(format).save(format);
      spark.read().format(format).load(format).cache().show(1);
    }
    spark.stop();
    SSLEngine tls = SSLContext.getDefault().createSSLEngine();
    tls.setUseClientMode(true);
    tls.beginHandshake();
    loadClusterClasses();
  }

  private static void loadClusterClasses() throws IOException {
    for (String path : System.getProperty("java.class.path").split(File.pathSeparator)) {
      try (ZipFile jar = new ZipFile(path)) {
        jar.stream().map(ZipEntry::getName).filter(name -> CLUSTER_CLASSES.stream().anyMatch(name::startsWith)).forEach(ClassSurvey::load);
      }
    }
    Path base = Path.of(URI.create("jrt:/java.base"));
    for (String name : HTTPS_PACKAGES) {
      try (Stream<Path> files = Files.walk(base.resolve(name))) {
        files.forEach(file -> load(base.relativize(file).toString()));
      }
    }
  }

  private static void load(String file) {
    try {
      if (file.endsWith(".class")) {
        Class.forName(file.replaceFirst("\\.class$", "").replace('/', '.'), false, ClassLoader.getSystemClassLoader());
      }
    } catch (ClassNotFoundException | LinkageError unusable) {
      // It needs an optional library, so no task loads it either.
    }
  }
}
