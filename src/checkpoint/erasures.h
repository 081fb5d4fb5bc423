// `_statekeep/erasures` says when rows were erased, so that no older backup passes for the same.
#pragma once

#include <string>
#include <string_view>
#include <vector>

#include "statekeep/checkpoint.h"

namespace statekeep {

constexpr std::string_view erasures_name = "erasures";

struct ErasureRecord {
  std::int64_t time_ms = 0;
  BatchId batch_id = 0;  ///< The last committed one at that time.
  std::string change;    ///< The name that the change's folder had.
};

/// Throws Malformed.
std::vector<ErasureRecord> parse_erasures(std::string_view text);

/// Oldest first.
std::vector<ErasureRecord> read_erasures(const Checkpoint& checkpoint);

/// Does nothing if that change is on record.
void record_erasure(const Checkpoint& checkpoint, const std::string& change);

}  // namespace statekeep
