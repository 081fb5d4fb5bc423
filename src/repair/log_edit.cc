#include "repair/log_edit.h"

#include <fmt/format.h>

#include <algorithm>
#include <ranges>

#include "base/wording.h"
#include "verify/foreign_files.h"
#include "versions/rocksdb/snapshot_files.h"

namespace statekeep {
namespace {

// A second run of the batch replaces its change file and leaves its snapshot, which later loads
// would prefer. A zip that alone names a new column family stays, since Spark writes that again.
bool would_go_stale(const StoreSurvey& store, const Listing& files, const StateFile& snapshot) {
  const StateFile changes{snapshot.version, change_kind(store.folder.provider)};
  if (!is_snapshot(snapshot.kind) || !snapshot.id.empty() || !files.contains(changes)) return false;
  if (!store.has_families) return true;
  const LoadPlan before = store.route({snapshot.version - 1}, store.usable_files());
  return store.families_after(before) == read_zip_metadata(store.folder.open(snapshot)).families;
}

}  // namespace

Pending fate_of_pending(const Survey& survey) {
  const Forecast& forecast = survey.forecast;
  if (!forecast.pending) return Pending::none;
  const auto in_sink = forecast.sink ? forecast.sink->last_batch() : std::nullopt;
  if (in_sink >= forecast.pending) return Pending::skipped;
  // A task hands its last row to the sink after it has committed its state.
  const bool never_ran =
      !survey.stores.empty() && std::ranges::all_of(survey.stores, [&](const StoreSurvey& store) {
        return uncommitted_files(forecast, store).empty();
      });
  const BatchId last = forecast.committed->last;
  const bool can_start_without = last == 0 || forecast.offsets.contains(last - 1);
  return (in_sink || never_ran) && can_start_without ? Pending::dropped : Pending::kept;
}

void add_pending_steps(PlanBuilder& plan, const Survey& survey, Pending fate) {
  if (fate == Pending::none || fate == Pending::skipped) return;
  const BatchId id = *survey.forecast.pending;
  std::vector<std::string> paths;
  for (const StoreSurvey& store : survey.stores) {
    const Listing files = uncommitted_files(survey.forecast, store);
    for (const StateFile& file : files) {
      if (fate == Pending::dropped || would_go_stale(store, files, file))
        paths.push_back(store.folder.path_of(file));
    }
  }
  if (fate == Pending::kept) {
    plan.set_aside(std::move(paths), Phase::snapshots,
                   fmt::format("a snapshot of batch {}, which may run again", id));
    return;
  }
  plan.set_aside(std::move(paths), Phase::other_files, fmt::format("the state of batch {}", id));
  plan.set_aside({join_path(Paths(survey.checkpoint).offsets(), id)}, Phase::later_offsets,
                 "no sink has this batch");
  plan.losses.push_back(
      fmt::format("Batch {} was begun and has not reached the sink, so Spark plans it anew.", id));
}

std::string read_entry(const Checkpoint& checkpoint, BatchId id, LogKind kind) {
  const Paths paths(checkpoint);
  return read_checked(*checkpoint.file_system(),
                      join_path(kind == LogKind::offsets ? paths.offsets() : paths.commits(), id),
                      "first " + wording().call("repair", checkpoint.path(), {}), kind);
}

void add_offset_entries(PlanBuilder& plan, const Checkpoint& checkpoint,
                        std::map<BatchId, std::string> entries, const std::string& detail) {
  if (entries.empty()) return;
  const auto ids = std::views::keys(entries);
  const std::string folder = Paths(checkpoint).offsets();
  const PlannedStep step{
      "rewrite", folder,
      fmt::format("{}, {}", describe_batches(as_ranges({ids.begin(), ids.end()})), detail)};
  plan.add(step, [folder, entries = std::move(entries)](Staging& staging) {
    for (const auto& [id, text] : entries) {
      staging.put(join_path(folder, id), text);
      staging.defer(join_path(folder, id),
                    id == entries.rbegin()->first ? Phase::newest_offsets : Phase::older_offsets);
    }
  });
}

}  // namespace statekeep
