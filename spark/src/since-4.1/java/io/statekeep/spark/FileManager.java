package io.statekeep.spark;

import java.io.InputStream;
import java.io.OutputStream;
import org.apache.hadoop.conf.Configuration;
import org.apache.hadoop.fs.FileStatus;
import org.apache.hadoop.fs.Path;
import org.apache.spark.sql.execution.streaming.checkpointing.CheckpointFileManager;

/** The calls on Spark's CheckpointFileManager, whose package differs between releases. */
final class FileManager {
  private final CheckpointFileManager manager;

  FileManager(Path folder, Configuration hadoop) {
    manager = CheckpointFileManager.create(folder, hadoop);
  }

  InputStream open(Path file) {
    return manager.open(file);
  }

  OutputStream create(Path file) {
    return manager.createAtomic(file, true);
  }

  void mkdirs(Path folder) {
    manager.mkdirs(folder);
  }

  static void cancel(Object created) {
    ((CheckpointFileManager.CancellableFSDataOutputStream) created).cancel();
  }

  FileStatus[] list(Path path) {
    return manager.list(path);
  }

  void delete(Path file) {
    manager.delete(file);
  }
}
