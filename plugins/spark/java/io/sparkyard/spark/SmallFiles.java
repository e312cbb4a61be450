package io.sparkyard.spark;

import com.fasterxml.jackson.databind.node.ObjectNode;
import java.util.HashMap;
import java.util.Map;
import org.apache.spark.scheduler.SparkListenerEvent;
import org.apache.spark.util.AccumulatorContext$;
import org.apache.spark.util.AccumulatorV2;
import scala.Option;
import scala.Product;
import scala.Tuple2;

/** Finds the scan, and the write, with the most small files. Spark SQL posts the metrics of each in one event. */
final class SmallFiles {
  private static final String UPDATES = "org.apache.spark.sql.execution.ui.SparkListenerDriverAccumUpdates";
  /** The bound of the rule in the package sizing. */
  private static final long TINY_FILE_BYTES = 2 << 20;

  private final Worst read = new Worst("files_read", "number of files read", "size of files read");
  private final Worst written = new Worst("files_written", "number of written files", "written output");

  void note(SparkListenerEvent event) {
    if (!event.getClass().getName().equals(UPDATES)) {
      return;
    }
    Map<String, Long> metrics = new HashMap<>();
    // The event's own accessor returns another type in each version of Scala.
    for (Object update : Scala.list((scala.collection.Iterable<?>) ((Product) event).productElement(1))) {
      Tuple2<?, ?> pair = (Tuple2<?, ?>) update;
      Option<AccumulatorV2<?, ?>> metric = AccumulatorContext$.MODULE$.get((Long) pair._1());
      if (metric.isDefined() && metric.get().name().isDefined()) {
        metrics.put(metric.get().name().get(), (Long) pair._2());
      }
    }
    read.consider(metrics);
    written.consider(metrics);
  }

  void write(ObjectNode json) {
    read.write(json);
    written.write(json);
  }

  private static final class Worst {
    private final String name;
    private final String countMetric;
    private final String bytesMetric;
    private long count;
    private long bytes;

    Worst(String name, String countMetric, String bytesMetric) {
      this.name = name;
      this.countMetric = countMetric;
      this.bytesMetric = bytesMetric;
    }

    void consider(Map<String, Long> metrics) {
      long files = metrics.getOrDefault(countMetric, 0L);
      Long size = metrics.get(bytesMetric);
      if (files > count && size != null && size / files < TINY_FILE_BYTES) {
        count = files;
        bytes = size;
      }
    }

    void write(ObjectNode json) {
      json.putObject(name).put("count", count).put("bytes", bytes);
    }
  }
}
