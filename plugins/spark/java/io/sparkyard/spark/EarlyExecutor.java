package io.sparkyard.spark;

import com.fasterxml.jackson.databind.JsonNode;
import com.fasterxml.jackson.databind.ObjectMapper;
import java.lang.invoke.MethodHandles;
import java.lang.invoke.MethodType;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.Arrays;
import java.util.Map;
import javax.crypto.Cipher;
import javax.crypto.Mac;
import org.apache.hadoop.conf.Configuration;
import org.apache.logging.log4j.LogManager;
import org.codehaus.janino.SimpleCompiler;

/**
 * The main class of an executor that starts before its driver is up. It gets ready the libraries that
 * every executor needs, and then reads from its input the main class, arguments and settings to go on with.
 */
public final class EarlyExecutor {
  private static final String SAMPLE = "class Sample { long sum(java.util.Iterator rows) throws Exception { long total = 0L;"
      + " while (rows.hasNext()) { Object[] row = (Object[]) rows.next(); total += row[0] == null ? -1 : row.length * 2; } return total; } }";

  private EarlyExecutor() {}

  /** Takes the path of a file, which it removes once it is ready. */
  public static void main(String[] marker) throws Throwable {
    ObjectMapper json = new ObjectMapper();
    // None of this touches a class of Spark, which might read a setting that the driver has yet to send.
    LogManager.getContext(false);
    Configuration hadoop = new Configuration(false);
    hadoop.addResource("core-default.xml");
    hadoop.size();
    Cipher.getInstance("AES/CTR/NoPadding");
    Mac.getInstance("HmacSHA256");
    new SimpleCompiler().cook(SAMPLE);
    Files.delete(Path.of(marker[0]));

    JsonNode call = json.readTree(System.in.readAllBytes());
    for (Map.Entry<String, JsonNode> property : call.path("properties").properties()) {
      if (property.getKey().startsWith("spark.")) {
        System.setProperty(property.getKey(), property.getValue().asText());
      }
    }
    String[] arguments = new String[call.path("args").size()];
    Arrays.setAll(arguments, i -> call.path("args").get(i).asText());
    MethodHandles.publicLookup()
        .findStatic(Class.forName(call.path("class").asText()), "main", MethodType.methodType(void.class, String[].class))
        .invokeExact(arguments);
  }
}
