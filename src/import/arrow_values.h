#pragma once

#include <cstdint>

#include "rows/schema.h"
#include "statekeep/value.h"

namespace arrow {
class Array;
}

namespace statekeep {

/// Throws Malformed unless the type holds the value exactly.
Value value_from_arrow(const DataType& type, const arrow::Array& array, std::int64_t row);

}  // namespace statekeep
