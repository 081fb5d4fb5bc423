#include <algorithm>
#include <mutex>
#include <set>

#include "base/task_group.h"
#include "base/wording.h"
#include "checkpoint/location.h"
#include "io/files.h"
#include "monitor/health.h"
#include "query/diagnosis.h"

namespace statekeep {
namespace {

constexpr int depth_max = 16;

// A table's partitions are many, and hold no checkpoint. Its other folders often do.
std::vector<std::string> folders_to_search(const std::string& folder,
                                           const std::vector<FolderEntry>& entries) {
  const auto has = [&](std::string_view name) {
    return std::ranges::count(entries, name, &FolderEntry::name) > 0;
  };
  if (has(backup_marker_name)) return {};
  const bool is_table = has("_delta_log") || has("_spark_metadata");
  std::vector<std::string> folders;
  for (const FolderEntry& entry : entries) {
    const bool is_passed_over = entry.name == "_delta_log" || entry.name == "_spark_metadata" ||
                                entry.name == "_statekeep" ||
                                (is_table && entry.name.find('=') != std::string::npos);
    if (entry.is_folder && !is_passed_over) folders.push_back(join_path(folder, entry.name));
  }
  return folders;
}

// Level by level, so that remote storage lists many folders at once.
std::set<std::string> find_checkpoints(const Location& root, const std::stop_token& stop,
                                       std::vector<CheckpointHealth>& failures) {
  FileSystem& file_system = *root.file_system;
  TaskGroup tasks(Pool::io, file_system.concurrent_requests());
  std::mutex mutex;
  std::set<std::string> found;
  std::set<std::string> seen;  // Links can lead to a folder twice.
  std::vector<std::string> folders = {root.path};
  for (int depth = 0; !folders.empty(); ++depth) {
    std::vector<std::string> level = std::exchange(folders, {});
    std::ranges::sort(level);
    std::erase_if(level, [&](const std::string& folder) {
      return !seen.insert(resolved({root.file_system, folder})).second;
    });
    tasks.for_each_index(level.size(), [&](std::size_t i) {
      throw_if_stopped(stop);
      try {
        if (depth > depth_max) {
          throw request_error(condition::not_a_checkpoint, "the folder is over 16 levels down",
                              "give a root that is nearer to it", level[i]);
        }
        const std::vector<FolderEntry> entries = file_system.list(level[i]);
        const bool is_checkpoint = is_checkpoint_root(file_system, level[i], entries);
        const std::scoped_lock lock(mutex);
        if (is_checkpoint) found.insert(level[i]);
        if (!is_checkpoint)
          std::ranges::move(folders_to_search(level[i], entries), std::back_inserter(folders));
      } catch (const Error& error) {
        if (depth == 0) throw;
        const std::scoped_lock lock(mutex);
        failures.push_back(health_of(level[i], error));
      }
    });
  }
  return found;
}

}  // namespace

std::vector<CheckpointHealth> verify_all(const Location& root, const MonitorOptions& options) {
  if (options.verify.sink) {
    throw request_error(condition::option_conflict, "a sink belongs to one query",
                        worded("leave out <sink>, or verify that query alone"));
  }
  const int cores = thread_count(options.verify.threads);
  Location start = root;
  while (start.path.size() > 1 && start.path.ends_with('/')) start.path.pop_back();
  std::vector<CheckpointHealth> all;
  const std::set<std::string> found = find_checkpoints(start, options.verify.stop, all);
  if (found.empty() && all.empty()) {
    throw request_error(condition::not_a_checkpoint, "there is no checkpoint under this folder",
                        "check the path", start.path);
  }

  // Each check has steps of one request at a time, which those of the others fill up.
  const int requests = root.file_system->concurrent_requests();
  const bool waits = requests > 0 && options.verify.depth != Depth::deep;
  MonitorOptions each = options;
  each.verify.on_progress = nullptr;
  const std::vector<std::string> paths(found.begin(), found.end());
  std::mutex mutex;
  int done = 0;
  if (waits) allow_threads(Pool::io, 2 * requests);
  TaskGroup tasks(waits ? Pool::io : Pool::cpu, waits ? std::max(requests / 2, 1) : cores);
  tasks.for_each_index(paths.size(), [&](std::size_t i) {
    CheckpointHealth health;
    try {
      health = check_health(Checkpoint(paths[i], root.file_system), each);
    } catch (const Error& error) {
      if (error.condition() == condition::stopped) throw;
      health = health_of(paths[i], error);
    }
    const std::scoped_lock lock(mutex);
    all.push_back(std::move(health));
    if (options.verify.on_progress)
      options.verify.on_progress(++done, static_cast<int>(paths.size()));
  });
  std::ranges::sort(all, {}, &CheckpointHealth::path);
  sort_worst_first(all);
  return all;
}

}  // namespace statekeep
