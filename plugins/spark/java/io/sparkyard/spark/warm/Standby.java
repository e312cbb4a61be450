package io.sparkyard.spark.warm;

import com.fasterxml.jackson.databind.JsonNode;
import com.fasterxml.jackson.databind.ObjectMapper;
import java.io.BufferedReader;
import java.io.InputStreamReader;
import java.lang.invoke.MethodHandles;
import java.lang.invoke.MethodType;
import java.nio.charset.StandardCharsets;
import java.util.ArrayList;
import java.util.HashMap;
import java.util.List;
import java.util.Map;

/**
 * The JVM of a pool's slot. It reads two lines of JSON from its input: the calls to rehearse and,
 * much later, the one call that it is there for. A call is what would have been a new JVM's main
 * class, arguments, system properties and environment. After a call of {@link Reuse}, another may follow.
 */
public final class Standby {
  /** Tells the launcher, on both outputs, that the rehearsal's output is over. */
  private static final String READY = "sparkyard: this slot is warm";

  private Standby() {}

  /** Calls the run's main method on the main thread, so that the JVM ends and fails as a cold one would. */
  public static void main(String[] unused) throws Throwable {
    ObjectMapper json = new ObjectMapper();
    BufferedReader input = new BufferedReader(new InputStreamReader(System.in, StandardCharsets.UTF_8));
    rehearse(json.readTree(input.readLine()));
    if (!Rehearsal.mustStop()) {
      System.gc();
    }
    System.out.println(READY);
    System.out.flush();
    System.err.println(READY);
    for (String line = input.readLine(); line != null; line = Reuse.ready() ? input.readLine() : null) {
      enter(json.readTree(line));
    }
  }

  /** Rehearses on a separate thread, so that Spark's thread-local state is gone afterwards. */
  private static void rehearse(JsonNode calls) throws Exception {
    LateLoader loader = new LateLoader();
    Thread thread = new Thread(() -> {
      try {
        for (JsonNode call : calls) {
          if (Rehearsal.mustStop()) {
            break;
          }
          StaticState state = new StaticState();
          enter(call);
          Thread.currentThread().setContextClassLoader(loader);
          state.reset();
        }
      } catch (Throwable failure) {
        System.err.print("Exception in thread \"main\" ");
        failure.printStackTrace();
        System.exit(1);
      }
    }, "rehearsal");
    thread.setContextClassLoader(loader);
    Rehearsal.setUnderWay(true);
    thread.start();
    thread.join();
    Rehearsal.setUnderWay(false);
    loader.follow(Thread.currentThread());
  }

  private static void enter(JsonNode call) throws Throwable {
    Environment.replace(map(call.path("env")));
    System.getProperties().putAll(map(call.path("properties")));
    List<String> args = new ArrayList<>();
    for (JsonNode arg : call.path("args")) {
      args.add(arg.asText());
    }
    MethodHandles.publicLookup()
        .findStatic(Class.forName(call.path("class").asText()), "main", MethodType.methodType(void.class, String[].class))
        .invokeExact(args.toArray(new String[0]));
  }

  private static Map<String, String> map(JsonNode object) {
    Map<String, String> map = new HashMap<>();
    for (Map.Entry<String, JsonNode> entry : object.properties()) {
      map.put(entry.getKey(), entry.getValue().asText());
    }
    return map;
  }
}
