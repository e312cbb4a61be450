package io.sparkyard.spark;

import java.util.ArrayList;
import java.util.HashMap;
import java.util.HashSet;
import java.util.List;
import java.util.Map;
import java.util.Set;
import java.util.concurrent.ConcurrentHashMap;
import java.util.concurrent.TimeUnit;
import java.util.regex.Matcher;
import java.util.regex.Pattern;
import org.apache.spark.FetchFailed;
import org.apache.spark.TaskFailedReason;
import org.apache.spark.scheduler.ShuffleMapStage;
import org.apache.spark.scheduler.Stage;
import org.apache.spark.scheduler.TaskSetManager;
import org.apache.spark.status.api.v1.ThreadStackTrace;
import org.apache.spark.storage.BlockManagerId;
import org.slf4j.Logger;
import org.slf4j.LoggerFactory;
import scala.Option;

/**
 * Ends the fetches from executors that are gone. A host that is cut off closes no connection, so tasks would wait for it
 * until Spark's network timeout.
 *
 * <p>Only tasks that are seen waiting in a fetch are killed: one that has its input keeps its work. A killed reader of a
 * shuffle counts as a failed fetch, which has Spark compute the lost output again.
 */
final class LostFetches {
  private static final Logger LOG = LoggerFactory.getLogger(LostFetches.class);

  private static final String SHUFFLE_FETCH = "ShuffleBlockFetcherIterator.";
  private static final String BLOCK_FETCH = "BlockTransferService.fetchBlockSync";
  private static final Pattern TASK_THREAD = Pattern.compile("\\(TID (\\d+)\\)");
  private static final long SOON_MILLIS = 1_500;
  private static final long LATER_MILLIS = 10_000;
  /** For this long after a loss executors are looked at often, and for fetches of cached and broadcast blocks too. */
  private static final long FRESH_NANOS = TimeUnit.SECONDS.toNanos(30);

  private final SparkyardScheduler scheduler;
  /** The shuffles that each unfinished task set reads. */
  private final Map<TaskSetManager, List<Integer>> inputs = new ConcurrentHashMap<>();
  /** The failure to report for each task set that has lost some of its input. */
  private final Map<TaskSetManager, FetchFailed> failures = new ConcurrentHashMap<>();
  /** Tasks that were running when a worker was lost, with the time until which they are looked at. */
  private final Map<Long, Long> exposed = new ConcurrentHashMap<>();
  private final Set<Long> killedReaders = ConcurrentHashMap.newKeySet();
  private final Set<String> watched = ConcurrentHashMap.newKeySet();
  private final Set<String> takenAway = ConcurrentHashMap.newKeySet();
  private volatile long lastLoss;

  LostFetches(SparkyardScheduler scheduler) {
    this.scheduler = scheduler;
  }

  /** Runs on the DAG scheduler's thread, the only one that may read its stages. */
  void add(TaskSetManager tasks) {
    List<Integer> shuffles = new ArrayList<>();
    Option<Stage> stage = scheduler.dagScheduler().stageIdToStage().get(tasks.stageId());
    if (stage.isDefined()) {
      for (Stage parent : Scala.list(stage.get().parents())) {
        shuffles.add(((ShuffleMapStage) parent).shuffleDep().shuffleId());
      }
    }
    inputs.put(tasks, shuffles);
  }

  void remove(TaskSetManager tasks) {
    inputs.remove(tasks);
    failures.remove(tasks);
  }

  /** Whether an executor went for a reason that is not the application's, or that fewer tasks will mend, so that no stage is blamed for it. */
  boolean wasTakenAway(String executor) {
    return takenAway.contains(executor);
  }

  /** Must come before Spark forgets the executor's output. The loss is null if the executor did not fail. */
  void noteRemoval(String executor, Orders.Loss loss) {
    if (loss != null && loss.causedByApp() && !scheduler.limit().wasCrowded(executor, loss.cause())) {
      return;
    }
    takenAway.add(executor);
    BlockManagerId address = BlockManagerId.apply(executor, "unknown", 1, Option.empty());
    String message = "Executor " + executor + " is gone" + (loss == null ? "" : ": " + loss.cause());
    inputs.forEach((tasks, shuffles) -> {
      for (int shuffle : shuffles) {
        if (scheduler.shuffles().holds(executor, shuffle)) {
          lastLoss = System.nanoTime();
          failures.putIfAbsent(tasks, new FetchFailed(address, shuffle, -1L, -1, 0, message));
        }
      }
    });
    if (loss != null && loss.kind().equals("lost")) {
      lastLoss = System.nanoTime();
      runningTasks().values().forEach(tasks -> tasks.keySet().forEach(task -> exposed.put(task, lastLoss + FRESH_NANOS)));
    }
  }

  /** Says what Spark is to make of a task's failure. */
  TaskFailedReason explain(TaskSetManager tasks, long task, TaskFailedReason reason) {
    // A task that starts after the loss finds no location for the output, and so blames no executor.
    boolean unlocated = reason instanceof FetchFailed && ((FetchFailed) reason).bmAddress() == null;
    return killedReaders.remove(task) || unlocated ? orElse(failures.get(tasks), reason) : reason;
  }

  private static TaskFailedReason orElse(TaskFailedReason preferred, TaskFailedReason otherwise) {
    return preferred == null ? otherwise : preferred;
  }

  /** Starts to watch each executor that has tasks which may be stuck. Each gets a thread, as it may be gone too. */
  void review() {
    exposed.values().removeIf(until -> System.nanoTime() - until > 0);
    if (failures.isEmpty() && exposed.isEmpty()) {
      return;
    }
    for (String executor : runningTasks().keySet()) {
      if (watched.add(executor)) {
        Thread thread = new Thread(() -> watch(executor), "sparkyard-fetches-" + executor);
        thread.setDaemon(true);
        thread.start();
      }
    }
  }

  /** Kills the tasks that are found waiting twice in a row. */
  private void watch(String executor) {
    try {
      Set<Long> before = Set.of();
      for (Map<Long, TaskSetManager> tasks = suspects(executor); !tasks.isEmpty(); tasks = suspects(executor)) {
        Set<Long> waiting = waiting(executor, tasks);
        for (long task : waiting) {
          if (before.contains(task)) {
            kill(task, tasks.get(task));
          }
        }
        before = waiting;
        Thread.sleep(waiting.isEmpty() && System.nanoTime() - lastLoss > FRESH_NANOS ? LATER_MILLIS : SOON_MILLIS);
      }
    } catch (InterruptedException e) {
      Thread.currentThread().interrupt();
    } finally {
      watched.remove(executor);
    }
  }

  private void kill(long task, TaskSetManager tasks) {
    LOG.warn("Task {} waits for data while an executor is gone; ending its fetch", task);
    exposed.remove(task);
    if (failures.containsKey(tasks)) {
      killedReaders.add(task);
    }
    scheduler.killTaskAttempt(task, true, "it waits for data from an executor that is gone");
  }

  private Set<Long> waiting(String executor, Map<Long, TaskSetManager> tasks) {
    Set<Long> waiting = new HashSet<>();
    Option<ThreadStackTrace[]> threads = scheduler.sc().getExecutorThreadDump(executor);
    for (ThreadStackTrace thread : threads.isEmpty() ? new ThreadStackTrace[0] : threads.get()) {
      String stack = thread.stackTrace().toString();
      boolean idle = thread.threadState() != Thread.State.RUNNABLE;
      // In Spark 3.5, a Python task's input is read by a thread that does not name the task.
      Matcher named = TASK_THREAD.matcher(thread.threadName());
      for (long task : named.find() ? Set.of(Long.valueOf(named.group(1))) : tasks.keySet()) {
        if (idle && tasks.containsKey(task) && (failures.containsKey(tasks.get(task)) && stack.contains(SHUFFLE_FETCH)
            || exposed.containsKey(task) && stack.contains(BLOCK_FETCH))) {
          waiting.add(task);
        }
      }
    }
    return waiting;
  }

  private Map<Long, TaskSetManager> suspects(String executor) {
    Map<Long, TaskSetManager> tasks = runningTasks().getOrDefault(executor, new HashMap<>());
    tasks.entrySet().removeIf(task ->
        scheduler.sc().isStopped() || !failures.containsKey(task.getValue()) && !exposed.containsKey(task.getKey()));
    return tasks;
  }

  /** The running tasks with their sets, by executor. */
  private Map<String, Map<Long, TaskSetManager>> runningTasks() {
    Map<String, Map<Long, TaskSetManager>> running = new HashMap<>();
    synchronized (scheduler) {
      for (TaskSetManager tasks : inputs.keySet()) {
        for (Object task : Scala.list(tasks.runningTasksSet())) {
          String executor = tasks.taskInfos().get(task).get().executorId();
          running.computeIfAbsent(executor, unused -> new HashMap<>()).put((Long) task, tasks);
        }
      }
    }
    return running;
  }
}
