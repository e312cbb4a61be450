package io.sparkyard.spark;

import java.lang.reflect.Field;
import java.time.Duration;
import java.util.ArrayList;
import java.util.List;
import java.util.Set;
import java.util.TreeSet;
import org.apache.spark.ExecutorAllocationManager;
import org.apache.spark.SparkConf;
import org.apache.spark.scheduler.DAGScheduler;
import org.apache.spark.scheduler.Stage;
import org.apache.spark.scheduler.TaskSetManager;
import scala.Option;

/**
 * Gathers the executors that a barrier stage needs all at once, keeps them while it runs, and fails
 * its job if they cannot come. The scheduler's lock guards the state, as it does Spark's task sets.
 */
final class Barriers {
  private static final String CHECK = "spark.scheduler.barrier.maxConcurrentTasksCheck.";

  private final SparkyardScheduler scheduler;
  private final List<Watched> watched = new ArrayList<>();
  /**
   * The most executors that the servers have confirmed the run can get. It does not grow for a stage that needs
   * more.
   */
  private int possible;

  /** What the barrier stages of the running jobs ask of the servers. */
  static final class Needs {
    static final Needs NONE = new Needs(0, 0, Set.of());

    /** The executors that stages need now. */
    final int now;
    /** The executors that the widest stage needs, now or later, if the run does not have that many. */
    final int widest;
    /** The executors on which barrier tasks are running. */
    final Set<Integer> busy;

    Needs(int now, int widest, Set<Integer> busy) {
      this.now = now;
      this.widest = widest;
      this.busy = busy;
    }
  }

  /** A task set of a job that has a barrier stage. It may be that stage, or one that leads to it. */
  private static final class Watched {
    final TaskSetManager tasks;
    /** The number of tasks in the job's widest barrier stage. */
    final int width;
    final long submitted = System.nanoTime();

    Watched(TaskSetManager tasks, int width) {
      this.tasks = tasks;
      this.width = width;
    }
  }

  Barriers(SparkyardScheduler scheduler) {
    this.scheduler = scheduler;
  }

  /** Runs on the DAG scheduler's thread. Returns whether the task set's job has a barrier stage. */
  boolean watch(TaskSetManager tasks) {
    DAGScheduler dag = scheduler.dagScheduler();
    int width = tasks.isBarrier() ? tasks.numTasks() : 0;
    int job = tasks.taskSet().priority();
    if (dag.jobIdToStageIds().contains(job)) {
      for (Object id : Scala.list(dag.jobIdToStageIds().apply(job))) {
        Option<Stage> stage = dag.stageIdToStage().get(id);
        if (stage.isDefined() && stage.get().rdd().isBarrier()) {
          width = Math.max(width, stage.get().numTasks());
        }
      }
    }
    return width > 0 && watched.add(new Watched(tasks, width));
  }

  /**
   * Fails the jobs that need more executors than the run may have, or have waited too long. Returns what the
   * others need.
   */
  Needs review(int registered, int limit) {
    int now = 0;
    int widest = 0;
    Set<Integer> busy = new TreeSet<>();
    synchronized (scheduler) {
      watched.removeIf(each -> each.tasks.isZombie());
      for (Watched each : watched) {
        TaskSetManager tasks = each.tasks;
        int needed = executorsFor(each.width);
        boolean waiting = tasks.isBarrier() && tasks.taskInfos().isEmpty() && registered < executorsFor(tasks.numTasks());
        if (needed > Math.max(limit, registered)) {
          fail(each, "this run has at most " + limit + ". Raise --num-executors or " + Demand.MAX + ", or use fewer partitions");
        } else if (waiting && System.nanoTime() - each.submitted > maxWait().toNanos()) {
          fail(each, "the run still has " + registered + " after " + maxWait().toSeconds() + " s. Submit it with --num-executors "
              + needed + ", so that it is admitted with all of them");
        } else {
          widest = Math.max(widest, needed > registered ? needed : 0);
          if (tasks.isBarrier() && executorsFor(tasks.numTasks()) <= Math.max(possible, registered)) {
            now = Math.max(now, executorsFor(tasks.numTasks()));
            for (Object task : Scala.list(tasks.runningTasksSet())) {
              busy.add(Integer.valueOf(tasks.taskInfos().apply(task).executorId()));
            }
          }
        }
      }
    }
    return new Needs(now, widest, busy);
  }

  /**
   * Takes the servers' reason why the run can never have a number of executors, which is empty if
   * it can. Returns whether the run may now ask for more than before.
   */
  boolean answer(int executors, String reason) {
    synchronized (scheduler) {
      if (reason.isEmpty()) {
        boolean more = executors > possible;
        possible = Math.max(possible, executors);
        return more;
      }
      for (Watched each : watched) {
        if (!each.tasks.isZombie() && executorsFor(each.width) >= executors) {
          fail(each, "Sparkyard can never give it that many: " + reason);
        }
      }
      return false;
    }
  }

  /** Keeps dynamic allocation from letting idle executors go while a barrier stage waits for the rest. */
  void keep(int executors) throws ReflectiveOperationException {
    Option<ExecutorAllocationManager> allocation = scheduler.sc().executorAllocationManager();
    if (allocation != null && allocation.isDefined()) {
      Field least = Fields.of(ExecutorAllocationManager.class, "minNumExecutors");
      synchronized (allocation.get()) {
        least.setInt(allocation.get(), Math.max(executors, scheduler.conf().getInt(Demand.MIN, 0)));
      }
    }
  }

  private void fail(Watched each, String reason) {
    each.tasks.abort("A barrier stage runs its " + each.width + " tasks at once, so it needs " + executorsFor(each.width)
        + " executors, but " + reason + ".", Option.empty());
  }

  private int executorsFor(int tasks) {
    return (tasks - 1) / scheduler.limit().slots() + 1;
  }

  /** As long as Spark itself would wait for the slots. */
  private Duration maxWait() {
    SparkConf conf = scheduler.conf();
    return Duration.ofSeconds(conf.getTimeAsSeconds(CHECK + "interval", "15s") * conf.getInt(CHECK + "maxFailures", 40));
  }
}
