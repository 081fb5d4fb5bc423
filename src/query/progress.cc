#include "query/progress.h"

#include <algorithm>
#include <ranges>

#include "base/wording.h"

namespace statekeep {

const Batch& last_committed(const Checkpoint& checkpoint, const Forecast& forecast) {
  if (forecast.logs_are_lost) throw lost_logs_error(checkpoint);
  const Paths paths(checkpoint);
  if (!forecast.committed) {
    throw request_error(condition::batch_unavailable, "the query has committed no batch",
                        "start it with a new checkpoint, since this one has no state to keep",
                        paths.commits());
  }
  const BatchId last = forecast.committed->last;
  if (forecast.batches.contains(last) && !forecast.reruns_last_commit &&
      forecast.offsets.contains(forecast.last_begun))
    return forecast.batches.at(last);
  throw damage_error(condition::damaged_checkpoint, paths.offsets(),
                     "the newest entries of the offset and commit logs are not sound",
                     "see what can be done with " + wording().call("verify", paths.root, {}));
}

const SourceOffset* line_of(const OffsetEntry& entry, std::string_view source) {
  const auto found = std::ranges::find(entry.sources, source, &SourceOffset::source);
  return found == entry.sources.end() ? nullptr : &*found;
}

SourceKind kind_of_source(const Forecast& forecast, std::string_view source) {
  for (const auto& [id, entry] : forecast.offsets | std::views::reverse) {
    const SourceOffset* line = line_of(entry, source);
    if (line != nullptr && line->offset) return kind_of_offset(*line->offset);
  }
  return SourceKind::unknown;
}

std::int64_t next_watermark_of(const Batch& batch) {
  return std::max(batch.offsets.watermark_ms, batch.commit.next_watermark_ms).value_or(0);
}

QueryProgress query_progress(const Checkpoint& checkpoint) {
  const Forecast forecast = forecast_restart(read_query_files(viewed(checkpoint), std::nullopt));
  const Batch& batch = last_committed(checkpoint, forecast);
  const OffsetEntry* pending = forecast.pending ? &forecast.offsets.at(*forecast.pending) : nullptr;
  QueryProgress progress{
      .batch_id = batch.id,
      .uncommitted_batch = forecast.pending,
      .watermark_ms = pending ? pending->watermark_ms.value_or(0) : next_watermark_of(batch),
      .batch_timestamp_ms = batch.offsets.timestamp_ms};
  for (const SourceOffset& line : batch.offsets.sources) {
    const SourceOffset* end = pending ? line_of(*pending, line.source) : nullptr;
    progress.sources.push_back({line.source, name_of(kind_of_source(forecast, line.source)),
                                line.offset, end ? end->offset : std::nullopt});
  }
  return progress;
}

std::string to_json(const QueryProgress& progress) {
  const auto source_json = [](const SourcePosition& each) {
    return Json::object({{"source", each.source},
                         {"kind", each.kind},
                         {"offset", each.offset},
                         {"uncommittedOffset", each.uncommitted_offset}});
  };
  return Json::object({{"batchId", progress.batch_id},
                       {"uncommittedBatch", progress.uncommitted_batch},
                       {"sources", Json::array(progress.sources, source_json)},
                       {"watermarkMs", progress.watermark_ms},
                       {"batchTimestampMs", progress.batch_timestamp_ms}})
      .dump_indented();
}

}  // namespace statekeep
