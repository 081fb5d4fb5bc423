#include <fmt/format.h>

#include <algorithm>
#include <deque>

#include "base/wording.h"
#include "io/checked_file.h"
#include "io/companions.h"
#include "query/diagnosis.h"
#include "rewrite/spreading.h"
#include "rewrite/table_writer.h"
#include "rewrite/uncommitted.h"
#include "rows/row_encoder.h"
#include "versions/families.h"
#include "versions/row_table.h"
#include "versions/scans.h"

namespace statekeep::rewriting {
namespace {

// The target's fresh checksums must not vouch for a file that Hadoop's checksum disputes.
void require_undisputed(const StoreFolder& folder, const StateFile& name) {
  FileSystem& file_system = folder.file_system();
  const std::string path = folder.path_of(name);
  if (!file_system.exists(hadoop_checksum_path(path)) || file_system.exists(sidecar_path(path)))
    return;
  const std::shared_ptr file = file_system.open(path);
  if (!file) return;
  const ChecksumResult hadoop = CheckedFile(file_system, path, file, false).check().hadoop;
  if (hadoop.fails()) throw damage_error(condition::cannot_load, path, hadoop.failure, "");
}

bool has_table(Rows rows, const Table& table) {
  return table.is_kept == (rows == Rows::target || rows == Rows::kept_uncommitted);
}

// One store of one partition.
class StoreSpreader {
 public:
  StoreSpreader(const Spreader& spreader, std::size_t store, int partition, Rows rows)
      : spreader_(spreader),
        rows_(rows),
        plan_(spreader.plan),
        store_(store),
        partition_(partition),
        folder_(plan_.op.folder(plan_.op.store_names()[store], partition)),
        checksums_(target_checksums(plan_)),
        converts_(plan_.provider != folder_.provider),
        unreported_(spreader.outcome.keys_found) {}

  void run(std::uint64_t index_bytes, bool may_guess = false) {
    if (std::ranges::none_of(plan_.tables, [&](const Table& table) {
          return table.store == store_ && has_table(rows_, table);
        }))
      return;
    const VersionId version =
        rows_ == Rows::target || rows_ == Rows::replaced
            ? plan_.op.committed_version(plan_.op.store_names()[store_], partition_)
            : uncommitted_version(folder_, plan_.op.batch(), may_guess);
    OpenVersion opened = open_version(folder_, version);
    if (opened.snapshot_name) require_undisputed(folder_, *opened.snapshot_name);
    constexpr std::uint64_t bytes_for_each_compressed = 6;
    std::uint64_t change_bytes = 0;
    for (const OpenFile& file : opened.changes) {
      require_undisputed(folder_, file.name);
      change_bytes += file.content()->size();
    }
    const std::uint64_t passes = 1 + bytes_for_each_compressed * change_bytes / index_bytes;
    find_tables(opened);
    spread(std::move(opened), 0, passes);
    for (std::uint64_t pass = 1; pass < passes; ++pass)
      spread(open_version(folder_, version), pass, passes);
  }

 private:
  struct Route {
    const Table& table;
    std::string tag;

    RowDecoder decoder;
    RowEncoder encoder;
    std::optional<TableWriter> migrated;
  };

  void find_tables(const OpenVersion& opened) {
    for (std::size_t i = 0; i < plan_.tables.size(); ++i) {
      const Table& table = plan_.tables[i];
      if (table.store != store_) continue;
      const auto prefix =
          table.prefix.empty() ? "" : FamilyFilter(folder_, table.name, opened).prefix();
      if (!prefix) continue;
      Route route{table, {}, RowDecoder(table.from.encoding), RowEncoder(table.to.encoding)};
      append_be(route.tag, static_cast<std::uint16_t>(i));
      if (table.new_key) {
        route.migrated.emplace(
            plan_, table, [this, tag = route.tag](const Table&, const Record& row) {
              spreader_.sorter.add(bucket_, key_.assign(tag).append(row.key), row.value);
            });
      }
      routes_.emplace(family_of(*prefix), std::move(route));
    }
  }

  void spread(OpenVersion opened, std::uint64_t pass, std::uint64_t passes) {
    ScanFilter filter;
    if (passes > 1) {
      filter.keep = [=](RecordBlock& block) {
        std::erase_if(block, [&](const Record& record) {
          return record.type != RecordType::remove_range &&
                 RowTable::hash(record.key) % passes != pass;
        });
      };
    }
    const auto rows = scan_state(std::move(opened), folder_.merge_delimiter, std::move(filter));
    const Blame blame{folder_.path, condition::bad_key_row};
    for (RecordBlock block; rows->next(block);) {
      throw_if_stopped(spreader_.stop);
      parse_file(blame, [&] {
        for (const Record& row : block) spread_row(row);
      });
    }
  }

  Route& route_of(ByteView stored_key) {
    const std::uint16_t id = plan_.families.by_name.empty() ? 0 : family_of(stored_key);
    const auto route = routes_.find(id);
    if (route != routes_.end()) return route->second;
    throw damage_error(condition::families_lost, folder_.path,
                       fmt::format("there are rows of column family {}, which neither the schema "
                                   "file nor the zip of partition 0 names",
                                   id),
                       "");
  }

  int new_partition(const Table& table, ByteView key) const {
    const std::int32_t hash = table.from.placement.hash(table.from.encoding.key, key);
    const int expected = partition_of(hash, plan_.partitions_before);
    if (expected == partition_ || !table.is_kept) return partition_of(hash, plan_.partitions);
    const std::string cause =
        fmt::format("partition {} of operator {} holds a key whose hash puts it in partition {}",
                    partition_, plan_.op.id(), expected);
    if (has_strict_placement(plan_.op))
      throw damage_error(condition::damaged_checkpoint, folder_.path, cause, "");
    throw refusal(cause +
                      ": without strict distribution, Spark kept a partitioning that the "
                      "checkpoint does not record",
                  worded("leave out <partitions>; or export this operator and import it, which "
                         "places its keys anew and turns strict distribution on"),
                  folder_.path);
  }

  void spread_migrated(Route& route, ByteView key, ByteView stored_value) {
    const Table& table = route.table;
    ByteView rest = folder_.row_checksums.plain(stored_value, buffer_);
    const bool is_list = table.from.encoding.is_list;
    ByteView value = is_list ? route.decoder.next_item(rest) : route.decoder.value(rest);
    int partition = plan_.places_keys ? new_partition(table, key) : partition_;
    const auto project = [&] {
      const ByteView new_key =
          table.changes_keys() ? table.new_key->apply(key, value, new_key_) : key;
      if (table.changes_keys()) {
        partition =
            partition_of(table.to.placement.hash(table.to.encoding.key, new_key), plan_.partitions);
      }
      route.migrated->start_row(new_key);
      route.migrated->add_value(table.new_value->apply(key, value, value_));
      while (is_list && !rest.empty()) {
        route.migrated->add_value(
            table.new_value->apply(key, route.decoder.next_item(rest), value_));
      }
    };
    try {
      project();
    } catch (const Malformed& fault) {
      throw blamed(migration_blame(plan_), fault);
    }
    bucket_ = bucket_of(plan_, partition, rows_);
    route.migrated->end_row();
  }

  void spread_row(const Record& row) {
    Route& route = route_of(row.key);
    const Table& table = route.table;
    if (!has_table(rows_, table)) return;
    const ByteView stored = row.key.substr(table.prefix.size());
    route.decoder.release();
    // Replaced rows go where imported ones do, so that the two can be compared.
    const bool places_key = plan_.places_keys || !table.is_kept;
    const bool needs_key =
        places_key || converts_ || route.migrated || spreader_.deletions != nullptr;
    const ByteView key = needs_key ? route.decoder.key(stored) : ByteView();
    Outcome::OfOperator& outcome = spreader_.outcome;
    const bool is_deleted =
        spreader_.deletions != nullptr &&
        spreader_.deletions->matches(table, key, table.is_kept ? outcome.keys_found : unreported_);
    if (!table.is_index && rows_ == Rows::target) ++(is_deleted ? outcome.deleted : outcome.kept);
    if (is_deleted) return;
    if (route.migrated) {
      spread_migrated(route, key, row.value);
      return;
    }

    key_.assign(route.tag).append(table.prefix);
    ByteView value = row.value;
    if (converts_) {
      route.encoder.add_key(key, key_);
      value_.clear();
      route.encoder.add_value(route.decoder.value(folder_.row_checksums.plain(value, buffer_)),
                              value_);
      value = value_;
    } else {
      key_ += stored;
    }
    const ByteView new_key = ByteView(key_).substr(table_tag_size);
    if (checksums_.are_present() && new_key != row.key) {
      value = converts_ ? checksums_.protect_value(new_key, value, buffer_)
                        : checksums_.protect_anew(new_key, value, buffer_);
    }
    const int partition = places_key ? new_partition(table, key) : partition_;
    spreader_.sorter.add(bucket_of(plan_, partition, rows_), key_, value);
  }

  const Spreader& spreader_;
  Rows rows_;
  const OperatorPlan& plan_;
  std::size_t store_;
  int partition_;
  StoreFolder folder_;
  RowChecksums checksums_;
  bool converts_;
  std::string unreported_;  ///< Stands in for `keys_found` where rows are replaced anyway.
  std::map<std::uint16_t, Route> routes_;
  Bucket bucket_ = 0;  ///< Of the migrated row that is being written.
  std::string new_key_;
  std::string key_;
  std::string value_;
  std::string buffer_;
};

}  // namespace

RowChecksums target_checksums(const OperatorPlan& plan) {
  const OffsetEntry& offsets = plan.op.batch().offsets;
  StoreFolder folder{.provider = plan.provider, .merge_delimiter = offsets.merge_delimiter()};
  if (offsets.has_row_checksums()) folder.expect_row_checksums();
  return folder.row_checksums;
}

void Spreader::spread_partition(int partition, std::uint64_t index_bytes) const {
  for (std::size_t store = 0; store < plan.op.store_names().size(); ++store) {
    const auto damage =
        damage_in([&] { StoreSpreader(*this, store, partition, Rows::target).run(index_bytes); });
    if (damage) {
      throw with_next_step(*damage,
                           worded("see what <verify()> with <deep=true> says of the source; repair "
                                  "it, or give <batch_id> a batch that loads"));
    }
  }
}

void Spreader::spread_uncommitted(int partition, std::uint64_t index_bytes, bool may_guess) const {
  for (std::size_t store = 0; store < plan.op.store_names().size(); ++store) {
    const auto spread = [&](Rows rows) {
      return damage_in(
          [&] { StoreSpreader(*this, store, partition, rows).run(index_bytes, may_guess); });
    };
    if (const auto damage = spread(Rows::kept_uncommitted)) {
      throw with_next_step(
          *damage, fmt::format("restore the file from a backup. It is of batch {}, which is not "
                               "committed: if the sink does not have that batch, remove this "
                               "store's files of it, and Spark will run it again",
                               plan.op.batch().id + 1));
    }
    // Damage may be the very reason for an import.
    if (plan.has_comparable_imports() &&
        (spread(Rows::replaced) || spread(Rows::replaced_uncommitted)))
      outcome.lacks_replaced_rows = true;
  }
}

}  // namespace statekeep::rewriting
