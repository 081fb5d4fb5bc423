package io.statekeep.spark;

import java.util.HashMap;
import java.util.Map;
import java.util.UUID;
import java.util.concurrent.atomic.AtomicLong;
import org.apache.hadoop.conf.Configuration;
import org.apache.spark.sql.catalyst.expressions.UnsafeRow;
import org.apache.spark.sql.execution.streaming.state.AvroStateEncoder;
import org.apache.spark.sql.execution.streaming.state.KeyStateEncoderSpec;
import org.apache.spark.sql.execution.streaming.state.NoPrefixKeyStateEncoderSpec;
import org.apache.spark.sql.execution.streaming.state.PrefixKeyScanStateEncoderSpec;
import org.apache.spark.sql.execution.streaming.state.ReadStateStore;
import org.apache.spark.sql.execution.streaming.state.RocksDBConf;
import org.apache.spark.sql.execution.streaming.state.RocksDBDataEncoder;
import org.apache.spark.sql.execution.streaming.state.RocksDBStateEncoder;
import org.apache.spark.sql.execution.streaming.state.RocksDBValueStateEncoder;
import org.apache.spark.sql.execution.streaming.state.StateSchemaProvider;
import org.apache.spark.sql.execution.streaming.state.StateStore;
import org.apache.spark.sql.execution.streaming.state.StateStore$;
import org.apache.spark.sql.execution.streaming.state.StateStoreConf;
import org.apache.spark.sql.execution.streaming.state.StateStoreCoordinatorRef;
import org.apache.spark.sql.execution.streaming.state.StateStoreErrors;
import org.apache.spark.sql.execution.streaming.state.StateStoreId;
import org.apache.spark.sql.execution.streaming.state.StateStoreInstanceMetric;
import org.apache.spark.sql.execution.streaming.state.StateStoreProvider;
import org.apache.spark.sql.execution.streaming.state.StateStoreProvider$;
import org.apache.spark.sql.execution.streaming.state.StateStoreProviderId;
import org.apache.spark.sql.execution.streaming.state.SupportsFineGrainedReplay;
import org.apache.spark.sql.execution.streaming.state.UnsafeRowDataEncoder;
import org.apache.spark.sql.types.StructType;
import org.apache.spark.util.NextIterator;
import scala.Enumeration;
import scala.Option;
import scala.Tuple4;

/** What the provider interfaces of Spark 4.1 and later have in common. */
abstract class Spark4Provider
    extends BaseProvider implements StateStoreProvider, SupportsFineGrainedReplay {
  private volatile Configuration hadoop;
  private volatile boolean hasFamilies;
  private volatile Option<StateSchemaProvider> schemas;
  private final AtomicLong reportedSnapshot = new AtomicLong();

  Spark4Provider(boolean usesRocksDb) {
    super(usesRocksDb);
  }

  abstract void addSettings(StateStoreConf conf, Map<String, String> settings);

  abstract RocksDBValueStateEncoder valueEncoder(RocksDBDataEncoder data, Family family);

  @Override
  public final void init(StateStoreId id, StructType keySchema, StructType valueSchema,
      KeyStateEncoderSpec keyForm, boolean useColumnFamilies, StateStoreConf conf,
      Configuration hadoopConf, boolean holdsLists, Option<StateSchemaProvider> schemaProvider) {
    if (!usesRocksDb && (useColumnFamilies || holdsLists)) {
      throw StateStoreErrors.multipleColumnFamiliesNotSupported(getClass().getName());
    }
    if (holdsLists && !useColumnFamilies) {
      throw new IllegalArgumentException("Multiple values per key need column families");
    }
    hadoop = hadoopConf;
    hasFamilies = useColumnFamilies;
    schemas = schemaProvider;
    boolean sidecars = usesRocksDb ? RocksDBConf.apply(conf).fileChecksumEnabled()
                                   : conf.checkpointFileChecksumEnabled();
    Map<String, String> settings = new HashMap<>();
    settings.put("columnFamilies", "" + useColumnFamilies);
    settings.put("spark.sql.streaming.checkpoint.fileChecksum.enabled", "" + sidecars);
    settings.put(
        STORE + "checkpointFormatVersion", conf.enableStateStoreCheckpointIds() ? "2" : "1");
    settings.put("versionsToDelete", "" + conf.minVersionsToDelete());
    addSettings(conf, settings);
    int prefixColumns =
        keyForm instanceof PrefixKeyScanStateEncoderSpec form ? form.numColsPrefixKey() : 0;
    Family first = new Family(Family.DEFAULT, keySchema, valueSchema, keyForm, holdsLists, false);
    start(id, first, prefixColumns, conf, hadoopConf, settings);
  }

  final Store writer(long version, Option<String> id, boolean withSnapshot) {
    return new Store(this, Host.Mode.WRITE, version, id, 0).withSnapshot(withSnapshot);
  }

  final Store upgraded(
      ReadStateStore reader, long version, Option<String> id, boolean withSnapshot) {
    if (reader instanceof Store own && own.provider == this && own.version() == version) {
      own.upgrade(idOf(id));
      return own.withSnapshot(withSnapshot);
    }
    return writer(version, id, withSnapshot);
  }

  @Override
  public final ReadStateStore getReadStore(long version, Option<String> id) {
    return new Store(this, Host.Mode.READ, version, id, 0);
  }

  /** Only Spark's state reader asks for this, and it never commits. */
  @Override
  public final StateStore replayStateFromSnapshot(
      long snapshot, long version, boolean readOnly, Option<String> startId, Option<String> id) {
    return new Store(this, Host.Mode.REPLAY, version, id, snapshot);
  }

  @Override
  public final NextIterator<Tuple4<Enumeration.Value, UnsafeRow, UnsafeRow, Object>>
  getStateStoreChangeDataReader(long first, long last, Option<String> name, Option<String> id) {
    Family family = family(name.isDefined() ? name.get() : Family.DEFAULT);
    return new ChangeFeed(host(), first, last, idOf(id), family.name, newCodec(family));
  }

  @Override
  public final void doMaintenance() {
    super.doMaintenance();
    reportSnapshot();
  }

  @Override
  public final scala.collection.immutable.List<StateStoreInstanceMetric>
  supportedInstanceMetrics() {
    return scala.collection.immutable.List$.MODULE$.<StateStoreInstanceMetric>empty().$colon$colon(
        Store.LAST_SNAPSHOT);
  }

  /** Spark fails a foreachBatch whose stores have not all said so. */
  final void reportCommit(long version) {
    if (conf().commitValidationEnabled()) {
      StateStore$.MODULE$.reportCommitToCoordinator(version, stateStoreId(), hadoop);
    }
    reportSnapshot();
  }

  /** Spark takes a store that never tells of one to be lagging. */
  private void reportSnapshot() {
    long version = host() == null ? 0 : host().metrics().snapshotVersion;
    if (version == 0 || !conf().reportSnapshotUploadLag()
        || reportedSnapshot.getAndSet(version) == version) {
      return;
    }
    Option<StateStoreCoordinatorRef> coordinator = StateStoreProvider$.MODULE$.coordinatorRef();
    if (coordinator.isDefined()) {
      UUID run = UUID.fromString(StateStoreProvider$.MODULE$.getRunId(hadoop));
      StateStoreProviderId id = new StateStoreProviderId(stateStoreId(), run);
      coordinator.get().snapshotUploaded(id, version, System.currentTimeMillis());
    }
  }

  final void requireFamilies() {
    if (!hasFamilies) {
      throw StateStoreErrors.multipleColumnFamiliesNotSupported(getClass().getName());
    }
  }

  @Override
  final RowCodec newCodec(Family family) {
    KeyStateEncoderSpec keyForm = (KeyStateEncoderSpec) family.keyForm;
    boolean isAvro = conf().stateStoreEncodingFormat().equalsIgnoreCase("avro");
    if (!usesRocksDb
        || (!isAvro && !family.holdsLists && keyForm instanceof NoPrefixKeyStateEncoderSpec)) {
      return new PlainCodec(family, usesRocksDb);
    }
    RocksDBDataEncoder data = isAvro
        ? new AvroStateEncoder(keyForm, family.valueSchema, schemas, family.name)
        : new UnsafeRowDataEncoder(keyForm, family.valueSchema);
    return new SparkCodec(
        RocksDBStateEncoder.getKeyEncoder(data, keyForm, hasFamilies), valueEncoder(data, family));
  }

  @Override
  final boolean scansByPrefix(Family family) {
    return usesRocksDb ? !(family.keyForm instanceof NoPrefixKeyStateEncoderSpec)
                       : family.keyForm instanceof PrefixKeyScanStateEncoderSpec;
  }

  @Override
  final RuntimeException unknownFamily(String name) {
    requireFamilies();
    return StateStoreErrors.unsupportedOperationOnMissingColumnFamily("access", name);
  }

  @Override
  final void checkRow(UnsafeRow key, UnsafeRow value, Family family) {
    StateStoreProvider$.MODULE$.validateStateRowFormat(
        key, family.keySchema, value, family.valueSchema, stateStoreId(), conf());
  }

  /** Null in checkpoint format 1, where Spark may pass one all the same. */
  final String idOf(Option<String> id) {
    return conf().enableStateStoreCheckpointIds() && id.isDefined() ? id.get() : null;
  }
}
