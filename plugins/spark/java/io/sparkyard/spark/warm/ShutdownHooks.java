package io.sparkyard.spark.warm;

import io.sparkyard.spark.Fields;
import java.io.File;
import java.lang.reflect.Method;
import java.util.ArrayList;
import java.util.Collection;
import java.util.Collections;
import java.util.HashSet;
import java.util.List;
import java.util.Map;
import java.util.Set;
import java.util.TreeSet;
import org.apache.hadoop.util.ShutdownHookManager;
import org.apache.spark.util.ShutdownHookManager$;
import org.apache.spark.util.SparkShutdownHook;
import org.apache.spark.util.SparkShutdownHookManager;

/** The work that a run has put off until its JVM exits. This is made before the run. */
final class ShutdownHooks {
  /** Hooks that are added once in a JVM's life. They close what {@link StaticState} closes too, or run further hooks. */
  private static final List<String> LIBRARY_HOOKS = List.of(
      "org.apache.hadoop.util.ShutdownHookManager$", "org.apache.hadoop.fs.FileSystem$Cache$", "org.apache.spark.util.SparkShutdownHookManager$",
      "java.util.logging.LogManager$");

  private final Collection<?> spark;
  private final Set<Object> before = new HashSet<>();

  ShutdownHooks() throws ReflectiveOperationException {
    Method manager = ShutdownHookManager$.class.getDeclaredMethod("shutdownHooks");
    manager.setAccessible(true);
    spark = (Collection<?>) Fields.of(SparkShutdownHookManager.class, "hooks").get(manager.invoke(ShutdownHookManager$.MODULE$));
    synchronized (spark) {
      before.addAll(spark);
    }
    before.addAll(others());
  }

  /** Lists the hooks of the JVM and of Hadoop. */
  private static List<Object> others() throws ReflectiveOperationException {
    Class<?> jvm = Class.forName("java.lang.ApplicationShutdownHooks");
    List<Object> all = new ArrayList<>();
    synchronized (jvm) {
      all.addAll(((Map<?, ?>) Fields.of(jvm, "hooks").get(null)).keySet());
    }
    for (Object entry : ((Set<?>) Fields.of(ShutdownHookManager.class, "hooks").get(ShutdownHookManager.get())).toArray()) {
      all.add(Fields.of(entry.getClass(), "hook").get(entry));
    }
    return all;
  }

  /** Names the new hooks that are not Spark's. Nothing says that a JVM can go on after they have run. */
  Set<String> foreign() throws ReflectiveOperationException {
    Set<String> names = new TreeSet<>();
    for (Object hook : others()) {
      String name = hook.getClass().getName();
      if (!before.contains(hook) && LIBRARY_HOOKS.stream().noneMatch(name::startsWith)) {
        names.add(hook.getClass() == Thread.class ? ((Thread) hook).getName() : name);
      }
    }
    return names;
  }

  /** Runs Spark's new hooks, which stop a SparkContext that is still up. Then it deletes what was to be deleted on exit. */
  void runAdded() throws ReflectiveOperationException {
    for (SparkShutdownHook hook = takeNext(); hook != null; hook = takeNext()) {
      hook.run();
    }
    Class<?> deletions = Class.forName("java.io.DeleteOnExitHook");
    synchronized (deletions) {
      Set<?> paths = (Set<?>) Fields.of(deletions, "files").get(null);
      List<Object> latestFirst = new ArrayList<>(paths);
      Collections.reverse(latestFirst);
      latestFirst.forEach(path -> new File((String) path).delete());
      paths.clear();
    }
  }

  /** Takes one at a time, since a hook may remove others. */
  private SparkShutdownHook takeNext() {
    synchronized (spark) {
      SparkShutdownHook next = spark.stream().filter(hook -> !before.contains(hook)).map(SparkShutdownHook.class::cast)
          .sorted().findFirst().orElse(null);
      spark.remove(next);
      return next;
    }
  }
}
