#include "stats/timeline.h"

#include <fmt/format.h>

#include <algorithm>
#include <limits>

#include "base/moments.h"
#include "base/text.h"
#include "base/wording.h"
#include "checkpoint/erasures.h"
#include "checkpoint/journal.h"
#include "query/progress.h"

namespace statekeep {
namespace {

using Times = std::map<BatchId, std::int64_t>;

Times commit_times(const Checkpoint& checkpoint) {
  FileSystem& file_system = *checkpoint.file_system();
  const std::string folder = Paths(checkpoint).commits();
  Times times;
  for (const FolderEntry& entry : file_system.list(folder)) {
    const auto id = parse_index(entry.name);
    const auto time =
        entry.modified || !id ? entry.modified : file_system.modified_at(join_path(folder, *id));
    if (id && time)
      times[*id] = std::chrono::floor<std::chrono::milliseconds>(time->time_since_epoch()).count();
  }
  return times;
}

// A copy gives its files new times, which shows in a commit that is newer than the next batch.
// Nothing follows the last batch, so it goes by the one before.
void add_durations(const Survey& survey, std::vector<TimelineEntry>& entries) {
  constexpr std::int64_t rounding_ms = 1000;
  const Times committed = commit_times(survey.checkpoint);
  bool is_plausible = false;
  for (std::size_t i = 0; i < entries.size(); ++i) {
    const auto end = committed.find(entries[i].batch_id);
    if (end == committed.end() || !entries[i].time_ms) continue;
    // An empty batch has the time of the one that it repeats.
    const auto before = survey.forecast.offsets.find(entries[i].batch_id - 1);
    if (before != survey.forecast.offsets.end() &&
        before->second.timestamp_ms == entries[i].time_ms)
      continue;
    if (i + 1 < entries.size()) is_plausible = end->second - rounding_ms <= entries[i + 1].time_ms;
    if (is_plausible && end->second >= *entries[i].time_ms)
      entries[i].duration_ms = end->second - *entries[i].time_ms;
  }
}

std::vector<std::string> changes_between(BatchId id, const OffsetEntry& before,
                                         const OffsetEntry& after) {
  if (after.timestamp_ms > 0 && format_offset_entry(before) == format_offset_entry(after))
    return {fmt::format("an empty batch that repeats batch {}", id - 1)};
  std::vector<std::string> changes;
  for (const auto& [name, value] : after.confs) {
    const auto old = before.confs.find(name);
    if (old == before.confs.end()) {
      changes.push_back(fmt::format("{} is set to {}", name, value));
    } else if (old->second != value) {
      changes.push_back(fmt::format("{} goes from {} to {}", name, old->second, value));
    }
  }
  for (const auto& [name, value] : before.confs) {
    if (!after.confs.contains(name)) changes.push_back(name + " is no longer recorded");
  }
  if (before.sources.size() != after.sources.size()) {
    changes.push_back(
        fmt::format("the sources go from {} to {}", before.sources.size(), after.sources.size()));
  }
  return changes;
}

// The last batch that was committed when a change had been made.
BatchId batch_left_by(const Journal& journal) {
  std::set<BatchId> committed;
  const auto note = [&](const std::string& path, bool is_there) {
    const BatchId id = parse_index(last_name(path)).value_or(-1);
    if (parent_path(path) != "commits" || id < 0) return;
    if (is_there) committed.insert(id);
    if (!is_there) committed.erase(id);
  };
  for (const auto& [path, sum] : journal.logs_before) note(path, true);
  for (const Journal::Step& step : journal.steps) note(step.path, step.written.has_value());
  return committed.empty() ? -1 : *committed.rbegin();
}

void add_own_changes(const Checkpoint& checkpoint, std::vector<TimelineEntry>& entries) {
  const auto add = [&](BatchId id, const std::string& command) {
    const auto entry = std::ranges::find(entries, id, &TimelineEntry::batch_id);
    if (entry != entries.end()) entry->changes.push_back("followed by statekeep " + command);
  };
  damage_in([&] {
    for (const ErasureRecord& erasure : read_erasures(checkpoint))
      add(erasure.batch_id, "erase at " + instant_text(erasure.time_ms));
  });
  std::set<std::int64_t> numbers;
  for (const FolderEntry& entry : checkpoint.file_system()->list(Paths(checkpoint).kept())) {
    if (!entry.name.ends_with(".journal")) continue;
    numbers.insert(parse_index(entry.name.substr(0, entry.name.find('.'))).value_or(0));
  }
  for (const std::int64_t number : numbers) {
    damage_in([&] {
      const auto journal = read_journal(checkpoint, number);
      if (!journal) return;
      add(batch_left_by(*journal),
          journal->command + (journal->is_finished() ? "" : ", which has not finished"));
    });
  }
}

TimelineEntry entry_of(const Forecast& forecast, const Batch& batch) {
  const OffsetEntry& own = batch.offsets;
  TimelineEntry entry{.batch_id = batch.id, .offsets = own.sources};
  if (own.timestamp_ms > 0) entry.time_ms = own.timestamp_ms;
  if (own.watermark_ms > 0) entry.watermark_ms = own.watermark_ms;
  const auto before = forecast.offsets.find(batch.id - 1);
  const bool has_before = before != forecast.offsets.end();
  if (has_before) entry.changes = changes_between(batch.id, before->second, own);
  for (const SourceOffset& source : own.sources) {
    const SourceOffset* start = has_before ? line_of(before->second, source.source) : nullptr;
    std::optional<std::int64_t>& moved = entry.moved.emplace_back();
    if (!source.offset) {
      moved = 0;
    } else if (start != nullptr || batch.id == 0) {
      moved = distance(start == nullptr ? std::nullopt : start->offset, *source.offset);
    }
  }
  return entry;
}

void add_state(const Survey& survey, const std::vector<StoreHistory>& stores,
               TimelineEntry& entry) {
  RowCounts sum = RowCounts::zero();
  for (const StoreHistory& store : stores) {
    const auto counts = store.counts.find(entry.batch_id);
    sum.add(counts == store.counts.end() ? RowCounts() : counts->second);
    if (const auto files = store.files.find(entry.batch_id); files != store.files.end())
      entry.bytes_written += files->second.bytes_written;
  }
  // The partitions that were counted are then not all that the batch wrote.
  for (const Diagnosis& found : survey.forecast.diagnoses) {
    if (found.covers(entry.batch_id) && (found.kind == FindingKind::unaccounted_state ||
                                         found.kind == FindingKind::absent_partition))
      return;
  }
  entry.rows = sum.rows;
  entry.rows_added = sum.added;
  entry.rows_removed = sum.removed;
}

}  // namespace

std::vector<TimelineEntry> timeline_of(const Survey& survey,
                                       const std::vector<StoreHistory>& stores,
                                       BatchRange batches) {
  std::vector<TimelineEntry> entries;
  for (const auto& [id, batch] : survey.forecast.batches)
    add_state(survey, stores, entries.emplace_back(entry_of(survey.forecast, batch)));
  add_durations(survey, entries);
  add_own_changes(survey.checkpoint, entries);
  std::erase_if(entries, [&](const TimelineEntry& entry) {
    return entry.batch_id < batches.first || entry.batch_id > batches.last;
  });
  return entries;
}

std::vector<TimelineEntry> timeline(const Checkpoint& checkpoint, const TimelineOptions& options) {
  const BatchRange batches{options.from.value_or(0),
                           options.to.value_or(std::numeric_limits<BatchId>::max())};
  if (batches.first < 0 || batches.last < batches.first) {
    throw request_error(condition::option_invalid, "those batches make no range",
                        worded("give <from> from 0 up, and no lower <to>"));
  }
  const Survey found = survey(checkpoint, options.verify);
  if (found.forecast.logs_are_lost) throw lost_logs_error(checkpoint);
  std::vector<StoreHistory> stores(found.stores.size());
  TaskGroup tasks(Pool::cpu, thread_count(options.verify.threads));
  tasks.for_each_index(stores.size(), [&](std::size_t i) {
    throw_if_stopped(options.verify.stop);
    PartitionStats unused;
    measure_files(found.stores[i], unused, stores[i].files);
    if (options.verify.depth != Depth::quick)
      stores[i].counts = count_rows(found, found.stores[i], {batches, true});
  });
  if (options.on_warning && found.report().has_damage())
    options.on_warning(worded("the checkpoint is damaged; <verify()> says where, and what to do"));
  return timeline_of(found, stores, batches);
}

}  // namespace statekeep
