#include "rows/partitioning.h"

#include <cmath>

#include "base/errors.h"

namespace statekeep {
namespace {

using Hash = std::uint32_t;

// Murmur3's 32-bit steps. No library has Spark's variant, which mixes each trailing byte as a word.
Hash mix(Hash hash, std::uint32_t word) {
  return std::rotl(hash ^ (std::rotl(word * 0xCC9E2D51U, 15) * 0x1B873593U), 13) * 5 + 0xE6546B64U;
}

Hash finish(Hash hash, std::size_t size) {
  hash ^= static_cast<Hash>(size);
  hash = (hash ^ (hash >> 16U)) * 0x85EBCA6BU;
  hash = (hash ^ (hash >> 13U)) * 0xC2B2AE35U;
  return hash ^ (hash >> 16U);
}

Hash of_bytes(ByteView bytes, Hash hash) {
  std::size_t at = 0;
  for (; at + 4 <= bytes.size(); at += 4) hash = mix(hash, load_le<std::uint32_t>(&bytes[at]));
  for (; at < bytes.size(); ++at)
    hash = mix(hash, static_cast<std::uint32_t>(load_le<std::int8_t>(&bytes[at])));
  return finish(hash, bytes.size());
}

template <class T>
Hash of_number(T value, Hash hash) {
  if constexpr (std::floating_point<T>) {
    if (value == 0) value = 0;  // Not -0.0.
    if (std::isnan(value)) value = std::numeric_limits<T>::quiet_NaN();
  }
  return of_bytes({reinterpret_cast<const char*>(&value), sizeof value}, hash);
}

Hash of_fields(const DataType& schema, ByteView row, std::size_t columns, Hash hash,
               IntervalDays days);

// Both kinds have 16 bytes, with their microseconds at either end.
Hash of_time_parts(const DataType& type, ByteView parts, Hash hash, IntervalDays days) {
  if (parts.size() != 16) throw_bad_row("a timestamp or an interval does not have 16 bytes");
  if (type.kind == TypeKind::timestamp_nanos)
    return of_bytes(parts.substr(8, 4), of_bytes(parts.substr(0, 8), hash));
  hash = of_bytes(parts.substr(8), hash);
  if (days == IntervalDays::hashed) hash = of_bytes(parts.substr(4, 4), hash);
  return of_bytes(parts.substr(0, 4), hash);
}

Hash of_value(const DataType& type, const Cell& cell, Hash hash, IntervalDays days) {
  if (cell.is_null()) return hash;
  if (type.kind == TypeKind::float32) return of_number(cell.as<float>(), hash);
  if (type.kind == TypeKind::float64) return of_number(cell.as<double>(), hash);
  if (!type.is_variable_size()) {
    const std::int64_t number = signed_integer(type, cell);
    return element_width(type) == 8 ? of_number(number, hash)
                                    : of_number(static_cast<std::int32_t>(number), hash);
  }
  if (type.kind == TypeKind::structure)
    return of_fields(type, cell.payload(), type.children.size(), hash, days);
  if (type.kind == TypeKind::timestamp_nanos || type.kind == TypeKind::calendar_interval)
    return of_time_parts(type, cell.payload(), hash, days);
  if (type.children.empty() && !has_certain_hash(type))
    throw Unsupported("a key of the type " + type.name);
  if (type.kind == TypeKind::array) {
    const ArrayView array(cell.payload(), element_width(type.children[0].type));
    for (std::size_t i = 0; i < array.size(); ++i)
      hash = of_value(type.children[0].type, array[i], hash, days);
    return hash;
  }
  if (type.kind == TypeKind::map) {
    const MapView map(cell.payload(), type);
    for (std::size_t i = 0; i < map.keys.size(); ++i) {
      hash = of_value(type.children[1].type, map.values[i],
                      of_value(type.children[0].type, map.keys[i], hash, days), days);
    }
    return hash;
  }
  return of_bytes(cell.payload(), hash);
}

Hash of_fields(const DataType& schema, ByteView row, std::size_t columns, Hash hash,
               IntervalDays days) {
  const RowView view(row, schema.children.size());
  for (std::size_t i = 0; i < columns; ++i)
    hash = of_value(schema.children[i].type, view[i], hash, days);
  return hash;
}

}  // namespace

std::int32_t spark_hash(const DataType& schema, ByteView row, std::size_t columns,
                        IntervalDays days) {
  constexpr Hash seed = 42;
  return static_cast<std::int32_t>(of_fields(schema, row, columns, seed, days));
}

bool has_certain_hash(const DataType& type) {
  return (type.kind < TypeKind::spatial || type.kind == TypeKind::timestamp_nanos ||
          type.kind >= TypeKind::array) &&
         std::ranges::all_of(type.children, has_certain_hash, &Field::type);
}

}  // namespace statekeep
