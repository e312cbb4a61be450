package io.sparkyard.spark;

import io.sparkyard.spark.warm.Reuse;
import java.time.Duration;
import java.util.ArrayList;
import java.util.List;
import java.util.Map;
import java.util.Set;
import org.apache.spark.SecurityManager;
import org.apache.spark.SparkConf;
import org.apache.spark.SparkContext;
import org.apache.spark.SparkException;
import org.apache.spark.api.plugin.DriverPlugin;
import org.apache.spark.api.plugin.ExecutorPlugin;
import org.apache.spark.api.plugin.PluginContext;
import org.apache.spark.api.plugin.SparkPlugin;
import org.slf4j.Logger;
import org.slf4j.LoggerFactory;

/**
 * Deals with an application whose code names a master of its own. Spark starts a driver's plugins
 * just before it reads the master URL. Another cluster's URL is replaced with Sparkyard's. A local
 * master stays, since such code may rely on having one process, and the run gives up its executors.
 */
public final class MasterPlugin implements SparkPlugin, DriverPlugin {
  private static final Logger LOG = LoggerFactory.getLogger(MasterPlugin.class);

  private static final String PLUGINS = "spark.plugins.defaultList";
  private static final String RPC_SECRET = "spark.authenticate.secret";
  private static final Duration MAX_OUTAGE = Duration.ofDays(1);

  private SparkContext context;
  private Thread reporter;

  /** Called by Spark, for each SparkContext. */
  public MasterPlugin() {}

  @Override
  public DriverPlugin driverPlugin() {
    return this;
  }

  @Override
  public ExecutorPlugin executorPlugin() {
    return null;
  }

  @Override
  public Map<String, String> init(SparkContext context, PluginContext unused) {
    this.context = context;
    Reuse.noteSettings(context.conf());
    String named = context.master();
    if (context.isLocal()) {
      if (!Demand.driverOnly(context.conf())) {
        LOG.warn("The application's code sets the master to {}, so all its tasks run in the driver, and the run gives"
            + " up its executors. To use them, remove the master from the code.", named);
      }
      return Map.of();
    }
    if (!named.startsWith(SparkyardClusterManager.SCHEME)) {
      LOG.warn("The application's code sets the master to {}. It runs on Sparkyard's executors instead;"
          + " remove the master from the code.", named);
      context.conf().setMaster(ownMaster()).set("spark.submit.deployMode", "client");
    }
    restoreSecret(context.conf(), context.env().securityManager());
    hideFromExecutors(context.conf());
    return Map.of();
  }

  /** Executors load the plugins that their driver lists, and a worker with an older Sparkyard lacks this one. */
  private static void hideFromExecutors(SparkConf conf) {
    List<String> plugins = new ArrayList<>(List.of(conf.get(PLUGINS, "").split(",")));
    plugins.remove(MasterPlugin.class.getName());
    conf.set(PLUGINS, String.join(",", plugins));
  }

  private static String ownMaster() {
    return SparkyardClusterManager.SCHEME + RunLink.env(Addresses.ENV).replace("https://", "");
  }

  /**
   * For a local, YARN or Kubernetes master Spark makes up a secret, which executors do not have, and which may
   * outlast its SparkContext.
   */
  private static void restoreSecret(SparkConf conf, SecurityManager security) {
    String secret = conf.get(RPC_SECRET, "");
    if (security.isAuthenticationEnabled() && !secret.isEmpty() && !secret.equals(security.getSecretKey())) {
      RpcSecret.set(secret);
    }
  }

  /** Spark calls this once the context has an ID. A local context does not wait for the servers. */
  @Override
  public void registerMetrics(String appId, PluginContext unused) {
    if (context.isLocal()) {
      reporter = new Thread(() -> reportLocal(appId), "sparkyard-local");
      reporter.setDaemon(true);
      reporter.start();
    }
  }

  private void reportLocal(String appId) {
    try {
      RunLink link = RunLink.open(ownMaster(), context.conf(), context.version());
      Report.Driver driver = new Report.Driver("", appId, "", context.appName());
      Report local = new Report(driver, 0, List.of(), Set.of(), Report.Progress.NONE, null);
      Retry.call(MAX_OUTAGE, () -> link.sync(local));
    } catch (SparkException | CallFailure e) {
      LOG.warn("Could not tell Sparkyard that the application needs no executors: {}", e.getMessage());
    } catch (InterruptedException e) {
      LOG.debug("Spark stopped before Sparkyard heard of it");
    }
  }

  /** Waits for the reporter, since a late report would stop the executors of the application's next SparkContext. */
  @Override
  public void shutdown() {
    if (reporter == null) {
      return;
    }
    reporter.interrupt();
    try {
      reporter.join();
    } catch (InterruptedException e) {
      Thread.currentThread().interrupt();
    }
  }
}
