package io.statekeep.spark;

import java.util.Arrays;
import org.apache.spark.sql.catalyst.expressions.UnsafeRow;
import org.apache.spark.sql.execution.streaming.state.RocksDBStateEncoder;

/** Keys with a prefix, by Spark's own encoder. It reuses its rows, so they are copied. */
final class SparkCodec implements RowCodec {
  private final RocksDBStateEncoder encoder;

  SparkCodec(Family family) {
    encoder = RocksDBStateEncoder.getEncoder(
        family.keySchema, family.valueSchema, (Integer) family.keyForm);
  }

  @Override
  public void addKey(UnsafeRow key, Requests to) {
    to.addBytes(encoder.encodeKey(key));
  }

  @Override
  public void addPrefix(UnsafeRow prefix, Requests to) {
    to.addBytes(encoder.encodePrefixKey(prefix));
  }

  @Override
  public void addValue(UnsafeRow value, Requests to) {
    to.addBytes(encoder.encodeValue(value));
  }

  @Override
  public UnsafeRow key(byte[] bytes, int offset, int size) {
    return encoder.decodeKey(Arrays.copyOfRange(bytes, offset, offset + size)).copy();
  }

  @Override
  public UnsafeRow value(byte[] bytes, int offset, int size) {
    return encoder.decodeValue(Arrays.copyOfRange(bytes, offset, offset + size)).copy();
  }
}
