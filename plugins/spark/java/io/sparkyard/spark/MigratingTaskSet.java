package io.sparkyard.spark;

import org.apache.spark.MapOutputTrackerMaster;
import org.apache.spark.scheduler.ExecutorDecommission;
import org.apache.spark.scheduler.ExecutorLossReason;
import org.apache.spark.scheduler.Task;
import org.apache.spark.scheduler.TaskSet;
import org.apache.spark.scheduler.TaskSetManager;
import org.apache.spark.util.SystemClock;

/**
 * Lets a running stage go on undisturbed when shuffle output has moved off an executor that leaves.
 *
 * <p>It keeps the stage's finished tasks when their output has moved to an executor on the same
 * host. Spark takes output for moved only if it is on another host, and runs those tasks again.
 */
class MigratingTaskSet extends TaskSetManager {
  private static final String NO_HOST = "";

  private final ShuffleSizes shuffles;
  private final MapOutputTrackerMaster locations;

  MigratingTaskSet(SparkyardScheduler scheduler, TaskSet tasks, int maxTaskFailures) {
    super(scheduler, tasks, maxTaskFailures, scheduler.healthTrackerOpt(), new SystemClock());
    shuffles = scheduler.shuffles();
    locations = scheduler.mapOutputTracker();
  }

  @Override
  public void executorLost(String executor, String host, ExecutorLossReason reason) {
    boolean emptied = reason instanceof ExecutorDecommission && taskSet().shuffleId().isDefined()
        && !shuffles.holds(executor, (Integer) taskSet().shuffleId().get());
    if (reason instanceof ExecutorDecommission) {
      refreshLocations();
    }
    super.executorLost(executor, emptied ? NO_HOST : host, reason);
  }

  /**
   * Executors remember where a shuffle's blocks are until a task brings a newer epoch. A stage's tasks
   * keep the epoch at which the stage began, so they would fetch from the executor that has left.
   */
  private void refreshLocations() {
    locations.incrementEpoch();
    long epoch = locations.getEpoch();
    for (Task<?> task : tasks()) {
      task.epoch_$eq(epoch);
    }
  }
}
