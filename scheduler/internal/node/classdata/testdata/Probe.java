import java.nio.file.Files;
import java.nio.file.Path;

/** Says whether its JVM has an archive, what its class path starts with, and where it finds a file that Spark has too. */
public class Probe {
  public static void main(String[] args) throws Exception {
    System.out.println(Files.readString(Path.of("/proc/self/maps")).contains(args[0]));
    System.out.println(System.getProperty("java.class.path").split(":")[0]);
    System.out.println(ClassLoader.getSystemResource("core-default.xml").getPath());
    System.out.println(org.apache.spark.storage.StorageLevel.DISK_ONLY().useDisk());
  }
}
