package io.sparkyard.spark;

import java.util.Set;
import java.util.TreeSet;
import org.apache.spark.resource.ResourceProfile;
import org.apache.spark.rpc.RpcAddress;
import org.apache.spark.scheduler.cluster.CoarseGrainedSchedulerBackend;
import scala.Option;
import scala.Tuple2;
import scala.concurrent.Future;

/**
 * Takes Spark's requests for executors. Spark makes them with its schedulers locked, so they are
 * only noted here, and the sync loop sends them.
 */
final class SparkyardBackend extends CoarseGrainedSchedulerBackend {
  private final SparkyardScheduler scheduler;
  private final ExecutorTracker tracker = new ExecutorTracker();
  private final SyncLoop loop;
  private final String appId;
  private final int initial;
  private volatile int wanted;

  SparkyardBackend(SparkyardScheduler scheduler, RunLink link) {
    super(scheduler, scheduler.sc().env().rpcEnv());
    this.scheduler = scheduler;
    // Event logs are named by this, and a run may have several attempts and SparkContexts.
    this.appId = scheduler.run() + "-" + System.currentTimeMillis();
    this.initial = Demand.initial(conf());
    this.loop = new SyncLoop(link, scheduler, this, tracker);
  }

  int wanted() {
    return wanted;
  }

  /** The most executors that the application's own settings allow. */
  int limit() {
    return Demand.dynamic(conf()) ? conf().getInt(Demand.MAX, Integer.MAX_VALUE) : wanted;
  }

  void reportSoon() {
    loop.wake();
  }

  Set<Integer> registered() {
    Set<Integer> numbers = new TreeSet<>();
    for (Tuple2<String, Object> executor : Scala.list(getExecutorsWithRegistrationTs())) {
      numbers.add(Integer.valueOf(executor._1()));
    }
    return numbers;
  }

  @Override
  public String applicationId() {
    return appId;
  }

  @Override
  public void start() {
    super.start();
    // Made through Spark, so that its own later requests and kills count from this number.
    requestExecutors(initial);
    loop.start();
  }

  @Override
  public void stop() {
    stop(0);
  }

  /** The servers hear first, so that they do not take the executors' exits for failures. */
  @Override
  public void stop(int exitCode) {
    try {
      loop.finish(exitCode);
    } finally {
      super.stop();
    }
  }

  /** Jobs start before executors have registered, and must not be split as if none will. */
  @Override
  public int defaultParallelism() {
    int expectedCores = initial * conf().getInt("spark.executor.cores", 1);
    return conf().getInt("spark.default.parallelism", Math.max(super.defaultParallelism(), expectedCores));
  }

  /**
   * The DAG scheduler asks in order to hold a barrier stage back, which would keep the run from growing
   * for it. Libraries such as XGBoost ask in order to size their work, often before executors have registered.
   */
  @Override
  public int maxNumConcurrentTasks(ResourceProfile profile) {
    if (Thread.currentThread() == scheduler.dagThread()) {
      return Integer.MAX_VALUE;
    }
    return Math.max(super.maxNumConcurrentTasks(profile), initial * scheduler.slotsPerExecutor());
  }

  @Override
  public boolean sufficientResourcesRegistered() {
    return totalRegisteredExecutors().get() >= Math.min(initial, scheduler.maxExecutors()) * minRegisteredRatio();
  }

  @Override
  public Future<Object> doRequestTotalExecutors(scala.collection.immutable.Map<ResourceProfile, Object> totals) {
    int total = 0;
    for (Tuple2<ResourceProfile, Object> profile : Scala.list(totals)) {
      total += (Integer) profile._2();
    }
    if (total != wanted && !Demand.driverOnly(conf())) {
      wanted = total;
      loop.wake();
    }
    return Scala.acknowledged();
  }

  /** Overrides the method of Spark 4. */
  @Override
  public Future<Object> doKillExecutors(scala.collection.immutable.Seq<String> ids) {
    return doKillExecutors((scala.collection.Seq<String>) ids);
  }

  /** Overrides the method of Spark 3.5, whose Scala means another type by Seq. */
  public Future<Object> doKillExecutors(scala.collection.Seq<String> ids) {
    for (String id : Scala.list(ids)) {
      tracker.release(Integer.parseInt(id));
    }
    loop.wake();
    return Scala.acknowledged();
  }

  @Override
  public DriverEndpoint createDriverEndpoint() {
    return new Endpoint();
  }

  /** Keeps a disconnected executor, without offering it tasks, until the servers say why it went. */
  private final class Endpoint extends DriverEndpoint {
    @Override
    public void onDisconnected(RpcAddress address) {
      Option<String> id = addressToExecutorId().get(address);
      if (id.isEmpty()) {
        return;
      }
      if (isExecutorActive(id.get()) && disableExecutor(id.get())) {
        tracker.lost(Integer.parseInt(id.get()));
        loop.wake();
      } else if (!awaitsCause(id.get())) {
        super.onDisconnected(address);
      }
    }
  }

  private synchronized boolean awaitsCause(String id) {
    return executorsPendingLossReason().contains(id);
  }
}
