package suites;

import java.io.IOException;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.NavigableSet;
import java.util.concurrent.ConcurrentSkipListSet;
import org.apache.xbean.asm9.ClassReader;
import org.apache.xbean.asm9.ClassVisitor;
import org.apache.xbean.asm9.ClassWriter;
import org.apache.xbean.asm9.MethodVisitor;
import org.apache.xbean.asm9.Opcodes;

/**
 * Most of Spark's tests name its providers outright, so this has Spark load ours for those names.
 */
public final class Redirect {
  private static final String FACTORY =
      "org/apache/spark/sql/execution/streaming/state/StateStoreProvider$";
  private static final NavigableSet<Long> USES = new ConcurrentSkipListSet<>();

  private Redirect() {}

  public static String to(String name) {
    String ours = name.endsWith(".HDFSBackedStateStoreProvider")
        ? "io.statekeep.spark.MemoryProvider"
        : name.endsWith(".RocksDBStateStoreProvider") ? "io.statekeep.spark.RocksDBProvider"
                                                      : name;
    if (ours.startsWith("io.statekeep.")) {
      USES.add(System.currentTimeMillis());
    }
    return ours;
  }

  static boolean wasUsed(long fromMs, long toMs) {
    return !USES.subSet(fromMs, true, toMs, true).isEmpty();
  }

  /** Writes the changed class into a folder that comes first on the class path. */
  public static void main(String[] arguments) throws IOException {
    ClassWriter writer = new ClassWriter(0);
    ClassVisitor patcher = new ClassVisitor(Opcodes.ASM9, writer) {
      @Override
      public MethodVisitor visitMethod(
          int access, String name, String type, String generic, String[] thrown) {
        MethodVisitor method = super.visitMethod(access, name, type, generic, thrown);
        return name.equals("create") ? redirecting(method) : method;
      }
    };
    new ClassReader(FACTORY).accept(patcher, 0);
    Path file = Path.of(arguments[0], FACTORY + ".class");
    Files.createDirectories(file.getParent());
    Files.write(file, writer.toByteArray());
  }

  private static MethodVisitor redirecting(MethodVisitor method) {
    return new MethodVisitor(Opcodes.ASM9, method) {
      @Override
      public void visitCode() {
        super.visitCode();
        visitVarInsn(Opcodes.ALOAD, 1);
        visitMethodInsn(Opcodes.INVOKESTATIC, "suites/Redirect", "to",
            "(Ljava/lang/String;)Ljava/lang/String;", false);
        visitVarInsn(Opcodes.ASTORE, 1);
      }
    };
  }
}
