#pragma once

#include <functional>

#include "tables/state_table.h"

namespace statekeep {

using DisagreementHandler =
    std::function<void(const std::string& folder, const std::string& cause)>;

/// The input rows that one side of a stream-stream join holds. Up to join format 3 there are
/// `counts`: as in Spark, a row then counts only if its index is below its key's count, and where
/// the two disagree, the handler is told.
std::unique_ptr<StateTable> make_join_side_table(std::unique_ptr<StateTable> rows,
                                                 std::unique_ptr<StateTable> counts,
                                                 DisagreementHandler on_disagreement);

}  // namespace statekeep
