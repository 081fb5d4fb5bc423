#include "erase/search.h"

#include <algorithm>

#include "format/zip.h"
#include "io/companions.h"
#include "versions/rocksdb/snapshot_files.h"

namespace statekeep::erasing {
namespace {

using Visit = std::function<void(const Record&)>;

void visit_records(const OpenFile& file, const std::stop_token& stop, const Visit& visit) {
  const auto records = file.records();
  for (RecordBlock block; records->next(block);) {
    throw_if_stopped(stop);
    parse_file(file.blame, [&] {
      for (const Record& record : block) {
        if (record.type != RecordType::remove_range) visit(record);
      }
    });
  }
}

void visit_sst(const StoreFolder& folder, const std::string& path, const Visit& visit) {
  std::shared_ptr<const ReadableFile> file = folder.file_system().open(path);
  if (!file) throw damage_error(condition::cannot_load, path, "the file is missing", "");
  for_each_sst_entry(folder, std::move(file), {path}, visit);
}

class StoreSearch {
 public:
  StoreSearch(const Survey& survey, const Selection& selection, PartitionFindings& partition,
              StoreFindings& store, std::stop_token stop)
      : survey_(survey),
        selection_(selection),
        partition_(partition),
        store_(store),
        folder_(store.folder),
        stop_(std::move(stop)) {}

  void run() {
    list();
    for (const StateFile& file : Listing(store_.files)) {
      if (file.kind == FileKind::zip)
        unless_unneeded(file, [&] { store_.zips[file] = read_zip_metadata(folder_.open(file)); });
    }
    learn_families();
    for (const StateFile& file : Listing(store_.files))
      unless_unneeded(file, [&] { search_file(file); });
    const Version newest = store_.files.empty() ? 0 : store_.files.rbegin()->version;
    for (const std::string& sst : store_.ssts) {
      if (damage_in([&] { search_sst(sst, newest); }))
        store_.unreadable.push_back(sst_path(folder_, sst));
    }
  }

 private:
  void list() {
    for (const std::string& folder : {folder_.path, join_path(folder_.path, sst_folder_name)}) {
      for (const FolderEntry& entry : folder_.file_system().list(folder)) {
        const auto file = parse_file_name(entry.name);
        if (entry.is_folder) continue;
        if (owner_of(entry.name).value_or(Owner()).of_temporary) {
          store_.temporary.push_back(join_path(folder, entry.name));
        } else if (folder != folder_.path && is_stored_sst_name(entry.name)) {
          store_.ssts.insert(entry.name);
        } else if (file && is_of(folder_.provider, file->kind)) {
          store_.files.insert(*file);
        } else if (file) {
          store_.unreadable.push_back(folder_.path_of(*file));
        }
      }
    }
    const auto surveyed = std::ranges::find(survey_.stores, folder_.path,
                                            [](const auto& store) { return store.folder.path; });
    if (surveyed == survey_.stores.end()) return;
    const Listing usable = surveyed->usable_files();
    for (const auto& [batch, target] : surveyed->targets) {
      const LoadPlan route = surveyed->route(target, usable);
      needed_.insert(route.changes.begin(), route.changes.end());
      if (route.snapshot) needed_.insert(*route.snapshot);
    }
    for (const StateFile& file : needed_) store_.accepted_ids.insert(file.id);
  }

  // A lost attempt or a version that is half retired often lacks its SSTs.
  template <class Read>
  void unless_unneeded(const StateFile& file, const Read& read) {
    const auto damage = damage_in(read);
    if (!damage) return;
    if (needed_.contains(file) || file.version - 1 == survey_.forecast.pending) {
      throw with_next_step(*damage,
                           "restore the file from a backup, since what cannot be read cannot be "
                           "erased; or remove it, if it is of a batch that no sink has");
    }
    store_.files.erase(file);
    store_.zips.erase(file);
    store_.unreadable.push_back(folder_.path_of(file));
  }

  void learn_families() {
    FamilyMap* current = &store_.families[0];
    for (const auto& [file, zip] : store_.zips) {
      if (!zip.families.by_name.empty() && folder_.is_repartition(file.version))
        current = &store_.families[file.version];
      for (const auto& [name, family] : zip.families.by_name) current->by_name[name] = family;
    }
  }

  // Returns whether it matches.
  bool note(Matcher& matcher, const Record& record) {
    const Matcher::Match match = matcher.match(record);
    if (match == Matcher::Match::row) partition_.partial_groups.insert(matcher.group());
    for (const Probe& probe : partition_.op->of_unnamed) {
      if (probe.matches(partition_.op->group_type, matcher.group(), {}, {}))
        store_.unnamed = &probe;
    }
    if (match != Matcher::Match::none) {
      ++store_.records;
    } else if (record.type != RecordType::remove && !matcher.table().is_index &&
               (selection_.has_text_in(record.key) || selection_.has_text_in(record.value))) {
      ++store_.mentions;
    }
    return match != Matcher::Match::none;
  }

  void search_file(const StateFile& file) {
    const OpenFile opened = folder_.open(file);
    bool holds = false;
    if (file.kind == FileKind::zip) {
      for (const SstFile& sst : store_.zips.at(file).ssts)
        holds = search_sst(sst.stored_name, file.version) || holds;
      // The MANIFEST has the first and last key of each SST, also of those that are long gone.
      const ZipEntries entries =
          parse_file(opened.blame, [&] { return read_zip(FileStream(opened.content())); });
      for (const auto& [name, bytes] : entries) {
        const bool has_keys = name.starts_with("MANIFEST") || name.ends_with(".log");
        holds = holds || (has_keys && selection_.may_be_in(bytes));
      }
    } else {
      Matcher matcher(*partition_.op, store_.index, folder_, store_.families_at(file.version));
      visit_records(opened, stop_,
                    [&](const Record& record) { holds = note(matcher, record) || holds; });
    }
    if (holds) store_.holding.insert(file);
  }

  // An SST keeps rows that later ones have overwritten or deleted.
  bool search_sst(const std::string& name, Version version) {
    if (!searched_ssts_.contains(name)) {
      throw_if_stopped(stop_);
      Matcher matcher(*partition_.op, store_.index, folder_, store_.families_at(version));
      visit_sst(folder_, sst_path(folder_, name), [&](const Record& record) {
        if (note(matcher, record)) store_.holding_ssts.insert(name);
      });
      searched_ssts_.insert(name);
    }
    return store_.holding_ssts.contains(name);
  }

  const Survey& survey_;
  const Selection& selection_;
  PartitionFindings& partition_;
  StoreFindings& store_;
  const StoreFolder& folder_;
  std::stop_token stop_;
  Listing needed_;
  std::set<std::string> searched_ssts_;
};

}  // namespace

const FamilyMap& StoreFindings::families_at(Version version) const {
  return std::prev(families.upper_bound(version))->second;
}

PartitionFindings search_partition(const Survey& survey, const Selection& selection,
                                   const OperatorSelection& op, int partition,
                                   const std::stop_token& stop) {
  PartitionFindings found{&op, partition};
  const Operator& own = op.plan->op;
  for (const std::string& name : own.store_names()) {
    found.stores.push_back({found.stores.size(), own.folder(name, partition)});
    StoreSearch(survey, selection, found, found.stores.back(), stop).run();
  }
  return found;
}

std::optional<bool> leftover_matches(const OperatorSelection& op, const StoreFindings& store,
                                     const std::string& path) {
  const std::string_view name = target_of_temporary(last_name(path)).value_or(last_name(path));
  const auto file = parse_file_name(name);
  const bool is_sst = is_stored_sst_name(name);
  if (!is_sst && (!file || file->kind == FileKind::zip)) return false;
  Matcher matcher(op, store.index, store.folder, store.families.rbegin()->second);
  bool matches = false;
  const Visit visit = [&](const Record& record) {
    matches = matches || matcher.match(record) != Matcher::Match::none;
  };
  const auto damage = damage_in([&] {
    if (is_sst) {
      visit_sst(store.folder, path, visit);
    } else if (std::shared_ptr content = store.folder.file_system().open(path)) {
      visit_records({*file,
                     {path},
                     [content] { return content; },
                     store.folder.value_sizes,
                     store.folder.row_checksums},
                    {}, visit);
    }
  });
  return damage && !matches ? std::nullopt : std::optional(matches);
}

}  // namespace statekeep::erasing
