package suites;

import java.util.NavigableSet;
import java.util.concurrent.ConcurrentSkipListSet;

/**
 * Most of Spark's tests name its providers outright, so this has Spark load ours for those names.
 */
public final class Redirect {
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
}
