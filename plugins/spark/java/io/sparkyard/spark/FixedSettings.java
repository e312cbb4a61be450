package io.sparkyard.spark;

import java.util.ArrayList;
import java.util.List;
import java.util.Map;
import java.util.Set;
import java.util.stream.Collectors;
import org.apache.spark.SparkConf;
import org.apache.spark.SparkContext;
import org.apache.spark.SparkException;
import org.slf4j.Logger;
import org.slf4j.LoggerFactory;

/** Puts the settings that the scheduler fixed at admission in place of the application's. */
final class FixedSettings {
  private static final Logger LOG = LoggerFactory.getLogger(FixedSettings.class);

  private static final String HADOOP_PREFIX = "spark.hadoop.";

  /** Switches that the driver has read already, and that it must not run without if they are ordered. */
  private static final Set<String> PROTECTIONS = Set.of(
      "spark.authenticate", "spark.network.crypto.enabled", "spark.io.encryption.enabled", "spark.ssl.rpc.enabled");

  /**
   * Settings that the driver has read already and that executors, which copy the driver's, must
   * agree on. Changing them now would leave the two unable to read each other's bytes.
   */
  private static final List<String> SETTLED_PREFIXES = List.of(
      "spark.authenticate", "spark.network.crypto.", "spark.io.encryption.", "spark.ssl.", "spark.serializer",
      "spark.kryo", "spark.shuffle.manager", "spark.broadcast.compress", "spark.rdd.compress",
      "spark.driver.host", "spark.driver.port", "spark.master");

  /** How to give each part of an executor's size to submit. */
  private static final Map<String, String> SIZE_FLAGS = Map.of(
      "spark.executor.cores", "--executor-cores", "spark.executor.memory", "--executor-memory",
      "spark.executor.memoryOverhead", "--conf spark.executor.memoryOverhead",
      "spark.executor.pyspark.memory", "--conf spark.executor.pyspark.memory",
      "spark.memory.offHeap.enabled", "--conf spark.memory.offHeap.enabled",
      "spark.memory.offHeap.size", "--conf spark.memory.offHeap.size");

  /** What executors need to leave a live run. These are set here so that they are not stored with every run. */
  private static final Map<String, String> DEFAULTS = Map.of(
      // With Spark's minute, a leaving executor may know only of peers that have left too.
      "spark.storage.cachedPeersTtl", "1000",
      // A task that was already reading from an executor when it left is tried again. That must not count against
      // its stage, and Spark can tell only if it remembers the executors that have left.
      "spark.stage.ignoreDecommissionFetchFailure", "true",
      "spark.scheduler.maxRetainedRemovedDecommissionExecutors", "10000");

  private FixedSettings() {}

  static void apply(Map<String, String> fixed, SparkContext context, boolean clientMode) throws SparkException {
    SparkConf conf = context.conf();
    List<String> replaced = new ArrayList<>();
    List<String> tooLate = new ArrayList<>();
    for (Map.Entry<String, String> setting : fixed.entrySet()) {
      String key = setting.getKey();
      if (setting.getValue().equals(conf.get(key, null)) || setting.getValue().equals(ExecutorSettings.asWritten(conf, key))) {
        continue;
      }
      if (PROTECTIONS.contains(key) && Boolean.parseBoolean(setting.getValue()) && !conf.getBoolean(key, false)) {
        throw new SparkException("This run needs " + key + "=true, which Spark reads before it reaches Sparkyard."
            + " Pass it to spark-submit with --conf, and do not unset it in the application.");
      }
      if (settled(key)) {
        tooLate.add(key);
        continue;
      }
      if (conf.contains(key)) {
        replaced.add(key);
      }
      conf.set(key, setting.getValue());
      // Spark has made its Hadoop settings from its own by now.
      if (key.startsWith(HADOOP_PREFIX)) {
        context.hadoopConfiguration().set(key.substring(HADOOP_PREFIX.length()), setting.getValue());
      }
    }
    DEFAULTS.forEach(conf::setIfMissing);
    // Values are left out, because some are secrets.
    if (!replaced.isEmpty()) {
      LOG.warn("Sparkyard fixed these settings at admission, and overrides the application's values: {}",
          String.join(", ", replaced));
    }
    String flags = replaced.stream().filter(SIZE_FLAGS::containsKey).map(SIZE_FLAGS::get).collect(Collectors.joining(", "));
    // In client mode the code's sizes are the ones that were submitted.
    if (!clientMode && !flags.isEmpty()) {
      LOG.warn("An executor's size cannot be set in code. Submit the run with {}.", flags);
    }
    if (!tooLate.isEmpty()) {
      LOG.warn("Spark read these settings before it reached Sparkyard, so the run's values do not apply: {}",
          String.join(", ", tooLate));
    }
  }

  private static boolean settled(String key) {
    for (String prefix : SETTLED_PREFIXES) {
      if (key.startsWith(prefix)) {
        return true;
      }
    }
    return false;
  }
}
