#include <fmt/format.h>

#include <algorithm>
#include <ranges>

#include "backup/destination.h"
#include "base/moments.h"
#include "base/task_group.h"
#include "base/wording.h"
#include "monitor/health.h"
#include "query/diagnosis.h"

namespace statekeep {
namespace {

using backups::Destination;
using backups::Manifest;
using backups::Object;

// By their hashes. The backups share most objects, so each is read once.
std::map<std::string, std::optional<Error>> faults_of(const Destination& destination,
                                                      const std::vector<Manifest>& manifests,
                                                      const VerifyOptions& options) {
  std::map<std::string, std::optional<Error>> faults;
  std::vector<Object> objects;
  for (const Manifest& manifest : manifests) {
    for (const auto& [path, object] : manifest.files) {
      if (faults.try_emplace(object.sha256).second) objects.push_back(object);
    }
  }
  TaskGroup tasks(Pool::io, destination.workers(options.threads));
  tasks.for_each_index(objects.size(), [&](std::size_t i) {
    throw_if_stopped(options.stop);
    faults.at(objects[i].sha256) = destination.fault_of(objects[i], options.depth);
  });
  return faults;
}

// Files with the right hashes are those that were verified when the backup was taken.
CheckpointHealth health_of_whole(const Checkpoint& view, MonitorOptions options) {
  const Depth asked = options.verify.depth;
  if (asked == Depth::files) options.verify.depth = Depth::quick;
  CheckpointHealth health = check_health(view, options);
  VerifyReport& report = health.report.value();
  report.depth = asked;
  // A restore writes these paths anew.
  const std::string moved = name_of(FindingKind::schema_path);
  std::erase_if(report.findings, [&](const Finding& found) { return found.kind == moved; });
  std::erase_if(report.conditions,
                [&](const RestartCondition& each) { return each.kind == moved; });
  if (report.findings.empty()) health.verdict = Verdict::ok;
  return health;
}

}  // namespace

std::vector<CheckpointHealth> verify_backups(const Location& destination,
                                             const MonitorOptions& options) {
  if (options.verify.sink) {
    throw request_error(condition::option_conflict, "a backup is not held against a sink",
                        worded("leave out <sink>; <restore()> takes it"));
  }
  const Destination folder = Destination::existing(destination);
  std::vector<CheckpointHealth> all;
  const std::vector<Manifest> manifests =
      folder.manifests([&](const Error& error) { all.push_back(health_of(error.file(), error)); });
  const auto faults = faults_of(folder, manifests, options.verify);
  MonitorOptions each = options;
  each.verify.on_progress = nullptr;
  for (const Manifest& manifest : manifests | std::views::reverse) {
    const std::string path = folder.manifest_path(manifest.info.id);
    std::optional<Error> fault;
    for (const auto& [name, object] : manifest.files) {
      if (fault || !faults.at(object.sha256)) continue;
      Error::Details details = faults.at(object.sha256)->details();
      details.cause += ": " + name;
      fault.emplace(std::move(details));
    }
    if (!fault)
      fault = damage_in([&] { all.push_back(health_of_whole(folder.view(manifest), each)); });
    // Another backup may have pruned it meanwhile.
    if (fault && folder.file_system().exists(path)) all.push_back(health_of(path, *fault));
    each.max_age_ms.reset();  // Only the newest has to be recent.
  }
  if (all.empty()) {
    throw damage_error(condition::damaged_checkpoint, folder.manifests_folder(),
                       "no backup has been finished here", worded("take one with <backup()>"));
  }
  sort_worst_first(all);
  return all;
}

}  // namespace statekeep
