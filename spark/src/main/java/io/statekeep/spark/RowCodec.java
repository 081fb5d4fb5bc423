package io.statekeep.spark;

import java.util.Collections;
import java.util.Iterator;
import org.apache.spark.sql.catalyst.expressions.UnsafeRow;

/** How one column family's rows are stored. One store at a time uses it. */
interface RowCodec {
  void addKey(UnsafeRow key, Requests to);

  void addPrefix(UnsafeRow prefix, Requests to);

  void addValue(UnsafeRow value, Requests to);

  // The rows that these return are never changed afterwards.

  UnsafeRow key(byte[] bytes, int offset, int size);

  UnsafeRow value(byte[] bytes, int offset, int size);

  /** The items of a list. */
  default Iterator<UnsafeRow> values(byte[] bytes, int offset, int size) {
    return Collections.singleton(value(bytes, offset, size)).iterator();
  }
}
