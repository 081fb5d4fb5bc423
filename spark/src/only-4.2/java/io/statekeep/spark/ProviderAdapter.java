package io.statekeep.spark;

/** Spark 4.2's provider interface. */
abstract class ProviderAdapter extends Spark42Provider {
  ProviderAdapter(boolean usesRocksDb) {
    super(usesRocksDb);
  }
}
