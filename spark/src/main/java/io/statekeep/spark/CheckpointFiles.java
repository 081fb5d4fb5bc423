package io.statekeep.spark;

import java.io.Closeable;
import java.io.FileNotFoundException;
import java.io.IOException;
import java.io.InputStream;
import java.io.OutputStream;
import java.io.UncheckedIOException;
import java.lang.reflect.UndeclaredThrowableException;
import java.security.PrivilegedExceptionAction;
import java.util.Arrays;
import java.util.Set;
import java.util.concurrent.ConcurrentHashMap;
import org.apache.hadoop.conf.Configuration;
import org.apache.hadoop.fs.FileStatus;
import org.apache.hadoop.fs.Path;
import org.apache.hadoop.security.UserGroupInformation;
import org.slf4j.Logger;
import org.slf4j.LoggerFactory;

/**
 * Spark's file manager, for the native library to call by name on any of its threads. Each call
 * runs as the user, and with the class loader, of the task that started the provider.
 */
final class CheckpointFiles {
  static final Logger LOG = LoggerFactory.getLogger("io.statekeep.spark");
  private static final int CHUNK_SIZE = 64 * 1024;

  private final FileManager manager;
  private final Set<Path> folders = ConcurrentHashMap.newKeySet();
  private final UserGroupInformation user;
  private final ClassLoader loader = Thread.currentThread().getContextClassLoader();

  CheckpointFiles(Path folder, Configuration hadoop) {
    manager = new FileManager(folder, hadoop);
    try {
      user = UserGroupInformation.getCurrentUser();
    } catch (IOException e) {
      throw new UncheckedIOException(e);
    }
  }

  /** Null if it is absent. */
  Object open(String path) throws Exception {
    return unlessAbsent(() -> manager.open(new Path(path)), null);
  }

  /** Null at the end. */
  Object read(Object stream) throws Exception {
    return asTask(() -> {
      byte[] chunk = new byte[CHUNK_SIZE];
      int size = ((InputStream) stream).read(chunk);
      return size < 0 ? null : size == CHUNK_SIZE ? chunk : Arrays.copyOf(chunk, size);
    });
  }

  Object create(String path) throws Exception {
    Path file = new Path(path);
    if (!folders.contains(file.getParent())) {
      doing(() -> manager.mkdirs(file.getParent()));
      folders.add(file.getParent());
    }
    return asTask(() -> manager.create(file));
  }

  Object write(Object stream, byte[] bytes) throws Exception {
    return doing(() -> ((OutputStream) stream).write(bytes));
  }

  Object close(Object stream) throws Exception {
    return doing(((Closeable) stream)::close);
  }

  Object abandon(Object stream) throws Exception {
    return stream instanceof InputStream ? close(stream) : doing(() -> FileManager.cancel(stream));
  }

  /** The names of folders end in a slash. */
  Object list(String folder) throws Exception {
    FileStatus[] entries = unlessAbsent(() -> manager.list(new Path(folder)), new FileStatus[0]);
    return Arrays.stream(entries)
        .map(entry -> entry.getPath().getName() + (entry.isDirectory() ? "/" : ""))
        .toArray(String[] ::new);
  }

  /** A file's size and the time of its last change, or null. */
  Object examine(String path) throws Exception {
    Path file = new Path(path);
    for (FileStatus entry : unlessAbsent(() -> manager.list(file), new FileStatus[0])) {
      if (entry.isFile() && entry.getPath().getName().equals(file.getName())) {
        return new long[] {entry.getLen(), entry.getModificationTime()};
      }
    }
    return null;
  }

  Object remove(String path) throws Exception {
    return doing(() -> manager.delete(new Path(path)));
  }

  Object warn(String message) {
    LOG.warn(message);
    return null;
  }

  private interface Step {
    void run() throws IOException;
  }

  private Object doing(Step step) throws Exception {
    return asTask(() -> {
      step.run();
      return null;
    });
  }

  private <T> T unlessAbsent(PrivilegedExceptionAction<T> action, T absent) throws Exception {
    try {
      return asTask(action);
    } catch (FileNotFoundException e) {
      // Java's local files throw this for one that may not be read, too.
      if (String.valueOf(e.getMessage()).matches(".*\\((Permission denied|Too many open).*")) {
        throw e;
      }
      return absent;
    }
  }

  private <T> T asTask(PrivilegedExceptionAction<T> action) throws Exception {
    if (Thread.currentThread().getContextClassLoader() == null) {
      Thread.currentThread().setContextClassLoader(loader);
    }
    try {
      return user.doAs(action);
    } catch (UndeclaredThrowableException e) {
      throw e.getCause() instanceof Exception ? (Exception) e.getCause() : e;
    }
  }
}
