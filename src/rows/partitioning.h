#pragma once

#include <cstdint>

#include "rows/unsafe_row.h"

namespace statekeep {

/// False for the types that no key can have, and for calendar intervals.
bool has_certain_hash(const DataType& type);

/// Whether a calendar interval's days count towards its hash, as they do from Spark 4.3.
enum class IntervalDays : std::uint8_t { ignored, hashed };

/// Spark's `hash()` of a row's first `columns` fields. Throws Malformed.
std::int32_t spark_hash(const DataType& schema, ByteView row, std::size_t columns,
                        IntervalDays days = IntervalDays::ignored);

inline int partition_of(std::int32_t hash, int partitions) {
  return (hash % partitions + partitions) % partitions;
}

/// Where Spark's hash partitioning sends that row.
inline int partition_of(const DataType& schema, ByteView row, std::size_t columns, int partitions) {
  return partition_of(spark_hash(schema, row, columns), partitions);
}

}  // namespace statekeep
