package io.sparkyard.spark;

import io.sparkyard.spark.warm.Rehearsal;
import java.time.Duration;
import java.util.Map;
import java.util.Set;
import org.apache.spark.SparkConf;
import org.apache.spark.SparkException;
import org.slf4j.Logger;
import org.slf4j.LoggerFactory;

/** A driver's client for its run on the servers. */
final class RunLink {
  private static final Logger LOG = LoggerFactory.getLogger(RunLink.class);

  private static final String ENV_TASK_TOKEN = "SPARKYARD_TASK_TOKEN";

  /** Long enough for an election, and within the 30 s that Spark gives its shutdown hooks. */
  private static final Duration CLIENT_LAST_REPORT_TIMEOUT = Duration.ofSeconds(15);
  /** In other modes the launcher reports the driver's exit, so little depends on the last report. */
  private static final Duration TASK_LAST_REPORT_TIMEOUT = Duration.ofSeconds(3);

  /** A rehearsal has one executor, which is in its own JVM. */
  private static final Orders REHEARSAL_ORDERS = new Orders("rehearsal", "running", "", "", Map.of(), Set.of(1), Map.of(), Map.of());

  private final Servers servers;
  private final String token;
  /** Null unless the driver is in client mode. */
  private ClientRun client;

  private RunLink(Servers servers, String token) {
    this.servers = servers;
    this.token = token;
  }

  /** Joins the run that the launcher started this driver for or, with no launcher, submits one. */
  static RunLink open(String master, SparkConf conf, String sparkVersion) throws SparkException {
    String taskToken = CredentialsFile.taskToken(env(ENV_TASK_TOKEN));
    boolean clientMode = taskToken.isEmpty();
    // A submitter's setting names a file on the submitter's machine.
    String authority = clientMode ? conf.get(Trust.SETTING, env(Trust.ENV)).strip() : env(Trust.ENV);
    Servers servers = new Servers(Addresses.of(master, env(Addresses.ENV), clientMode), Trust.sockets(authority));
    if (!clientMode) {
      return new RunLink(servers, taskToken);
    }
    // The application got through its last SparkContext, since it makes another.
    ClientRun.endLatest(0);
    SubmitFlags flags = SubmitFlags.read();
    flags.applyTo(conf);
    RunLink link = new RunLink(servers, Submission.submit(servers, conf, sparkVersion));
    link.client = ClientRun.begin(link, flags.interactive());
    return link;
  }

  /** Whether the launcher started this JVM as a run's driver. */
  static boolean launched() {
    return !CredentialsFile.taskToken(env(ENV_TASK_TOKEN)).isEmpty();
  }

  static String env(String name) {
    return System.getenv().getOrDefault(name, "").strip();
  }

  boolean clientMode() {
    return client != null;
  }

  Orders sync(Report report) throws CallFailure {
    Orders orders = post(report);
    if (clientMode()) {
      client.synced(report, orders);
    }
    return orders;
  }

  private Orders post(Report report) throws CallFailure {
    try {
      return Orders.parse(servers.post("/v1/driver/sync", token, null, report.toJson()));
    } catch (CallFailure e) {
      if (e.runOver()) {
        // The token of a slot lapses when a run takes it, but its rehearsal must still end in good order.
        return Rehearsal.isUnderWay() ? REHEARSAL_ORDERS : Orders.over(e.getMessage());
      }
      throw e;
    }
  }

  Duration lastReportTimeout() {
    return clientMode() ? CLIENT_LAST_REPORT_TIMEOUT : TASK_LAST_REPORT_TIMEOUT;
  }

  /** Sends the last report of a SparkContext. */
  void sendLastReport(Report report) {
    if (clientMode()) {
      client.contextStopped(report);
    } else {
      deliver(report);
    }
  }

  /** Repeats a report for a bounded time, until a server takes it. */
  void deliver(Report report) {
    try {
      Retry.call(lastReportTimeout(), () -> sync(report));
    } catch (CallFailure e) {
      LOG.warn("Could not tell Sparkyard that Spark has stopped: {}", e.getMessage());
    } catch (InterruptedException e) {
      Thread.currentThread().interrupt();
    }
  }

  /** Ends a client-mode run whose SparkContext will not come up, so that it holds no capacity. */
  void abandon(int exitCode) {
    if (clientMode()) {
      sendLastReport(Report.stopped(null, Report.Progress.NONE, exitCode));
    }
  }
}
