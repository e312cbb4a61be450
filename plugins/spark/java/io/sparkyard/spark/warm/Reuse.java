package io.sparkyard.spark.warm;

import com.fasterxml.jackson.databind.JsonNode;
import com.fasterxml.jackson.databind.ObjectMapper;
import io.sparkyard.spark.DriverMain;
import java.io.IOException;
import java.io.InputStream;
import java.io.PrintStream;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.Arrays;
import java.util.List;
import java.util.Map;
import org.apache.spark.SparkConf;
import org.apache.spark.executor.CoarseGrainedExecutorBackend;

/**
 * Runs a driver or an executor in a slot's JVM, and then makes the JVM ready for another. If the run has left
 * anything that cannot be undone, the JVM says why and ends as any other would.
 */
public final class Reuse {
  /** Null unless a run is under way. */
  private static volatile Leftovers leftovers;
  private static boolean ready;

  private Reuse() {}

  /**
   * The first argument is JSON, as the launcher's command.Reuse writes it. The others are those of the driver or
   * the executor. The marker is printed on both outputs before the run and, if the JVM stays, after it.
   */
  public static void main(String[] arguments) throws Exception {
    ObjectMapper json = new ObjectMapper();
    JsonNode order = json.readTree(arguments[0]);
    boolean driver = order.path("role").asText().equals("driver");
    ready = false;
    mark(order);
    // The real input has the next run's call.
    System.setIn(InputStream.nullInputStream());
    leftovers = new Leftovers(List.of(json.treeToValue(order.path("static_settings"), String[].class)));
    for (Map.Entry<String, JsonNode> property : order.path("properties").properties()) {
      System.setProperty(property.getKey(), property.getValue().asText());
    }
    String[] rest = Arrays.copyOfRange(arguments, 1, arguments.length);
    if (driver) {
      DriverMain.submit(rest);
    } else {
      execute(rest);
    }
    String reason = driver && DriverMain.waitsForThreads() ? "its run waits for its own threads" : undo();
    leftovers = null;
    if (reason.isEmpty()) {
      ready = true;
      mark(order);
      return;
    }
    record(Path.of(order.path("reason_file").asText()), reason);
    if (driver) {
      DriverMain.end();
    } else {
      System.exit(0);
    }
  }

  /** Whether the last call has left the JVM ready for another. */
  static boolean ready() {
    return ready;
  }

  /** Is told the settings of each SparkContext or executor, since those made in code are seen nowhere else. */
  public static void noteSettings(SparkConf conf) {
    Leftovers present = leftovers;
    if (present != null) {
      present.noteSettings(conf);
    }
  }

  /** Does what the executor's main method does, apart from exiting. */
  private static void execute(String[] arguments) {
    CoarseGrainedExecutorBackend.run(
        CoarseGrainedExecutorBackend.parseArguments(arguments, CoarseGrainedExecutorBackend.class.getName()),
        (rpc, given, env, profile) -> {
          noteSettings(env.conf());
          return new CoarseGrainedExecutorBackend(rpc, given.driverUrl(), given.executorId(), given.bindAddress(),
              given.hostname(), given.cores(), env, given.resourcesFileOpt(), profile);
        });
  }

  /** The run has succeeded by now, and no fault here may change that. */
  private static String undo() {
    try {
      return leftovers.undo();
    } catch (Exception | LinkageError failure) {
      return "its JVM could not be reset: " + failure;
    }
  }

  private static void record(Path file, String reason) {
    try {
      Files.writeString(file, reason);
    } catch (IOException unwritable) {
      System.err.println("sparkyard: this slot is retired, since " + reason);
    }
  }

  private static void mark(JsonNode order) {
    for (PrintStream output : List.of(System.out, System.err)) {
      output.print(order.path("marker").asText());
      output.flush();
    }
  }
}
