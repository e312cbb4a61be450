package io.sparkyard.spark;

import java.util.Map;
import java.util.Set;
import org.apache.spark.SparkContext;
import org.apache.spark.SparkException;
import org.apache.spark.TaskFailedReason;
import org.apache.spark.scheduler.DAGScheduler;
import org.apache.spark.scheduler.ExecutorDecommissionState;
import org.apache.spark.scheduler.ShuffleMapStage;
import org.apache.spark.scheduler.Stage;
import org.apache.spark.scheduler.TaskSchedulerImpl;
import org.apache.spark.scheduler.TaskSet;
import org.apache.spark.scheduler.TaskSetManager;
import org.slf4j.Logger;
import org.slf4j.LoggerFactory;
import scala.Enumeration;
import scala.Option;

/** Spark's task scheduler, but one that fails tasks for which no executor will ever come. */
final class SparkyardScheduler extends TaskSchedulerImpl {
  private static final Logger LOG = LoggerFactory.getLogger(SparkyardScheduler.class);

  private static final int JOB_FAILURE_POLLS = 200;
  private static final long JOB_FAILURE_POLL_MILLIS = 10;

  private final String run;
  private final int maxExecutors;
  private final TaskLimit limit;
  private final ShuffleSizes shuffles;
  private final WorkListener work;
  private final Barriers barriers = new Barriers(this);
  private final Exclusions exclusions = new Exclusions();
  private final LostFetches fetches = new LostFetches(this);
  private final Map<String, String> executorSettings;
  /** Why tasks cannot run, or null while they can. */
  private volatile String refusal;
  private volatile boolean contextReady;

  SparkyardScheduler(SparkContext context, Orders orders, Map<String, String> executorSettings) {
    super(context);
    this.run = orders.run();
    this.maxExecutors = orders.maxExecutors() > 0 ? orders.maxExecutors() : Integer.MAX_VALUE;
    this.limit = new TaskLimit(this, orders.tasks());
    this.executorSettings = executorSettings;
    this.shuffles = new ShuffleSizes(mapOutputTracker());
    this.work = WorkListener.of(run, CPUS_PER_TASK());
    if (Demand.driverOnly(context.conf())) {
      refusal = run + " has no executors to run tasks on, because it is driver-only. Submit it without "
          + Demand.DRIVER_ONLY + ".";
    } else if (limit.slots() == 0) {
      refusal = "spark.task.cpus is more than the cores of an executor of " + run + ". Give it to submit with --conf.";
    }
  }

  String run() {
    return run;
  }

  /** The most executors that the run was admitted with. */
  int maxExecutors() {
    return maxExecutors;
  }

  TaskLimit limit() {
    return limit;
  }

  ShuffleSizes shuffles() {
    return shuffles;
  }

  WorkListener work() {
    return work;
  }

  Barriers barriers() {
    return barriers;
  }

  Exclusions exclusions() {
    return exclusions;
  }

  LostFetches fetches() {
    return fetches;
  }

  /** The workers whose hosts Spark excludes, or null if spark.excludeOnFailure is off. */
  Set<String> excludedWorkers() {
    return healthTrackerOpt().isEmpty() ? null : exclusions.workersOf(Set.copyOf(Scala.list(excludedNodes())));
  }

  @Override
  public void executorAdded(String id, String host) {
    if (healthTrackerOpt().isDefined()) {
      exclusions.noteHost(Integer.parseInt(id), host);
    }
    super.executorAdded(id, host);
  }

  /** The settings that this SparkContext's executors must start with. */
  Map<String, String> executorSettings() {
    return executorSettings;
  }

  int slotsPerExecutor() {
    return Math.max(1, sc().resourceProfileManager().defaultResourceProfile().maxTasksPerExecutor(conf()));
  }

  Thread dagThread() {
    return dagScheduler().eventProcessLoop().eventThread();
  }

  /** Whether the SparkContext got through its constructor, which stops it with code 0 if not. */
  boolean contextReady() {
    return contextReady;
  }

  @Override
  public void postStartHook() {
    try {
      BarrierConf.install(sc(), dagThread());
    } catch (ReflectiveOperationException e) {
      throw Scala.<RuntimeException>raise(new SparkException("Sparkyard does not support Spark " + sc().version(), e));
    }
    CodeSettings.restoreSubmittedFiles(sc());
    super.postStartHook();
    contextReady = true;
  }

  @Override
  public TaskSetManager createTaskSetManager(TaskSet tasks, int maxTaskFailures) {
    TaskSetManager manager = new LimitedTaskSet(this, tasks, maxTaskFailures);
    fetches.add(manager);
    if (manager.isBarrier()) {
      work.noteBarrier(manager.numTasks());
    }
    if (barriers.watch(manager)) {
      ((SparkyardBackend) backend()).reportSoon();
    }
    return manager;
  }

  @Override
  public synchronized void taskSetFinished(TaskSetManager tasks) {
    fetches.remove(tasks);
    super.taskSetFinished(tasks);
  }

  @Override
  public synchronized void handleFailedTask(TaskSetManager tasks, long task, Enumeration.Value state, TaskFailedReason reason) {
    super.handleFailedTask(tasks, task, state, fetches.explain(tasks, task, reason));
  }

  /** Spark does not count failed fetches from a decommissioned executor against a stage. Lost ones get the same. */
  @Override
  public synchronized Option<ExecutorDecommissionState> getExecutorDecommissionState(String executor) {
    Option<ExecutorDecommissionState> known = super.getExecutorDecommissionState(executor);
    return known.isEmpty() && fetches.wasTakenAway(executor) ? Option.apply(new ExecutorDecommissionState(0, Option.empty())) : known;
  }

  /** Runs on the DAG scheduler's thread, the only one that may read its stages. */
  @Override
  public synchronized void submitTasks(TaskSet tasks) {
    if (refusal != null) {
      dagScheduler().taskSetFailed(tasks, refusal, Option.empty());
      return;
    }
    Option<Stage> stage = dagScheduler().stageIdToStage().get(tasks.stageId());
    if (stage.isDefined() && stage.get() instanceof ShuffleMapStage) {
      ShuffleMapStage map = (ShuffleMapStage) stage.get();
      shuffles.track(map.shuffleDep().shuffleId(), map.shuffleDep().partitioner().numPartitions());
    }
    super.submitTasks(tasks);
  }

  /** Fails the running jobs with the cause, and then stops the SparkContext. */
  void end(String cause) throws InterruptedException {
    LOG.error(cause);
    synchronized (this) {
      refusal = cause;
      for (Object tasks : Scala.list(rootPool().getSortedTaskSetQueue())) {
        ((TaskSetManager) tasks).abort(cause, Option.empty());
      }
    }
    // Jobs that are still active at the stop fail with a message that names no cause.
    DAGScheduler jobs = dagScheduler();
    for (int poll = 0; poll < JOB_FAILURE_POLLS && !jobs.activeJobs().isEmpty(); poll++) {
      Thread.sleep(JOB_FAILURE_POLL_MILLIS);
    }
    sc().stopInNewThread();
  }
}
