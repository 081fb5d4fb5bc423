#pragma once

#include "base/json.h"
#include "rows/schema.h"
#include "statekeep/value.h"

namespace statekeep {

/// A value, spelled as statekeep's JSON output spells it. Throws Malformed.
Value value_from_json(const DataType& type, const Json& json);

/// The same for a type without parts, from its text without JSON's quotes.
Value value_from_text(const DataType& type, std::string_view text);

// These throw Malformed unless the type holds the value exactly.
/// A date, timestamp, time or day-time interval.
Value time_value(const DataType& type, __int128 nanos);
/// A geometry or geography, in the reference system of its type.
Value spatial_value(const DataType& type, std::string_view wkb);
void require_distinct_keys(const DataType& map_type, const Values& entries);

/// A struct's fields, from an object with their names or an array in their order. Those that an
/// object leaves out are nothing.
std::vector<std::optional<Value>> fields_from_json(const DataType& type, const Json& json);

}  // namespace statekeep
