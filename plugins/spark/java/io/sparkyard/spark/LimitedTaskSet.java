package io.sparkyard.spark;

import org.apache.spark.TaskFailedReason;
import org.apache.spark.TaskNotSerializableException;
import org.apache.spark.scheduler.TaskDescription;
import org.apache.spark.scheduler.TaskInfo;
import org.apache.spark.scheduler.TaskSet;
import org.apache.spark.scheduler.TaskSetManager;
import scala.Enumeration;
import scala.Option;
import scala.Tuple3;
import scala.collection.immutable.Map;

/** Holds a stage's tasks to the {@link TaskLimit}. A barrier stage is exempt, since it runs all of them at once or none. */
final class LimitedTaskSet extends MigratingTaskSet {
  private final TaskLimit limit;

  LimitedTaskSet(SparkyardScheduler scheduler, TaskSet tasks, int maxTaskFailures) {
    super(scheduler, tasks, maxTaskFailures);
    limit = scheduler.limit();
  }

  @Override
  public Tuple3<Option<TaskDescription>, Object, Object> resourceOffer(
      String executor, String host, Enumeration.Value locality, int cpus, Map<String, Map<String, Object>> resources)
      throws TaskNotSerializableException {
    if (!isBarrier() && limit.isFull(executor)) {
      return new Tuple3<>(Option.empty(), false, -1);
    }
    Tuple3<Option<TaskDescription>, Object, Object> answer = super.resourceOffer(executor, host, locality, cpus, resources);
    // Spark starts a barrier stage's tasks later, so their answer has no description.
    if (answer._1().isDefined() && !isBarrier()) {
      limit.noteStart(executor, answer._1().get().taskId());
    }
    return answer;
  }

  /** Spark calls this both for a task that has thrown and for one whose executor is gone. */
  @Override
  public void handleFailedTask(long id, Enumeration.Value state, TaskFailedReason reason) {
    TaskInfo task = taskInfos().apply(id);
    boolean mended = !isBarrier() && !task.finished() && reason.countTowardsTaskFailures() && limit.mends(this, task, reason);
    // An application that allows one failure has said that its tasks must not be repeated.
    if (mended && !isZombie() && maxTaskFailures() > 1) {
      try {
        ((int[]) Fields.of(TaskSetManager.class, "numFailures").get(this))[task.index()]--;
      } catch (ReflectiveOperationException e) {
        throw Scala.<RuntimeException>raise(e);
      }
    }
    super.handleFailedTask(id, state, reason);
  }
}
