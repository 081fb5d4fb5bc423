package interop;

import java.nio.file.Files;
import java.nio.file.Path;
import java.util.Iterator;
import java.util.Random;
import java.util.UUID;
import java.util.concurrent.CompletableFuture;
import java.util.concurrent.atomic.AtomicBoolean;
import org.apache.hadoop.conf.Configuration;
import org.apache.spark.sql.catalyst.expressions.UnsafeRow;
import org.apache.spark.sql.execution.streaming.state.NoPrefixKeyStateEncoderSpec;
import org.apache.spark.sql.execution.streaming.state.ReadStateStore;
import org.apache.spark.sql.execution.streaming.state.StateStore;
import org.apache.spark.sql.execution.streaming.state.StateStoreConf;
import org.apache.spark.sql.execution.streaming.state.StateStoreId;
import org.apache.spark.sql.execution.streaming.state.StateStoreProvider;
import org.apache.spark.sql.execution.streaming.state.UnsafeRowPair;
import org.apache.spark.sql.internal.SQLConf;
import org.apache.spark.sql.types.StructType;
import scala.Option;
import scala.jdk.javaapi.CollectionConverters;

/** Treats a provider as badly as a failing executor can. For Spark 4.1. */
public final class Misuse {
  private static final String FAMILY = "default";
  private static final Option<String> NO_ID = Option.empty();
  private static final int KEYS = 20_000;

  private final String providerClass;
  private final String folder;
  private int partitions;

  public Misuse(String providerClass, String folder) {
    this.providerClass = providerClass;
    this.folder = folder;
  }

  public void useAfterTheEnd() {
    StateStoreProvider provider = open(partitions++);
    StateStore committed = filled(provider, 0, KEYS, 1);
    UnsafeRow held = committed.get(row(5), FAMILY);
    Iterator<UnsafeRowPair> begun = rowsOf(committed);
    begun.next();
    committed.commit();
    require(count(begun) == KEYS - 1, "a scan goes on after the commit");
    refused(() -> committed.put(row(1), row(1), FAMILY));
    refused(committed::commit);

    StateStore aborted = filled(provider, 1, KEYS, 2);
    Iterator<UnsafeRowPair> ofAborted = rowsOf(aborted);
    aborted.abort();
    aborted.abort();
    refused(() -> count(ofAborted));
    refused(() -> aborted.get(row(1), FAMILY));
    refused(aborted::commit);

    ReadStateStore reader = provider.getReadStore(1, NO_ID);
    require(reader.get(row(5), FAMILY).getLong(0) == 1, "an abort leaves nothing");
    Iterator<UnsafeRowPair> ofClosed = rowsOf(reader);
    StateStore open = filled(provider, 1, 10, 3);
    provider.close();
    provider.close();
    provider.doMaintenance();
    refused(() -> count(ofClosed));
    refused(open::commit);
    refused(() -> provider.getStore(1, NO_ID));
    require(held.getLong(0) == 1, "a row outlives its store");
  }

  /** Whatever was reported committed is whole in the files. */
  public void raceWithMaintenanceAndClose() throws Exception {
    Random chance = new Random(1);
    for (int round = 0; round < 20; round++) {
      int partition = partitions++;
      StateStoreProvider provider = open(partition);
      long[] committed = {0};
      Thread task = untilItFails(
          () -> committed[0] = filled(provider, committed[0], 2000, committed[0] + 1).commit());
      AtomicBoolean isClosed = new AtomicBoolean();
      Thread maintenance = untilItFails(() -> {
        provider.doMaintenance();
        if (isClosed.get()) {
          throw new IllegalStateException();
        }
      });
      Thread.sleep(50 + chance.nextInt(300));
      if (round % 2 == 0) {
        task.interrupt(); // As Spark kills a task.
      }
      provider.close();
      isClosed.set(true);
      task.join();
      maintenance.join();

      StateStoreProvider next = open(partition);
      Iterator<UnsafeRowPair> rows = rowsOf(next.getReadStore(committed[0], NO_ID));
      int found = 0;
      for (; rows.hasNext(); found++) {
        require(rows.next().value().getLong(0) == committed[0], "each row is of that version");
      }
      require(found == (committed[0] == 0 ? 0 : 2000), "every row is there");
      next.close();
    }
  }

  public void twoWritersTakeTurns() throws Exception {
    StateStoreProvider provider = open(partitions++);
    StateStore first = filled(provider, 0, 10, 1);
    CompletableFuture<Long> second =
        CompletableFuture.supplyAsync(() -> filled(provider, 0, 5, 2).commit());
    first.commit();
    require(second.get() == 1, "both commit the version");
    require(count(rowsOf(provider.getReadStore(1, NO_ID))) == 5, "the later one counts");
    provider.close();
  }

  /** Returns kB beside the heap: before, after 200 and 1,000 batches, when large, and unloaded. */
  public long[] memoryOverBatches() throws Exception {
    long[] sizes = {residentBesideHeap(), 0, 0, 0, 0};
    StateStoreProvider provider = open(partitions++);
    for (int version = 0; version < 1000; version++) {
      StateStore store = provider.getStore(version, NO_ID);
      for (long key = 1000L * version; key < 1000L * (version + 1); key++) {
        store.put(row(key), row(version), FAMILY);
        store.remove(row(key - KEYS), FAMILY);
      }
      rowsOf(store).next(); // A scan that is never closed.
      store.commit();
      if (version % 10 == 0) {
        provider.doMaintenance();
      }
      sizes[version < 200 ? 1 : 2] = version == 199 || version == 999 ? residentBesideHeap() : 0;
    }
    filled(provider, 1000, 3_000_000, 0).commit();
    sizes[3] = residentBesideHeap();
    provider.close();
    sizes[4] = residentBesideHeap();
    return sizes;
  }

  /** A small heap is mapped below 32 GiB, and nothing else is. */
  private static long residentBesideHeap() throws Exception {
    long total = 0;
    boolean counts = false;
    for (String line : Files.readAllLines(Path.of("/proc/self/smaps"))) {
      if (line.matches("[0-9a-f]+-.*")) {
        counts = line.indexOf('-') > 9;
      } else if (counts && line.startsWith("Anonymous:")) {
        total += Long.parseLong(line.replaceAll("\\D", ""));
      }
    }
    return total;
  }

  private StateStoreProvider open(int partition) {
    SQLConf conf = new SQLConf();
    conf.setConfString("spark.sql.streaming.stateStore.minDeltasForSnapshot", "3");
    conf.setConfString("spark.sql.streaming.minBatchesToRetain", "5");
    conf.setConfString(
        "spark.sql.streaming.stateStore.rocksdb.changelogCheckpointing.enabled", "true");
    Configuration hadoop = new Configuration();
    hadoop.set("sql.streaming.runId", UUID.randomUUID().toString());
    // The usual one starts a process for each rename.
    hadoop.set("spark.sql.streaming.checkpointFileManagerClass",
        "org.apache.spark.sql.execution.streaming.checkpointing."
            + "FileSystemBasedCheckpointFileManager");
    StructType schema = StructType.fromDDL("number BIGINT");
    StateStoreProvider provider = StateStoreProvider.create(providerClass);
    provider.init(new StateStoreId(folder, 0, partition, FAMILY), schema, schema,
        new NoPrefixKeyStateEncoderSpec(schema), false,
        new StateStoreConf(conf, scala.collection.immutable.Map$.MODULE$.empty()), hadoop, false,
        Option.empty());
    return provider;
  }

  private static StateStore filled(
      StateStoreProvider provider, long version, int keys, long value) {
    StateStore store = provider.getStore(version, NO_ID);
    for (int key = 0; key < keys; key++) {
      store.put(row(key), row(value), FAMILY);
    }
    return store;
  }

  private static UnsafeRow row(long number) {
    UnsafeRow row = UnsafeRow.createFromByteArray(16, 1);
    row.setLong(0, number);
    return row;
  }

  private static Iterator<UnsafeRowPair> rowsOf(ReadStateStore store) {
    return CollectionConverters.asJava(store.iterator(FAMILY));
  }

  private static int count(Iterator<UnsafeRowPair> rows) {
    int count = 0;
    for (; rows.hasNext(); rows.next()) {
      count++;
    }
    return count;
  }

  private static Thread untilItFails(Runnable step) {
    Thread thread = new Thread(() -> {
      while (true) {
        step.run();
      }
    });
    thread.setUncaughtExceptionHandler((ended, cause) -> {});
    thread.start();
    return thread;
  }

  private static void refused(Runnable use) {
    try {
      use.run();
    } catch (IllegalStateException expected) {
      return;
    }
    throw new AssertionError("a use after the end was not refused");
  }

  private static void require(boolean holds, String what) {
    if (!holds) {
      throw new AssertionError("expected: " + what);
    }
  }
}
