package io.sparkyard.spark.warm;

import java.io.File;
import java.io.IOException;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.ArrayList;
import java.util.List;
import java.util.Set;
import java.util.TreeSet;
import java.util.stream.Stream;

/**
 * Finds the code and the files that a run has added to the JVM. A class loader keeps its jars open, as an embedded
 * database does its files, so the kernel's list shows them whoever opened them. This is made before the run.
 */
final class OpenFiles {
  /** The JVM's own folders, and the jars of its class path. */
  private static final List<String> OWN = own();

  private final Set<String> before = open();

  private static List<String> own() {
    List<String> paths = new ArrayList<>(List.of("/dev/", "/proc/", "/sys/", realPath(System.getProperty("java.home")) + "/"));
    for (String entry : System.getProperty("java.class.path").split(File.pathSeparator)) {
      if (entry.endsWith(".jar")) {
        paths.add(realPath(entry));
      }
    }
    return paths;
  }

  private static String realPath(String path) {
    try {
      return new File(path).getCanonicalPath();
    } catch (IOException unreadable) {
      return path;
    }
  }

  private static Set<String> open() {
    Set<String> paths = new TreeSet<>();
    for (File descriptor : new File("/proc/self/fd").listFiles()) {
      try {
        paths.add(Files.readSymbolicLink(descriptor.toPath()).toString());
      } catch (IOException closed) {
        // The listing's own descriptor is one such.
      }
    }
    // Sockets and pipes have no path.
    paths.removeIf(path -> !path.startsWith("/") || OWN.stream().anyMatch(path::startsWith));
    return paths;
  }

  Set<String> added() throws IOException {
    Set<String> added = open();
    added.removeAll(before);
    // An executor copies the jars of its run into its working folder, which is on the class path itself.
    try (Stream<Path> files = Files.walk(Path.of(""), 2)) {
      files.map(Path::toString).filter(name -> name.endsWith(".jar") || name.endsWith(".class")).forEach(added::add);
    }
    return added;
  }
}
