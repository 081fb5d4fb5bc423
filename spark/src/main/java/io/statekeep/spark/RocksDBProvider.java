package io.statekeep.spark;

/** Recent rows in memory and the rest on local disk, in the files of Spark's RocksDB provider. */
public final class RocksDBProvider extends ProviderAdapter {
  public RocksDBProvider() {
    super(true);
  }
}
