// Ranks a store's grouping or join keys by all that it holds for them.
#pragma once

#include "statekeep/stats.h"
#include "verify/survey.h"

namespace statekeep {

/// One of a store's partitions, and what it holds after the last batch.
struct KeyedPartition {
  const StoreSurvey* store = nullptr;
  std::int64_t rows = 0;
  std::uint64_t key_bytes = 0;
};

/// Fills in the largest and the growing keys, and the batch that growth is measured from.
void rank_keys(const Survey& survey, const std::vector<KeyedPartition>& partitions,
               std::uint64_t memory_bytes, const VerifyOptions& options, StoreStats& stats);

}  // namespace statekeep
