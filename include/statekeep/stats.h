#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <vector>

#include "statekeep/timeline.h"
#include "statekeep/verify.h"

namespace statekeep {

/// Rows and bytes are those of keys and values as they are stored, before compression.
struct PartitionStats {
  int partition = 0;
  std::optional<std::int64_t> rows;  ///< After the last batch; nothing if that does not load.
  std::optional<std::uint64_t> bytes;
  std::int64_t replay_depth = 0;  ///< The change files that a restart applies.
  std::int64_t files = 0;
  std::int64_t empty_files = 0;  ///< Change files without a record.
  std::uint64_t disk_bytes = 0;

  /// A letter for each of Stats::batches: `s` sound, `f` loads though a file fails a check,
  /// `r` needs a repair, `x` lost, `-` not in use.
  std::string health;
};

/// A grouping or join key, with all of its rows, windows, list items, map entries and timers.
struct LargeKey {
  int partition = 0;   ///< The first one, if its windows are in several.
  std::string family;  ///< Empty unless all of its rows are in one column family.
  std::string key;     ///< JSON; without a schema, a string of hexadecimal digits.
  std::uint64_t bytes = 0;
  std::int64_t rows = 0;
  std::optional<std::int64_t> growth_bytes;  ///< Since StoreStats::growth_since.
};

/// An operator whose state only grows.
struct NotEvicted {
  std::int64_t operator_id = 0;
  std::string operator_name;
  /// "no_watermark", "no_event_time", "stalled_watermark" or "nothing_removed".
  std::string reason;
  std::string text;
};

struct BatchStats {
  BatchId batch_id = 0;
  std::optional<std::int64_t> rows;  ///< Nothing if a partition does not load.
  std::int64_t updates = 0;          ///< Records in its change files.
  std::int64_t removals = 0;
  std::uint64_t bytes_written = 0;  ///< Its files, with the SSTs that they are first to name.
};

struct StoreStats {
  std::int64_t operator_id = 0;
  std::string operator_name;
  std::string store_name;
  PartitionStats total;  ///< Sums, but the deepest replay; no `partition` or `health`.
  double skew = 1;       ///< The fullest partition's rows over the mean.
  std::vector<PartitionStats> partitions;
  std::vector<LargeKey> largest_keys;  ///< Up to ten.
  std::vector<BatchStats> growth;
  std::vector<LargeKey> growing_keys;  ///< Up to ten, by their growth.
  std::optional<BatchId> growth_since;
};

struct Stats {
  std::string checkpoint;
  std::vector<BatchId> batches;  ///< The retained ones whose log entries are sound.
  std::vector<StoreStats> stores;
  VerifyReport health;
  /// False if damage leaves a store's rows unknown, or a whole operator is lost.
  bool is_complete = true;
  std::vector<TimelineEntry> timeline;
  std::vector<NotEvicted> not_evicted;
};

/// Reads every file, so it verifies on the way. Damage leaves figures blank. Keys beyond
/// `memory_bytes`, by default half of the machine's memory, take more passes over the state.
Stats stats(const Checkpoint& checkpoint, const VerifyOptions& options = {},
            std::optional<std::uint64_t> memory_bytes = std::nullopt);

/// The document that `statekeep stats --json` prints.
std::string to_json(const Stats& stats);

/// One page that needs no script and no other file.
std::string to_html(const Stats& stats);

}  // namespace statekeep
