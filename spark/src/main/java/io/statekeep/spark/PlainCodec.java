package io.statekeep.spark;

import org.apache.spark.sql.catalyst.expressions.UnsafeRow;
import org.apache.spark.unsafe.Platform;

/** Bare rows, as the HDFS-backed provider stores them, or after RocksDB's version byte. */
final class PlainCodec implements RowCodec {
  private final int keyFields;
  private final int valueFields;
  private final int margin;

  PlainCodec(Family family, boolean hasVersionByte) {
    keyFields = family.keySchema.size();
    valueFields = family.valueSchema.size();
    margin = hasVersionByte ? 1 : 0;
  }

  @Override
  public void addKey(UnsafeRow key, Requests to) {
    to.addRow(key, margin);
  }

  @Override
  public void addPrefix(UnsafeRow prefix, Requests to) {
    to.addRow(prefix, margin);
  }

  @Override
  public void addValue(UnsafeRow value, Requests to) {
    to.addRow(value, margin);
  }

  @Override
  public UnsafeRow key(byte[] bytes, int offset, int size) {
    return row(keyFields, bytes, offset, size);
  }

  @Override
  public UnsafeRow value(byte[] bytes, int offset, int size) {
    return row(valueFields, bytes, offset, size);
  }

  private UnsafeRow row(int fields, byte[] bytes, int offset, int size) {
    if (margin > 0 && (size % 8 != 1 || bytes[offset] != 0)) {
      throw StatekeepException.raise(
          "A stored row is not in the encoding that the query asks for. Stop the query, and run"
              + " `statekeep verify --deep` on its checkpoint.",
          null);
    }
    UnsafeRow row = new UnsafeRow(fields);
    // Before 2.3, Spark could write four bytes too many.
    row.pointTo(bytes, Platform.BYTE_ARRAY_OFFSET + offset + margin, (size - margin) / 8 * 8);
    return row;
  }
}
