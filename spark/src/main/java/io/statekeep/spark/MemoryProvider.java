package io.statekeep.spark;

/** All rows in memory off the heap, in the files of Spark's HDFS-backed provider. */
public final class MemoryProvider extends ProviderAdapter {
  public MemoryProvider() {
    super(false);
  }
}
