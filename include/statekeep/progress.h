#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <vector>

#include "statekeep/repair.h"

// How far a query has got in its sources and in event time, and changes to either. They are plans
// like those of repair.h, and leave the committed state as it is.

namespace statekeep {

struct SourcePosition {
  std::string source;  ///< Its name, or else its position in the query.
  std::string kind;    ///< "kafka", "files", "delta" or "other"; "unknown" if it has read nothing.
  std::optional<std::string> offset;              ///< After the last committed batch.
  std::optional<std::string> uncommitted_offset;  ///< Where the uncommitted batch ends.
};

struct QueryProgress {
  BatchId batch_id = 0;  ///< The last committed one.
  std::optional<BatchId> uncommitted_batch;
  std::vector<SourcePosition> sources;
  std::int64_t watermark_ms = 0;  ///< For the next batch; 0 if there is none.
  std::optional<std::int64_t> batch_timestamp_ms;
};

/// Throws if no batch is committed.
QueryProgress query_progress(const Checkpoint& checkpoint);

/// Give one of `source`, `add_source` and `remove_source`.
struct OffsetsEdit {
  std::optional<std::string> source;  ///< With `set` or `reset`.
  /// The position that a new source takes. With `set`, it starts there.
  std::optional<std::int64_t> add_source;
  std::optional<std::string> remove_source;

  std::optional<std::string> set;  ///< JSON, in the source's own notation.
  bool reset = false;              ///< The source starts as in a new query.

  bool is_empty() const { return !source && !add_source && !remove_source && !set && !reset; }
};

Plan plan_offsets(const Checkpoint& checkpoint, const OffsetsEdit& edit,
                  const VerifyOptions& options = {});

/// `time` is in ISO 8601, and in UTC unless it has an offset.
Plan plan_watermark(const Checkpoint& checkpoint, const std::string& time,
                    const VerifyOptions& options = {});

/// The document that `offsets --json` and `watermark --json` print without an edit.
std::string to_json(const QueryProgress& progress);

}  // namespace statekeep
