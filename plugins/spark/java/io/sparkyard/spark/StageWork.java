package io.sparkyard.spark;

import com.fasterxml.jackson.databind.node.JsonNodeFactory;
import com.fasterxml.jackson.databind.node.ObjectNode;
import java.util.Arrays;
import java.util.concurrent.ThreadLocalRandom;
import org.apache.spark.executor.TaskMetrics;

/** The Java form of Stage in used.go. Its medians are those of a random sample, so it does not grow with the tasks. */
final class StageWork {
  private static final int SAMPLE = 512;
  /** These bounds are those of the rules in the package sizing, so the worst stage is one that breaks a rule, if any does. */
  private static final long TINY_TASK_MILLIS = 200;
  private static final long UNEVEN_TIME = 5;
  private static final long UNEVEN_RECORDS = 3;
  /** Less than this is not worth keeping with a run. */
  private static final long NOTABLE_MILLIS = 1_000;
  private static final int NOTABLE_TASKS = 500;

  private final int id;
  private final long[] millis = new long[SAMPLE];
  private final long[] records = new long[SAMPLE];
  private int running;
  private int mostAtOnce;
  private int tasks;
  private long medianMillis;
  private long medianRecords;
  private long longestMillis;
  private long longestRecords;
  private long nextLongestMillis;
  private long inputBytes;
  private long shuffleReadBytes;
  private long spillBytes;
  private long spilledMemoryBytes;

  StageWork(int id) {
    this.id = id;
  }

  int running() {
    return running;
  }

  /** Counts a task that starts while the executors have room for so many. */
  void taskStarted(int slots) {
    running++;
    mostAtOnce = Math.max(mostAtOnce, Math.min(running, slots));
  }

  /** Returns whether the task was known to be running. */
  boolean taskEnded() {
    if (running == 0) {
      return false;
    }
    running--;
    return true;
  }

  /** Adds a task that has succeeded. */
  void add(TaskMetrics metrics) {
    long took = metrics.executorRunTime();
    long read = metrics.inputMetrics().recordsRead() + metrics.shuffleReadMetrics().recordsRead();
    int place = tasks < SAMPLE ? tasks : ThreadLocalRandom.current().nextInt(tasks + 1);
    if (place < SAMPLE) {
      millis[place] = took;
      records[place] = read;
    }
    tasks++;
    nextLongestMillis = Math.max(nextLongestMillis, Math.min(took, longestMillis));
    if (took > longestMillis) {
      longestMillis = took;
      longestRecords = read;
    }
    inputBytes += metrics.inputMetrics().bytesRead();
    shuffleReadBytes += metrics.shuffleReadMetrics().totalBytesRead();
    spillBytes += metrics.diskBytesSpilled();
    spilledMemoryBytes += metrics.memoryBytesSpilled();
  }

  void complete() {
    medianMillis = median(millis);
    medianRecords = median(records);
  }

  private long median(long[] sample) {
    int size = Math.min(tasks, SAMPLE);
    Arrays.sort(sample, 0, size);
    return sample[(size - 1) / 2];
  }

  /** The three measures by which stages are compared. One that is not above zero means that the stage is fine. */
  long skew() {
    // Tasks that are slow together, with no more records, are usually the first of their executors.
    boolean standsOut = longestRecords > UNEVEN_RECORDS * medianRecords
        || mostAtOnce > 1 && longestMillis >= UNEVEN_TIME * nextLongestMillis;
    return standsOut && longestMillis >= NOTABLE_MILLIS ? longestMillis - UNEVEN_TIME * medianMillis : 0;
  }

  long spill() {
    return spilledMemoryBytes;
  }

  int tinyTasks() {
    return tasks >= NOTABLE_TASKS && medianMillis < TINY_TASK_MILLIS ? tasks : 0;
  }

  ObjectNode toJson() {
    return JsonNodeFactory.instance.objectNode().put("id", id).put("tasks", tasks).put("most_at_once", mostAtOnce)
        .put("median_millis", medianMillis).put("longest_millis", longestMillis).put("next_longest_millis", nextLongestMillis)
        .put("median_records", medianRecords).put("longest_records", longestRecords)
        .put("input_bytes", inputBytes).put("shuffle_read_bytes", shuffleReadBytes)
        .put("spill_bytes", spillBytes).put("spilled_memory_bytes", spilledMemoryBytes);
  }
}
