#include "statekeep/erase.h"

#include <fmt/format.h>

#include <algorithm>

#include "base/text.h"
#include "checkpoint/accounting.h"
#include "erase/erasing.h"
#include "repair/repair.h"
#include "repair/repair_steps.h"

namespace statekeep {
namespace {

using erasing::OperatorPlan;
using erasing::OperatorSelection;
using erasing::PartitionFindings;
using erasing::StoreFindings;

constexpr std::string_view cannot_be_undone =
    "This cannot be undone once it has finished, and neither can any earlier change after it.";

// With the variables that only older versions or the uncommitted batch have.
OperatorPlan tables_of(const Survey& survey, std::size_t index) {
  OperatorPlan plan = rewriting::plan_operator(survey.operators[index].op, false);
  plan.provider = plan.op.provider().value_or(Provider::hdfs);
  if (has_column_families(plan.op)) {
    std::set<std::string> names;
    for (const StoreSurvey& store : survey.stores) {
      for (const auto& [file, report] : store.files) {
        if (store.operator_index != index || !report.zip) continue;
        for (const auto& [name, family] : report.zip->families.by_name) names.insert(name);
      }
    }
    add_other_families(plan, names, survey.forecast.last_begun);
  }
  for (const rewriting::Table& table : plan.tables) {
    if (table.has_schema) continue;
    throw request_error(
        condition::unsupported,
        fmt::format("no schema file describes {} of operator {}, so its rows cannot be matched",
                    excerpt(table.name), plan.op.id()),
        "run one batch on Spark 3.1 or later; or, for a variable that the query no longer has, "
        "have it call deleteIfExists() and retire the older batches");
  }
  return plan;
}

// All that a plan's steps refer to.
struct Erasure {
  Erasure(const Survey& survey, const EraseOptions& options)
      : plans(all_tables(survey)), selection(plans, options) {
    std::vector<std::pair<const OperatorSelection*, int>> wanted;
    for (const OperatorSelection& op : selection.operators) {
      for (const std::int64_t partition : op.plan->op.partition_folders())
        wanted.emplace_back(&op, static_cast<int>(partition));
    }
    partitions.resize(wanted.size());
    TaskGroup(Pool::cpu, thread_count(options.verify.threads))
        .for_each_index(wanted.size(), [&](std::size_t i) {
          partitions[i] = search_partition(survey, selection, *wanted[i].first, wanted[i].second,
                                           options.verify.stop);
        });
  }

  static std::deque<OperatorPlan> all_tables(const Survey& survey) {
    std::deque<OperatorPlan> plans;
    for (std::size_t i = 0; i < survey.operators.size(); ++i) plans.push_back(tables_of(survey, i));
    return plans;
  }

  std::deque<OperatorPlan> plans;
  erasing::Selection selection;
  std::vector<PartitionFindings> partitions;
};

std::int64_t records_in(const PartitionFindings& found) {
  std::int64_t records = 0;
  for (const StoreFindings& store : found.stores) records += store.records;
  return records;
}

// Whether a temp file or a kept one matches. `unread` counts those that do not tell.
bool leftovers_match(const Checkpoint& checkpoint, const Erasure& erasure, std::int64_t& unread) {
  const Paths paths(checkpoint);
  std::multimap<std::string, std::string> kept;
  for (const std::string& path : files_under(*checkpoint.file_system(), paths.kept())) {
    const std::size_t start = path.find("/state/", paths.kept().size());
    if (start == std::string::npos) continue;
    const std::string folder = parent_path(paths.root + path.substr(start));
    kept.emplace(last_name(folder) == sst_folder_name ? parent_path(folder) : folder, path);
  }
  for (const PartitionFindings& found : erasure.partitions) {
    for (const StoreFindings& store : found.stores) {
      std::vector<std::string> files = store.temporary;
      for (auto [at, end] = kept.equal_range(store.folder.path); at != end; at = kept.erase(at))
        files.push_back(at->second);
      unread += std::ssize(store.unreadable);
      for (const std::string& path : files) {
        const std::optional<bool> matches = leftover_matches(*found.op, store, path);
        if (matches.value_or(false)) return true;
        if (!matches) ++unread;
      }
    }
  }
  unread += std::ssize(kept);
  return false;
}

Error nothing_matches(const Checkpoint& checkpoint, std::int64_t unread) {
  std::string next_step = "check the spelling: a value must match exactly, in blanks and case too";
  if (unread > 0) {
    next_step += worded(
        ". {} that no batch needs could not be searched; <gc()> and then <gc()> "
        "with <free_kept=true> delete those",
        counted(unread, "file"));
  }
  return request_error(condition::nothing_matches, "no row matches, in any version", next_step,
                       checkpoint.path());
}

void add_steps(PlanBuilder& plan, const Survey& survey, const std::shared_ptr<Erasure>& erasure) {
  std::vector<std::string> leftovers;
  for (const PartitionFindings& found : erasure->partitions) {
    std::int64_t files = 0;
    for (const StoreFindings& store : found.stores) {
      files += std::ssize(store.holding) + std::ssize(store.holding_ssts);
      std::ranges::copy(store.temporary, std::back_inserter(leftovers));
      std::ranges::copy(store.unreadable, std::back_inserter(leftovers));
    }
    if (files == 0) continue;
    const auto spare = std::make_shared<std::vector<std::string>>();
    plan.add_building(
        {"erase",
         Paths(survey.checkpoint).store(found.op->plan->op.id(), found.partition, default_store),
         fmt::format("{} in {}", counted(records_in(found), "record"), counted(files, "file"))},
        [erasure, &found, spare, codec = codec_of(survey)](const Staging& staging) {
          *spare = stage_erased_files(staging, found, codec);
        });
    plan.add_stage([spare](Staging& staging) {
      for (const std::string& path : *spare) staging.remove(path, Phase::other_files);
    });
  }
  if (!leftovers.empty()) {
    plan.add(
        {"delete", leftovers.front(),
         counted(std::ssize(leftovers), "file") + " in all, temporary or of no use to any batch"},
        [leftovers](Staging& staging) {
          for (const std::string& path : leftovers) staging.remove(path, Phase::other_files);
        });
  }
  plan.add({"delete", Paths(survey.checkpoint).kept(), "all that this and earlier changes keep"},
           [](Staging& /*staging*/) {});
}

ErasedOperator report_on(const Erasure& erasure, const OperatorSelection& op,
                         std::vector<std::string>& notes) {
  ErasedOperator erased{op.plan->op.id(), op.plan->name, op.column_names()};
  std::int64_t mentions = 0;
  for (const PartitionFindings& found : erasure.partitions) {
    if (found.op != &op) continue;
    for (const StoreFindings& store : found.stores) {
      erased.records += store.records;
      erased.files += std::ssize(store.holding) + std::ssize(store.holding_ssts);
      mentions += store.mentions;
    }
  }
  const std::string subject = fmt::format("Operator {} ({})", erased.id, erased.name);
  notes.push_back(erased.columns.empty()
                      ? subject + " lacks those columns, and keeps all of its rows."
                      : fmt::format("{} loses {} over all versions, matched by {}.", subject,
                                    counted(erased.records, "record"), join(erased.columns, ", ")));
  if (!op.unmatched_side.empty()) {
    notes.push_back(fmt::format(
        "Its {} side lacks those columns, and too few rows tell whether they are the join key. "
        "If they are, erase by that side's name for them too.",
        op.unmatched_side));
  }
  if (mentions > 0) {
    notes.push_back(fmt::format(
        "It keeps {} with the same text in another column or inside a longer value. Read its "
        "state to see whether those must go too.",
        counted(mentions, "other record")));
  }
  return erased;
}

void add_limits(PlanBuilder& plan, const Survey& survey) {
  if (survey.forecast.pending) {
    plan.losses.push_back(
        fmt::format("Batch {} is not committed. If Spark runs it again, its input is added again.",
                    *survey.forecast.pending));
  }
  plan.losses.emplace_back(
      "Out of reach: backups, savepoints and exports; old object versions and disk snapshots; the "
      "sources, whose rows come back if they are read again; file names under sources/; the sink; "
      "and the executors' local disks.");
  const Checkpoint view = viewed(survey.checkpoint);
  for (const Unaccounted& each : find_unaccounted(
           view, operators_of(view, survey.forecast.newest()), survey.forecast.last_begun)) {
    if (each.kind == Unaccounted::Kind::foreign)
      plan.losses.push_back("Not searched, being no file of Spark's: " + each.error.file());
  }
  plan.losses.emplace_back(cannot_be_undone);
}

Plan with_run(const Plan& plan, std::function<void(ChangeSession&)> run) {
  auto impl = std::make_shared<Plan::Impl>(plan.impl());
  impl->run = std::move(run);
  Plan changed(std::move(impl));
  changed.steps = plan.steps;
  changed.losses = plan.losses;
  changed.erased = plan.erased;
  return changed;
}

// To erase such a key would be a guess, and to pass over it would leave the rows behind.
void refuse_unnamed_keys(const Erasure& erasure) {
  for (const PartitionFindings& found : erasure.partitions) {
    for (const StoreFindings& store : found.stores) {
      if (store.unnamed == nullptr) continue;
      std::vector<std::string> names;
      names.reserve(store.unnamed->leaves.size());
      for (const erasing::Leaf& leaf : store.unnamed->leaves) names.push_back(leaf.name);
      throw request_error(
          condition::option_invalid,
          fmt::format("operator {} has that value in a computed or nested key, which Spark stores "
                      "without its name",
                      found.op->plan->op.id()),
          fmt::format("if that is the same column, first erase by the name {}; if not, spell your "
                      "column in full, starting with key. or value.",
                      join(names, " and ")));
    }
  }
}

// It leaves the kept files to its caller.
Plan plan_matching(PlanBuilder& plan, const EraseOptions& options) {
  const Survey& survey = plan.look();
  // The journal of an erasure that has just been finished is still there.
  require_no_damage(survey, "what cannot be read cannot be erased",
                    Paths(survey.checkpoint).kept());
  const auto erasure = std::make_shared<Erasure>(survey, options);
  refuse_unnamed_keys(*erasure);
  std::int64_t unread = 0;
  if (std::ranges::none_of(erasure->partitions, records_in) &&
      !leftovers_match(survey.checkpoint, *erasure, unread))
    throw nothing_matches(survey.checkpoint, unread);

  add_steps(plan, survey, erasure);
  std::vector<ErasedOperator> erased;
  erased.reserve(erasure->selection.operators.size());
  for (const OperatorSelection& op : erasure->selection.operators)
    erased.push_back(report_on(*erasure, op, plan.losses));
  add_limits(plan, survey);
  Plan finished = plan.finish();
  finished.erased = std::move(erased);
  return finished;
}

// The journal has no values, so nothing shows that these are the interrupted erasure's.
Plan plan_finishing(Plan resumed, const EraseOptions& options, bool has_values) {
  if (options.keys.stream != nullptr) {
    throw request_error(condition::unfinished_change, "an erasure was interrupted",
                        "first finish it with " + wording().call("erase", resumed.checkpoint, {}));
  }
  if (has_values) resumed.steps.push_back({"erase", resumed.checkpoint, "whatever still matches"});
  resumed.losses.emplace_back(cannot_be_undone);
  return with_run(resumed, [finish = resumed.impl().run, options,
                            has_values](ChangeSession& change) {
    finish(change);
    try {
      PlanBuilder next(change.checkpoint(), std::string(Journal::erase_command), options.verify);
      if (has_values) plan_matching(next, options).impl().run(change);
    } catch (const Error& error) {
      if (error.condition() != condition::nothing_matches) throw;
    }
    free_kept(change.checkpoint());
  });
}

}  // namespace

Plan plan_erase(const Checkpoint& checkpoint, const EraseOptions& options) {
  const bool has_keys = !options.keys.file.empty() || options.keys.stream != nullptr;
  PlanBuilder builder(checkpoint, std::string(Journal::erase_command), options.verify);
  const std::optional<Plan> resumed = builder.resumed();
  if (has_keys ? !options.where.empty() : options.where.empty() && !resumed) {
    throw request_error(has_keys ? condition::option_conflict : condition::option_required,
                        "an erasure takes its values from one option",
                        worded("give <where> or <keys>"));
  }
  if (resumed) return plan_finishing(*resumed, options, has_keys || !options.where.empty());
  const Plan plan = plan_matching(builder, options);
  return with_run(plan, [erase = plan.impl().run](ChangeSession& change) {
    erase(change);
    free_kept(change.checkpoint());
  });
}

}  // namespace statekeep
