#include "backup/pruning.h"

#include <fmt/format.h>

#include <algorithm>

#include "base/task_group.h"
#include "base/wording.h"

namespace statekeep::backups {
namespace {

// Logs that were cut back look like a rewind, and the later batch may then be the one to restore.
void remove_manifests(const Destination& destination, std::int64_t keep,
                      std::vector<Manifest>& manifests, BackupReport& report) {
  const std::int64_t spare = std::max<std::int64_t>(std::ssize(manifests) - keep, 0);
  for (const Manifest& each : std::span(manifests).first(static_cast<std::size_t>(spare))) {
    const std::string path = destination.manifest_path(each.info.id);
    if (each.info.batch_id > report.backup.batch_id) {
      report.notes.push_back(
          fmt::format("Backup {} is kept, since it has the later batch {}. If the query went back "
                      "on purpose, you may delete {}.",
                      each.info.id, each.info.batch_id, path));
      continue;
    }
    destination.file_system().remove(path);
    report.pruned.push_back(each.info.id);
  }
  std::erase_if(manifests, [&](const Manifest& each) {
    return std::ranges::binary_search(report.pruned, each.info.id);
  });
}

void remove_objects(const Destination& destination, const std::vector<Manifest>& kept) {
  FileSystem& file_system = destination.file_system();
  std::set<std::string> needed;
  for (const Manifest& manifest : kept) {
    for (const auto& [path, object] : manifest.files) needed.insert(object.sha256);
  }
  std::vector<FolderEntry> spare = file_system.list(destination.objects_folder());
  std::erase_if(spare, [&](const FolderEntry& entry) {
    return entry.is_folder || needed.contains(entry.name);
  });
  TaskGroup(Pool::io, file_system.concurrent_requests())
      .for_each_index(spare.size(), [&](std::size_t i) {
        file_system.remove(join_path(destination.objects_folder(), spare[i].name));
      });
}

}  // namespace

// Manifests go first, so that no backup is ever listed without its files.
void prune(const Destination& destination, std::optional<std::int64_t> keep, BackupReport& report) {
  bool knows_all = true;
  std::vector<Manifest> kept = destination.manifests([&](const Error& error) {
    knows_all = false;
    report.notes.push_back(fmt::format("No space is freed while {} is damaged: {}. Delete it.",
                                       error.file(), error.cause()));
  });
  if (keep) remove_manifests(destination, *keep, kept, report);
  destination.file_system().sync_folder(destination.manifests_folder());
  if (std::ranges::any_of(
          kept, [&](const Manifest& each) { return erasure_after(each, kept).has_value(); })) {
    report.notes.push_back(
        worded("Older backups still hold rows that were erased since. <keep=1> deletes them."));
  }
  if (knows_all) remove_objects(destination, kept);
}

}  // namespace statekeep::backups
