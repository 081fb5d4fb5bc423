package io.statekeep.spark;

import java.util.concurrent.locks.ReentrantReadWriteLock;
import org.apache.spark.sql.execution.streaming.state.StateStoreProvider;

/** Spark 4.3's provider interface, whose Scala trait has fields for the class to hold. */
abstract class ProviderAdapter extends Spark42Provider {
  private volatile boolean unloaded;
  private ReentrantReadWriteLock maintenanceLock;

  ProviderAdapter(boolean usesRocksDb) {
    super(usesRocksDb);
    StateStoreProvider.$init$(this);
  }

  /** Retention goes with it, since it must not run beside a snapshot. */
  @Override
  public void doSnapshotMaintenance() {
    doMaintenance();
  }

  @Override
  public boolean unloaded() {
    return unloaded;
  }

  @Override
  public void unloaded_$eq(boolean value) {
    unloaded = value;
  }

  @Override
  public ReentrantReadWriteLock maintenanceLock() {
    return maintenanceLock;
  }

  @Override
  public void
  org$apache$spark$sql$execution$streaming$state$StateStoreProvider$_setter_$maintenanceLock_$eq(
      ReentrantReadWriteLock lock) {
    maintenanceLock = lock;
  }
}
