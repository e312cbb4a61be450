package io.sparkyard.spark;

import com.fasterxml.jackson.databind.JsonNode;
import com.fasterxml.jackson.databind.node.MissingNode;
import java.util.ArrayList;
import java.util.HashMap;
import java.util.HashSet;
import java.util.List;
import java.util.Map;
import java.util.Set;
import java.util.TreeMap;

/**
 * The Java form of DriverOrders in protocol.go. The map leaving gives the reason for each executor to
 * decommission.
 */
final class Orders {
  private final String run;
  private final String state;
  private final String cause;
  private final String waiting;
  private final Map<String, String> conf;
  private final Set<Integer> executors;
  private final Map<Integer, String> leaving;
  private final Map<Integer, Loss> lost;
  private final List<String> executorPrefixes = new ArrayList<>();
  private final Map<Integer, String> workers = new HashMap<>();
  private int maxExecutors;
  private JsonNode tasks = MissingNode.getInstance();
  private String barrierRefusal = "";

  Orders(
      String run, String state, String cause, String waiting, Map<String, String> conf,
      Set<Integer> executors, Map<Integer, String> leaving, Map<Integer, Loss> lost) {
    this.run = run;
    this.state = state;
    this.cause = cause;
    this.waiting = waiting;
    this.conf = conf;
    this.executors = executors;
    this.leaving = leaving;
    this.lost = lost;
  }

  String run() { return run; }
  String state() { return state; }
  String cause() { return cause; }
  String waiting() { return waiting; }
  Map<String, String> conf() { return conf; }
  Set<Integer> executors() { return executors; }
  Map<Integer, String> leaving() { return leaving; }
  Map<Integer, Loss> lost() { return lost; }
  List<String> executorPrefixes() { return executorPrefixes; }
  Map<Integer, String> workers() { return workers; }
  int maxExecutors() { return maxExecutors; }
  JsonNode tasks() { return tasks; }
  String barrierRefusal() { return barrierRefusal; }

  private static final String GONE = "over";

  static final class Loss {
    private final String cause;
    private final String kind;
    private final int exitCode;

    Loss(String cause, String kind, int exitCode) {
      this.cause = cause;
      this.kind = kind;
      this.exitCode = exitCode;
    }

    String cause() { return cause; }
    String kind() { return kind; }
    int exitCode() { return exitCode; }

    /** Such a loss counts toward the failure limit of the tasks that were running. */
    boolean causedByApp() {
      return kind.equals("exit") || kind.equals("out_of_memory") || kind.equals("disk_full");
    }
  }

  /** The orders to act on when the servers say that the run no longer belongs to this driver. */
  static Orders over(String cause) {
    return new Orders("", GONE, cause, "", Map.of(), Set.of(), Map.of(), Map.of());
  }

  static Orders parse(JsonNode json) throws CallFailure {
    // Taken as orders, another service's answer would say that every executor is gone.
    if (!json.hasNonNull("state")) {
      throw new CallFailure(CallFailure.UNREACHABLE, "the answer is not a Sparkyard server's");
    }
    Map<String, String> conf = new TreeMap<>();
    for (Map.Entry<String, JsonNode> setting : json.path("conf").properties()) {
      conf.put(setting.getKey(), setting.getValue().asText());
    }
    Set<Integer> executors = new HashSet<>();
    Map<Integer, String> leaving = new TreeMap<>();
    for (JsonNode order : json.path("executors")) {
      executors.add(order.path("number").asInt());
      if (order.path("decommission").asBoolean()) {
        leaving.put(order.path("number").asInt(), order.path("reason").asText("Sparkyard needs the capacity"));
      }
    }
    Map<Integer, Loss> lost = new HashMap<>();
    for (JsonNode loss : json.path("lost")) {
      lost.put(loss.path("number").asInt(),
          new Loss(loss.path("cause").asText(), loss.path("kind").asText(), loss.path("exit_code").asInt(-1)));
    }
    Orders orders = new Orders(json.path("run").asText(), json.path("state").asText(), json.path("cause").asText(),
        json.path("waiting").asText(), conf, executors, leaving, lost);
    json.path("executor_prefixes").forEach(prefix -> orders.executorPrefixes.add(prefix.asText()));
    for (JsonNode order : json.path("executors")) {
      if (order.has("worker")) {
        orders.workers.put(order.path("number").asInt(), order.path("worker").asText());
      }
    }
    orders.maxExecutors = json.path("max_executors").asInt();
    orders.tasks = json.path("spark_tasks");
    orders.barrierRefusal = json.path("barrier_refusal").asText();
    return orders;
  }

  boolean queued() {
    return state.equals("queued");
  }

  boolean terminal() {
    return Set.of("succeeded", "failed", "cancelled", GONE).contains(state);
  }

  /** Says, for the application's user, how a terminal run ended. */
  String ending() {
    String subject = state.equals(GONE) ? "The Sparkyard run is over" : "Sparkyard ended " + run + " as " + state;
    return cause.isEmpty() ? subject : subject + ": " + cause;
  }
}
