#pragma once

#include "query/restart.h"
#include "query/source_offsets.h"
#include "statekeep/progress.h"

namespace statekeep {

/// Throws unless a batch is committed, and the entries that Spark starts from are sound.
const Batch& last_committed(const Checkpoint& checkpoint, const Forecast& forecast);

/// Null if the entry has no line for that source.
const SourceOffset* line_of(const OffsetEntry& entry, std::string_view source);

/// By its newest offset in the log.
SourceKind kind_of_source(const Forecast& forecast, std::string_view source);

/// What the next batch evicts by.
std::int64_t next_watermark_of(const Batch& batch);

}  // namespace statekeep
