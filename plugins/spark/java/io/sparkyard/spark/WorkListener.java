package io.sparkyard.spark;

import com.fasterxml.jackson.databind.node.JsonNodeFactory;
import com.fasterxml.jackson.databind.node.ObjectNode;
import java.util.HashMap;
import java.util.Map;
import org.apache.spark.Resubmitted$;
import org.apache.spark.Success$;
import org.apache.spark.executor.TaskMetrics;
import org.apache.spark.scheduler.SparkListener;
import org.apache.spark.scheduler.SparkListenerEvent;
import org.apache.spark.scheduler.SparkListenerExecutorAdded;
import org.apache.spark.scheduler.SparkListenerExecutorRemoved;
import org.apache.spark.scheduler.SparkListenerStageCompleted;
import org.apache.spark.scheduler.SparkListenerStageSubmitted;
import org.apache.spark.scheduler.SparkListenerTaskEnd;
import org.apache.spark.scheduler.SparkListenerTaskStart;
import org.apache.spark.scheduler.StageInfo;

/** Sums up Spark's tasks as SparkWork in used.go has them. It keeps nothing for a stage or an executor that is over. */
final class WorkListener extends SparkListener {
  /** A run may make one SparkContext after another, and a warm JVM has had others before it. */
  private static WorkListener latest;

  private final String run;
  private final BusyTimes busy = new BusyTimes();
  private final SmallFiles files = new SmallFiles();
  private final Map<String, Integer> slots = new HashMap<>();
  private final Map<Long, StageWork> stages = new HashMap<>();
  /** The sums over all tasks, by their names in the report. */
  private final Map<String, Long> sums = new HashMap<>();
  private StageWork skewed;
  private StageWork spilled;
  private StageWork finest;
  private int taskCores;
  private int barrierTasks;
  private boolean stopped;
  private boolean behind;

  private WorkListener(String run) {
    this.run = run;
  }

  /** Returns the listener for a run's new SparkContext, in which each task takes taskCores. */
  static synchronized WorkListener of(String run, int taskCores) {
    if (latest == null || !latest.run.equals(run)) {
      latest = new WorkListener(run);
    }
    latest.begin(taskCores);
    return latest;
  }

  private synchronized void begin(int cores) {
    taskCores = cores;
    stopped = false;
  }

  /** Ends the SparkContext's part. */
  synchronized void stop(boolean sawEveryEvent) {
    stopped = true;
    behind |= !sawEveryEvent;
    slots.clear();
    stages.clear();
    busy.clear(System.currentTimeMillis());
  }

  @Override
  public synchronized void onExecutorAdded(SparkListenerExecutorAdded event) {
    int room = event.executorInfo().totalCores() / taskCores;
    if (!stopped && slots.putIfAbsent(event.executorId(), room) == null) {
      busy.change(event.time(), room, 0);
    }
  }

  @Override
  public synchronized void onExecutorRemoved(SparkListenerExecutorRemoved event) {
    Integer room = slots.remove(event.executorId());
    if (room != null) {
      busy.change(event.time(), -room, 0);
    }
  }

  @Override
  public synchronized void onStageSubmitted(SparkListenerStageSubmitted event) {
    StageInfo info = event.stageInfo();
    if (!stopped) {
      stages.put(key(info.stageId(), info.attemptNumber()), new StageWork(info.stageId()));
    }
  }

  /** Takes note of a barrier stage, all of whose tasks must run at once. */
  synchronized void noteBarrier(int tasks) {
    barrierTasks = Math.max(barrierTasks, tasks);
  }

  @Override
  public synchronized void onTaskStart(SparkListenerTaskStart event) {
    StageWork stage = stages.get(key(event.stageId(), event.stageAttemptId()));
    if (stage != null) {
      stage.taskStarted(busy.slots());
      busy.change(event.taskInfo().launchTime(), 0, 1);
    }
  }

  @Override
  public synchronized void onTaskEnd(SparkListenerTaskEnd event) {
    if (event.reason() instanceof Resubmitted$) {
      return; // That task has ended before.
    }
    StageWork stage = stages.get(key(event.stageId(), event.stageAttemptId()));
    if (stage != null && stage.taskEnded()) {
      busy.change(event.taskInfo().finishTime(), 0, -1);
    }
    TaskMetrics metrics = event.taskMetrics();
    if (metrics == null) {
      return; // Its executor was lost.
    }
    add("tasks", 1);
    add("task_millis", metrics.executorRunTime());
    add("gc_millis", metrics.jvmGCTime());
    add("input_bytes", metrics.inputMetrics().bytesRead());
    add("output_bytes", metrics.outputMetrics().bytesWritten());
    add("shuffle_read_bytes", metrics.shuffleReadMetrics().totalBytesRead());
    add("shuffle_write_bytes", metrics.shuffleWriteMetrics().bytesWritten());
    add("spill_bytes", metrics.diskBytesSpilled());
    if (stage != null && event.reason() instanceof Success$) {
      stage.add(metrics);
    }
  }

  @Override
  public synchronized void onStageCompleted(SparkListenerStageCompleted event) {
    StageInfo info = event.stageInfo();
    StageWork stage = stages.remove(key(info.stageId(), info.attemptNumber()));
    if (stage == null) {
      return;
    }
    // Spark drops events when a listener falls behind, so some tasks may never be seen to end.
    busy.change(info.completionTime().isEmpty() ? 0 : (Long) info.completionTime().get(), 0, -stage.running());
    stage.complete();
    skewed = stage.skew() > (skewed == null ? 0 : skewed.skew()) ? stage : skewed;
    spilled = stage.spill() > (spilled == null ? 0 : spilled.spill()) ? stage : spilled;
    finest = stage.tinyTasks() > (finest == null ? 0 : finest.tinyTasks()) ? stage : finest;
  }

  @Override
  public synchronized void onOtherEvent(SparkListenerEvent event) {
    files.note(event);
  }

  private void add(String name, long amount) {
    sums.put(name, sums.getOrDefault(name, 0L) + amount);
  }

  private static long key(int stage, int attempt) {
    return (long) stage << Integer.SIZE | attempt;
  }

  synchronized ObjectNode toJson() {
    ObjectNode json = JsonNodeFactory.instance.objectNode().put("final", stopped && !behind).put("barrier_tasks", barrierTasks);
    for (Map.Entry<String, Long> sum : sums.entrySet()) {
      json.put(sum.getKey(), sum.getValue());
    }
    busy.write(json, System.currentTimeMillis());
    files.write(json);
    json.set("skewed_stage", skewed == null ? null : skewed.toJson());
    json.set("spilled_stage", spilled == null ? null : spilled.toJson());
    json.set("finest_stage", finest == null ? null : finest.toJson());
    return json;
  }
}
