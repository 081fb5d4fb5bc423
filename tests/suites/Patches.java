package suites;

import java.io.IOException;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.function.Consumer;
import org.apache.xbean.asm9.ClassReader;
import org.apache.xbean.asm9.ClassVisitor;
import org.apache.xbean.asm9.ClassWriter;
import org.apache.xbean.asm9.MethodVisitor;
import org.apache.xbean.asm9.Opcodes;

/** Writes changed classes of Spark and Hadoop into a folder that comes first on the class path. */
public final class Patches {
  private static final String FACTORY =
      "org/apache/spark/sql/execution/streaming/state/StateStoreProvider$";

  private Patches() {}

  public static void main(String[] arguments) throws IOException {
    Path folder = Path.of(arguments[0]);
    prepend(folder, FACTORY, "create", code -> {
      code.visitVarInsn(Opcodes.ALOAD, 1);
      code.visitMethodInsn(Opcodes.INVOKESTATIC, "suites/Redirect", "to",
          "(Ljava/lang/String;)Ljava/lang/String;", false);
      code.visitVarInsn(Opcodes.ASTORE, 1);
    });
    // Hadoop starts a process for each of these, which takes most of a test's time. No test has
    // links, or looks at permissions.
    prepend(folder, "org/apache/hadoop/fs/FileUtil", "readLink", code -> {
      code.visitLdcInsn("");
      code.visitInsn(Opcodes.ARETURN);
      code.visitFrame(Opcodes.F_SAME, 0, null, 0, null);
    });
    prepend(folder, "org/apache/hadoop/fs/RawLocalFileSystem", "setPermission", code -> {
      code.visitInsn(Opcodes.RETURN);
      code.visitFrame(Opcodes.F_SAME, 0, null, 0, null);
    });
  }

  private static void prepend(
      Path folder, String owner, String wanted, Consumer<MethodVisitor> code) throws IOException {
    ClassWriter writer = new ClassWriter(0);
    ClassVisitor patcher = new ClassVisitor(Opcodes.ASM9, writer) {
      @Override
      public MethodVisitor visitMethod(
          int access, String name, String type, String generic, String[] thrown) {
        MethodVisitor method = super.visitMethod(access, name, type, generic, thrown);
        return name.equals(wanted) ? startingWith(code, method) : method;
      }
    };
    new ClassReader(owner).accept(patcher, 0);
    Path file = folder.resolve(owner + ".class");
    Files.createDirectories(file.getParent());
    Files.write(file, writer.toByteArray());
  }

  private static MethodVisitor startingWith(Consumer<MethodVisitor> code, MethodVisitor method) {
    return new MethodVisitor(Opcodes.ASM9, method) {
      @Override
      public void visitCode() {
        super.visitCode();
        code.accept(mv);
      }
    };
  }
}
