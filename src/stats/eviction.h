#pragma once

#include "statekeep/stats.h"
#include "stats/row_counts.h"

namespace statekeep {

/// Why an operator's state only grows, if it does. `counts` are of all of its stores together.
std::optional<NotEvicted> why_not_evicted(const Survey& survey, const OperatorSurvey& op,
                                          const std::map<BatchId, RowCounts>& counts);

}  // namespace statekeep
