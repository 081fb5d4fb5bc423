package io.statekeep.spark;

import java.lang.instrument.ClassFileTransformer;
import java.lang.instrument.Instrumentation;
import java.security.ProtectionDomain;
import org.apache.xbean.asm9.ClassReader;
import org.apache.xbean.asm9.ClassVisitor;
import org.apache.xbean.asm9.ClassWriter;
import org.apache.xbean.asm9.MethodVisitor;
import org.apache.xbean.asm9.Opcodes;

/**
 * From 4.2, Spark runs transformWithState only on a provider with the name of its own RocksDB one.
 * Given to the driver with -javaagent, this has that one check take RocksDBProvider too.
 */
public final class Agent implements ClassFileTransformer {
  private static final String OURS = "io.statekeep.spark.RocksDBProvider";
  private static final String SPARKS =
      "org.apache.spark.sql.execution.streaming.state.RocksDBStateStoreProvider";
  private static final String STRING = "java/lang/String";

  private Agent() {}

  public static void premain(String arguments, Instrumentation instrumentation) {
    instrumentation.addTransformer(new Agent());
  }

  @Override
  public byte[] transform(
      ClassLoader loader, String name, Class<?> old, ProtectionDomain domain, byte[] code) {
    if (name == null || !name.startsWith("org/apache/spark/")
        || !name.endsWith("/TransformWithStateExecBase")) {
      return null;
    }
    ClassWriter writer = new ClassWriter(ClassWriter.COMPUTE_MAXS);
    ClassVisitor finder = new ClassVisitor(Opcodes.ASM9, writer) {
      @Override
      public MethodVisitor visitMethod(
          int access, String method, String type, String generic, String[] thrown) {
        MethodVisitor next = super.visitMethod(access, method, type, generic, thrown);
        return method.equals("validateStateStoreProvider") ? new Renaming(next) : next;
      }
    };
    new ClassReader(code).accept(finder, 0);
    return writer.toByteArray();
  }

  /** The check's only cast to a string is of the configured class's name. */
  private static final class Renaming extends MethodVisitor {
    Renaming(MethodVisitor next) {
      super(Opcodes.ASM9, next);
    }

    @Override
    public void visitTypeInsn(int opcode, String type) {
      super.visitTypeInsn(opcode, type);
      if (opcode == Opcodes.CHECKCAST && type.equals(STRING)) {
        visitLdcInsn(OURS);
        visitLdcInsn(SPARKS);
        String signature = "(Ljava/lang/CharSequence;Ljava/lang/CharSequence;)Ljava/lang/String;";
        visitMethodInsn(Opcodes.INVOKEVIRTUAL, STRING, "replace", signature, false);
      }
    }
  }
}
