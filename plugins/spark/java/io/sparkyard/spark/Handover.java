package io.sparkyard.spark;

import java.io.IOException;
import java.nio.charset.StandardCharsets;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.List;
import org.apache.hadoop.security.Credentials;
import org.apache.spark.SecurityManager$;
import org.apache.spark.deploy.SparkHadoopUtil;

/**
 * The credentials of a JVM that runs other people's queries. A query can read files, the environment,
 * system properties and settings, so these come in a file that is gone before Spark starts, and are
 * from then on in memory alone.
 */
public final class Handover {
  private static volatile String taskToken;

  private Handover() {}

  /** Reads and deletes a file with two lines: the secret of Spark's RPC, and a driver's task token. */
  public static void take(String file) throws IOException {
    Path path = Path.of(file);
    List<String> lines = Files.readAllLines(path);
    Files.delete(path);
    // Spark looks here first, since this is where YARN puts the secret.
    Credentials credentials = new Credentials();
    credentials.addSecretKey(SecurityManager$.MODULE$.SECRET_LOOKUP_KEY(), lines.get(0).getBytes(StandardCharsets.UTF_8));
    SparkHadoopUtil.get().addCurrentUserCredentials(credentials);
    taskToken = lines.get(1);
  }

  static String taskToken(String otherwise) {
    return taskToken == null ? otherwise : taskToken;
  }
}
