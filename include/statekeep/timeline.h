#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <vector>

#include "statekeep/read.h"
#include "statekeep/verify.h"

namespace statekeep {

/// One committed batch. Rows are those of all operators, without counts and indexes; a list is one
/// row. A figure that the files do not tell is left out.
struct TimelineEntry {
  BatchId batch_id = 0;
  std::optional<std::int64_t> time_ms;      ///< When it began.
  std::optional<std::int64_t> duration_ms;  ///< From then until its commit file was written.
  std::vector<SourceOffset> offsets;
  /// For each source: in Kafka's offsets, entries of a file source's log, or Delta versions.
  std::vector<std::optional<std::int64_t>> moved;
  std::optional<std::int64_t> watermark_ms;  ///< The one that it ran with.
  std::optional<std::int64_t> rows;
  std::optional<std::int64_t> rows_added;
  std::optional<std::int64_t> rows_removed;
  std::uint64_t bytes_written = 0;
  std::vector<std::string> changes;  ///< Of settings and sources, or by statekeep, in words.
};

struct TimelineOptions {
  VerifyOptions verify;  ///< At Depth::quick, no rows are counted.
  std::optional<BatchId> from;
  std::optional<BatchId> to;
  WarningHandler on_warning;
};

/// The retained batches, oldest first. Damage leaves figures out, with a warning.
std::vector<TimelineEntry> timeline(const Checkpoint& checkpoint,
                                    const TimelineOptions& options = {});

/// The rows that `statekeep log` prints.
RowStream timeline_rows(const Checkpoint& checkpoint, const TimelineOptions& options = {});

struct BatchAtTime {
  BatchId batch_id = 0;
  std::string explanation;  ///< How the time was read, with the zone that was assumed.
};

/// The last committed batch that began at or before a time, given as people type it. If every
/// retained batch is later, it throws; or with `or_oldest`, it gives the oldest.
BatchAtTime batch_at(const Checkpoint& checkpoint, const std::string& time, bool or_oldest = false);

}  // namespace statekeep
