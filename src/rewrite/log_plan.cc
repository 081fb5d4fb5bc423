#include "rewrite/log_plan.h"

#include <fmt/format.h>

#include <algorithm>

#include "base/task_group.h"
#include "base/text.h"
#include "base/wording.h"
#include "checkpoint/journal.h"
#include "io/checked_file.h"
#include "io/companions.h"
#include "query/progress.h"
#include "rewrite/metadata_files.h"
#include "rewrite/rescue.h"

namespace statekeep::rewriting {
namespace {

std::string offsets_for_target(const Checkpoint& source, const RewritePlan& rewrite, BatchId id) {
  const std::string path = join_path(Paths(source).offsets(), id);
  const std::string text = read_sound(source, path, LogKind::offsets);
  return parse_file({path}, [&] {
    auto confs = rewrite.confs;
    const std::optional<int> partitions = rewrite.batch.offsets.partitions;
    if (partitions && parse_offset_entry(text).partitions != partitions)
      confs.emplace(conf::partitions, std::to_string(*partitions));
    return with_confs(text, confs);
  });
}

// Spark starts from its newest offsets and the ones before, so it needs two.
void keep_offsets(const Checkpoint& source, const RewritePlan& rewrite, const QueryFiles& files,
                  LogPlan& plan, std::vector<std::string>& notes) {
  const Batch& batch = rewrite.batch;
  const std::set<BatchId>& begun = files.offsets.ids;
  plan.offsets[batch.id] = offsets_for_target(source, rewrite, batch.id);
  if (const auto own = begun.lower_bound(batch.id); batch.id > 0) {
    const bool has_earlier =
        own != begun.begin() && files.offsets.entries.contains(*std::prev(own));
    const BatchId before = has_earlier ? *std::prev(own) : batch.id - 1;
    plan.offsets[before] = offsets_for_target(source, rewrite, has_earlier ? before : batch.id);
  }
  if (plan.goes_back) return;
  for (auto id = begun.upper_bound(batch.id); id != begun.end(); ++id) {
    const auto pending = read_offset_entry(source, *id);
    if (pending && pending->partitions != batch.offsets.partitions) {
      notes.push_back(fmt::format("Spark's unfinished repartition, batch {}, is left out.", *id));
      break;
    }
    plan.offsets[*id] = offsets_for_target(source, rewrite, *id);
  }
}

// The source's own sink is not changed, so one that lacks batches would keep its hole.
void require_sink_has(const Checkpoint& source, const Sink& sink, BatchId batch) {
  if (sink.has_through(batch)) return;
  throw damage_error(
      condition::sink_differs, sink.record_path(), fmt::format("the sink lacks batch {}", batch),
      "see what can be done with " +
          remedy_text(source.path(), {Remedy::Command::verify, {{"sink", sink.place.path}}}));
}

void choose_numbering(const RewritePlan& rewrite, const RewriteOptions& options,
                      const QueryFiles& files, LogPlan& plan, std::vector<std::string>& notes) {
  const Batch& batch = rewrite.batch;
  const Numbering own = progress_of(files, batch.is_inferred ? files.state().newest : 0);
  const Numbering progress = options.replaces ? progress_of(*options.replaces) : own;
  const BatchId in_sink = files.sink ? files.sink->last_batch().value_or(-1) : -1;
  const bool is_last = !options.batch_id || progress.last <= batch.id;
  plan.numbering = {batch.id};
  plan.goes_back =
      !is_last || batch.is_inferred || std::max(in_sink, progress.last_begun()) > own.last_begun();
  if (!plan.goes_back) return;

  plan.numbering = number_after(batch.id, progress, files.sink, options.batch_ids);
  if (std::ranges::any_of(rewrite.operators, [](const auto& op) { return op.kind().has_one_key; }))
    require_no_empty_pending(batch.id, plan.numbering, options.replaces.has_value());
  std::vector<std::string> effects;
  if (!batch.is_inferred) effects = effects_on_input(files, batch, progress);
  Batch in_target = batch;
  in_target.commit.checkpoint_format = rewrite.checkpoint_format;
  const std::vector<std::string> on_output =
      effects_on_output(in_target, progress, plan.numbering, files.sink);
  effects.insert(effects.end(), on_output.begin(), on_output.end());
  if (!on_output.empty() && !options.accept_sink_effects) {
    throw request_error(condition::sink_effects, join(effects, " "),
                        worded("add <accept_sink_effects=true> to go ahead"));
  }
  notes.insert(notes.end(), effects.begin(), effects.end());
  if (!files.sink) return;
  if (const auto statement = files.sink->restore_statement(batch_repeated_by(files, batch.id)))
    notes.push_back("To have each row once, run this in Spark SQL first: " + *statement);
}

// What a repair would do in `sources/`, the copy does on its way.
void plan_sources(const Checkpoint& source, const Forecast& forecast, LogPlan& plan,
                  std::vector<std::string>& notes) {
  plan.left_out.insert(forecast.entries_ahead.begin(), forecast.entries_ahead.end());
  for (Diagnosis found : forecast.diagnoses) {
    if (!found.file.starts_with(join_path(Paths(source).sources(), ""))) continue;
    if (found.kind == FindingKind::no_source_log) {
      notes.push_back(fmt::format(
          "The query will not restart there until {} is restored and copied in.", found.file));
    } else if (found.action == RepairAction::set_aside) {
      plan.left_out.insert(found.file);
    } else if (found.action == RepairAction::reframe) {
      plan.respelled.insert(found.file);
    } else {
      found.advice = "see what can be done";
      found.remedy = {Remedy::Command::verify};
      throw found.as_error(source.path());
    }
  }
}

void copy_checked(const Checkpoint& source, const std::string& from, const Location& target,
                  const std::string& to) {
  const std::shared_ptr file = source.file_system()->open(from);
  if (!file) return;  // A running query has retired it.
  const auto checked = std::make_shared<CheckedFile>(*source.file_system(), from, file, false);
  upload(*target.file_system->create(to), checked);
  if (const ChecksumResult hadoop = checked->check().hadoop; hadoop.fails()) {
    throw damage_error(condition::damaged_checkpoint, from, hadoop.failure,
                       "see what can be done with " + wording().call("verify", source.path(), {}));
  }
  const std::shared_ptr copy = target.file_system->open(to);
  if (copy && checksum_of(copy) == checksum_of(file)) return;
  throw unsound_storage(to, "the copy does not read back as it was written");
}

void copy_sources(const Checkpoint& source, const LogPlan& plan, const Location& target) {
  std::vector<std::string> files = files_under(*source.file_system(), Paths(source).sources());
  const std::size_t start = join_path(Paths(source).sources(), "").size();
  const auto folder_of = [&](const std::string& path) {
    return path.substr(start, path.find('/', start) - start);
  };
  std::erase_if(files, [&](const std::string& path) {
    return plan.left_out.contains(path) ||
           (plan.source_folders && !plan.source_folders->contains(folder_of(path))) ||
           (last_name(path).starts_with('.') && owner_of(last_name(path)));
  });
  const auto place_of = [&](const std::string& path) {
    const std::string folder = folder_of(path);
    return join_path(Paths(target.path).sources(),
                     plan.source_folders ? plan.source_folders->at(folder) : folder) +
           path.substr(start + folder.size());
  };
  TaskGroup tasks(Pool::io, std::max({4, source.file_system()->concurrent_requests(),
                                      target.file_system->concurrent_requests()}));
  tasks.for_each_index(files.size(), [&](std::size_t i) {
    if (plan.respelled.contains(files[i])) {
      write_metadata_file(*target.file_system, place_of(files[i]),
                          read_sound(source, files[i], LogKind::files), true);
    } else {
      copy_checked(source, files[i], target, place_of(files[i]));
    }
  });
  std::set<std::string> folders;
  for (const std::string& path : files) folders.insert(parent_path(place_of(path)));
  for (const std::string& folder : folders) target.file_system->sync_folder(folder);
}

std::vector<SourceOffset> migrated_sources(const OffsetEntry& entry, const Migration& migration) {
  std::vector<SourceOffset> lines;
  for (const SourceMigration& source : migration.sources) {
    const SourceOffset* old = source.from ? line_of(entry, *source.from) : nullptr;
    lines.push_back({source.source, old == nullptr ? source.offset : old->offset});
  }
  return lines;
}

LogPlan plan_source_logs(const Checkpoint& source, const RewritePlan& rewrite,
                         const RewriteOptions& options, std::vector<std::string>& notes) {
  const BatchId id = rewrite.batch.id;
  const Checkpoint view = viewed(source);
  QueryFiles files = read_query_files(view, std::nullopt);
  if (options.sink) {
    files.sink =
        read_sink(*options.sink, files.query_id, batch_repeated_by(files, id), files.tally);
    require_sink_has(source, *files.sink, id);
  }
  LogPlan plan;
  choose_numbering(rewrite, options, files, plan, notes);
  std::string text;
  if (rewrite.batch.is_inferred) {
    text = with_confs(rescued_offsets(rewrite, files, plan.left_out, notes), rewrite.confs);
  } else {
    plan_sources(
        source, forecast_restart(plan.goes_back ? read_query_files(view, std::nullopt, id) : files),
        plan, notes);
    if (plan.numbering.last_begun() == id) {
      keep_offsets(source, rewrite, files, plan, notes);
      return plan;
    }
    text = offsets_for_target(source, rewrite, id);
  }
  for (BatchId each = std::max<BatchId>(plan.numbering.last - 1, 0);
       each <= plan.numbering.last_begun(); ++each)
    plan.offsets[each] = text;
  return plan;
}

}  // namespace

LogPlan plan_logs(const Checkpoint& source, const RewritePlan& rewrite,
                  const RewriteOptions& options, std::vector<std::string>& notes) {
  LogPlan plan = plan_source_logs(source, rewrite, options, notes);
  if (!options.migration) return plan;
  plan.source_folders = options.migration->source_folders;
  // Spark hands a source the last batch's range again, and a file source with a new path would
  // refuse those files. So that range is left empty.
  const std::string last = plan.offsets.at(plan.numbering.last);
  for (auto& [id, text] : plan.offsets) {
    const OffsetEntry entry = parse_offset_entry(id < plan.numbering.last ? last : text);
    text = with_sources(text, migrated_sources(entry, *options.migration));
  }
  return plan;
}

void write_logs(const Checkpoint& source, const LogPlan& plan, const Location& target,
                std::vector<std::string>& notes) {
  // The offsets were read first, so `sources/` has all that they refer to even if the query runs.
  for (const auto& [id, text] : plan.offsets) {
    write_metadata_file(*target.file_system, join_path(Paths(target.path).offsets(), id), text,
                        true);
  }
  copy_sources(source, plan, target);
  for (const FolderEntry& entry : source.file_system()->list(source.path())) {
    const auto known = {"commits", "metadata", "offsets", "sources", "state", "_statekeep"};
    if (std::ranges::count(known, entry.name) == 0 && !owner_of(entry.name))
      notes.push_back(excerpt(entry.name) + " is not Spark's, and was not copied.");
  }
}

}  // namespace statekeep::rewriting
