package io.sparkyard.spark;

import java.io.IOException;
import java.lang.instrument.ClassFileTransformer;
import java.lang.instrument.Instrumentation;
import java.nio.file.Files;
import java.nio.file.Path;
import java.security.ProtectionDomain;
import org.apache.spark.SparkException;
import org.apache.xbean.asm9.ClassReader;
import org.apache.xbean.asm9.ClassVisitor;
import org.apache.xbean.asm9.ClassWriter;
import org.apache.xbean.asm9.MethodVisitor;
import org.apache.xbean.asm9.Opcodes;

/**
 * Makes a Spark task say so when the kernel has killed its Python worker for want of memory.
 * Spark itself sees only that the worker's socket has closed, and throws an EOFException.
 */
public final class PythonKills implements ClassFileTransformer {
  /** Turns the exceptions of all Python runners into the task's failure. */
  private static final String HANDLER = "org/apache/spark/api/python/BasePythonRunner$ReaderIterator$$anonfun$1";
  /** The file in which the kernel counts its kills. The launcher names it. */
  private static final String COUNTER = System.getProperty("sparkyard.oomCounter", "");
  private static final String KILLS = "oom_kill ";

  /** The kills that came before this JVM started, or that a task has failed for. */
  private static long accountedFor;

  private PythonKills() {}

  /** Called as the JVM starts. */
  public static synchronized void install(Instrumentation instrumentation) {
    if (!COUNTER.isEmpty()) {
      accountedFor = kills();
      ClassPatches.apply(instrumentation, new PythonKills(), HANDLER);
    }
  }

  /** Returns the exception to throw in place of Spark's. */
  public static synchronized Throwable explain(Throwable failure) {
    if (!String.valueOf(failure.getMessage()).startsWith("Python worker exited unexpectedly") || kills() <= accountedFor) {
      return failure;
    }
    accountedFor++;
    // Where the task's cgroup is hidden, the count is the whole machine's, and the kill may have been another task's.
    String doubt = COUNTER.startsWith("/proc/") ? ", most likely" : "";
    SparkException killed = new SparkException("out of memory" + doubt + ": the kernel killed a Python worker");
    killed.addSuppressed(failure);
    return killed;
  }

  private static long kills() {
    try {
      return Files.readAllLines(Path.of(COUNTER)).stream().filter(line -> line.startsWith(KILLS))
          .mapToLong(line -> Long.parseLong(line.substring(KILLS.length()))).sum();
    } catch (IOException unreadable) {
      return 0;
    }
  }

  /** Changes each {@code throw e} of the handler to {@code throw explain(e)}. */
  @Override
  public byte[] transform(ClassLoader loader, String type, Class<?> old, ProtectionDomain domain, byte[] bytes) {
    if (!HANDLER.equals(type) || loader != PythonKills.class.getClassLoader()) {
      return null;
    }
    ClassWriter writer = new ClassWriter(0);
    new ClassReader(bytes).accept(new ClassVisitor(Opcodes.ASM9, writer) {
      @Override
      public MethodVisitor visitMethod(int access, String name, String descriptor, String signature, String[] thrown) {
        return new MethodVisitor(api, super.visitMethod(access, name, descriptor, signature, thrown)) {
          @Override
          public void visitInsn(int opcode) {
            if (opcode == Opcodes.ATHROW) {
              super.visitMethodInsn(Opcodes.INVOKESTATIC, "io/sparkyard/spark/PythonKills", "explain",
                  "(Ljava/lang/Throwable;)Ljava/lang/Throwable;", false);
            }
            super.visitInsn(opcode);
          }
        };
      }
    }, 0);
    return writer.toByteArray();
  }
}
