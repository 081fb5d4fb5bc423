#include "stats/hot_keys.h"

#include <arrow/array/array_base.h>
#include <arrow/array/util.h>
#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>
#include <mutex>
#include <unordered_map>

#include "export/value_text.h"
#include "read/columns.h"
#include "stats/row_counts.h"
#include "verify/rows.h"

namespace statekeep {
namespace {

constexpr std::size_t keys_max = 10;

bool is_time(const Field& field) {
  const std::vector<Field>& parts = field.type.children;
  return field.is_event_time || field.is_session_window ||
         (field.type.kind == TypeKind::structure && parts.size() == 2 && parts[0].name == "start" &&
          parts[1].name == "end" && parts[0].type.name.starts_with("timestamp"));
}

// The fields of one table's keys that users group or join by.
struct Grouping {
  Grouping(const OperatorSurvey& op, const Layout& table)
      : layout(table),
        placement(placement_of(op.op, table)),
        is_of_rows(!is_internal(op, table.family.value_or(""))) {
    const DataType& whole = placement.grouping_type(table.encoding.key);
    for (std::size_t i = 0; i < placement.columns; ++i) fields.push_back(i);
    const auto is_dropped = [&](std::size_t i) { return is_time(whole.children[i]); };
    if (!op.op.is_join() && !std::ranges::all_of(fields, is_dropped))
      spans_partitions = std::erase_if(fields, is_dropped) > 0;
    for (const std::size_t i : fields) type.children.push_back(whole.children[i]);
  }

  // Throws Malformed.
  void copy_group(ByteView key, std::string& group) const {
    const DataType& whole = placement.grouping_type(layout.encoding.key);
    const RowView row(placement.grouping_key(layout.encoding.key, key), whole.children.size());
    RowWriter writer(group, fields.size());
    for (const std::size_t i : fields) writer.add_copy(whole.children[i].type, row[i]);
  }

  const Layout& layout;
  Placement placement;
  bool is_of_rows;
  bool spans_partitions = false;  ///< The window helps to choose the partition.
  std::vector<std::size_t> fields;
  DataType type;
};

struct Sum {
  const Grouping* grouping = nullptr;  ///< Null if the key is only known as bytes.
  std::int64_t bytes = 0;
  std::int64_t bytes_before = 0;
  std::int64_t rows = 0;
  int partition = 0;
  bool has_several_families = false;
};

using Sums = std::unordered_map<std::string, Sum>;
using Groupings = std::map<const Layout*, Grouping>;

std::string key_text(const std::string& group, const Grouping* grouping) {
  if (grouping != nullptr) {
    try {
      RowColumnBuilder column(grouping->type);
      const ByteView row = group;
      column.append({&row, 1});
      std::string text;
      append_json(text, *arrow::MakeArray(column.finish()), 0);
      return text;
    } catch (const Malformed&) {  // NOLINT(bugprone-empty-catch): its bytes are shown instead.
    }
  }
  constexpr std::size_t shown_max = 256;
  const std::span bytes(reinterpret_cast<const unsigned char*>(group.data()),
                        std::min(group.size(), shown_max));
  return fmt::format("\"{:02x}\"", fmt::join(bytes, ""));
}

// Sums up the records of one version of one partition.
class Summer {
 public:
  Summer(const OperatorSurvey& op, const StoreSurvey& store, const VersionId& version,
         const Groupings& groupings)
      : store_(store), version_(version) {
    for (const auto& [id, layout] : layouts_in(op, store, version.version))
      tables_.try_emplace(id, &groupings.at(layout), layout->encoding);
  }

  // The earlier version only adds to keys that the last one has.
  void add_to(Sums& sums, Slice slice, bool is_earlier) {
    const auto records = store_.scan(store_.route(version_, store_.usable_files()));
    for (RecordBlock block; records->next(block);) {
      for (const Record& record : block) {
        const auto [grouping, rows] = take(record);
        if (!slice.has(group_)) continue;
        const auto size = static_cast<std::int64_t>(record.key.size() + record.value.size());
        if (is_earlier) {
          if (const auto sum = sums.find(group_); sum != sums.end())
            sum->second.bytes_before += size;
          continue;
        }
        Sum& sum = sums[group_];
        if (sum.bytes == 0) sum.partition = store_.partition;
        if (sum.rows == 0) sum.grouping = grouping;
        sum.has_several_families |= rows > 0 && sum.grouping != grouping;
        sum.bytes += size;
        sum.rows += rows;
      }
    }
  }

 private:
  struct Table {
    Table(const Grouping* own, const RowEncoding& encoding) : grouping(own), decoder(encoding) {}
    const Grouping* grouping;
    RowDecoder decoder;
  };

  // Sets `group_`, and returns the number of rows or items too.
  std::pair<const Grouping*, std::int64_t> take(const Record& record) {
    group_.clear();
    const auto found = tables_.find(store_.has_families ? family_of(record.key) : 0);
    if (found != tables_.end()) {
      auto& [grouping, decoder] = found->second;
      try {
        decoder.release();
        grouping->copy_group(
            decoder.key(record.key.substr(store_.has_families ? family_prefix_size : 0)), group_);
        if (!grouping->layout.encoding.is_list) return {grouping, grouping->is_of_rows ? 1 : 0};
        std::int64_t items = 0;
        for (ByteView rest = store_.folder.row_checksums.plain(record.value, buffer_);
             !rest.empty(); ++items)
          decoder.next_item(rest);
        return {grouping, grouping->is_of_rows ? items : 0};
      } catch (const Malformed&) {  // NOLINT(bugprone-empty-catch): it counts by its bytes.
      }
    }
    group_ = record.key;
    return {nullptr, 1};
  }

  const StoreSurvey& store_;
  VersionId version_;
  std::map<std::uint16_t, Table> tables_;
  std::string group_;
  std::string buffer_;
};

std::int64_t size_of(const LargeKey& key) { return static_cast<std::int64_t>(key.bytes); }
std::int64_t growth_of(const LargeKey& key) { return key.growth_bytes.value_or(0); }

// Ties go by the keys, which are in `groups`, so that the result does not depend on threads or
// slices.
void offer(std::vector<LargeKey>& top, std::int64_t (*measure)(const LargeKey&), LargeKey key,
           const std::string& group, const Sum& sum, std::vector<std::string>& groups) {
  const std::int64_t own = measure(key);
  std::size_t place = top.size();
  while (place > 0 && std::pair(-own, std::string_view(group)) <
                          std::pair(-measure(top[place - 1]), std::string_view(groups[place - 1])))
    --place;
  if (own <= 0 || place == keys_max) return;
  key.key = key_text(group, sum.grouping);
  if (sum.grouping != nullptr && !sum.has_several_families)
    key.family = sum.grouping->layout.family.value_or("");
  top.insert(top.begin() + static_cast<std::ptrdiff_t>(place), std::move(key));
  groups.insert(groups.begin() + static_cast<std::ptrdiff_t>(place), group);
  top.resize(std::min(top.size(), keys_max));
  groups.resize(top.size());
}

// Before a repartition, the keys were in other partitions.
std::optional<BatchId> oldest_comparable(const Survey& survey,
                                         const std::vector<KeyedPartition>& partitions) {
  const BatchId last = survey.committed.value().last;
  for (const BatchId id : survey.loadable) {
    if (id < last && std::ranges::all_of(
                         partitions,
                         [&](const KeyedPartition& each) {
                           return each.store->targets.contains(id) &&
                                  each.store->have_same_family_ids(id + 1, last + 1);
                         }))
      return id;
  }
  return std::nullopt;
}

}  // namespace

void rank_keys(const Survey& survey, const std::vector<KeyedPartition>& partitions,
               std::uint64_t memory_bytes, const VerifyOptions& options, StoreStats& stats) {
  if (partitions.empty()) return;
  const OperatorSurvey& op = survey.operators[partitions.front().store->operator_index];
  Groupings groupings;
  bool spans_partitions = false;
  for (const Layout& layout : op.layouts)
    spans_partitions |= groupings.try_emplace(&layout, op, layout).first->second.spans_partitions;
  const std::optional<BatchId> since = stats.growth_since = oldest_comparable(survey, partitions);
  const int threads = spans_partitions ? 1 : thread_count(options.threads);

  std::mutex mutex;
  std::vector<std::string> largest;
  std::vector<std::string> growing;
  const auto rank = [&](std::span<const KeyedPartition> together) {
    constexpr std::uint64_t bytes_per_sum = 160;
    std::uint64_t bytes = 0;
    for (const KeyedPartition& each : together)
      bytes += each.key_bytes + static_cast<std::uint64_t>(each.rows) * bytes_per_sum;
    for (const Slice slice :
         slices_for(bytes, memory_bytes / static_cast<std::uint64_t>(threads))) {
      Sums sums;
      const auto add = [&](BatchId batch, bool is_earlier) {
        for (const KeyedPartition& each : together) {
          throw_if_stopped(options.stop);
          Summer(op, *each.store, each.store->targets.at(batch), groupings)
              .add_to(sums, slice, is_earlier);
        }
      };
      // A running query may remove what the survey saw.
      if (damage_in([&] { add(survey.committed->last, false); })) return;
      const bool has_growth = since && !damage_in([&] { add(*since, true); });
      const std::scoped_lock lock(mutex);
      for (const auto& [group, sum] : sums) {
        LargeKey key{.partition = sum.partition,
                     .bytes = static_cast<std::uint64_t>(sum.bytes),
                     .rows = sum.rows};
        if (has_growth) key.growth_bytes = sum.bytes - sum.bytes_before;
        offer(stats.largest_keys, size_of, key, group, sum, largest);
        offer(stats.growing_keys, growth_of, key, group, sum, growing);
      }
    }
  };
  if (spans_partitions) {
    rank(partitions);
    return;
  }
  TaskGroup(Pool::cpu, threads).for_each_index(partitions.size(), [&](std::size_t i) {
    rank({&partitions[i], 1});
  });
}

}  // namespace statekeep
