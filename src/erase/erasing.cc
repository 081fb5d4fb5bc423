// The records of a group that matches are left out, and those of other groups are copied. The rows
// of a partial group are replayed version by version, and each file gets what is left of them: a
// snapshot all of that, and a change file the difference to the version before.

#include "erase/erasing.h"

#include <algorithm>
#include <ranges>

#include "engine/maintenance/snapshot_builder.h"
#include "erase/partial_groups.h"
#include "io/companions.h"
#include "operators/join.h"

namespace statekeep::erasing {
namespace {

// The rows of the partial groups in one version, as they are and as they are going to be.
struct Replayed {
  Rows old_rows;
  Rows new_rows;
};

// What a side's rows have lost in each version, for the store that counts them.
using ShrinkageLog = std::map<Version, std::vector<Shrinkage>>;

void apply(const Record& record, const std::string& delimiter, Rows& rows) {
  if (record.type == RecordType::remove_range) {
    if (record.key < record.value)
      rows.erase(rows.lower_bound(record.key), rows.lower_bound(record.value));
  } else if (record.type == RecordType::remove) {
    rows.erase(std::string(record.key));
  } else {
    std::string& value = rows[std::string(record.key)];
    value = record.type == RecordType::merge && !value.empty() ? value + delimiter : "";
    value += record.value;
  }
}

class StoreEraser {
 public:
  /// A store of counts reads `log`, and any other writes it.
  StoreEraser(const Staging& staging, const PartitionFindings& found, const StoreFindings& store,
              Codec codec, ShrinkageLog& log)
      : staging_(staging),
        found_(found),
        plan_(*found.op->plan),
        store_(store),
        folder_(store.folder),
        codec_(codec),
        log_(log),
        holds_counts_(stream_join::holds_counts(plan_.op.store_names()[store.index])) {}

  std::vector<std::string> run() {
    std::set<std::string> spare = store_.ssts;
    for (const StateFile& file : store_.files) {
      staging_.check_stop();
      std::erase_if(versions_,
                    [&](const auto& each) { return each.first.first < file.version - 1; });
      Matcher matcher(*found_.op, store_.index, folder_, store_.families_at(file.version));
      const bool is_new = parse_file({folder_.path_of(file)}, [&] {
        return is_snapshot(file.kind) ? erase_snapshot(file, matcher)
                                      : erase_changes(file, matcher);
      });
      if (is_new || file.kind != FileKind::zip) continue;
      for (const SstFile& sst : store_.zips.at(file).ssts) spare.erase(sst.stored_name);
    }
    std::vector<std::string> paths;
    paths.reserve(spare.size());
    for (const std::string& name : spare) paths.push_back(sst_path(folder_, name));
    return paths;
  }

 private:
  enum class Fate : std::uint8_t { copied, left_out, replayed };

  Fate fate_of(Matcher& matcher, const Record& record) const {
    if (record.type == RecordType::remove_range) return Fate::copied;
    if (matcher.match(record) == Matcher::Match::group) return Fate::left_out;
    return found_.partial_groups.contains(matcher.group()) ? Fate::replayed : Fate::copied;
  }

  // Null if the rows that a store of counts counts have no such version. Then no batch loads it.
  const Replayed* settle(const StateFile& file, Matcher& matcher, const Rows& rows) {
    if (found_.partial_groups.empty()) return &empty_;
    if (holds_counts_ && !log_.contains(file.version)) return nullptr;
    Replayed& version = versions_[{file.version, file.id}] = {rows, rows};
    const std::vector<Shrinkage> shrunk = remove_matches(plan_, matcher, version.new_rows);
    if (!holds_counts_ && (store_.accepted_ids.contains(file.id) || !log_.contains(file.version)))
      log_[file.version] = shrunk;
    follow_shrinkage(plan_, matcher, holds_counts_ ? log_.at(file.version) : shrunk,
                     version.new_rows);
    return &version;
  }

  // The uncommitted batch's files get none, since Spark may replace them and leave it stale.
  StoreFolder staged(const StateFile& file) const {
    return staging_.folder_for(
        folder_, file.version <= plan_.op.batch().version() &&
                     folder_.file_system().exists(sidecar_path(folder_.path_of(file))));
  }

  template <class Visit>
  void scan_snapshot(const StateFile& file, const Visit& visit) const {
    const auto snapshot = open_snapshot(folder_, file);
    const auto rows = snapshot->scan({});
    for (RecordBlock block; rows->next(block);) {
      staging_.check_stop();
      for (const Record& row : block) visit(row);
    }
  }

  bool erase_snapshot(const StateFile& file, Matcher& matcher) {
    Rows rows;
    if (!found_.partial_groups.empty()) {
      scan_snapshot(file, [&](const Record& row) {
        if (fate_of(matcher, row) == Fate::replayed) rows.emplace(row.key, row.value);
      });
    }
    const Replayed* version = settle(file, matcher, rows);
    const Rows& left = version == nullptr ? no_rows_ : version->new_rows;
    if (!store_.holding.contains(file) && left == rows && !has_partial_ssts(file)) return false;

    engine::SnapshotBuilder::Form form{codec_};
    if (const auto zip = store_.zips.find(file); zip != store_.zips.end())
      form = {codec_, zip->second.version, zip->second.families};
    engine::SnapshotBuilder builder(staged(file), file, form);
    scan_snapshot(file, [&](const Record& row) {
      if (fate_of(matcher, row) == Fate::copied) builder.add(row);
    });
    for (const auto& [key, value] : left) builder.add({key, value});
    builder.finish();
    return true;
  }

  // An SST may keep the deleted key of a row that was erased by its value.
  bool has_partial_ssts(const StateFile& file) const {
    return file.kind == FileKind::zip && !found_.partial_groups.empty();
  }

  const Replayed* base_of(const StateFile& file, const OpenFile& opened) const {
    if (file.version == 1 || folder_.is_repartition(file.version)) return &empty_;
    const Lineage lineage = file.id.empty() ? Lineage() : opened.lineage();
    const auto base = versions_.find({file.version - 1, lineage.empty() ? "" : lineage.back().id});
    return base == versions_.end() ? nullptr : &base->second;
  }

  // A file whose base is gone only serves the change feed, and loses its partial groups.
  bool erase_changes(const StateFile& file, Matcher& matcher) {
    if (found_.partial_groups.empty() && !store_.holding.contains(file)) return false;
    const OpenFile opened = folder_.open(file);
    const Replayed* base = base_of(file, opened);
    Replayed now = base == nullptr ? Replayed() : *base;
    bool has_replayed = false;
    const auto records = opened.records();
    for (RecordBlock block; !found_.partial_groups.empty() && records->next(block);) {
      for (const Record& record : block) {
        const bool is_range = record.type == RecordType::remove_range;
        if (is_range) apply(record, {}, now.new_rows);
        if (!is_range && fate_of(matcher, record) != Fate::replayed) continue;
        apply(record, folder_.merge_delimiter, now.old_rows);
        has_replayed = has_replayed || !is_range;
      }
    }
    const Replayed* version = base == nullptr ? nullptr : settle(file, matcher, now.old_rows);
    const Rows& after = version == nullptr ? now.new_rows : version->new_rows;
    if (!has_replayed && !store_.holding.contains(file) && after == now.new_rows) return false;
    write_changes(opened, matcher, now.new_rows, after);
    return true;
  }

  void write_changes(const OpenFile& old, Matcher& matcher, const Rows& before, const Rows& after) {
    const RowChecksums& checksums = folder_.row_checksums;
    const StoreFolder folder = staged(old.name);
    RecordReader reader(old.content(), old.name.kind, folder_.value_sizes);
    RecordWriter writer({folder.files, folder.path_of(old.name)}, codec_, reader.is_typed(),
                        old.name.id.empty() ? std::nullopt : std::optional(reader.lineage()));
    for (RecordBlock block; reader.next(block);) {
      staging_.check_stop();
      for (const Record& record : block) {
        Record accepted = record;
        if (checksums.are_present()) checksums.accept(accepted);
        if (fate_of(matcher, accepted) == Fate::copied) writer.add(record);
      }
    }
    std::string buffer;
    for (const auto& [key, value] : before) {
      if (after.contains(key)) continue;
      writer.add({checksums.are_present() ? RowChecksums::protect_key(key, buffer) : key,
                  {},
                  RecordType::remove});
    }
    for (const auto& [key, value] : after) {
      const auto was = before.find(key);
      if (was == before.end() || was->second != value) writer.add({key, value});
    }
    writer.finish().publish();
  }

  const Staging& staging_;
  const PartitionFindings& found_;
  const OperatorPlan& plan_;
  const StoreFindings& store_;
  const StoreFolder& folder_;
  Codec codec_;
  ShrinkageLog& log_;
  bool holds_counts_;
  const Replayed empty_;
  const Rows no_rows_;
  std::map<std::pair<Version, std::string>, Replayed> versions_;
};

}  // namespace

std::vector<std::string> stage_erased_files(const Staging& staging, const PartitionFindings& found,
                                            Codec codec) {
  const std::vector<std::string>& names = found.op->plan->op.store_names();
  std::map<std::string, ShrinkageLog> logs;
  std::vector<std::string> spare;
  for (const bool of_counts : {false, true}) {
    for (const StoreFindings& store : found.stores) {
      const std::string& name = names[store.index];
      if (stream_join::holds_counts(name) != of_counts) continue;
      std::ranges::move(
          StoreEraser(staging, found, store, codec, logs[name.substr(0, name.find('-'))]).run(),
          std::back_inserter(spare));
    }
  }
  return spare;
}

}  // namespace statekeep::erasing
