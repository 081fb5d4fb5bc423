package io.statekeep.spark;

import java.util.concurrent.atomic.AtomicReference;
import org.apache.spark.sql.types.StructType;

/** What Spark has said of a column family, or of a store that has none. */
final class Family {
  static final String DEFAULT = "default";

  final String name;
  final StructType keySchema;
  final StructType valueSchema;
  /** Spark's description of the key's encoding. */
  final Object keyForm;

  final boolean holdsLists;
  final boolean isInternal;
  /** Spark's encoders are slow to make, so each store passes its own on to the next. */
  final AtomicReference<RowCodec> spareCodec = new AtomicReference<>();

  Family(String name, StructType keySchema, StructType valueSchema, Object keyForm,
      boolean holdsLists, boolean isInternal) {
    this.name = name;
    this.keySchema = keySchema;
    this.valueSchema = valueSchema;
    this.keyForm = keyForm;
    this.holdsLists = holdsLists;
    this.isInternal = isInternal;
  }

  boolean isLike(Family other) {
    return keySchema.equals(other.keySchema) && valueSchema.equals(other.valueSchema)
        && keyForm.equals(other.keyForm) && holdsLists == other.holdsLists;
  }
}
