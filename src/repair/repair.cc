#include "repair/repair.h"

#include <fmt/format.h>

#include <algorithm>

#include "base/text.h"
#include "base/uuid.h"
#include "base/wording.h"
#include "checkpoint/paths.h"
#include "repair/repair_steps.h"
#include "repair/sink_steps.h"

namespace statekeep {
namespace {

// The newest batch that is gone for good, where the query can go on without it.
std::optional<BatchId> last_batch_to_retire(const Survey& survey,
                                            const std::vector<Diagnosis>& diagnoses) {
  std::optional<BatchId> last;
  if (!survey.forecast.committed || survey.needs_rewind()) return last;
  for (const Diagnosis& found : diagnoses) {
    if (found.action != RepairAction::lost || found.batches.empty()) continue;
    last = std::max(last, std::optional(std::min(found.batches.back().last,
                                                 survey.forecast.committed->last - 1)));
  }
  return last;
}

void repair_store(PlanBuilder& plan, const Survey& survey, const StoreSurvey& store,
                  const RepairOptions& options, bool retires) {
  std::vector<std::string> given_up;
  for (const auto& [file, report] : store.files) {
    if (report.action == RepairAction::lost) {
      given_up.push_back(store.folder.path_of(file));
    } else if (options.zip_version && report.zip && store.is_usable(file) &&
               report.zip->version != options.zip_version) {
      ZipMetadata metadata = *report.zip;
      metadata.version = *options.zip_version;
      add_rezip(plan, store, file, std::move(metadata),
                fmt::format("with the version line v{}", *options.zip_version));
    } else {
      add_repair_step(plan, survey, store, file);
    }
  }
  if (retires)
    plan.set_aside(std::move(given_up), Phase::snapshots, "only retired batches need it");
  for (const auto& [name, report] : store.ssts) {
    const std::string path = sst_path(store.folder, name);
    if (report.action == RepairAction::renew_checksums) {
      plan.add({"renew checksums", path, "its blocks are shown to be sound"},
               [path](Staging& staging) { staging.renew(path, false); });
    } else if (report.action == RepairAction::set_aside ||
               (report.action == RepairAction::lost && retires)) {
      plan.set_aside({path}, Phase::other_files, "no zip will name it");
    }
  }
}

// Whether a sound change file makes the same version as this snapshot, names of families included.
bool has_change_file_for(const StoreSurvey& store, const StateFile& snapshot) {
  const FileReport change = examine_state_file(
      store.folder, {snapshot.version, change_kind(store.folder.provider)}, Depth::files);
  if (!change.is_usable()) return false;
  if (!store.has_families) return true;
  const auto before =
      store.families_after(store.route({snapshot.version - 1}, store.usable_files()));
  const FileReport zip = examine_state_file(store.folder, snapshot, Depth::files);
  return !zip.zip || (before && before->id_max == zip.zip->families.id_max &&
                      before->by_name.size() == zip.zip->families.by_name.size());
}

// Spark writes a batch's change files again when it runs it again, but not its snapshots. It does
// not run a batch that the sink has, so a snapshot that is the batch's only state stays.
void set_aside_snapshots_of(PlanBuilder& plan, const Survey& survey, Version version) {
  std::vector<std::string> paths;
  for (const StoreSurvey& store : survey.stores) {
    const StateFile snapshot{version, snapshot_kind(store.folder.provider)};
    if (std::ranges::binary_search(store.entries, file_name(snapshot)) &&
        has_change_file_for(store, snapshot))
      paths.push_back(store.folder.path_of(snapshot));
  }
  plan.set_aside(std::move(paths), Phase::later_offsets, "of the batch that runs again");
}

void run_again(PlanBuilder& plan, const Survey& survey, BatchId batch) {
  set_aside_snapshots_of(plan, survey, batch + 1);
  plan.losses.push_back(
      fmt::format("Batch {} runs again with the same id and input, as after a crash. A sink that "
                  "does not deduplicate by batch id gets its output twice.",
                  batch));
  if (survey.forecast.newest().commit.checkpoint_format == 2 && !survey.forecast.sink)
    plan.losses.push_back(warning_for_format_2(batch));
}

void respell(PlanBuilder& plan, const Survey& survey, const std::string& path,
             std::optional<BatchId> retired) {
  const Paths paths(survey.checkpoint);
  const bool is_offsets = parent_path(path) == paths.offsets();
  if ((is_offsets || parent_path(path) == paths.commits()) && retired &&
      parse_index(last_name(path)) < *retired + (is_offsets ? 0 : 1))
    return;
  plan.add({"rewrite", path, "as Spark writes it"},
           [path, text = read_checked(*survey.checkpoint.file_system(), path, "restore it",
                                      is_offsets ? LogKind::offsets : LogKind::files)](
               Staging& staging) { staging.put(path, text); });
}

void repair_logs(PlanBuilder& plan, const Survey& survey, std::optional<BatchId> retired) {
  const Paths paths(survey.checkpoint);
  for (const BatchId id : survey.forecast.rebuilt_commits) {
    if (id <= retired) continue;
    const std::string path = join_path(paths.commits(), id);
    const bool keeps_watermark = survey.forecast.offsets.contains(id + 1);
    if (!keeps_watermark) {
      plan.losses.push_back(
          fmt::format("The watermark goes back to the one that batch {} began with, until new "
                      "input moves it on.",
                      id));
    }
    plan.add({"rebuild", path,
              fmt::format("from the offsets of batch {}", keeps_watermark ? id + 1 : id)},
             [path, text = format_commit_entry(survey.forecast.batches.at(id).commit)](
                 Staging& staging) { staging.put(path, text); });
  }
  const std::optional<Sink>& sink = survey.forecast.sink;
  for (const Diagnosis& found : survey.found) {
    const bool is_changed =
        found.action == RepairAction::reframe || found.action == RepairAction::set_aside;
    if (is_changed && sink && parent_path(found.file) == sink->record_path()) plan.include_sink();
    if (found.kind == FindingKind::stray_file)
      plan.set_aside({found.file}, Phase::other_files, "it trips Spark");
    if (found.kind == FindingKind::uncommitted_state && found.action == RepairAction::set_aside)
      plan.set_aside({found.file}, Phase::snapshots, "its batch has a change file too");
  }
  plan.set_aside(survey.forecast.entries_ahead, Phase::other_files, "Spark lists its files again");
  for (const Diagnosis& found : survey.forecast.diagnoses) {
    if (found.action == RepairAction::reframe) respell(plan, survey, found.file, retired);
    if (found.action == RepairAction::relist) add_sink_relisting(plan, survey);
    if (found.kind == FindingKind::failed_deploy) {
      plan.set_aside(files_under(*survey.checkpoint.file_system(), found.file), Phase::other_files,
                     "of an operator that never ran");
    }
    if (found.action != RepairAction::set_aside || found.kind == FindingKind::stray_file ||
        std::ranges::count(survey.forecast.entries_ahead, found.file) > 0 ||
        !survey.checkpoint.file_system()->exists(found.file))
      continue;
    plan.set_aside({found.file}, Phase::other_files, "Spark does without it, or writes it again");
    if (parent_path(found.file) == paths.commits() && !found.batches.empty())
      run_again(plan, survey, found.batches[0].last);
  }
}

void add_requested(PlanBuilder& plan, const Survey& survey, const RepairOptions& options) {
  const std::string path = Paths(survey.checkpoint).query_metadata();
  if (options.query_id) {
    if (std::ranges::count(survey.forecast.diagnoses, path, &Diagnosis::file) == 0) {
      throw request_error(condition::option_invalid, "the checkpoint has its query id",
                          worded("leave out <query_id>"), path);
    }
    plan.add({"write", path, "with the id given"},
             [path, text = format_query_id(to_lower(*options.query_id))](Staging& staging) {
               staging.put(path, text);
             });
    std::erase_if(plan.unresolved, [&](const Diagnosis& found) { return found.file == path; });
  }
  for (const OperatorSurvey& op : survey.operators) {
    for (const auto& [file, metadata] : op.relocated) {
      if (!options.relocate || std::ranges::count(plan.unresolved, file, &Diagnosis::file) > 0)
        continue;
      plan.add({"rewrite", file, "with schema paths that lead here"},
               [file, text = format_operator_metadata(op.op.id(), metadata)](Staging& staging) {
                 staging.put(file, text);
               });
    }
  }
}

}  // namespace

NamedOptions named_options(const RepairOptions& options) {
  if (options.query_id && !is_uuid(to_lower(*options.query_id))) {
    throw request_error(
        condition::option_invalid, worded("<query_id> cannot be ") + excerpt(*options.query_id),
        "give it the UUID that Spark logs as the query's id, which is not its runId");
  }
  if (options.zip_version && options.zip_version != 1 && options.zip_version != 2) {
    throw request_error(condition::option_invalid, worded("<zip_version> is 1 or 2"),
                        "give it 2 for Spark 4.0 in checkpoint format 2, and otherwise 1");
  }
  NamedOptions named = with_checks({}, options.verify);
  if (options.query_id) named.emplace_back("query_id", *options.query_id);
  if (options.relocate) named.emplace_back("relocate", true);
  if (options.zip_version) named.emplace_back("zip_version", std::int64_t{*options.zip_version});
  return named;
}

NamedOptions with_checks(NamedOptions named, const VerifyOptions& options) {
  if (options.depth == Depth::deep) named.emplace_back("deep", true);
  if (options.sink) named.emplace_back("sink", sink_root(*options.sink).path);
  return named;
}

void add_repairs(PlanBuilder& plan, const Survey& survey, const RepairOptions& options) {
  const std::vector<Diagnosis> diagnoses = survey.diagnoses();
  const std::optional<BatchId> retired = last_batch_to_retire(survey, diagnoses);
  for (const StoreSurvey& store : survey.stores)
    repair_store(plan, survey, store, options, retired.has_value());
  repair_logs(plan, survey, retired);
  if (retired) plan.retire_through(*retired);
  for (const Diagnosis& found : diagnoses) {
    if (found.is_damage && found.kind != FindingKind::failed_deploy &&
        (found.action == RepairAction::by_hand || (found.action == RepairAction::lost && !retired)))
      plan.unresolved.push_back(found);
  }
  add_requested(plan, survey, options);
}

Plan plan_repair(const Checkpoint& checkpoint, const RepairOptions& options) {
  PlanBuilder plan(checkpoint, command_words("repair", named_options(options)), options.verify);
  if (auto resumed = plan.resumed()) return *std::move(resumed);
  add_repairs(plan, plan.look(), options);
  return plan.finish();
}

}  // namespace statekeep
