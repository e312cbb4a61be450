package io.sparkyard.spark;

import java.lang.instrument.ClassFileTransformer;
import java.lang.instrument.Instrumentation;

/** Applies the agent's changes to classes. */
public final class ClassPatches {
  private ClassPatches() {}

  /**
   * Loads the named classes through a transformer, without initializing them, and then removes it. While
   * any transformer is installed, the JVM reads every class from its jar, even those in its class-data archive.
   */
  public static void apply(Instrumentation instrumentation, ClassFileTransformer transformer, String... types) {
    instrumentation.addTransformer(transformer);
    try {
      for (String type : types) {
        Class.forName(type.replace('/', '.'), false, ClassPatches.class.getClassLoader());
      }
      instrumentation.removeTransformer(transformer);
    } catch (ClassNotFoundException | LinkageError notLoaded) {
      // The transformer stays for the remaining classes. Code that uses this one gets the same error.
    }
  }
}
