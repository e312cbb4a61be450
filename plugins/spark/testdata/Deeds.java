package io.sparkyard.spark.warm;

import java.io.FileOutputStream;
import java.net.URL;
import java.net.URLClassLoader;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.ArrayList;
import java.util.List;
import java.util.Locale;
import java.util.TimeZone;
import java.util.concurrent.Executors;
import java.util.concurrent.TimeUnit;
import org.apache.hadoop.conf.Configuration;
import org.apache.spark.SparkConf;
import py4j.reflection.ReflectionUtil;

/** Does one thing after another that a run might do, and prints what Leftovers says to each. Its argument is a jar. */
public final class Deeds {
  private static final List<Object> KEPT = new ArrayList<>();

  private interface Deed {
    void run(Leftovers leftovers) throws Exception;
  }

  private static void after(String name, Deed deed) throws Exception {
    Leftovers leftovers = new Leftovers(List.of("spark.kerberos."));
    deed.run(leftovers);
    System.out.println(name + "\t" + leftovers.undo());
  }

  /** What lasts for the life of the JVM comes last, in the reverse of the order in which it is checked. */
  public static void main(String[] args) throws Exception {
    after("nothing", unused -> {});
    after("a setting", unused -> System.setProperty("spark.shop", "north"));
    after("an idle pool", unused -> Executors.newCachedThreadPool().submit(() -> {}).get());
    after("known classes", unused -> ReflectionUtil.classForName("org.apache.hadoop.fs.Path"));
    after("an unknown class", unused -> ReflectionUtil.classForName("org.apache.spark.sql.types.UDTRegistration"));
    after("a static setting", leftovers -> leftovers.noteSettings(new SparkConf().set("spark.kerberos.principal", "ann")));
    after("a property", unused -> System.setProperty("shop", "north"));
    after("the time zone", unused -> TimeZone.setDefault(TimeZone.getTimeZone("Asia/Kathmandu")));
    after("the locale", unused -> Locale.setDefault(Locale.Category.FORMAT, Locale.KOREA));
    after("a hook", unused -> Runtime.getRuntime().addShutdownHook(new Thread("farewell")));
    after("an open file", unused -> KEPT.add(new FileOutputStream("ledger")));
    after("a jar", unused -> {
      Path copy = Files.copy(Path.of(args[0]), Files.createTempDirectory("deeds").resolve("own.jar"));
      URLClassLoader loader = new URLClassLoader(new URL[] {copy.toUri().toURL()});
      KEPT.add(List.of(loader, loader.findResource("META-INF/MANIFEST.MF")));
    });
    after("memory", unused -> KEPT.add(new byte[(int) (Runtime.getRuntime().maxMemory() / 3)]));
    after("Hadoop's defaults", unused -> Configuration.addDefaultResource("shop.xml"));
    after("a timer", unused -> Executors.newScheduledThreadPool(1, work -> new Thread(work, "reminder")).schedule(() -> {}, 1, TimeUnit.DAYS));
    after("Parquet's keys", unused -> org.apache.parquet.crypto.keytools.KeyToolkit.removeCacheEntriesForToken("ann"));
    after("Derby", unused -> java.sql.DriverManager.getConnection("jdbc:derby:memory:shop;create=true"));
    System.exit(0);
  }
}
