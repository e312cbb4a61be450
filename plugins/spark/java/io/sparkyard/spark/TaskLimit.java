package io.sparkyard.spark;

import com.fasterxml.jackson.databind.JsonNode;
import com.fasterxml.jackson.databind.node.JsonNodeFactory;
import java.util.HashMap;
import java.util.HashSet;
import java.util.Map;
import java.util.Set;
import java.util.regex.Pattern;
import org.apache.spark.ExceptionFailure;
import org.apache.spark.ExecutorAllocationManager;
import org.apache.spark.ExecutorLostFailure;
import org.apache.spark.TaskFailedReason;
import org.apache.spark.scheduler.JobSucceeded$;
import org.apache.spark.scheduler.SparkListener;
import org.apache.spark.scheduler.SparkListenerJobEnd;
import org.apache.spark.scheduler.TaskInfo;
import org.apache.spark.scheduler.TaskSchedulerImpl;
import org.apache.spark.scheduler.TaskSetManager;
import org.slf4j.Logger;
import org.slf4j.LoggerFactory;
import scala.Option;

/**
 * Has each executor run fewer tasks at once after tasks have run out of memory together.
 *
 * <p>The executors keep their cores and are offered fewer tasks. So the limit also holds for those that are running or
 * warm, and Spark's default parallelism stays as it was. The first limit ends with the job that needed it. A later one
 * stays, since the application seems to repeat such work. The scheduler's lock guards the state.
 */
final class TaskLimit extends SparkListener {
  private static final Logger LOG = LoggerFactory.getLogger(TaskLimit.class);

  /** Finds Java's and Python's errors, and the causes that the launcher and {@link PythonKills} give. */
  private static final Pattern OUT_OF_MEMORY =
      Pattern.compile("\\.(Spark)?OutOf(Direct)?MemoryError|out of memory(, most likely)?: |(?m)^[\\w.]*MemoryError\\b");
  private static final int NO_JOB = -1;

  private final SparkyardScheduler scheduler;
  /** Spark's own record of the tasks that are running, by executor. */
  private final scala.collection.Map<String, scala.collection.Set<?>> running;
  private final boolean enabled;
  /** Whether many users share the application, so that no limit may outlast one user's job. */
  private final boolean shared;
  /** The cores that an executor really has. After autotune, the settings still name those that were asked for. */
  private final int cores;
  /** For each executor, how many tasks it ran once its latest task had started. */
  private final Map<String, Integer> together = new HashMap<>();
  /** Executors that exit because tasks filled their heap together. Spark may still send them further tasks. */
  private final Set<String> exiting = new HashSet<>();

  /** The most tasks that an executor may run at once, or 0 for as many as its cores allow. */
  private int atOnce;
  private boolean loweredBefore;
  /** The job with which the limit ends. */
  private int job = NO_JOB;
  private long lastTask = -1;
  /** Tasks up to this one started under a higher limit, so their failures say nothing about the present one. */
  private long lastTaskBefore = -1;

  /** The orders are the Java form of TaskOrders in protocol.go. */
  @SuppressWarnings("unchecked")
  TaskLimit(SparkyardScheduler scheduler, JsonNode orders) {
    this.scheduler = scheduler;
    enabled = !orders.path("no_limit").asBoolean();
    shared = orders.path("shared").asBoolean();
    cores = orders.path("executor_cores").asInt(Integer.MAX_VALUE);
    atOnce = orders.path("at_once").asInt();
    loweredBefore = atOnce > 0;
    try {
      running = (scala.collection.Map<String, scala.collection.Set<?>>)
          Fields.of(TaskSchedulerImpl.class, "executorIdToRunningTaskIds").get(scheduler);
    } catch (ReflectiveOperationException e) {
      throw Scala.<RuntimeException>raise(e);
    }
  }

  /** How many tasks an executor's real cores hold. It is 0 if spark.task.cpus is more than it has. */
  int slots() {
    return Math.min(scheduler.slotsPerExecutor(), cores / scheduler.CPUS_PER_TASK());
  }

  boolean isFull(String executor) {
    return atOnce > 0 && runningOn(executor) >= atOnce;
  }

  /** Must come before Spark counts the task as running. */
  void noteStart(String executor, long task) {
    together.put(executor, runningOn(executor) + 1);
    lastTask = task;
  }

  private int runningOn(String executor) {
    Option<scala.collection.Set<?>> tasks = running.get(executor);
    return tasks.isEmpty() ? 0 : tasks.get().size();
  }

  /** Whether a failure on an executor was for memory that several tasks had to share. */
  boolean wasCrowded(String executor, String failure) {
    synchronized (scheduler) {
      return (together.getOrDefault(executor, 0) > 1 || exiting.contains(executor)) && concerns(failure);
    }
  }

  private boolean concerns(String failure) {
    return enabled && OUT_OF_MEMORY.matcher(failure).find();
  }

  /**
   * Lowers the limit if that may mend a task's failure, and returns whether so. The task must then get another try
   * whatever spark.task.maxFailures has left.
   */
  boolean mends(TaskSetManager tasks, TaskInfo task, TaskFailedReason reason) {
    String executor = task.executorId();
    String failure = reason.toErrorString();
    boolean answered = task.taskId() <= lastTaskBefore || reason instanceof ExecutorLostFailure && exiting.contains(executor);
    if (!concerns(failure) || !answered && together.getOrDefault(executor, 0) < 2) {
      return false;
    }
    if (reason instanceof ExceptionFailure && failure.contains(OutOfMemoryError.class.getName())) {
      exiting.add(executor);
    }
    if (!answered) {
      int failedJob = tasks.taskSet().priority();
      job = shared || !loweredBefore || job == failedJob ? failedJob : NO_JOB;
      atOnce = together.get(executor) / 2;
      loweredBefore = true;
      lastTaskBefore = lastTask;
      LOG.warn("Executor {} ran out of memory with {} tasks at once. Each executor now runs at most {}.",
          executor, together.get(executor), atOnce);
      ((SparkyardBackend) scheduler.backend()).reportSoon();
    }
    return true;
  }

  @Override
  public void onJobEnd(SparkListenerJobEnd end) {
    synchronized (scheduler) {
      // After a failure the limit is kept for the application's next try, or the run's next attempt.
      if (end.jobId() == job && (shared || end.jobResult() == JobSucceeded$.MODULE$)) {
        atOnce = 0;
        job = NO_JOB;
      }
    }
  }

  /** Returns the Java form of model.SparkTasks. */
  JsonNode report() {
    synchronized (scheduler) {
      return JsonNodeFactory.instance.objectNode().put("at_once", atOnce).put("cpus", scheduler.CPUS_PER_TASK());
    }
  }

  /** Has dynamic allocation count on the tasks that an executor really takes. */
  void adjustAllocation() throws ReflectiveOperationException {
    Option<ExecutorAllocationManager> allocation = scheduler.sc().executorAllocationManager();
    if (allocation == null || allocation.isEmpty()) {
      return;
    }
    int taken;
    synchronized (scheduler) {
      taken = atOnce > 0 ? Math.min(atOnce, slots()) : slots();
    }
    double ratio = scheduler.conf().getDouble("spark.dynamicAllocation.executorAllocationRatio", 1);
    synchronized (allocation.get()) {
      Fields.of(ExecutorAllocationManager.class, "executorAllocationRatio")
          .setDouble(allocation.get(), ratio * ((double) scheduler.slotsPerExecutor() / Math.max(1, taken)));
    }
  }
}
