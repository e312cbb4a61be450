package io.sparkyard.spark;

import java.util.Set;
import java.util.concurrent.Semaphore;
import java.util.concurrent.TimeUnit;
import java.util.concurrent.TimeoutException;
import org.apache.spark.SparkContext;
import org.apache.spark.rpc.RpcEndpointAddress;
import org.apache.spark.scheduler.cluster.CoarseGrainedSchedulerBackend;
import org.slf4j.Logger;
import org.slf4j.LoggerFactory;
import scala.Option;

/**
 * Reports to the servers each second and on every change, for as long as the SparkContext lives and
 * whether or not they answer. One thread sends all reports, so none overtakes the last.
 */
final class SyncLoop {
  private static final Logger LOG = LoggerFactory.getLogger(SyncLoop.class);

  private static final String QUEUE = "sparkyard";
  private static final long PERIOD_MILLIS = 1_000;
  /** With the last report, this must leave Spark time to close its event log in the 15 s that the launcher gives a driver to stop. */
  private static final long EVENTS_WAIT_MILLIS = 5_000;

  private final RunLink link;
  private final SparkyardScheduler scheduler;
  private final SparkyardBackend backend;
  private final ExecutorTracker tracker;
  private final OrderApplier applier;
  private final Semaphore changes = new Semaphore(0);
  private final ProgressListener listener = new ProgressListener();
  private final Thread thread = new Thread(this::run, "sparkyard-sync");
  /** Null until the SparkContext stops. */
  private volatile Integer exitCode;
  private boolean failing;

  SyncLoop(RunLink link, SparkyardScheduler scheduler, SparkyardBackend backend, ExecutorTracker tracker) {
    this.link = link;
    this.scheduler = scheduler;
    this.backend = backend;
    this.tracker = tracker;
    this.applier = new OrderApplier(backend, scheduler.fetches());
  }

  void start() {
    scheduler.sc().listenerBus().addToQueue(listener, QUEUE);
    scheduler.sc().listenerBus().addToQueue(scheduler.work(), QUEUE);
    scheduler.sc().listenerBus().addToQueue(new ExecutorListener(tracker, this::wake), QUEUE);
    scheduler.sc().listenerBus().addToQueue(scheduler.limit(), QUEUE);
    thread.setDaemon(true);
    thread.start();
  }

  void wake() {
    changes.release();
  }

  /** Asks the thread to send the last report, and waits a bounded time for that. */
  void finish(int stopCode) {
    scheduler.work().stop(!scheduler.contextReady() || awaitEvents());
    exitCode = scheduler.contextReady() ? stopCode : 1;
    wake();
    try {
      thread.join(link.lastReportTimeout().toMillis() + 2 * PERIOD_MILLIS);
    } catch (InterruptedException e) {
      Thread.currentThread().interrupt();
    }
  }

  /** Returns whether the listeners have seen every event. */
  private boolean awaitEvents() {
    try {
      scheduler.sc().listenerBus().waitUntilEmpty(EVENTS_WAIT_MILLIS);
      return true;
    } catch (TimeoutException e) {
      LOG.info("The run's final task counts may be low: Spark's listeners are behind");
      return false;
    }
  }

  private void run() {
    try {
      try {
        syncUntilStopped();
      } catch (Error e) {
        fail(e);
      }
    } catch (InterruptedException e) {
      LOG.error("Reports to Sparkyard have stopped: their thread was interrupted");
    }
  }

  private void syncUntilStopped() throws InterruptedException {
    Report.Driver driver = driver();
    while (exitCode == null) {
      changes.drainPermits();
      if (!sync(driver)) {
        return;
      }
      if (exitCode == null) {
        changes.tryAcquire(PERIOD_MILLIS, TimeUnit.MILLISECONDS);
      }
    }
    link.sendLastReport(Report.stopped(driver, listener.progress(scheduler.work()), exitCode));
  }

  /** Ends the run. A driver that no longer reports would wait for executors for ever. */
  private void fail(Error error) throws InterruptedException {
    LOG.error("Reports to Sparkyard have stopped", error);
    String cause = error instanceof LinkageError
        ? "Sparkyard's cluster manager does not fit Spark " + scheduler.sc().version() + " or a library of the application: "
        : "Sparkyard's cluster manager has failed: ";
    try {
      scheduler.end(cause + error);
    } finally {
      link.abandon(1);
    }
  }

  private Report.Driver driver() {
    SparkContext context = scheduler.sc();
    RpcEndpointAddress endpoint =
        new RpcEndpointAddress(backend.rpcEnv().address(), CoarseGrainedSchedulerBackend.ENDPOINT_NAME());
    Option<String> ui = context.uiWebUrl();
    return new Report.Driver(endpoint.toString(), backend.applicationId(), ui.isEmpty() ? "" : ui.get(), context.appName());
  }

  /** Returns whether the run goes on. */
  private boolean sync(Report.Driver driver) throws InterruptedException {
    try {
      applier.removeDisconnected(tracker.releaseOverdue());
      Report report = report(driver);
      Orders orders = link.sync(report);
      if (failing) {
        failing = false;
        LOG.warn("Sparkyard answers again");
      }
      if (orders.terminal()) {
        scheduler.end(orders.ending());
        return false;
      }
      scheduler.exclusions().noteWorkers(orders);
      tracker.acknowledge(report, orders);
      applier.apply(report, orders);
      if (scheduler.barriers().answer(report.barrierExecutors(), orders.barrierRefusal())) {
        wake();
      }
    } catch (CallFailure e) {
      if (!failing) {
        failing = true;
        LOG.warn("Cannot report to Sparkyard; carrying on with the present executors: {}", e.getMessage());
      }
    } catch (InterruptedException e) {
      throw e;
    } catch (Exception e) {
      // Spark throws checked exceptions undeclared, as when one of its own RPCs times out.
      LOG.warn("A report to Sparkyard failed", e);
    }
    return true;
  }

  private Report report(Report.Driver driver) throws ReflectiveOperationException {
    Set<Integer> registered = backend.registered();
    tracker.update(registered);
    // Spark lowers its demand before it kills. Read in this order, no release comes with the old demand.
    Set<Integer> released = tracker.released();
    Barriers.Needs barrier = scheduler.barriers().review(registered.size(), backend.limit());
    scheduler.barriers().keep(barrier.now);
    scheduler.limit().adjustAllocation();
    int wanted = Math.max(backend.wanted(), barrier.now);
    return new Report(driver, wanted, LoadMeter.measure(scheduler, registered), released, listener.progress(scheduler.work()), null)
        .asking(scheduler.executorSettings(), barrier).excluding(scheduler.excludedWorkers()).running(scheduler.limit())
        .waiting(Backlog.of(scheduler));
  }
}
