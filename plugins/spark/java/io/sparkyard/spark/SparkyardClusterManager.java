package io.sparkyard.spark;

import org.apache.spark.SparkContext;
import org.apache.spark.SparkException;
import org.apache.spark.scheduler.ExternalClusterManager;
import org.apache.spark.scheduler.SchedulerBackend;
import org.apache.spark.scheduler.TaskScheduler;

/** Serves the master URL sparkyard://HOST:PORT[,HOST:PORT...]. Spark makes one for each SparkContext. */
public final class SparkyardClusterManager implements ExternalClusterManager {
  static final String SCHEME = "sparkyard://";

  private RunLink link;

  /** Called by Java's service loader. */
  public SparkyardClusterManager() {}

  /** Spark asks every cluster manager before it lets YARN's or Kubernetes' dial anything. */
  @Override
  public boolean canCreate(String master) {
    if (master.startsWith(SCHEME)) {
      return true;
    }
    try {
      if (RunLink.launched() || SubmitFlags.read().master().startsWith(SCHEME)) {
        throw new SparkException("The application was submitted to Sparkyard, but its code sets the master to " + master
            + ". Remove the call of master() or setMaster() from the code.");
      }
      return false;
    } catch (SparkException e) {
      throw Scala.<RuntimeException>raise(e);
    }
  }

  /** Waits for admission here, because Spark's schedulers read their settings as they are made. */
  @Override
  public TaskScheduler createTaskScheduler(SparkContext context, String master) {
    try {
      RpcSecret.require(context);
      link = RunLink.open(master, context.conf(), context.version());
      return admit(context);
    } catch (SparkException e) {
      throw Scala.<RuntimeException>raise(e);
    }
  }

  private TaskScheduler admit(SparkContext context) throws SparkException {
    boolean made = false;
    try {
      Orders orders = Admission.await(link, Demand.initial(context.conf()));
      if (!link.clientMode()) {
        CodeSettings.warnOfLate(context.conf());
        CodeSettings.settleCounts(context.conf(), orders.maxExecutors());
      } else {
        UiGuard.guardClient(context);
      }
      FixedSettings.apply(orders.conf(), context, link.clientMode());
      SingleProfileManager.install(context);
      TaskScheduler scheduler =
          new SparkyardScheduler(context, orders, ExecutorSettings.of(context.conf(), orders.executorPrefixes()));
      made = true;
      return scheduler;
    } finally {
      if (!made) {
        link.abandon(1);
      }
    }
  }

  @Override
  public SchedulerBackend createSchedulerBackend(SparkContext context, String master, TaskScheduler scheduler) {
    return new SparkyardBackend((SparkyardScheduler) scheduler, link);
  }

  @Override
  public void initialize(TaskScheduler scheduler, SchedulerBackend backend) {
    ((SparkyardScheduler) scheduler).initialize(backend);
  }
}
