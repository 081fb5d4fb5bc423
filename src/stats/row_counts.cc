#include "stats/row_counts.h"

#include <set>

#include "checkpoint/inference.h"
#include "verify/routes.h"
#include "verify/rows.h"
#include "versions/row_table.h"

namespace statekeep {
namespace {

// Follows a store's keys from batch to batch, so that each costs only its change file.
class RowCounter {
 public:
  RowCounter(const OperatorSurvey& op, const StoreSurvey& store, Slice slice,
             bool compares_snapshots)
      : op_(op),
        store_(store),
        slice_(slice),
        compares_snapshots_(compares_snapshots),
        usable_(store.usable_files()) {}

  RowCounts at(const VersionId& version) {
    const LoadPlan route = routes_.to(version);
    if (route.missing) return {};
    const StateFile change{version.version, change_kind(store_.folder.provider), version.id};
    const bool has_change = usable_.contains(change);
    if (!has_change && !compares_snapshots_) {
      if (const auto counted = counted_by_zip(route)) return *counted;
    }
    learn_internal_families(version.version);
    const bool is_repartition = store_.folder.is_repartition(version.version);
    if (at_ != version.version - 1 && !is_repartition) start_before(version);
    const bool follows = at_ == version.version - 1 && !is_repartition;
    const std::int64_t before = rows_;
    added_ = 0;
    if (follows && has_change && !store_.files.at(change).removes_ranges) {
      apply(*store_.open(change).records());
    } else {
      load(route);
    }
    at_ = version.version;
    const auto stored = static_cast<std::int64_t>(keys_->size());
    return follows ? RowCounts{stored, rows_, added_, before + added_ - rows_}
                   : RowCounts{stored, rows_};
  }

 private:
  std::optional<RowCounts> counted_by_zip(const LoadPlan& route) const {
    if (!route.changes.empty()) return std::nullopt;
    const auto& zip = store_.files.at(*route.snapshot).zip;
    if (!zip || zip->key_count < 0 || zip->internal_key_count < 0) return std::nullopt;
    if (slice_.index > 0) return RowCounts{0, 0};
    RowCounts counts{zip->key_count + zip->internal_key_count,
                     is_internal(op_, store_.name) ? 0 : zip->key_count};
    for (const auto& [name, family] : zip->families.by_name) {
      if (family.internal != is_internal(op_, name)) counts.rows.reset();
    }
    return counts;
  }

  void learn_internal_families(Version version) {
    internal_.clear();
    if (!store_.has_families) {
      if (is_internal(op_, store_.name)) internal_.insert(0);
      return;
    }
    for (const auto& [id, layout] : layouts_in(op_, store_, version)) {
      if (is_internal(op_, layout->family.value_or(""))) internal_.insert(id);
    }
  }

  void start_before(const VersionId& version) {
    const auto target = store_.targets.find(version.version - 2);
    if (target == store_.targets.end() && !version.id.empty()) return;
    const LoadPlan route = store_.route(
        target == store_.targets.end() ? VersionId{version.version - 1} : target->second, usable_);
    if (route.missing) return;
    load(route);
    at_ = version.version - 1;
  }

  void load(const LoadPlan& route) {
    const auto old = std::exchange(keys_, std::make_unique<RowTable>());
    const std::int64_t added = std::exchange(added_, 0);
    rows_ = 0;
    apply(*store_.scan(route), old.get());
    added_ += added;
  }

  // A key that `old` has does not count as added.
  void apply(RecordCursor& records, RowTable* old = nullptr) {
    for (RecordBlock block; records.next(block);) {
      keys_->visit_prefetched(block, [&](const Record& record, RowTable::Hash hash) {
        if (!slice_.has(record.key)) return;
        Row* row = keys_->find(record.key, hash);
        const int counts =
            internal_.contains(store_.has_families ? family_of(record.key) : 0) ? 0 : 1;
        if (record.type == RecordType::remove && row != nullptr) {
          keys_->erase(row, hash);
          rows_ -= counts;
        } else if (record.type != RecordType::remove && row == nullptr) {
          keys_->insert(record.key, hash, 0);
          rows_ += counts;
          if (old == nullptr || old->find(record.key, hash) == nullptr) added_ += counts;
        }
      });
    }
  }

  const OperatorSurvey& op_;
  const StoreSurvey& store_;
  Slice slice_;
  bool compares_snapshots_;
  Listing usable_;
  Routes routes_{store_, usable_};
  std::set<std::uint16_t> internal_;
  std::unique_ptr<RowTable> keys_ = std::make_unique<RowTable>();
  Version at_ = 0;
  std::int64_t rows_ = 0;
  std::int64_t added_ = 0;
};

}  // namespace

void RowCounts::add(const RowCounts& other) {
  add_known(stored, other.stored);
  add_known(rows, other.rows);
  add_known(added, other.added);
  add_known(removed, other.removed);
}

bool is_internal(const OperatorSurvey& op, std::string_view table) {
  const OperatorKind& kind = kind_of(op.op, op.schema);
  return table.starts_with('$') || (kind.is_internal != nullptr && kind.is_internal(table));
}

std::map<BatchId, RowCounts> count_rows(const Survey& survey, const StoreSurvey& store,
                                        const CountOptions& options) {
  const OperatorSurvey& op = survey.operators[store.operator_index];
  std::map<BatchId, RowCounts> all;
  for (const Slice slice : options.slices) {
    RowCounter counter(op, store, slice, options.compares_snapshots);
    bool has_failed = false;
    for (const auto& [id, batch] : survey.forecast.batches) {
      if (id < options.batches.first || id > options.batches.last) continue;
      RowCounts counts;
      const auto target = store.targets.find(id);
      if (target != store.targets.end() && !has_failed) {
        // A running query may remove what the survey saw, which leaves the rest unknown.
        has_failed = damage_in([&] { counts = counter.at(target->second); }).has_value();
      } else if (!store.health.contains(id) && store.partition >= op.partitions(batch)) {
        counts = RowCounts::zero();
      }
      all.try_emplace(id, RowCounts::zero()).first->second.add(counts);
    }
  }
  return all;
}

void measure_files(const StoreSurvey& store, PartitionStats& partition,
                   std::map<BatchId, BatchStats>& growth) {
  std::set<std::string> seen_ssts;
  for (const auto& [file, report] : store.files) {
    if (report.health == Health::missing) continue;
    std::uint64_t bytes = report.size;
    for (const SstFile& sst : report.zip ? report.zip->ssts : std::vector<SstFile>()) {
      if (seen_ssts.insert(sst.stored_name).second) bytes += store.ssts.at(sst.stored_name).size;
    }
    const bool is_change = !is_snapshot(file.kind) && report.is_usable();
    ++partition.files;
    partition.disk_bytes += bytes;
    partition.empty_files += is_change && report.puts + report.removes == 0 ? 1 : 0;
    const auto target = store.targets.find(file.version - 1);
    if (target == store.targets.end() || target->second.id != file.id) continue;
    BatchStats& batch = growth[target->first];
    batch.bytes_written += bytes;
    batch.updates += is_change ? report.puts : 0;
    batch.removals += is_change ? report.removes : 0;
  }
  partition.files += std::ssize(seen_ssts);
}

}  // namespace statekeep
