#include "stats/eviction.h"

#include <fmt/format.h>

#include <algorithm>
#include <ranges>

#include "base/moments.h"
#include "base/text.h"
#include "checkpoint/inference.h"
#include "operators/aggregation.h"
#include "operators/deduplication.h"
#include "operators/join.h"
#include "operators/session_window.h"
#include "query/progress.h"

namespace statekeep {
namespace {

// A watermark may rest for a batch or two without anything being wrong.
constexpr BatchId batches_min = 3;

bool has_event_time(const DataType& row) {
  return std::ranges::any_of(row.children, &Field::is_event_time);
}

bool only_grows_from(BatchId first, const std::map<BatchId, RowCounts>& counts) {
  std::optional<std::int64_t> before;
  for (const auto& [id, each] : counts) {
    if (id < first) continue;
    if (!each.rows || (id > first && (each.removed > 0 || each.rows < before))) return false;
    before = each.rows;
  }
  return before > 0;
}

}  // namespace

std::optional<NotEvicted> why_not_evicted(const Survey& survey, const OperatorSurvey& op,
                                          const std::map<BatchId, RowCounts>& counts) {
  const OperatorKind* kind = &kind_of(op.op, op.schema);
  const bool evicts_by_key = kind == &aggregation::kind || kind == &deduplication::kind;
  const bool evicts = evicts_by_key || kind == &deduplication::within_watermark_kind ||
                      kind == &session_window::kind || kind == &stream_join::kind;
  if (!evicts || counts.empty() || op.op.is_global(op.schema)) return std::nullopt;
  const auto because = [&](const char* reason, std::string text) {
    return NotEvicted{op.op.id(), name_of(op.op, op.schema), reason, std::move(text)};
  };
  const auto& batches = survey.forecast.batches;
  const auto& [last, newest] = *batches.rbegin();
  const std::int64_t watermark = next_watermark_of(newest);
  const BatchId oldest = std::ranges::find_if(counts, [&](const auto& each) {
                           return each.second.rows || each.first == last;
                         })->first;
  const bool only_grows = only_grows_from(oldest, counts);
  if (watermark == 0) {
    if (!only_grows) return std::nullopt;
    return because("no_watermark",
                   "The query has no watermark, so Spark keeps every row. It lacks withWatermark, "
                   "or one of its sources has not given an event yet.");
  }
  if (only_grows && evicts_by_key && op.schema && !has_event_time(op.schema->key)) {
    return because("no_event_time",
                   "Its key has neither a window nor the watermark's column, so the watermark "
                   "removes nothing from it.");
  }
  BatchId since = last;
  for (const auto& [id, batch] : batches | std::views::reverse) {
    if (batch.offsets.watermark_ms != watermark) break;
    since = id;
  }
  const auto growth_from = [&](BatchId id) { return *counts.at(last).rows - *counts.at(id).rows; };
  if (last - since >= batches_min && only_grows_from(since, counts) && growth_from(since) > 0) {
    return because(
        "stalled_watermark",
        fmt::format("The watermark has stood at {} since batch {}, and {} came since. Look for a "
                    "source that is idle, or an event from the future.",
                    instant_text(watermark), since, counted(growth_from(since), "more row")));
  }
  // RocksDB's snapshots alone tell how many rows there are, and not how many have left.
  const bool knows_removals = std::ranges::all_of(
      counts, [&](const auto& each) { return each.first <= oldest || each.second.removed; });
  if (!only_grows || !knows_removals || last - oldest < batches_min || growth_from(oldest) == 0)
    return std::nullopt;
  return because(
      "nothing_removed",
      fmt::format("No row has left since batch {}, although the watermark moves. That is "
                  "so in complete mode, in a join without a bound on time, and while "
                  "no window has closed yet.",
                  oldest));
}

}  // namespace statekeep
