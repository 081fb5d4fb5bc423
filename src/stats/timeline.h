#pragma once

#include "statekeep/timeline.h"
#include "stats/row_counts.h"

namespace statekeep {

/// What one store of one partition adds to a timeline.
struct StoreHistory {
  std::map<BatchId, RowCounts> counts;  ///< Empty if no rows were counted.
  std::map<BatchId, BatchStats> files;
};

/// `stores` are in the survey's order.
std::vector<TimelineEntry> timeline_of(const Survey& survey,
                                       const std::vector<StoreHistory>& stores, BatchRange batches);

}  // namespace statekeep
