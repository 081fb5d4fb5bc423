package interop;

import java.util.Collections;
import org.apache.spark.api.java.function.FlatMapGroupsWithStateFunction;
import org.apache.spark.api.java.function.MapFunction;
import org.apache.spark.sql.Dataset;
import org.apache.spark.sql.Encoders;
import org.apache.spark.sql.KeyValueGroupedDataset;
import org.apache.spark.sql.Row;
import org.apache.spark.sql.streaming.GroupStateTimeout;
import org.apache.spark.sql.streaming.OutputMode;

/** flatMapGroupsWithState, with output that tells its state: "user state". */
public final class Groups {
  private Groups() {}

  public static Dataset<Row> of(Dataset<Row> rows) {
    FlatMapGroupsWithStateFunction<String, Row, Long, String> update = (user, input, state) -> {
      long total = state.exists() ? state.get() : 0;
      if (state.hasTimedOut()) {
        state.remove();
        return Collections.singleton(user + " timed out at " + total).iterator();
      }
      long newest = 0;
      while (input.hasNext()) {
        Row row = input.next();
        total += row.<Long>getAs("id");
        newest = Math.max(newest, row.<Long>getAs("millis"));
      }
      state.update(total);
      state.setTimeoutTimestamp(newest + 3000);
      return Collections.singleton(user + " " + total).iterator();
    };
    return byUser(rows)
        .flatMapGroupsWithState(update, OutputMode.Update(), Encoders.LONG(), Encoders.STRING(),
            GroupStateTimeout.EventTimeTimeout())
        .toDF();
  }

  static KeyValueGroupedDataset<String, Row> byUser(Dataset<Row> rows) {
    return rows.groupByKey((MapFunction<Row, String>) row -> row.getAs("user"), Encoders.STRING());
  }
}
