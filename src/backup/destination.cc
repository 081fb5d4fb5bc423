#include "backup/destination.h"

#include <algorithm>

#include "base/task_group.h"
#include "base/text.h"
#include "base/wording.h"
#include "checkpoint/location.h"
#include "format/versioned_text.h"
#include "query/diagnosis.h"

namespace statekeep::backups {
namespace {

constexpr std::uint64_t manifest_size_max = 1024 * mib;

Json info_json(const BackupInfo& info) {
  return Json::object({{"backupId", info.id},
                       {"createdMs", info.created_ms},
                       {"checkpoint", info.checkpoint},
                       {"batchId", info.batch_id},
                       {"batchTimestampMs", info.batch_timestamp_ms},
                       {"files", info.files},
                       {"bytes", info.bytes}});
}

}  // namespace

Destination::Destination(Location place) : place_(std::move(place)) {
  if (!place_.file_system) place_.file_system = local_file_system();
  if (place_.path.empty()) {
    throw request_error(condition::option_required, "the destination's path is empty",
                        "give the folder of the query's backups");
  }
  while (place_.path.size() > 1 && place_.path.ends_with('/')) place_.path.pop_back();
}

Destination Destination::existing(Location place) {
  Destination destination(std::move(place));
  if (destination.query_id()) return destination;
  throw request_error(condition::option_invalid, "this folder holds no backups",
                      worded("give the destination that <backup()> was given"),
                      destination.place().path);
}

std::string Destination::marker_path() const { return join_path(place_.path, backup_marker_name); }

std::string Destination::marker_for(const std::string& query_id) {
  return "v1\n" + Json::object({{"queryId", query_id}}).dump();
}

std::optional<std::string> Destination::query_id() const {
  const auto text = read_metadata_file(file_system(), marker_path());
  if (!text && ids().empty()) return std::nullopt;
  return parse_file(
      {.file = marker_path(), .next_step = "write it again, as the manual's backup format says"},
      [&] {
        if (!text) throw Malformed("the file is missing");
        const std::vector<std::string_view> lines = split_lines(*text);
        if (lines.size() < 2) throw Malformed("the file is cut short");
        parse_version(lines[0], 1, "backup");
        return Json::parse(lines[1]).at("queryId").string();
      });
}

std::vector<std::int64_t> Destination::ids() const {
  return numbered_files(file_system(), manifests_folder());
}

std::optional<Manifest> Destination::read(std::int64_t id) const {
  const auto file = file_system().open(manifest_path(id));
  if (!file) return std::nullopt;
  Manifest manifest = parse_file(
      {.file = manifest_path(id), .next_step = "use another backup, and delete this file"}, [&] {
        if (file->size() > manifest_size_max) throw Malformed("the manifest is over 1 GiB");
        return parse_manifest(read_all(*file));
      });
  manifest.info.id = id;
  return manifest;
}

std::vector<Manifest> Destination::manifests(
    const std::function<void(const Error&)>& on_damage) const {
  std::vector<Manifest> found;
  for (const std::int64_t id : ids()) {
    const auto fault = damage_in([&] {
      if (auto manifest = read(id)) found.push_back(*std::move(manifest));
    });
    if (fault) on_damage(*fault);
  }
  return found;
}

std::optional<Error> Destination::fault_of(const Object& object, Depth depth) const {
  const std::string path = path_of(object);
  const char* cause = nullptr;
  if (depth == Depth::quick) {
    if (file_system().size_of(path) != object.size) cause = "is missing or has another size";
  } else if (auto file = file_system().open(path); !file) {
    cause = "is missing";
  } else if (object_of(std::move(file)) != object) {
    cause = "does not match its hash";
  }
  if (cause == nullptr) return std::nullopt;
  return damage_error(
      condition::malformed_file, path, std::string("a file of the backup ") + cause,
      "use another backup; a new one sends the file again, if the checkpoint still needs it");
}

void Destination::require_sound(const Files& files, const VerifyOptions& options) const {
  std::map<std::string, Object> distinct;
  for (const auto& [path, object] : files) distinct[object.sha256] = object;
  const std::vector<std::pair<std::string, Object>> objects(distinct.begin(), distinct.end());
  TaskGroup(Pool::io, workers(options.threads)).for_each_index(objects.size(), [&](std::size_t i) {
    throw_if_stopped(options.stop);
    if (const auto fault = fault_of(objects[i].second, Depth::files)) throw Error(*fault);
  });
}

int Destination::workers(int threads) const {
  return std::max(thread_count(threads), threads == 0 ? file_system().concurrent_requests() : 0);
}

}  // namespace statekeep::backups

namespace statekeep {

bool holds_backups(const Location& place) {
  const backups::Destination destination(place);
  return destination.file_system().exists(destination.marker_path());
}

std::vector<BackupInfo> list_backups(const Location& destination,
                                     const WarningHandler& on_warning) {
  const auto warn = [&](const Error& error) {
    if (on_warning) on_warning(error.what());
  };
  std::vector<BackupInfo> found;
  for (const auto& manifest : backups::Destination::existing(destination).manifests(warn))
    found.push_back(manifest.info);
  return found;
}

std::string to_json(const BackupReport& report) {
  return Json::object({{"backup", backups::info_json(report.backup)},
                       {"isNew", report.is_new},
                       {"filesSent", report.files_sent},
                       {"bytesSent", report.bytes_sent},
                       {"pruned", Json::array(report.pruned, std::identity())},
                       {"notes", Json::array(report.notes, std::identity())}})
      .dump_indented();
}

std::string to_json(const std::vector<BackupInfo>& backups) {
  return Json::object({{"backups", Json::array(backups, backups::info_json)}}).dump_indented();
}

}  // namespace statekeep
