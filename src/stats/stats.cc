#include "statekeep/stats.h"

#include <algorithm>
#include <limits>

#include "base/budget.h"
#include "base/wording.h"
#include "checkpoint/inference.h"
#include "stats/eviction.h"
#include "stats/hot_keys.h"
#include "stats/timeline.h"

namespace statekeep {
namespace {

constexpr BatchRange all_batches{0, std::numeric_limits<BatchId>::max()};

struct Measured {
  PartitionStats partition;
  std::optional<KeyedPartition> keyed;  ///< If the last batch loads.
};

void measure_state(const StoreSurvey& store, const VersionId& last, Measured& out) {
  const LoadPlan route = store.route(last, store.usable_files());
  if (route.missing) return;
  out.partition.replay_depth = std::ssize(route.changes);
  KeyedPartition keyed{&store};
  std::uint64_t value_bytes = 0;
  const auto records = store.scan(route);
  for (RecordBlock block; records->next(block); keyed.rows += std::ssize(block)) {
    for (const Record& record : block) {
      keyed.key_bytes += record.key.size();
      value_bytes += record.value.size();
    }
  }
  out.partition.rows = keyed.rows;
  out.partition.bytes = keyed.key_bytes + value_bytes;
  out.keyed = keyed;
}

Measured measure(const Survey& survey, const StoreSurvey& store, std::uint64_t memory_bytes,
                 StoreHistory& history) {
  Measured out{{.partition = store.partition}};
  measure_files(store, out.partition, history.files);
  if (survey.committed && store.targets.contains(survey.committed->last)) {
    damage_in([&] { measure_state(store, store.targets.rbegin()->second, out); });
  } else if (!survey.committed || (survey.forecast.batches.contains(survey.committed->last) &&
                                   !store.health.contains(survey.committed->last))) {
    out.partition.rows = out.partition.bytes = 0;
  }
  constexpr std::uint64_t bytes_per_row = 48;
  const KeyedPartition keyed = out.keyed.value_or(KeyedPartition());
  const std::uint64_t bytes =
      keyed.key_bytes + static_cast<std::uint64_t>(keyed.rows) * bytes_per_row;
  history.counts = count_rows(survey, store, {all_batches, false, slices_for(bytes, memory_bytes)});
  for (const auto& [batch, entry] : survey.forecast.batches) {
    const auto health = store.health.find(batch);
    out.partition.health +=
        health == store.health.end()
            ? '-'
            : std::string_view("sfrx").at(static_cast<std::size_t>(health->second));
  }
  return out;
}

void add_partition(StoreStats& store, const PartitionStats& part, StoreHistory& history) {
  PartitionStats& total = store.total;
  store.partitions.push_back(part);
  add_known(total.rows, part.rows);
  add_known(total.bytes, part.bytes);
  total.replay_depth = std::max(total.replay_depth, part.replay_depth);
  total.files += part.files;
  total.empty_files += part.empty_files;
  total.disk_bytes += part.disk_bytes;
  for (BatchStats& batch : store.growth) {
    const BatchStats& own = history.files[batch.batch_id];
    add_known(batch.rows, history.counts.at(batch.batch_id).stored);
    batch.updates += own.updates;
    batch.removals += own.removals;
    batch.bytes_written += own.bytes_written;
  }
}

double skew_of(const StoreStats& store) {
  std::int64_t fullest = 0;
  std::int64_t sum = 0;
  std::int64_t count = 0;
  for (const PartitionStats& part : store.partitions) {
    if (!part.rows || part.health.ends_with('-')) continue;
    fullest = std::max(fullest, *part.rows);
    sum += *part.rows;
    ++count;
  }
  return sum == 0
             ? 1
             : static_cast<double>(fullest) * static_cast<double>(count) / static_cast<double>(sum);
}

// The partitions that were counted are not all that such a batch wrote.
void forget_unaccounted(const Survey& survey, StoreStats& store) {
  for (const Diagnosis& found : survey.forecast.diagnoses) {
    if (found.kind != FindingKind::unaccounted_state) continue;
    for (BatchStats& batch : store.growth) {
      if (found.covers(batch.batch_id)) batch.rows.reset();
    }
    if (!found.covers(survey.committed.value().last)) continue;
    store.total.rows.reset();
    store.total.bytes.reset();
  }
}

bool lacks_some_state(const Survey& survey) {
  return std::ranges::any_of(survey.forecast.diagnoses, [&](const Diagnosis& found) {
    return (found.kind == FindingKind::absent_partition ||
            found.kind == FindingKind::unaccounted_state) &&
           found.covers(survey.committed.value().last);
  });
}

}  // namespace

Stats stats(const Checkpoint& checkpoint, const VerifyOptions& options,
            std::optional<std::uint64_t> memory_bytes) {
  if (options.depth == Depth::quick) throw misuse_error("statistics need more than a quick check");
  const std::uint64_t budget = memory_bytes.value_or(MemoryBudget::of_process().limit());
  if (budget < mib) {
    throw request_error(condition::option_invalid, worded("<memory> is too small"),
                        "give it 1m or more");
  }
  const Survey found = survey(checkpoint, options);
  std::vector<Measured> measured(found.stores.size());
  std::vector<StoreHistory> histories(found.stores.size());
  TaskGroup tasks(Pool::cpu, thread_count(options.threads));
  tasks.for_each_index(measured.size(), [&](std::size_t i) {
    throw_if_stopped(options.stop);
    measured[i] = measure(found, found.stores[i],
                          budget / static_cast<std::uint64_t>(tasks.limit()), histories[i]);
  });

  Stats result{.checkpoint = checkpoint.path(),
               .health = found.report(),
               .is_complete = !lacks_some_state(found),
               .timeline = timeline_of(found, histories, all_batches)};
  for (const auto& [id, batch] : found.forecast.batches) result.batches.push_back(id);
  for (const OperatorSurvey& op : found.operators) {
    std::map<BatchId, RowCounts> counts;
    for (const std::string& name : op.op.store_names()) {
      StoreStats store{op.op.id(), name_of(op.op, op.schema), name, {.rows = 0, .bytes = 0}};
      for (const BatchId id : result.batches) store.growth.push_back({.batch_id = id, .rows = 0});
      std::vector<KeyedPartition> keyed;
      for (std::size_t i = 0; i < measured.size(); ++i) {
        if (&found.operators[found.stores[i].operator_index] != &op || found.stores[i].name != name)
          continue;
        add_partition(store, measured[i].partition, histories[i]);
        if (measured[i].keyed) keyed.push_back(*measured[i].keyed);
        for (const auto& [id, own] : histories[i].counts)
          counts.try_emplace(id, RowCounts::zero()).first->second.add(own);
      }
      rank_keys(found, keyed, budget, options, store);
      store.skew = skew_of(store);
      forget_unaccounted(found, store);
      result.is_complete &= store.total.rows.has_value();
      result.stores.push_back(std::move(store));
    }
    if (auto why = why_not_evicted(found, op, counts))
      result.not_evicted.push_back(*std::move(why));
  }
  return result;
}

}  // namespace statekeep
