#include <fmt/format.h>

#include "checkpoint/paths.h"
#include "io/remote_view.h"
#include "query/query_files.h"
#include "statekeep/timeline.h"
#include "stats/given_time.h"

namespace statekeep {

BatchAtTime batch_at(const Checkpoint& checkpoint, const std::string& time, bool or_oldest) {
  const Moment moment = given_time(time);
  const Checkpoint view = viewed(checkpoint);
  const std::vector<BatchId> committed = committed_batches(view);
  std::vector<std::string> paths;
  paths.reserve(committed.size());
  for (const BatchId id : committed) paths.push_back(join_path(Paths(view).offsets(), id));
  prefetch(*view.file_system(), paths);
  // The empty batches of a rewind repeat an earlier batch's time.
  std::map<std::int64_t, BatchRange> by_time;
  for (const BatchId id : committed) {
    std::optional<OffsetEntry> entry;
    damage_in([&] { entry = read_offset_entry(view, id); });
    if (entry && entry->timestamp_ms > 0)
      by_time.try_emplace(*entry->timestamp_ms, BatchRange{id, id}).first->second.last = id;
  }
  if (by_time.empty()) {
    throw request_error(condition::batch_unavailable, "no committed batch has its time on record",
                        "give a batch id instead", Paths(view).offsets());
  }
  auto found = by_time.upper_bound(moment.millis);
  if (found == by_time.begin() && !or_oldest) {
    throw request_error(condition::batch_unavailable,
                        fmt::format("no retained batch is as old as {}", moment.reading),
                        fmt::format("the oldest is batch {}, which began at {}",
                                    found->second.first, instant_text(found->first)),
                        Paths(view).offsets());
  }
  if (found != by_time.begin()) --found;
  const auto& [began, batches] = *found;
  if (batches.last != batches.first) {
    const auto written =
        checkpoint.file_system()->modified_at(join_path(Paths(view).commits(), batches.last));
    if (written &&
        std::chrono::floor<std::chrono::milliseconds>(written->time_since_epoch()).count() <=
            moment.millis) {
      return {batches.last, fmt::format("{} means batch {}, which repeats batch {}", moment.reading,
                                        batches.last, batches.first)};
    }
  }
  return {batches.first, fmt::format("{} means batch {}, which began at {}", moment.reading,
                                     batches.first, instant_text(began))};
}

}  // namespace statekeep
