package io.sparkyard.spark;

import java.io.File;
import java.util.stream.Collectors;
import org.apache.spark.deploy.SparkSubmit;

/**
 * The main class of a driver that the launcher starts. It runs SparkSubmit and then exits, as YARN's
 * application master does, so that a thread which the application left behind does not keep the run alive.
 */
public final class DriverMain {
  private static final String EXIT_AFTER_MAIN = "spark.sparkyard.exitAfterMain";

  private DriverMain() {}

  /** Takes SparkSubmit's arguments. */
  public static void main(String[] arguments) {
    submit(arguments);
    end();
  }

  /** Runs the application. It returns only if that has succeeded. */
  public static void submit(String[] arguments) {
    // While this file is there, the launcher takes it that none of the application's code has run.
    File starting = new File(".sparkyard-starting");
    if (!starting.delete() && starting.exists()) {
      throw new IllegalStateException("Cannot remove " + starting.getAbsolutePath());
    }
    // Without this setting, Spark refuses code that asks for YARN's cluster mode before MasterPlugin sees it.
    System.setProperty("spark.yarn.app.id", RunLink.env("SPARKYARD_RUN"));
    try {
      SparkSubmit.main(arguments);
    } catch (Throwable failure) {
      Thread main = Thread.currentThread();
      try {
        main.getUncaughtExceptionHandler().uncaughtException(main, failure);
      } finally {
        System.exit(1);
      }
    }
  }

  /** Whether the run goes on until its last thread has ended. SparkSubmit has made its settings system properties. */
  public static boolean waitsForThreads() {
    return System.getProperty(EXIT_AFTER_MAIN, "").equalsIgnoreCase("false");
  }

  /** Ends the JVM of an application that has succeeded. */
  public static void end() {
    if (!waitsForThreads()) {
      nameThreadsLeft();
      System.exit(0);
    }
  }

  /** Says which threads would have kept a plain JVM alive, in case they were still at work. */
  private static void nameThreadsLeft() {
    String names = Thread.getAllStackTraces().keySet().stream()
        .filter(thread -> !thread.isDaemon() && thread != Thread.currentThread())
        .map(Thread::getName).sorted().limit(10).collect(Collectors.joining(", "));
    if (!names.isEmpty()) {
      System.err.println("sparkyard: the main method has returned, so the run ends with these threads: " + names
          + ". To wait for them, join them in main or set " + EXIT_AFTER_MAIN + "=false.");
    }
  }
}
