#include "repair/rolling.h"

#include <fmt/format.h>

#include <algorithm>
#include <map>
#include <ranges>
#include <set>

#include "base/errors.h"
#include "base/task_group.h"
#include "checkpoint/paths.h"
#include "io/companions.h"
#include "repair/traces.h"
#include "versions/store_folder.h"

namespace statekeep {
namespace {

using Step = Journal::Step;

void copy_kept(FileSystem& file_system, const std::string& from, const std::string& to) {
  if (file_system.copy(from, to)) return;
  throw damage_error(condition::unfinished_change, from, "a file that the change kept is gone",
                     "restore it from a backup, then run the command again");
}

// The steps of one lane keep their order. A file's lane has its checksum files too. The log entries
// that Spark may start from are all in one, unlike retired ones, which it never reads again.
// Release 0.1.0 numbered the phases after `other_files` otherwise.
std::string lane_of(const Step& step) {
  const bool is_output = step.path.starts_with(Journal::sink_prefix) &&
                         step.path.find("/_spark_metadata/") == std::string::npos;
  if (step.path.starts_with("sources/") ||
      (step.phase > static_cast<int>(Phase::other_files) && !is_output &&
       step.phase != static_cast<int>(Phase::restored_state)))
    return {};
  const auto owner = owner_of(last_name(step.path));
  return join_path(parent_path(step.path), owner ? owner->name : last_name(step.path));
}

// Calls `act` for each step, and syncs the folders that a phase touched before the next one begins.
// On remote storage, a phase's lanes run side by side.
template <class Act>
void in_phases(const Checkpoint& checkpoint, const Journal& journal, const std::vector<Step>& steps,
               const Act& act) {
  FileSystem& file_system = *checkpoint.file_system();
  TaskGroup tasks(Pool::io, file_system.concurrent_requests());
  for (auto next = steps.begin(); next != steps.end();) {
    std::vector<std::vector<const Step*>> lanes;
    std::map<std::string, std::size_t> numbers;
    std::set<std::string> folders;
    for (const int phase = next->phase; next != steps.end() && next->phase == phase; ++next) {
      const auto [lane, is_new] =
          numbers.try_emplace(tasks.limit() == 0 ? "" : lane_of(*next), lanes.size());
      if (is_new) lanes.emplace_back();
      lanes[lane->second].push_back(&*next);
      folders.insert(parent_path(journal.place_of(checkpoint, next->path)));
    }
    tasks.for_each_index(lanes.size(), [&](std::size_t i) {
      for (const Step* step : lanes[i]) act(*step, journal.place_of(checkpoint, step->path));
    });
    for (const std::string& folder : folders) file_system.sync_folder(folder);
  }
}

void mark(const Checkpoint& checkpoint, const Journal& journal, Journal::Status status) {
  write_metadata_file(*checkpoint.file_system(), journal.marker_path(checkpoint, status), "", true);
}

// Spark's state reader counts a partition for each folder, even an empty one.
void remove_emptied_partitions(const Checkpoint& checkpoint, const Journal& journal) {
  FileSystem& file_system = *checkpoint.file_system();
  std::map<std::string, std::set<std::string>> folders_by_partition;
  std::set<std::string> operators_without_schema;
  for (const Step& step : journal.steps) {
    if (!step.path.starts_with("state/")) continue;
    std::vector<std::string> folders;
    std::string folder = parent_path(step.path);
    for (; std::ranges::count(folder, '/') >= 2; folder = parent_path(folder))
      folders.push_back(join_path(checkpoint.path(), folder));
    if (!folders.empty())
      folders_by_partition[folders.back()].insert(folders.begin(), folders.end());
    if (!step.written && step.path.ends_with("/_metadata/schema"))
      operators_without_schema.insert(join_path(checkpoint.path(), folder));
  }
  const std::vector<std::pair<std::string, std::set<std::string>>> partitions(
      folders_by_partition.begin(), folders_by_partition.end());
  TaskGroup tasks(Pool::io, file_system.concurrent_requests());
  tasks.for_each_index(partitions.size(), [&](std::size_t i) {
    for (const std::string& folder : partitions[i].second | std::views::reverse) {
      file_system.remove_folder(join_path(folder, sst_folder_name));
      file_system.remove_folder(folder);
    }
  });
  for (const std::string& folder : operators_without_schema) {
    if (files_under(file_system, folder).empty()) remove_tree(file_system, folder);
  }
}

// An empty folder would pass for that of a source which has read nothing.
void remove_emptied_sources(const Checkpoint& checkpoint, const Journal& journal) {
  std::set<std::string, std::greater<>> folders;
  for (const Step& step : journal.steps) {
    if (step.phase == static_cast<int>(Phase::source_logs) && step.path.starts_with("sources/"))
      folders.insert(parent_path(journal.place_of(checkpoint, step.path)));
  }
  for (const std::string& folder : folders) checkpoint.file_system()->remove_folder(folder);
}

}  // namespace

void roll_forward(const Checkpoint& checkpoint, const Journal& journal) {
  FileSystem& file_system = *checkpoint.file_system();
  // While `begun` is there, the folder is known to hold no file's only copy.
  for (const std::string_view marker : {waiting_marker, begun_marker})
    file_system.remove(join_path(journal.folder_path(checkpoint), marker));
  file_system.sync_folder(journal.folder_path(checkpoint));
  in_phases(checkpoint, journal, journal.steps, [&](const Step& step, const std::string& path) {
    if (step.written) copy_kept(file_system, journal.kept_path(checkpoint, "new", step.path), path);
    if (!step.written) file_system.remove(path);
  });
  remove_emptied_partitions(checkpoint, journal);
  remove_emptied_sources(checkpoint, journal);
  mark(checkpoint, journal, Journal::Status::done);
  remove_tree(file_system, join_path(journal.folder_path(checkpoint), "new"));
}

void roll_back(const Checkpoint& checkpoint, const Journal& journal) {
  FileSystem& file_system = *checkpoint.file_system();
  mark(checkpoint, journal, Journal::Status::undoing);
  in_phases(checkpoint, journal, {journal.steps.rbegin(), journal.steps.rend()},
            [&](const Step& step, const std::string& path) {
              if (step.had_old)
                copy_kept(file_system, journal.kept_path(checkpoint, "old", step.path), path);
              if (!step.had_old) file_system.remove(path);
            });
  remove_emptied_sources(checkpoint, journal);
}

void require_files_untouched(const Checkpoint& checkpoint, const Journal& journal) {
  FileSystem& file_system = *checkpoint.file_system();
  std::map<std::string, std::optional<FileChecksum>> last_written;
  for (const Step& step : journal.steps) last_written[step.path] = step.written;
  const std::vector<std::pair<std::string, std::optional<FileChecksum>>> written(
      last_written.begin(), last_written.end());
  TaskGroup tasks(Pool::io, file_system.concurrent_requests());
  tasks.for_each_index(written.size(), [&](std::size_t i) {
    const auto& [name, ours] = written[i];
    const std::string path = journal.place_of(checkpoint, name);
    auto file = file_system.open(path);
    if (!file) return;
    const FileChecksum now = checksum_of(std::move(file));
    if (now == ours) return;
    if (auto old = file_system.open(journal.kept_path(checkpoint, "old", name));
        old && checksum_of(std::move(old)) == now)
      return;
    throw request_error(
        condition::moved_on,
        fmt::format("the file has been written since `{}` ran, and would be lost", journal.command),
        "move it away first; the files that were kept are in " + journal.folder_path(checkpoint),
        path);
  });
}

// A file is prepared under `_statekeep/`, but for one on another disk and those of release 0.1.0.
void clear_temporary_files(const Checkpoint& checkpoint, const Journal& journal) {
  FileSystem& file_system = *checkpoint.file_system();
  std::set<std::string> paths;
  std::set<std::string> distinct = {journal.folder_path(checkpoint)};
  for (const Step& step : journal.steps) {
    distinct.insert(parent_path(*paths.insert(journal.place_of(checkpoint, step.path)).first));
  }
  const std::vector<std::string> folders(distinct.begin(), distinct.end());
  TaskGroup tasks(Pool::io, file_system.concurrent_requests());
  tasks.for_each_index(folders.size(), [&](std::size_t i) {
    for (const FolderEntry& entry : file_system.list(folders[i])) {
      const std::string path = join_path(folders[i], entry.name);
      const auto target = target_of_temporary(entry.name);
      if (target && !paths.contains(path) &&
          (paths.contains(join_path(folders[i], *target)) ||
           folders[i] == journal.folder_path(checkpoint)))
        file_system.remove(path);
    }
  });
}

}  // namespace statekeep
