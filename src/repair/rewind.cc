#include <fmt/format.h>

#include <algorithm>
#include <ranges>
#include <set>

#include "base/text.h"
#include "base/wording.h"
#include "checkpoint/paths.h"
#include "io/companions.h"
#include "repair/empty_batches.h"
#include "repair/repair.h"
#include "repair/sink_steps.h"
#include "versions/rocksdb/snapshot_files.h"

namespace statekeep {
namespace {

// The name that a file in a folder is of or for.
std::string_view subject_of(const std::string& entry) {
  const auto owner = owner_of(entry);
  return owner ? owner->name : entry;
}

// The files, newest first, whose names start with a batch id above `batch`.
std::vector<std::string> later_entries(FileSystem& file_system, const std::string& folder,
                                       BatchId batch) {
  std::set<std::pair<BatchId, std::string>, std::greater<>> later;
  for (const FolderEntry& entry : file_system.list(folder)) {
    const std::string_view subject = subject_of(entry.name);
    const auto id = parse_index(subject.substr(0, subject.find('_')));
    if (!entry.is_folder && id > batch) {
      later.emplace(
          *id, join_path(folder, owner_of(entry.name).value_or(Owner()).of_temporary ? entry.name
                                                                                     : subject));
    }
  }
  const auto paths = std::views::values(later);
  return {paths.begin(), paths.end()};
}

void set_aside_later_state(PlanBuilder& plan, const Survey& survey, BatchId batch) {
  std::set<std::string> snapshots;
  std::set<std::string> others;
  for (const StoreSurvey& store : survey.stores) {
    for (const std::string& entry : store.entries) {
      const auto file = parse_file_name(subject_of(entry));
      if (!file || file->version <= batch + 1) continue;
      const bool is_temporary = owner_of(entry).value_or(Owner()).of_temporary;
      (is_snapshot(file->kind) ? snapshots : others)
          .insert(is_temporary ? join_path(store.folder.path, entry) : store.folder.path_of(*file));
      if (file->kind != FileKind::zip || owner_of(entry)) continue;
      // The SSTs of a zip that cannot be read stay, for `gc` to find.
      damage_in([&] {
        for (const SstFile& sst : read_zip_metadata(store.folder.open(*file)).ssts) {
          if (!store.ssts.contains(sst.stored_name))
            others.insert(sst_path(store.folder, sst.stored_name));
        }
      });
    }
  }
  const Paths paths(survey.checkpoint);
  for (const OperatorSurvey& op : survey.operators) {
    for (const std::string& folder : {paths.operator_metadata_v2(op.op.id()),
                                      paths.family_schemas(op.op.id(), default_store)}) {
      for (std::string& path : later_entries(*survey.checkpoint.file_system(), folder, batch))
        others.insert(std::move(path));
    }
  }
  plan.set_aside({snapshots.begin(), snapshots.end()}, Phase::snapshots, "later snapshots");
  plan.set_aside({others.begin(), others.end()}, Phase::other_files, "other later state");
}

Error cannot_go_back(const Survey& survey, BatchId batch) {
  const std::string& root = survey.checkpoint.path();
  const auto better = survey.newest_to_start_after();
  Remedy remedy = better ? rewind_to(*better) : Remedy{Remedy::Command::verify};
  if (!survey.sink.empty()) remedy.options.emplace_back("sink", survey.sink);
  const std::string next_step =
      (better ? "" : "see what is wrong with ") + remedy_text(root, remedy);
  const std::vector<Diagnosis> found = survey.diagnoses();
  const auto lost = std::ranges::find_if(found, [](const Diagnosis& each) {
    return each.restart != Restart::yes &&
           (each.action == RepairAction::lost || each.kind == FindingKind::sink_behind);
  });
  if (!std::ranges::binary_search(survey.repairable, batch)) {
    return damage_error(condition::damaged_checkpoint, lost == found.end() ? root : lost->file,
                        fmt::format("batch {} does not load, and cannot be repaired{}", batch,
                                    lost == found.end() ? "" : ": " + lost->cause),
                        next_step);
  }
  if (lost != found.end() && lost->batches.empty()) {
    return damage_error(condition::damaged_checkpoint, lost->file,
                        fmt::format("the query cannot go on from batch {}: {}", batch, lost->cause),
                        next_step);
  }
  return request_error(
      condition::offsets_unavailable,
      fmt::format("to start after batch {}, Spark needs the offsets of the batch before it", batch),
      better ? next_step : "choose a later batch", join_path(Paths(root).offsets(), batch - 1));
}

// The entries that empty batches replace stay until then, so that the logs never end early.
void set_aside_later_logs(PlanBuilder& plan, const Checkpoint& checkpoint,
                          const Numbering& numbering) {
  const Paths paths(checkpoint);
  plan.set_aside(later_entries(*checkpoint.file_system(), paths.commits(), numbering.last),
                 Phase::later_commits, "later commits");
  plan.set_aside(later_entries(*checkpoint.file_system(), paths.offsets(), numbering.last_begun()),
                 Phase::later_offsets, "later offsets");
}

// Whether an earlier rewind has left just what this one would.
bool is_rewound(const Checkpoint& checkpoint, const QueryFiles& files, BatchId batch,
                const Numbering& numbering, const VerifyOptions& options) {
  if (numbering.last_begun() == batch || files.offsets.newest() != numbering.last_begun() ||
      files.commits.newest() != numbering.last ||
      batch_repeated_by(files, numbering.last_begun()) > batch)
    return false;
  return std::ranges::none_of(survey(checkpoint, options).found, [](const Diagnosis& found) {
    return (found.is_damage && found.kind != FindingKind::no_source_log) ||
           found.kind == FindingKind::uncommitted_state;
  });
}

void require_few_empty_batches(const Checkpoint& checkpoint, BatchId batch,
                               const Numbering& numbering, const std::optional<Sink>& sink) {
  if (numbering.last_begun() - batch <= empty_batches_max) return;
  Remedy remedy =
      rewrite_with(checkpoint.path(), {{"batch_id", batch}, {"accept_sink_effects", true}});
  if (sink) remedy.options.emplace_back("sink", sink->place.path);
  throw request_error(
      condition::option_invalid,
      fmt::format("the batch ids would have to move from {} to {}, and a rewind adds at most {} "
                  "empty batches",
                  batch, numbering.last_begun(), fmt::group_digits(empty_batches_max)),
      "go on from a new checkpoint: " + remedy_text(checkpoint.path(), remedy));
}

}  // namespace

Plan plan_rewind(const Checkpoint& checkpoint, BatchId batch, const VerifyOptions& options,
                 BatchIds ids) {
  if (batch < 0) {
    throw request_error(condition::option_negative, worded("<to_batch> cannot be negative"),
                        "give it 0 or more");
  }
  NamedOptions named = with_checks({{"to_batch", batch}}, options);
  if (ids == BatchIds::reuse) named.emplace_back("reuse_batch_ids", true);
  PlanBuilder plan(checkpoint, command_words("rewind", named), options);
  if (auto resumed = plan.resumed()) return *std::move(resumed);
  const Checkpoint view = viewed(checkpoint);
  if (has_lost_logs(view)) throw lost_logs_error(view);
  require_committed(checkpoint, batch);
  QueryFiles files = read_query_files(view, std::nullopt);
  // The sink's output under an empty batch's id is from before that rewind, so it goes too.
  if (options.sink) {
    batch = batch_repeated_by(files, batch);
    files.sink = read_sink(*options.sink, files.query_id, batch, files.tally);
  }
  const bool rolls_sink_back = files.sink && files.sink->can_go_back_to(batch);
  const Numbering progress = progress_of(files, files.state().newest);
  const Numbering numbering =
      rolls_sink_back ? Numbering{batch} : number_after(batch, progress, files.sink, ids);
  require_few_empty_batches(checkpoint, batch, numbering, files.sink);
  if (const auto statement = files.sink ? files.sink->restore_statement(batch) : std::nullopt)
    plan.statements.push_back(*statement);
  if (is_rewound(checkpoint, files, batch, numbering, options)) return plan.finish();

  const Survey& survey = plan.look({batch, numbering.last_begun() > batch});
  if (!survey.can_start_after(batch)) throw cannot_go_back(survey, batch);
  if (survey.has_limit()) require_no_empty_pending(batch, numbering);
  const Batch& target = survey.forecast.batches.at(batch);
  if (progress.last_begun() > batch || numbering.last > batch)
    plan.losses = effects_on_input(files, target, progress);
  std::vector<std::string> effects = effects_on_output(target, progress, numbering, files.sink);
  if (rolls_sink_back && files.sink->last_batch() > progress.last_begun()) {
    effects.push_back(fmt::format(
        "The sink loses the output of {}, which this checkpoint never ran. It comes back only if "
        "the sink is this query's, and the sources still have that input.",
        describe_batches({{progress.last_begun() + 1, files.sink->log.newest()}})));
  }
  plan.losses.insert(plan.losses.end(), effects.begin(), effects.end());
  plan.has_sink_effects = !effects.empty();

  add_repairs(plan, survey);
  set_aside_later_state(plan, survey, batch);
  if (rolls_sink_back) add_sink_rollback(plan, survey, batch);
  set_aside_later_logs(plan, checkpoint, numbering);
  add_empty_batches(plan, survey, target, numbering);
  return plan.finish();
}

}  // namespace statekeep
