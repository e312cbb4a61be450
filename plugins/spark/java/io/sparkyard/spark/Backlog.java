package io.sparkyard.spark;

import org.apache.spark.scheduler.TaskInfo;
import org.apache.spark.scheduler.TaskSetManager;

/** Estimates the work that waits for a core, so that no worker is added for work that ends before it has booted. */
final class Backlog {
  static final Backlog NONE = new Backlog(0, 0);

  /** How long one executor would take for the waiting tasks. */
  final long millis;
  /** How long each takes, in the stage where that is longest. */
  final long taskMillis;

  private Backlog(long millis, long taskMillis) {
    this.millis = millis;
    this.taskMillis = taskMillis;
  }

  /** Returns NONE for an application that needs its executors however short the tasks are. */
  static Backlog of(SparkyardScheduler scheduler) {
    if (!Demand.dynamic(scheduler.conf())) {
      return NONE;
    }
    double total = 0;
    long longest = 0;
    synchronized (scheduler) {
      for (TaskSetManager tasks : Scala.list(scheduler.rootPool().getSortedTaskSetQueue())) {
        int waiting = tasks.numTasks() - tasks.tasksSuccessful() - tasks.runningTasks();
        if (tasks.isZombie() || waiting <= 0) {
          continue;
        }
        if (tasks.isBarrier()) {
          return NONE;
        }
        long each = Math.max(1, taskMillis(tasks));
        total += (double) waiting * each;
        longest = Math.max(longest, each);
      }
    }
    return new Backlog((long) Math.ceil(total / Math.max(1, scheduler.limit().slots())), longest);
  }

  /** The mean time of a stage's finished tasks or, until one has finished, the longest that one has run. */
  private static long taskMillis(TaskSetManager tasks) {
    long now = System.currentTimeMillis();
    long finished = 0;
    long sum = 0;
    long longest = 0;
    for (TaskInfo task : Scala.list(tasks.taskInfos().values())) {
      if (task.successful()) {
        finished++;
        sum += task.duration();
      } else if (task.running()) {
        longest = Math.max(longest, now - task.launchTime());
      }
    }
    return finished > 0 ? sum / finished : longest;
  }
}
