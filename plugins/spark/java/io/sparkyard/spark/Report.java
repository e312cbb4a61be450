package io.sparkyard.spark;

import com.fasterxml.jackson.databind.JsonNode;
import com.fasterxml.jackson.databind.node.ArrayNode;
import com.fasterxml.jackson.databind.node.JsonNodeFactory;
import com.fasterxml.jackson.databind.node.ObjectNode;
import java.util.List;
import java.util.Map;
import java.util.Set;

/** The Java form of DriverReport in protocol.go. The exit code is null until Spark has stopped. */
final class Report {
  private final Driver driver;
  private final int wanted;
  private final List<Load> executors;
  private final Set<Integer> release;
  private final Progress progress;
  private final Integer exitCode;
  private Map<String, String> settings = Map.of();
  private Barriers.Needs barrier = Barriers.Needs.NONE;
  private Set<String> excludedWorkers;
  private Backlog backlog = Backlog.NONE;
  private JsonNode tasks;

  Report(
      Driver driver, int wanted, List<Load> executors, Set<Integer> release, Progress progress, Integer exitCode) {
    this.driver = driver;
    this.wanted = wanted;
    this.executors = executors;
    this.release = release;
    this.progress = progress;
    this.exitCode = exitCode;
  }

  List<Load> executors() { return executors; }
  Set<Integer> release() { return release; }
  Progress progress() { return progress; }
  Integer exitCode() { return exitCode; }

  static final class Driver {
    private final String url;
    private final String appId;
    private final String ui;
    /** The name that the application's code gave, or empty. */
    private final String codeName;

    Driver(String url, String appId, String ui, String appName) {
      // SparkSubmit makes the submitted name, or its own default, a system property.
      this.codeName = appName.equals(System.getProperty("spark.app.name")) ? "" : appName;
      this.url = url;
      this.appId = appId;
      this.ui = ui;
    }
  }

  static final class Load {
    private final int number;
    private final int tasks;
    private final long shuffleBytes;
    private final long cachedBytes;

    Load(int number, int tasks, long shuffleBytes, long cachedBytes) {
      this.number = number;
      this.tasks = tasks;
      this.shuffleBytes = shuffleBytes;
      this.cachedBytes = cachedBytes;
    }

    int number() { return number; }
  }

  static final class Counts {
    private final int active;
    private final int succeeded;
    private final int failed;

    Counts(int active, int succeeded, int failed) {
      this.active = active;
      this.succeeded = succeeded;
      this.failed = failed;
    }

    static final Counts NONE = new Counts(0, 0, 0);

    Counts started() {
      return new Counts(active + 1, succeeded, failed);
    }

    /** Spark drops events when a listener falls behind, so an end may come without its start. */
    Counts ended(boolean success, boolean failure) {
      return new Counts(Math.max(0, active - 1), succeeded + (success ? 1 : 0), failed + (failure ? 1 : 0));
    }

    void write(ObjectNode json) {
      json.put("active", active).put("succeeded", succeeded).put("failed", failed);
    }
  }

  static final class Progress {
    private final Counts jobs;
    private final Counts stages;
    private final Counts tasks;
    /** Null until there is a SparkContext. */
    private final JsonNode work;

    Progress(Counts jobs, Counts stages, Counts tasks, JsonNode work) {
      this.work = work;
      this.jobs = jobs;
      this.stages = stages;
      this.tasks = tasks;
    }

    static final Progress NONE = new Progress(Counts.NONE, Counts.NONE, Counts.NONE, null);
  }

  /** The report of a driver that executors cannot reach yet. */
  static Report early(int wanted) {
    return new Report(null, wanted, List.of(), Set.of(), Progress.NONE, null);
  }

  /** The last report of a SparkContext. */
  static Report stopped(Driver driver, Progress progress, int exitCode) {
    return new Report(driver, 0, List.of(), Set.of(), progress, exitCode);
  }

  /** Adds what a live SparkContext asks of its executors. */
  Report asking(Map<String, String> executorSettings, Barriers.Needs barrierNeeds) {
    settings = executorSettings;
    barrier = barrierNeeds;
    return this;
  }

  /** Adds the workers that Spark excludes, which are null unless it excludes on failure. */
  Report excluding(Set<String> workers) {
    excludedWorkers = workers;
    return this;
  }

  /** Adds how the executors run Spark's tasks. */
  Report running(TaskLimit limit) {
    tasks = limit.report();
    return this;
  }

  /** Adds the work that waits for a core. */
  Report waiting(Backlog work) {
    backlog = work;
    return this;
  }

  int barrierExecutors() { return barrier.widest; }

  JsonNode toJson() {
    ObjectNode json = JsonNodeFactory.instance.objectNode().put("wanted", wanted);
    if (driver != null) {
      json.put("code_name", driver.codeName).putObject("driver").put("url", driver.url).put("app_id", driver.appId).put("ui", driver.ui);
    }
    ObjectNode executorSettings = json.put("barrier_executors", barrier.widest).putObject("executor_settings");
    settings.forEach(executorSettings::put);
    json.put("backlog_millis", backlog.millis).put("task_millis", backlog.taskMillis);
    ArrayNode loads = json.putArray("executors");
    for (Load load : executors) {
      loads.addObject().put("number", load.number()).put("tasks", load.tasks).put("barrier", barrier.busy.contains(load.number()))
          .put("shuffle_bytes", load.shuffleBytes).put("cached_bytes", load.cachedBytes);
    }
    ArrayNode released = json.putArray("release");
    for (int number : release) {
      released.add(number);
    }
    if (tasks != null) {
      json.set("spark_tasks", tasks);
    }
    if (excludedWorkers != null) {
      ArrayNode excluded = json.putArray("excluded_workers");
      excludedWorkers.forEach(excluded::add);
    }
    ObjectNode counts = json.putObject("progress");
    progress.jobs.write(counts.putObject("jobs"));
    progress.stages.write(counts.putObject("stages"));
    progress.tasks.write(counts.putObject("tasks"));
    json.set("work", progress.work);
    if (exitCode != null) {
      json.put("stopped", true).put("exit_code", exitCode);
    }
    return json;
  }
}
