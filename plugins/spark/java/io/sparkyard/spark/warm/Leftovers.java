package io.sparkyard.spark.warm;

import io.sparkyard.spark.Fields;
import java.io.IOException;
import java.lang.reflect.Method;
import java.net.Authenticator;
import java.net.ProxySelector;
import java.net.URL;
import java.security.Security;
import java.util.ArrayList;
import java.util.Arrays;
import java.util.HashMap;
import java.util.List;
import java.util.Locale;
import java.util.Map;
import java.util.Objects;
import java.util.Set;
import java.util.TimeZone;
import java.util.TreeSet;
import java.util.concurrent.ConcurrentSkipListSet;
import java.util.regex.Pattern;
import org.apache.hadoop.conf.Configuration;
import org.apache.hadoop.fs.FileSystem;
import org.apache.logging.log4j.core.config.Configurator;
import org.apache.spark.SparkConf;
import org.apache.spark.SparkContext$;
import org.apache.spark.sql.SparkSession;
import org.apache.spark.sql.execution.columnar.InMemoryRelation$;
import org.apache.spark.sql.execution.datasources.FileStatusCache;
import org.apache.spark.sql.internal.SharedState$;
import scala.Tuple2;

/**
 * What a run leaves in its JVM. This is made before the run. Afterwards it undoes what every run does, and then
 * compares the JVM with how it was. In each reason that it gives, what comes from the run follows a colon.
 */
final class Leftovers {
  /** Code that keeps what it first saw for the life of the JVM, by a class that only its use loads. */
  private static final Map<String, String> LASTING = Map.of(
      "org.apache.spark.sql.hive.client.HiveClientImpl", "a Hive metastore",
      "org.apache.parquet.crypto.keytools.KeyToolkit", "Parquet's encryption keys",
      "org.apache.derby.iapi.services.monitor.Monitor", "an embedded Derby database",
      "org.apache.spark.sql.execution.datasources.jdbc.DriverRegistry$", "JDBC");

  /** The system properties that Spark's libraries set for themselves, once, as they are first used. */
  private static final Pattern LIBRARY_PROPERTY = Pattern.compile("jetty\\.git\\.hash|sun\\.nio\\.ch\\.bugLevel");

  /** The files of settings that Hadoop's own classes add as they load. */
  private static final Pattern HADOOP_RESOURCE = Pattern.compile("(core|hadoop|hdfs|hdfs-rbf|mapred|yarn)-(default|site)\\.xml");

  private final Map<String, Object> defaults = defaults();
  private final Map<Object, Object> properties = new HashMap<>(System.getProperties());
  private final ClassLoader loader = Thread.currentThread().getContextClassLoader();
  private final Thread.UncaughtExceptionHandler handler = Thread.getDefaultUncaughtExceptionHandler();
  private final StaticState staticState = new StaticState();
  private final ShutdownHooks hooks = new ShutdownHooks();
  private final Threads threads = new Threads();
  private final OpenFiles files = new OpenFiles();
  private final PythonCalls python = new PythonCalls();
  private final List<String> staticSettings;
  private final Set<String> staticSettingsMade = new ConcurrentSkipListSet<>();

  private interface Check {
    /** Names what is left, if anything. */
    Set<String> found() throws Exception;
  }

  /** Takes the prefixes of the settings that a JVM reads once in its life. */
  Leftovers(List<String> staticSettings) throws ReflectiveOperationException, IOException {
    this.staticSettings = staticSettings;
  }

  void noteSettings(SparkConf conf) {
    for (Tuple2<String, String> setting : conf.getAll()) {
      if (staticSettings.stream().anyMatch(setting._1()::startsWith)) {
        staticSettingsMade.add(setting._1());
      }
    }
  }

  /** Returns why the JVM must not serve another run, or "" once it is ready to. */
  String undo() throws Exception {
    // These come first, so that a JVM which is to end anyway ends just as a cold one does.
    String reason = firstOf(List.of(
        Map.entry("its run's Python called Java code whose effects may last", python::unknownClasses),
        Map.entry("its run used code that cannot be reset", Leftovers::lastingCode),
        Map.entry("its run's code made a setting that a JVM reads only once", () -> staticSettingsMade),
        Map.entry("its run changed a default of the JVM", () -> changed(defaults, defaults())),
        Map.entry("its run added a shutdown hook", hooks::foreign)));
    if (!reason.isEmpty()) {
      return reason;
    }
    hooks.runAdded();
    // A file system may have threads of its own.
    FileSystem.closeAll();
    reason = firstOf(List.of(Map.entry("its run left threads at work", threads::awaitIdle)));
    if (!reason.isEmpty()) {
      return reason;
    }
    reset();
    return firstOf(List.of(
        Map.entry("its run left a SparkContext", Leftovers::liveSpark),
        Map.entry("its run changed system properties", this::changedProperties),
        Map.entry("its run added default settings to Hadoop", Leftovers::hadoopResources),
        Map.entry("its run left files open, or added a jar", files::added),
        Map.entry("its run left too much in memory", Leftovers::heldMemory)));
  }

  private static String firstOf(List<Map.Entry<String, Check>> checks) throws Exception {
    for (Map.Entry<String, Check> check : checks) {
      Set<String> found = check.getValue().found();
      if (!found.isEmpty()) {
        return check.getKey() + ": " + String.join(", ", new TreeSet<>(found));
      }
    }
    return "";
  }

  private void reset() throws ReflectiveOperationException, IOException {
    staticState.reset();
    Threads.forgetRun();
    SparkSession.clearDefaultSession();
    Thread.setDefaultUncaughtExceptionHandler(handler);
    Thread.currentThread().setContextClassLoader(loader);
    // Spark has URLs such as hdfs:// opened with the Hadoop settings of the JVM's first session.
    Fields.of(SharedState$.class, "fsUrlStreamHandlerFactoryInitialized").setBoolean(SharedState$.MODULE$, false);
    Fields.of(URL.class, "factory").set(null, null);
    ((Map<?, ?>) Fields.of(URL.class, "handlers").get(null)).clear();
    FileStatusCache.resetForTesting();
    InMemoryRelation$.MODULE$.clearSerializer();
    // This brings back the levels and appenders of the logging configuration.
    Configurator.reconfigure();
  }

  private static Map<String, Object> defaults() {
    Map<String, Object> all = new HashMap<>();
    all.put("the time zone", TimeZone.getDefault());
    all.put("the locale", List.of(Locale.getDefault(), Locale.getDefault(Locale.Category.FORMAT), Locale.getDefault(Locale.Category.DISPLAY)));
    all.put("the standard streams", List.of(System.in, System.out, System.err));
    all.put("the security providers", Arrays.asList(Security.getProviders()));
    all.put("the proxy", Arrays.asList(ProxySelector.getDefault(), Authenticator.getDefault()));
    return all;
  }

  private static <K> Set<String> changed(Map<K, Object> before, Map<K, Object> after) {
    List<K> keys = new ArrayList<>(before.keySet());
    keys.addAll(after.keySet());
    Set<String> changed = new TreeSet<>();
    keys.stream().filter(key -> !Objects.equals(before.get(key), after.get(key))).forEach(key -> changed.add(key.toString()));
    return changed;
  }

  /** Setting these back would not do, since any class may have read one as it loaded. */
  private Set<String> changedProperties() {
    Set<String> changed = changed(properties, System.getProperties());
    changed.removeIf(LIBRARY_PROPERTY.asMatchPredicate());
    return changed;
  }

  private static Set<String> lastingCode() throws ReflectiveOperationException {
    Method findLoaded = ClassLoader.class.getDeclaredMethod("findLoadedClass", String.class);
    findLoaded.setAccessible(true);
    Set<String> used = new TreeSet<>();
    for (Map.Entry<String, String> code : LASTING.entrySet()) {
      if (findLoaded.invoke(ClassLoader.getSystemClassLoader(), code.getKey()) != null) {
        used.add(code.getValue());
      }
    }
    return used;
  }

  private static Set<String> liveSpark() {
    return SparkContext$.MODULE$.getActive().isEmpty() ? Set.of() : Set.of("it did not stop");
  }

  private static Set<String> hadoopResources() throws ReflectiveOperationException {
    Set<String> added = new TreeSet<>();
    for (Object name : (List<?>) Fields.of(Configuration.class, "defaultResources").get(null)) {
      added.add(name.toString());
    }
    added.removeIf(HADOOP_RESOURCE.asMatchPredicate());
    return added;
  }

  /** The next run should have nearly all of the heap. A collection is slow, so it is done only in doubt. */
  private static Set<String> heldMemory() {
    Runtime jvm = Runtime.getRuntime();
    long limit = jvm.maxMemory() / 4;
    if (jvm.totalMemory() - jvm.freeMemory() <= limit) {
      return Set.of();
    }
    System.gc();
    long held = jvm.totalMemory() - jvm.freeMemory();
    return held <= limit ? Set.of() : Set.of((held >> 20) + " MiB");
  }
}
