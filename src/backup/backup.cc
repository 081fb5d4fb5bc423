#include "statekeep/backup.h"

#include <fmt/format.h>

#include <algorithm>

#include "backup/batch_copy.h"
#include "backup/pruning.h"
#include "base/moments.h"
#include "base/text.h"
#include "base/uuid.h"
#include "base/wording.h"
#include "checkpoint/location.h"
#include "checkpoint/protections.h"
#include "io/companions.h"
#include "io/protection.h"
#include "repair/fence.h"
#include "repair/lease.h"
#include "repair/plan.h"
#include "rewrite/metadata_files.h"

namespace statekeep {
namespace {

using backups::BatchCopier;
using backups::Destination;
using backups::Manifest;

Error bad_destination(const Destination& destination, std::string cause) {
  return request_error(condition::bad_target, std::move(cause),
                       "give each query a folder of its own for its backups",
                       destination.place().path);
}

// Returns whether it has its marker.
bool require_usable(const Destination& destination, const std::string& query_id) {
  if (const auto known = destination.query_id()) {
    if (*known == query_id) return true;
    throw bad_destination(destination, "it holds the backups of another query, " + excerpt(*known));
  }
  if (destination.file_system().exists(destination.place().path))
    throw bad_destination(destination, "the destination is a file");
  for (const FolderEntry& entry : destination.file_system().list(destination.place().path)) {
    if (entry.name != "_statekeep" && target_of_temporary(entry.name) != backup_marker_name) {
      throw bad_destination(destination,
                            "it is not empty, and holds no backups: " + excerpt(entry.name));
    }
  }
  return false;
}

// What differs after a change of ours.
auto identity_of(const Checkpoint& checkpoint) {
  if (const auto journal = pending_journal(checkpoint)) {
    throw request_error(
        condition::unfinished_change, fmt::format("`{}` has not finished", journal->command),
        "wait for it if it is running, or " + journal->ways_on(checkpoint), checkpoint.path());
  }
  return std::pair(last_journal_number(*checkpoint.file_system(), checkpoint.path()),
                   backups::last_erasure_ms(checkpoint));
}

Manifest copy_batch(const Checkpoint& checkpoint, const Batch& batch,
                    const Destination& destination, std::int64_t id, BatchCopier& copier,
                    const BackupOptions& options) {
  const auto before = identity_of(checkpoint);
  Manifest manifest{{id, now_ms(), uri_of(checkpoint.path()), batch.id, batch.offsets.timestamp_ms},
                    backups::commit_written_ms(checkpoint, batch.id),
                    before.second};
  manifest.files = copier.copy(batch);
  manifest.add_up();
  const auto written = backups::commit_written_ms(checkpoint, batch.id);
  if (identity_of(checkpoint) != before || (written && written != manifest.commit_written_ms)) {
    throw request_error(condition::moved_on, "the checkpoint was changed while it was copied",
                        "take the backup again", checkpoint.path());
  }
  const Checkpoint view = destination.view(manifest);
  for (const Diagnosis& found :
       survey(view, {.threads = options.threads, .stop = options.stop}).diagnoses()) {
    if (!found.is_damage || found.kind == FindingKind::no_source_log) continue;
    const std::string file = found.file.starts_with(view.path())
                                 ? checkpoint.path() + found.file.substr(view.path().size())
                                 : found.file;
    throw damage_error(
        condition::damaged_checkpoint, file, found.cause + "; so no backup was taken",
        "see what can be done with " + wording().call("verify", checkpoint.path(), {}));
  }
  return manifest;
}

// Damage to a batch that is still the last one is real. Otherwise Spark may have retired a file.
Manifest copy_last_batch(const Checkpoint& checkpoint, const Destination& destination,
                         std::int64_t id, BatchCopier& copier, const BackupOptions& options) {
  constexpr int tries_max = 8;
  std::optional<BatchId> failed;
  for (int tries = 1;; ++tries) {
    std::optional<BatchId> copied;
    try {
      const Batch batch = read_batch(checkpoint, std::nullopt);
      copied = batch.id;
      require_known_formats(checkpoint, batch);
      return copy_batch(checkpoint, batch, destination, id, copier, options);
    } catch (const Error& error) {
      if (error.condition() == condition::stopped || (tries > 1 && copied == failed)) throw;
      if (tries == tries_max) {
        throw with_next_step(error,
                             error.next_step() +
                                 "; if that finds nothing, Spark retires files before they "
                                 "are copied, so raise spark.sql.streaming.minBatchesToRetain");
      }
      failed = copied;
    }
  }
}

// A checkpoint that has lost a whole folder can look sound, and must not push out the backups that
// have it.
void require_nothing_lost(const Checkpoint& checkpoint, const Manifest& taken,
                          const Manifest& newest, bool lacks_sources) {
  std::string lost = lacks_sources && !newest.folders_in("sources").empty() ? "sources" : "";
  const std::set<std::string> operators = taken.folders_in("state");
  for (const std::string& id : newest.folders_in("state")) {
    if (!operators.contains(id)) lost = join_path("state", id);
  }
  if (lost.empty()) return;
  throw damage_error(
      condition::damaged_checkpoint, join_path(checkpoint.path(), lost),
      fmt::format("backup {} has this folder, and the checkpoint does not; so no backup was taken",
                  newest.info.id),
      worded("get it back with <restore()>; or, if the query was changed to do without it, give "
             "its backups a new folder"));
}

bool lacks_source_logs(const Destination& destination, const Manifest& manifest) {
  return manifest.folders_in("sources").empty() &&
         std::ranges::any_of(
             read_batch(destination.view(manifest), std::nullopt).offsets.sources,
             [](const SourceOffset& line) { return file_log_offset(line).has_value(); });
}

void write_manifest(const Destination& held, const Manifest& manifest) {
  held.file_system().sync_folder(held.objects_folder());
  const std::string path = held.manifest_path(manifest.info.id);
  const std::string text = backups::format_manifest(manifest);
  write_metadata_file(held.file_system(), path, text, true);
  held.file_system().sync_folder(held.place().path);
  if (const auto file = held.file_system().open(path); file && read_all(*file) == text) return;
  throw lost_upload_error(path);
}

}  // namespace

BackupReport backup(const Checkpoint& checkpoint, const Location& destination,
                    const BackupOptions& options) {
  if (options.keep && *options.keep < 1) {
    throw request_error(condition::option_invalid, worded("<keep> is too small"),
                        "give it 1 or more");
  }
  const Destination given(destination);
  const std::string& root = given.place().path;
  if (resolved(given.place()).starts_with(resolved({checkpoint.file_system(), checkpoint.path()})))
    throw bad_destination(given, "the destination is inside the checkpoint");
  if (has_lost_logs(checkpoint)) throw lost_logs_error(checkpoint);
  read_batch(checkpoint, std::nullopt);
  const std::string query_id = parse_query_id(rewriting::read_query_metadata(checkpoint));
  const CopyProtection protection = protection_for_copy(checkpoint, given.place());
  if (!require_usable(given, query_id) && protection.folder.mode &&
      !given.file_system().protection_of(root))
    given.file_system().protect_folder(root, protection.folder);

  // An object's name says what is in it, so writing one needs no fence.
  const Destination folder({protecting(given.place().file_system, protection.file), root});
  const std::string token = random_uuid();
  Lease lease(folder.place().file_system, root, {"backup", token});
  const Destination held({fenced(folder.place().file_system, root, token, options.stop), root});
  if (!require_usable(held, query_id)) {
    write_metadata_file(held.file_system(), held.marker_path(), Destination::marker_for(query_id),
                        true);
  }

  const std::vector<std::int64_t> ids = held.ids();
  BatchCopier copier(checkpoint, folder, options);
  const Manifest manifest =
      copy_last_batch(checkpoint, folder, ids.empty() ? 1 : ids.back() + 1, copier, options);
  BackupReport report{manifest.info, true, copier.files_sent(), copier.bytes_sent()};
  const std::vector<Manifest> earlier = held.manifests([](const Error&) {});
  const Manifest* newest = earlier.empty() ? nullptr : &earlier.back();
  const bool lacks_sources = lacks_source_logs(folder, manifest);
  if (newest != nullptr) require_nothing_lost(checkpoint, manifest, *newest, lacks_sources);
  // Equal backups of a query that stands still must not push the older ones out.
  report.is_new = newest == nullptr || newest->info.id != ids.back() ||
                  newest->files != manifest.files ||
                  newest->last_erasure_ms != manifest.last_erasure_ms;
  if (report.is_new) write_manifest(held, manifest);
  if (!report.is_new) report.backup = newest->info;
  if (lacks_sources) {
    report.notes.emplace_back(
        "The checkpoint lacks sources/, so the query cannot restart from this backup either.");
  }
  // A copy made for a trial has the query's id too.
  const bool is_from_elsewhere =
      report.is_new && newest != nullptr && newest->info.checkpoint != manifest.info.checkpoint;
  if (is_from_elsewhere) {
    report.notes.push_back(
        fmt::format("Backup {} is of another checkpoint, {}, so none is deleted this time.",
                    newest->info.id, newest->info.checkpoint));
  }
  backups::prune(held, is_from_elsewhere ? std::nullopt : options.keep, report);
  lease.release();
  return report;
}

}  // namespace statekeep
