package interop;

import static scala.jdk.javaapi.CollectionConverters.asJava;
import static scala.jdk.javaapi.CollectionConverters.asScala;

import java.time.Duration;
import java.util.ArrayList;
import java.util.Comparator;
import java.util.List;
import java.util.TreeMap;
import org.apache.spark.sql.Dataset;
import org.apache.spark.sql.Encoders;
import org.apache.spark.sql.Row;
import org.apache.spark.sql.streaming.ExpiredTimerInfo;
import org.apache.spark.sql.streaming.ListState;
import org.apache.spark.sql.streaming.MapState;
import org.apache.spark.sql.streaming.OutputMode;
import org.apache.spark.sql.streaming.StatefulProcessor;
import org.apache.spark.sql.streaming.TTLConfig;
import org.apache.spark.sql.streaming.TimeMode;
import org.apache.spark.sql.streaming.TimerValues;
import org.apache.spark.sql.streaming.ValueState;
import scala.collection.Iterator;

/** transformWithState, with output that tells its state: "user state". */
public final class Variables extends StatefulProcessor<String, Row, String> {
  private static final long serialVersionUID = 1;
  private static final long CENTURY_MS = 3_155_760_000_000L;

  private final boolean hasTtl;
  private final boolean hasCollections;
  private transient ValueState<Long> total;
  private transient ListState<Long> ids;
  private transient MapState<Long, Long> kinds;

  private Variables(boolean hasTtl, boolean hasCollections) {
    this.hasTtl = hasTtl;
    this.hasCollections = hasCollections;
  }

  public static Dataset<Row> of(Dataset<Row> rows, boolean hasTtl, boolean hasCollections) {
    TimeMode time = hasTtl ? TimeMode.ProcessingTime() : TimeMode.EventTime();
    return Groups.byUser(rows)
        .transformWithState(
            new Variables(hasTtl, hasCollections), time, OutputMode.Update(), Encoders.STRING())
        .toDF();
  }

  @Override
  public void init(OutputMode outputMode, TimeMode timeMode) {
    TTLConfig ttl = hasTtl ? new TTLConfig(Duration.ofDays(1)) : TTLConfig.NONE();
    total = getHandle().getValueState("total", Encoders.LONG(), ttl);
    if (!hasCollections) {
      return;
    }
    ids = getHandle().getListState("ids", Encoders.LONG(), ttl);
    kinds = getHandle().getMapState("kinds", Encoders.LONG(), Encoders.LONG(), ttl);
  }

  @Override
  public Iterator<String> handleInputRows(String user, Iterator<Row> input, TimerValues now) {
    List<Row> rows = listOf(input);
    if (!hasCollections) {
      return asScala(List.of(user + " " + total.get()).iterator());
    }
    rows.sort(Comparator.comparing(row -> row.<Long>getAs("id")));
    for (Row row : rows) {
      long id = row.getAs("id");
      total.update((total.exists() ? total.get() : 0) + id);
      if (id % 11 == 0) {
        ids.put(new Long[] {-id, id});
        kinds.removeKey(id % 5);
      } else {
        ids.appendValue(id);
        kinds.updateValue(id % 5, id);
      }
      getHandle().registerTimer(row.<Long>getAs("millis") + (hasTtl ? CENTURY_MS : 9000));
    }
    return told(user);
  }

  /**
   * The timer that it sets is already due, and Spark's scan does not see it until the next batch.
   */
  @Override
  public Iterator<String> handleExpiredTimer(String user, TimerValues now, ExpiredTimerInfo timer) {
    long due = timer.getExpiryTimeInMs();
    if (due % 10 == 0) {
      getHandle().registerTimer(due + 1);
    }
    return asScala(List.of(user + " timer " + due).iterator());
  }

  private Iterator<String> told(String user) {
    TreeMap<Long, Long> entries = new TreeMap<>();
    listOf(kinds.iterator()).forEach(entry -> entries.put(entry._1(), entry._2()));
    String state = total.get() + " " + listOf(ids.get()) + entries;
    return asScala(List.of(user + " " + state + listOf(getHandle().listTimers())).iterator());
  }

  private static <T> List<T> listOf(Iterator<T> items) {
    List<T> list = new ArrayList<>();
    asJava(items).forEachRemaining(list::add);
    return list;
  }
}
