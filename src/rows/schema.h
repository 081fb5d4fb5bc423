#pragma once

#include <cstdint>
#include <string>
#include <string_view>
#include <vector>

namespace statekeep {

enum class TypeKind : std::uint8_t {
  null,
  boolean,
  int8,
  int16,
  int32,
  int64,
  float32,
  float64,
  decimal,
  date,
  timestamp,
  timestamp_ntz,
  year_month_interval,
  day_time_interval,
  time,
  string,
  binary,
  spatial,  ///< A geometry or geography: the id of its reference system, then its WKB.
  timestamp_nanos,
  variant,
  calendar_interval,
  array,
  map,
  structure,
};

struct Field;

/// A Spark SQL type.
struct DataType {
  TypeKind kind = TypeKind::structure;
  std::string name;  ///< Spark's, for a type without children: "long", "decimal(9,2)".
  int precision = 0;
  int scale = 0;
  /// A struct's fields, an array's element, or a map's key and value.
  std::vector<Field> children;

  /// Whether it is a timestamp that stands for an instant.
  bool has_zone() const { return kind == TypeKind::timestamp || name.starts_with("timestamp_ltz"); }
  /// A decimal of up to 18 digits is stored as a long, a wider one as bytes.
  bool is_wide_decimal() const { return kind == TypeKind::decimal && precision > 18; }
  /// A row keeps 16 bytes for such a field even when it is null, to update it in place.
  bool has_reserved_area() const {
    return is_wide_decimal() || kind == TypeKind::calendar_interval ||
           kind == TypeKind::timestamp_nanos;
  }
  /// Whether the value lives outside its slot.
  bool is_variable_size() const { return kind >= TypeKind::string || is_wide_decimal(); }
};

struct Field {
  std::string name;
  DataType type;
  bool nullable = true;
  bool is_session_window = false;
  bool is_event_time = false;  ///< It has a watermark.
};

/// Reads Spark's JSON for a struct. Throws Malformed.
DataType parse_schema_json(std::string_view json);

std::string format_schema_json(const DataType& schema);

/// A type without children, by its name in Spark's JSON. Throws Unsupported.
DataType simple_type(std::string_view name);
DataType struct_of(std::vector<Field> fields);

/// The struct that a variant or a calendar interval is shown as.
const DataType& parts_of(const DataType& type);

/// A struct's field names, where a repeated one gets the next free number: sum, count, sum_2.
std::vector<std::string> distinct_names(const DataType& type);

/// Whether two types store their values alike, whatever their fields are called.
bool same_layout(const DataType& left, const DataType& right);

}  // namespace statekeep
