#pragma once

#include "checkpoint/operators.h"
#include "statekeep/read.h"

namespace statekeep {

/// DDL or Spark's JSON. The error names `option`.
DataType parse_given_schema(const std::string& option, std::string_view text);

/// The schema of a store, from the user's key_schema and value_schema; nothing without them.
/// For a side of a join they describe what is shown, and the stores' own schemas follow from that.
std::optional<StoreSchema> given_schema(const Operator& op, const std::string& store,
                                        const ReadOptions& options);

}  // namespace statekeep
