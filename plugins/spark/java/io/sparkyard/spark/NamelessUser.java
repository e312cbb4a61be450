package io.sparkyard.spark;

import java.lang.instrument.ClassFileTransformer;
import java.lang.instrument.Instrumentation;
import java.security.ProtectionDomain;
import org.apache.xbean.asm9.ClassReader;
import org.apache.xbean.asm9.ClassVisitor;
import org.apache.xbean.asm9.ClassWriter;
import org.apache.xbean.asm9.MethodVisitor;
import org.apache.xbean.asm9.Opcodes;

/**
 * Gives a name to a numeric user whom /etc/passwd does not list, as is common in containers.
 * Hadoop's login fails without one. Spark's images make up an entry in their entry point, which
 * the launcher replaces, and which needs a writable /etc/passwd or a library in the image.
 */
public final class NamelessUser implements ClassFileTransformer {
  private static final String NAME = "spark";
  private static final String UNIX_SYSTEM = "com/sun/security/auth/module/UnixSystem";

  private NamelessUser() {}

  /** Called as the JVM starts. */
  public static void install(Instrumentation instrumentation) {
    if ("?".equals(System.getProperty("user.name"))) {
      System.setProperty("user.name", NAME);
      ClassPatches.apply(instrumentation, new NamelessUser(), UNIX_SYSTEM);
    }
  }

  /** Makes UnixSystem.getUsername, which the login asks, return the name. */
  @Override
  public byte[] transform(ClassLoader loader, String type, Class<?> old, ProtectionDomain domain, byte[] bytes) {
    if (!UNIX_SYSTEM.equals(type)) {
      return null;
    }
    ClassWriter writer = new ClassWriter(0);
    new ClassReader(bytes).accept(new ClassVisitor(Opcodes.ASM9, writer) {
      @Override
      public MethodVisitor visitMethod(int access, String name, String descriptor, String signature, String[] thrown) {
        MethodVisitor code = super.visitMethod(access, name, descriptor, signature, thrown);
        if (!name.equals("getUsername")) {
          return code;
        }
        code.visitCode();
        code.visitLdcInsn(NAME);
        code.visitInsn(Opcodes.ARETURN);
        code.visitMaxs(1, 1);
        code.visitEnd();
        return null;
      }
    }, 0);
    return writer.toByteArray();
  }
}
