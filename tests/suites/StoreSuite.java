package suites;

import java.util.ArrayList;
import java.util.List;
import java.util.UUID;
import org.apache.hadoop.conf.Configuration;
import org.apache.spark.sql.execution.streaming.state.KeyStateEncoderSpec;
import org.apache.spark.sql.execution.streaming.state.NoPrefixKeyStateEncoderSpec;
import org.apache.spark.sql.execution.streaming.state.ReadStateStore;
import org.apache.spark.sql.execution.streaming.state.StateStoreConf;
import org.apache.spark.sql.execution.streaming.state.StateStoreId;
import org.apache.spark.sql.execution.streaming.state.StateStoreProvider;
import org.apache.spark.sql.execution.streaming.state.StateStoreSuiteBase;
import org.apache.spark.sql.execution.streaming.state.StateStoreTestsHelper;
import org.apache.spark.sql.internal.SQLConf;
import org.apache.spark.sql.types.StructType;
import scala.Option;
import scala.Tuple2;
import scala.collection.immutable.Set;
import scala.jdk.javaapi.CollectionConverters;

/** The tests that Spark runs on both of its own providers. */
public abstract class StoreSuite extends StateStoreSuiteBase<StateStoreProvider> {
  public static final class OnMemory extends StoreSuite {
    public OnMemory() {
      super("io.statekeep.spark.MemoryProvider");
    }
  }

  public static final class OnRocksDB extends StoreSuite {
    public OnRocksDB() {
      super("io.statekeep.spark.RocksDBProvider");
    }
  }

  private final String providerClass;

  StoreSuite(String providerClass) {
    this.providerClass = providerClass;
  }

  @Override
  public StateStoreProvider newStoreProviderNoInit() {
    return StateStoreProvider.create(providerClass);
  }

  @Override
  public StateStoreProvider newStoreProvider() {
    return newStoreProvider(newId());
  }

  @Override
  public StateStoreProvider newStoreProvider(boolean families) {
    return newStoreProvider(newId(), families);
  }

  @Override
  public StateStoreProvider newStoreProvider(StateStoreId id) {
    return newStoreProvider(id, false);
  }

  @Override
  public StateStoreProvider newStoreProvider(StateStoreId id, boolean families) {
    return start(id, plainKeys(), families, getDefaultSQLConf(10, 2), new Configuration());
  }

  @Override
  public StateStoreProvider newStoreProvider(StateStoreId id, Configuration hadoop) {
    return start(id, plainKeys(), false, getDefaultSQLConf(10, 2), hadoop);
  }

  @Override
  public StateStoreProvider newStoreProvider(int deltas, int inMemory) {
    return start(
        newId(), plainKeys(), false, getDefaultSQLConf(deltas, inMemory), new Configuration());
  }

  @Override
  public StateStoreProvider newStoreProvider(
      StructType key, KeyStateEncoderSpec form, boolean families) {
    return start(newId(), form, families, getDefaultSQLConf(10, 2), new Configuration());
  }

  @Override
  public StateStoreProvider newStoreProviderWithClonedConf(StateStoreId id) {
    return start(id, plainKeys(), false, SQLConf.get().clone(), new Configuration());
  }

  @Override
  public SQLConf getDefaultSQLConf(int deltas, int inMemory) {
    SQLConf conf = SQLConf.get().clone();
    conf.setConfString("spark.sql.streaming.stateStore.minDeltasForSnapshot", "" + deltas);
    conf.setConfString("spark.sql.streaming.maxBatchesToRetainInMemory", "" + inMemory);
    conf.setConfString("spark.sql.streaming.minBatchesToRetain", "2");
    return conf;
  }

  @Override
  public Set<Tuple2<Tuple2<String, Object>, Object>> getLatestData(
      StateStoreProvider provider, boolean families) {
    String[] names =
        new java.io.File(provider.stateStoreId().storeCheckpointLocation().toString()).list();
    int newest = 0;
    for (String name : names == null ? new String[0] : names) {
      if (name.matches("\\d+\\.\\w+")) {
        newest = Math.max(newest, Integer.parseInt(name.substring(0, name.indexOf('.'))));
      }
    }
    return getData(provider, newest, families);
  }

  /** From the files, through a provider of its own. */
  @Override
  public Set<Tuple2<Tuple2<String, Object>, Object>> getData(
      StateStoreProvider provider, int version, boolean families) {
    if (version < 0) {
      return getLatestData(provider, families);
    }
    StateStoreProvider fresh = newStoreProvider(provider.stateStoreId(), families);
    try {
      ReadStateStore store = fresh.getReadStore(version, Option.empty());
      List<Tuple2<Tuple2<String, Object>, Object>> rows = new ArrayList<>();
      CollectionConverters.asJava(store.iterator("default"))
          .forEachRemaining(row -> rows.add(StateStoreTestsHelper.rowPairToDataPair(row)));
      return CollectionConverters.asScala(rows).toSet();
    } finally {
      fresh.close();
    }
  }

  private StateStoreProvider start(StateStoreId id, KeyStateEncoderSpec form, boolean families,
      SQLConf conf, Configuration hadoop) {
    hadoop.set("sql.streaming.runId", UUID.randomUUID().toString());
    StateStoreProvider provider = newStoreProviderNoInit();
    provider.init(id, form.keySchema(), StateStoreTestsHelper.valueSchema(), form,
        families
            && this instanceof OnRocksDB, // Spark's suite for its HDFS provider ignores it too.
        new StateStoreConf(conf, scala.collection.immutable.Map$.MODULE$.empty()), hadoop, false,
        Option.empty());
    return provider;
  }

  private static KeyStateEncoderSpec plainKeys() {
    return new NoPrefixKeyStateEncoderSpec(StateStoreTestsHelper.keySchema());
  }

  private static StateStoreId newId() {
    return new StateStoreId(StateStoreTestsHelper.newDir(), 0, 0, "default");
  }
}
