// A restore is a rewrite whose source is a backup.
#include <fmt/format.h>

#include <algorithm>
#include <ranges>

#include "backup/destination.h"
#include "base/text.h"
#include "checkpoint/location.h"
#include "format/operator_metadata.h"
#include "io/companions.h"
#include "query/progress.h"
#include "repair/repair.h"
#include "rewrite/log_plan.h"
#include "stats/given_time.h"

namespace statekeep {
namespace {

using backups::Destination;
using backups::Manifest;

Error no_such_backup(const Destination& destination, std::string cause) {
  const std::vector<std::int64_t> ids = destination.ids();
  return request_error(condition::option_invalid, std::move(cause),
                       ids.empty() ? worded("take one with <backup()>")
                                   : fmt::format("the oldest is backup {}, and the newest {}",
                                                 ids.front(), ids.back()),
                       destination.place().path);
}

// A damaged manifest is an error wherever it could be the one that is meant.
Manifest choose(const Destination& destination, const RestoreOptions& options,
                std::vector<std::string>& notes) {
  if (options.at && options.backup_id) {
    throw request_error(condition::option_conflict, "a backup is chosen by its id or by a time",
                        worded("give <backup_id> or <at>"));
  }
  const auto moment = options.at ? std::optional(given_time(*options.at)) : std::nullopt;
  const std::vector<std::int64_t> ids = destination.ids();
  for (const std::int64_t id : ids | std::views::reverse) {
    if (options.backup_id.value_or(id) != id) continue;
    std::optional<Manifest> manifest = destination.read(id);
    if (!manifest) continue;
    const BackupInfo& info = manifest->info;
    const std::int64_t began = info.batch_timestamp_ms.value_or(info.created_ms);
    if (moment && began > moment->millis) continue;
    notes.push_back(fmt::format("{}ackup {} has batch {}, which began at {}.",
                                moment ? "The time is taken as " + moment->reading + ". B" : "B",
                                id, info.batch_id, instant_text(began)));
    return *std::move(manifest);
  }
  if (moment) throw no_such_backup(destination, "no backup is as old as " + moment->reading);
  throw no_such_backup(destination, options.backup_id
                                        ? fmt::format("there is no backup {}", *options.backup_id)
                                        : "no backup has been finished here");
}

// All that both kinds of restore decide before they write.
struct Restoring {
  Restoring(const Location& place, const RestoreOptions& given)
      : destination(Destination::existing(place)),
        manifest(choose(destination, given, notes)),
        options{.accept_sink_effects = true,
                .sink = given.verify.sink,
                .threads = given.verify.threads,
                .on_progress = given.verify.on_progress,
                .stop = given.verify.stop} {}

  void learn_progress(const Checkpoint* replaced) {
    const std::vector<Manifest> all = destination.manifests([](const Error&) {});
    const BatchId batch = manifest.info.batch_id;
    BatchId reached = batch;
    for (const Manifest& each : all) reached = std::max(reached, each.info.batch_id);
    // A checkpoint that is behind a backup has lost track of the sink.
    if (replaced != nullptr && progress_of(*replaced).last >= reached) options.replaces = *replaced;
    knows_sink = (options.sink && sink_has_batches()) || options.replaces;
    if (!knows_sink) {
      notes.push_back(fmt::format(
          "Nothing tells how far the sink is, so batch ids are used again from {} on. A file or "
          "Delta sink that already has those batches skips them, and their input is lost; any "
          "other sink gets the output again.",
          batch + 1));
    }
    if (replaced != nullptr) note_skipped_input(*replaced);
    std::optional<std::int64_t> erased = backups::erasure_after(manifest, all);
    if (replaced != nullptr) erased = std::max(erased, backups::last_erasure_ms(*replaced));
    if (erased > manifest.last_erasure_ms) {
      notes.push_back(fmt::format("The rows that were erased at {} come back. Erase them again.",
                                  instant_text(*erased)));
    }
  }

  bool sink_has_batches() const {
    const BatchId batch = manifest.info.batch_id;
    Tally unused;
    const Sink sink = read_sink(options.sink.value(), destination.query_id(), batch, unused);
    if (sink.has_through(batch)) return sink.last_batch().has_value();
    throw damage_error(condition::sink_differs, sink.record_path(),
                       fmt::format("the sink lacks batch {}", batch),
                       worded("choose an older backup with <backup_id>, whose batch the sink has"));
  }

  // A checkpoint that was rewound since the backup may have had its sink taken back too.
  void note_skipped_input(const Checkpoint& replaced) {
    const QueryFiles files = read_query_files(viewed(replaced), std::nullopt);
    if (files.offsets.entries.empty()) return;
    const OffsetEntry& own = files.offsets.entries.rbegin()->second;
    const Batch restored = read_batch(destination.view(manifest), std::nullopt);
    for (const SourceOffset& line : restored.offsets.sources) {
      const SourceOffset* from = line_of(own, line.source);
      if (from == nullptr || !line.offset || distance(from->offset, *line.offset) <= 0) continue;
      notes.push_back(fmt::format(
          "Source {} moves ahead from {} to {}. If the sink was taken back to before that input, "
          "it never gets the output for it.",
          line.source, from->offset.value_or("its start"), *line.offset));
      skips_input = true;
    }
  }

  std::vector<std::string> notes;
  Destination destination;
  Manifest manifest;
  RewriteOptions options;
  bool knows_sink = false;
  bool skips_input = false;
};

void require_same_query(const Checkpoint& checkpoint, const Destination& destination) {
  const auto own = read_query_files(viewed(checkpoint), std::nullopt).query_id;
  if (!own || own == destination.query_id()) return;
  throw request_error(condition::bad_target,
                      "this is the checkpoint of another query than the backups'",
                      "check the path, or restore to an empty folder", checkpoint.path());
}

// The rewrite has named the schema files by where it put them.
std::string relocated(const std::string& text, const Checkpoint& checkpoint, std::int64_t id) {
  OperatorMetadata metadata = parse_operator_metadata(text);
  for (StoreMetadata& store : metadata.stores) {
    for (std::string& uri : store.schema_paths) {
      uri = uri_in_place_of(
          uri, join_path(Paths(checkpoint).family_schemas(id, store.name), last_name(uri)));
    }
  }
  return format_operator_metadata(id, metadata);
}

// Each file is copied once more, so that it is protected as its place in the checkpoint calls for.
std::set<std::string> stage_rewrite(const Restoring& restoring, const Checkpoint& checkpoint,
                                    const Staging& staging) {
  const auto staged = [&](const std::string& path) {
    return staging.folder_for({.path = path}, false);
  };
  const StoreFolder scratch = staged(join_path(checkpoint.path(), "_restored"));
  FileSystem& file_system = scratch.file_system();
  rewrite(restoring.destination.view(restoring.manifest), {scratch.files.file_system, scratch.path},
          restoring.options);
  const std::vector<std::string> written = files_under(file_system, scratch.path);
  const auto place_of = [&](const std::string& path) {
    return checkpoint.path() + path.substr(scratch.path.size());
  };
  TaskGroup(Pool::io, file_system.concurrent_requests())
      .for_each_index(written.size(), [&](std::size_t i) {
        staging.check_stop();
        std::shared_ptr<const ReadableFile> file = file_system.open(written[i]);
        if (!file) throw lost_upload_error(written[i]);
        if (const std::string folder = parent_path(written[i]); folder.ends_with("/_metadata/v2")) {
          const auto id = parse_index(last_name(parent_path(parent_path(folder))));
          file = file_in_memory(relocated(read_all(*file), checkpoint, id.value()));
        }
        upload(*file_system.create(staged(place_of(written[i])).path), file);
      });
  remove_tree(file_system, scratch.path);
  std::set<std::string> paths;
  for (const std::string& path : written) paths.insert(place_of(path));
  return paths;
}

void replace_files(const Checkpoint& checkpoint, const std::set<std::string>& restored,
                   Staging& staging) {
  const Paths paths(checkpoint);
  const auto remove_old = [&](const std::string& folder, Phase phase, bool removes_all) {
    for (const std::string& path : files_under(*checkpoint.file_system(), folder)) {
      const auto owner = owner_of(last_name(path));
      const bool is_checksum = owner && !owner->of_temporary;
      const std::string file = is_checksum ? join_path(parent_path(path), owner->name) : path;
      if (removes_all || !restored.contains(file)) staging.remove(file, phase);
    }
  };
  remove_old(paths.state(), Phase::other_files, true);
  remove_old(paths.sources(), Phase::source_logs, false);
  remove_old(paths.commits(), Phase::replaced_logs, false);
  remove_old(paths.offsets(), Phase::replaced_logs, false);
  for (const std::string& path : restored) {
    staging.defer(path, path.starts_with(join_path(paths.state(), "")) ? Phase::restored_state
                                                                       : Phase::restored_logs);
  }
}

}  // namespace

bool holds_checkpoint(const Location& place) {
  if (!is_checkpoint_root(*place.file_system, place.path, place.file_system->list(place.path)))
    return false;
  // A restore to an empty folder that was interrupted leaves an unfinished rewrite.
  const auto fault = damage_in([&] { return Checkpoint(place.path, place.file_system); });
  return !fault || fault->condition() != condition::unfinished_rewrite;
}

RewriteReport restore(const Location& destination, const Location& target,
                      const RestoreOptions& options) {
  Restoring restoring(destination, options);
  restoring.learn_progress(nullptr);
  if (resolved(target).starts_with(resolved(restoring.destination.place()))) {
    throw request_error(condition::bad_target, "the target is inside the folder of the backups",
                        "give a new or empty folder of its own", target.path);
  }
  if (!restoring.knows_sink && !options.accept_sink_effects) {
    throw request_error(condition::sink_effects, join(restoring.notes, " "),
                        worded("give a file sink or Delta table as <sink>; or, for any other sink, "
                               "add <accept_sink_effects=true>"));
  }
  restoring.destination.require_sound(restoring.manifest.files, options.verify);
  RewriteReport report =
      rewrite(restoring.destination.view(restoring.manifest), target, restoring.options);
  report.notes.insert(report.notes.begin(), restoring.notes.begin(), restoring.notes.end());
  return report;
}

Plan plan_restore(const Location& destination, const Checkpoint& checkpoint,
                  const RestoreOptions& options) {
  const auto restoring = std::make_shared<Restoring>(destination, options);
  const Destination& from = restoring->destination;
  const Manifest& manifest = restoring->manifest;
  const std::string command =
      "restore " + shell_word(from.place().path) +
      command_words("", with_checks({{"backup_id", manifest.info.id}}, options.verify));
  PlanBuilder plan(checkpoint, command, options.verify);
  if (auto resumed = plan.resumed()) return *std::move(resumed);
  require_same_query(checkpoint, from);
  restoring->learn_progress(&checkpoint);
  from.require_sound(manifest.files, options.verify);

  const Checkpoint view = from.view(manifest);
  plan.losses = restoring->notes;
  plan.has_sink_effects = !restoring->knows_sink || restoring->skips_input;
  rewriting::plan_logs(view,
                       rewriting::RewritePlan(view, manifest.info.batch_id, restoring->options),
                       restoring->options, plan.losses);
  const auto restored = std::make_shared<std::set<std::string>>();
  plan.add_building(
      {"restore", checkpoint.path(),
       fmt::format("from backup {}, and set all of its own files aside", manifest.info.id)},
      [restoring, checkpoint, restored](const Staging& staging) {
        *restored = stage_rewrite(*restoring, checkpoint, staging);
      });
  plan.add_stage(
      [checkpoint, restored](Staging& staging) { replace_files(checkpoint, *restored, staging); });
  return plan.finish();
}

}  // namespace statekeep
