package io.sparkyard.spark.writes;

import io.sparkyard.spark.ClassPatches;
import io.sparkyard.spark.NamelessUser;
import io.sparkyard.spark.PythonKills;
import java.lang.instrument.ClassFileTransformer;
import java.lang.instrument.Instrumentation;
import java.security.ProtectionDomain;
import org.apache.xbean.asm9.ClassReader;
import org.apache.xbean.asm9.ClassVisitor;
import org.apache.xbean.asm9.ClassWriter;
import org.apache.xbean.asm9.MethodVisitor;
import org.apache.xbean.asm9.Opcodes;

/**
 * A Java agent that makes the methods which start a write call {@link WriteGuard} first.
 *
 * <p>A file system class of Sparkyard's own would not do. It is chosen by a Hadoop setting, which
 * an application can replace, a new Configuration lacks, and executors take from their driver,
 * even from one in client mode. All of Hadoop's local file systems end in RawLocalFileSystem.
 */
public final class Agent implements ClassFileTransformer {
  private static final String LOCAL_FILES = "org/apache/hadoop/fs/RawLocalFileSystem";
  private static final String CATALOG = "org/apache/spark/sql/catalyst/catalog/SessionCatalog";
  private static final String JDBC_WRITE = "org/apache/spark/sql/execution/datasources/jdbc/JdbcOptionsInWrite";
  private static final String GUARD = "io/sparkyard/spark/writes/WriteGuard";

  private Agent() {}

  /** Called by the JVM before the main method. A jar has one agent, so this one installs the others too. */
  public static void premain(String unused, Instrumentation instrumentation) {
    // The launcher may have marked entries of the class path for the JVM alone. See skipPrefix in the Go package classdata.
    System.setProperty("java.class.path", System.getProperty("java.class.path").replace("/dev/null/../..", ""));
    ClassPatches.apply(instrumentation, new Agent(), LOCAL_FILES, CATALOG, JDBC_WRITE);
    NamelessUser.install(instrumentation);
    PythonKills.install(instrumentation);
  }

  @Override
  public byte[] transform(ClassLoader loader, String type, Class<?> old, ProtectionDomain domain, byte[] bytes) {
    boolean writes = LOCAL_FILES.equals(type) || CATALOG.equals(type) || JDBC_WRITE.equals(type);
    // A copy of the class in another loader may be unable to see the guard.
    if (!writes || loader != Agent.class.getClassLoader()) {
      return null;
    }
    try {
      return withChecks(type, bytes);
    } catch (RuntimeException | LinkageError failure) {
      // The JVM would ignore the failure and load the class unguarded. An invalid class stops it.
      failure.printStackTrace();
      return new byte[1];
    }
  }

  private static byte[] withChecks(String type, byte[] bytes) {
    ClassWriter writer = new ClassWriter(ClassWriter.COMPUTE_MAXS);
    new ClassReader(bytes).accept(new ClassVisitor(Opcodes.ASM9, writer) {
      @Override
      public MethodVisitor visitMethod(int access, String name, String descriptor, String signature, String[] thrown) {
        return new MethodVisitor(api, super.visitMethod(access, name, descriptor, signature, thrown)) {
          @Override
          public void visitCode() {
            super.visitCode();
            if ((access & Opcodes.ACC_PUBLIC) != 0) {
              addCheck(mv, type + "." + name, descriptor);
            }
          }
        };
      }
    }, 0);
    return writer.toByteArray();
  }

  private static void addCheck(MethodVisitor code, String method, String descriptor) {
    switch (method) {
      case LOCAL_FILES + ".create":
      case LOCAL_FILES + ".createNonRecursive":
      case LOCAL_FILES + ".append":
        checkPath(code, 1, "beforeWrite");
        break;
      case LOCAL_FILES + ".rename":
        checkPath(code, 2, "beforeWrite");
        break;
      case LOCAL_FILES + ".mkdirs":
        checkPath(code, 1, "beforeMkdirs");
        break;
      case LOCAL_FILES + ".setPermission":
        checkPath(code, 1, "beforeSetPermission");
        break;
      case CATALOG + ".validateTableLocation":
        code.visitVarInsn(Opcodes.ALOAD, 0);
        code.visitVarInsn(Opcodes.ALOAD, 1);
        code.visitMethodInsn(Opcodes.INVOKESTATIC, GUARD, "beforeNewTable", "(L" + CATALOG + ";" + descriptor.substring(1), false);
        break;
      case JDBC_WRITE + ".<init>":
        // The other constructors call the one that takes the options as a single map.
        if (descriptor.equals("(Lorg/apache/spark/sql/catalyst/util/CaseInsensitiveMap;)V")) {
          code.visitVarInsn(Opcodes.ALOAD, 1);
          code.visitMethodInsn(Opcodes.INVOKESTATIC, GUARD, "beforeJdbcWrite", descriptor, false);
        }
        break;
      default:
    }
  }

  /** Adds the statement {@code WriteGuard.check(pathToFile(argument))}. */
  private static void checkPath(MethodVisitor code, int argument, String check) {
    code.visitVarInsn(Opcodes.ALOAD, 0);
    code.visitVarInsn(Opcodes.ALOAD, argument);
    code.visitMethodInsn(Opcodes.INVOKEVIRTUAL, LOCAL_FILES, "pathToFile", "(Lorg/apache/hadoop/fs/Path;)Ljava/io/File;", false);
    code.visitMethodInsn(Opcodes.INVOKESTATIC, GUARD, check, "(Ljava/io/File;)V", false);
  }
}
