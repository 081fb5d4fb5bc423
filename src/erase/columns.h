// Finds the columns that a user names among an operator's.
#pragma once

#include "erase/selection.h"
#include "rows/unsafe_row.h"

namespace statekeep::erasing {

/// What Spark calls a grouping key that is computed, or is a field of a struct.
constexpr std::string_view unnamed_key = "key._groupingexpression";

/// Its probes have no values yet.
OperatorSelection select_columns(const OperatorPlan& plan, const std::vector<std::string>& names);

/// The names to choose from.
std::vector<std::string> known_columns(const OperatorPlan& plan);

/// Null if a struct on the way is. Throws Malformed.
Cell cell_at(const DataType& type, ByteView row, const std::vector<std::size_t>& path);

}  // namespace statekeep::erasing
