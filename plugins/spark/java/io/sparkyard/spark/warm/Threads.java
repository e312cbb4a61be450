package io.sparkyard.spark.warm;

import io.sparkyard.spark.Fields;
import java.util.HashSet;
import java.util.List;
import java.util.Map;
import java.util.Set;
import java.util.regex.Pattern;
import java.util.stream.Collectors;

/** Tells whether any thread may still do the work of a run that is over. This is made before the run. */
final class Threads {
  private static final long PATIENCE_NANOS = 5_000_000_000L;
  private static final long POLL_MILLIS = 10;

  /** Threads that serve the whole JVM, and hold nothing of a run. */
  private static final Pattern SHARED = Pattern.compile(
      "org\\.apache\\.hadoop\\.fs\\.FileSystem\\$Statistics\\$StatisticsDataReferenceCleaner|globalEventExecutor-.*");

  /** Spark never stops these, or only after a long sleep. The Python workers that they watch end with the run. */
  private static final Pattern MONITOR = Pattern.compile("(Idle )?Worker Monitor for .*");

  /** A thread in one of these methods waits for work that only a later run can bring, or has stopped taking any. */
  private static final List<String> IDLE = List.of(
      "java.util.concurrent.ThreadPoolExecutor.getTask", "java.util.concurrent.ForkJoinPool.awaitWork",
      "io.netty.util.concurrent.SingleThreadEventExecutor.confirmShutdown");

  /** A pool that waits here may have work scheduled for later. */
  private static final String TIMER = "java.util.concurrent.ScheduledThreadPoolExecutor$DelayedWorkQueue.take";

  private static final LateLoader LOADER = new LateLoader();

  /** A rehearsal may have left these, and they hold nothing of a run. */
  private final Set<Thread> before = busy();

  /** Gives threads some time to finish, and names those that have not. */
  Set<String> awaitIdle() throws InterruptedException {
    for (Thread thread : Thread.getAllStackTraces().keySet()) {
      if (MONITOR.matcher(thread.getName()).matches()) {
        thread.setUncaughtExceptionHandler((monitor, interruption) -> {});
        thread.interrupt();
      }
    }
    long began = System.nanoTime();
    while (true) {
      Set<Thread> busy = busy();
      busy.removeAll(before);
      if (busy.isEmpty() || System.nanoTime() - began > PATIENCE_NANOS) {
        return busy.stream().map(Thread::getName).collect(Collectors.toSet());
      }
      Thread.sleep(POLL_MILLIS);
    }
  }

  private static Set<Thread> busy() {
    Set<Thread> busy = new HashSet<>();
    for (Map.Entry<Thread, StackTraceElement[]> entry : Thread.getAllStackTraces().entrySet()) {
      Thread thread = entry.getKey();
      if (ofApplication(thread) && thread != Thread.currentThread() && !SHARED.matcher(thread.getName()).matches() && !idle(entry.getValue())) {
        busy.add(thread);
      }
    }
    return busy;
  }

  /** The JVM's own threads are outside the group of the main thread. */
  private static boolean ofApplication(Thread thread) {
    return Thread.currentThread().getThreadGroup().parentOf(thread.getThreadGroup());
  }

  private static boolean idle(StackTraceElement[] stack) {
    for (StackTraceElement frame : stack) {
      String method = frame.getClassName() + "." + frame.getMethodName();
      if (method.equals(TIMER) || IDLE.contains(method)) {
        return !method.equals(TIMER);
      }
    }
    return false;
  }

  /** Has this thread and those of idle pools forget the run's session, job properties and class loader. */
  static void forgetRun() throws ReflectiveOperationException {
    Thread main = Thread.currentThread();
    LOADER.follow(main);
    for (Thread thread : Thread.getAllStackTraces().keySet()) {
      if (ofApplication(thread)) {
        Fields.of(Thread.class, "inheritableThreadLocals").set(thread, null);
        if (thread != main) {
          thread.setContextClassLoader(LOADER);
        }
      }
    }
    Fields.of(Thread.class, "threadLocals").set(main, null);
  }
}
