#include "verify/survey.h"

#include <fmt/format.h>

#include <algorithm>
#include <mutex>
#include <numeric>
#include <ranges>

#include "base/text.h"
#include "checkpoint/inference.h"
#include "checkpoint/journal.h"
#include "checkpoint/paths.h"
#include "verify/foreign_files.h"
#include "verify/rows.h"

namespace statekeep {
namespace {

void add_stores(Survey& survey, std::size_t index, const SurveyScope& scope) {
  const OperatorSurvey& op = survey.operators[index];
  int in_use = 0;
  for (const auto& [id, batch] : survey.forecast.batches)
    in_use = std::max(in_use, op.partitions(batch));
  std::vector<int> partitions(static_cast<std::size_t>(in_use));
  std::iota(partitions.begin(), partitions.end(), 0);
  for (const std::int64_t folder : op.op.partition_folders()) {
    if (folder >= in_use) partitions.push_back(static_cast<int>(folder));
  }
  std::vector<Version> repartitions;
  for (const auto& [id, batch] : survey.forecast.batches) {
    if (op.op.repartitions().wrote(batch.version())) repartitions.push_back(batch.version());
  }
  for (const int partition : partitions) {
    if (partition % scope.parts != scope.part) continue;
    for (const std::string& name : op.op.store_names()) {
      StoreSurvey& store =
          survey.stores.emplace_back(index, name, partition, op.op.folder(name, partition));
      store.folder.files.use_sidecars = false;
      store.repartitions = repartitions;
      store.has_families = has_column_families(op.op);
    }
  }
}

void survey_stores(Survey& survey, const VerifyOptions& options) {
  // A store's thread mostly waits for those that read its files.
  const int threads = thread_count(options.threads);
  // Remote files are mostly waited for; but a deep check holds rows, so it keeps to the cores.
  const int waiting = options.threads == 0 && options.depth != Depth::deep
                          ? survey.checkpoint.file_system()->concurrent_requests()
                          : 0;
  const int workers = std::max(threads, waiting) == 1 ? 0 : std::max(threads, waiting);
  const Pool pool = waiting > threads ? Pool::io : Pool::cpu;
  TaskGroup for_files(pool, workers);
  TaskGroup for_stores(pool, workers);
  std::mutex mutex;
  int done = 0;
  for_stores.for_each_index(survey.stores.size(), [&](std::size_t i) {
    StoreSurvey& store = survey.stores[i];
    const OperatorSurvey& op = survey.operators[store.operator_index];
    const SurveyContext context{survey.forecast, op, options.depth, for_files, options.stop};
    survey_store(context, store);
    check_foreign_files(context, store);
    if (options.depth == Depth::deep && op.op.is_join() && !op.layouts.empty() &&
        store.name == op.op.store_names().front() && store.targets.contains(op.op.batch().id)) {
      std::ranges::move(check_join_counts(op, store.partition),
                        std::back_inserter(store.diagnoses));
    }
    const std::scoped_lock lock(mutex);
    if (options.on_progress) options.on_progress(++done, static_cast<int>(survey.stores.size()));
  });
}

void find_loadable(Survey& survey) {
  const Forecast& forecast = survey.forecast;
  for (const auto& [id, batch] : forecast.batches) {
    auto worst = BatchHealth::sound;
    for (const Diagnosis& found : forecast.diagnoses) {
      if (!found.covers(id)) continue;
      if (found.action == RepairAction::rebuild && found.kind != FindingKind::missing)
        worst = std::max(worst, BatchHealth::repairable);
      if (found.action == RepairAction::lost || found.kind == FindingKind::unaccounted_state)
        worst = BatchHealth::lost;
    }
    bool is_retired = false;
    for (const StoreSurvey& store : survey.stores) {
      const auto health = store.health.find(id);
      if (health != store.health.end()) worst = std::max(worst, health->second);
      is_retired |= health == store.health.end() &&
                    store.partition < survey.operators[store.operator_index].partitions(batch);
    }
    if (!is_retired && worst <= BatchHealth::flawed) survey.loadable.push_back(id);
    if (is_retired || worst == BatchHealth::lost) continue;
    survey.repairable.push_back(id);
    if (forecast.startable.contains(id)) survey.startable.push_back(id);
  }
}

void add_up(Survey& survey, const StoreSurvey& store) {
  survey.found.insert(survey.found.end(), store.diagnoses.begin(), store.diagnoses.end());
  for (const auto& [file, report] : store.files) {
    if (report.health != Health::missing) {
      survey.tally.add(store.folder.path_of(file), report.size,
                       report.is_protected || report.fault);
    }
  }
  for (const auto& [name, report] : store.ssts) {
    if (report.health != Health::missing) survey.tally.add(name, report.size, true);
  }
}

// A sink that lacks the newest whole batch shows that this one was not committed.
void choose_batch_to_rescue(const Checkpoint& checkpoint, Forecast& forecast) {
  Diagnosis& found =
      *std::ranges::find(forecast.diagnoses, FindingKind::later_state, &Diagnosis::kind);
  std::optional<BatchId> batch;
  damage_in([&] { batch = newest_whole_batch(checkpoint); });
  if (!batch) {
    found.advice = "restore offsets/ and commits/ from a backup; no batch has all of its state";
    return;
  }
  if (forecast.sink && forecast.sink->last_batch() >= 0)
    batch = std::min(batch, forecast.sink->last_batch());
  if (std::ranges::any_of(operators_of(checkpoint, {*batch}), has_column_families)) {
    found.advice = fmt::format(
        "restore offsets/ and commits/ from a backup. Without them, state in column families "
        "cannot "
        "be rewritten: read batch {}, and import it into a new checkpoint",
        *batch);
    return;
  }
  found.remedy =
      rewrite_with(checkpoint.path(), {{"batch_id", *batch}, {"accept_sink_effects", true}});
}

using BadLastCommit = ForecastOptions::BadLastCommit;

Survey survey_with(BadLastCommit policy, const Checkpoint& checkpoint, const VerifyOptions& options,
                   const SurveyScope& scope) {
  const Checkpoint view = viewed(checkpoint);
  // In two steps, since GCC 14 destroys an aggregate's base twice if a later initializer throws.
  Survey result{{checkpoint, options.depth}};
  result.forecast = forecast_restart(read_query_files(view, options.sink, scope.horizon),
                                     {policy, scope.is_padded});
  for (const auto& [id, batch] : result.forecast.batches) require_known_formats(view, batch);
  if (result.forecast.logs_are_lost) choose_batch_to_rescue(view, result.forecast);
  if (result.forecast.sink) result.sink = result.forecast.sink->place.path;
  result.committed = result.forecast.committed;
  result.operators = survey_operators(view, result.forecast);
  for (std::size_t index = 0; index < result.operators.size(); ++index)
    add_stores(result, index, scope);
  survey_stores(result, options);
  // After the stores, whose listings a view of remote storage then has.
  if (scope.part == 0) account_for_state(view, result.operators, result.forecast);
  find_loadable(result);
  if (scope.part == 0) {
    check_journal(checkpoint, result.forecast);
    result.found = result.forecast.diagnoses;
    result.conditions = result.forecast.conditions;
    result.tally = result.forecast.tally;
  }
  for (const StoreSurvey& store : result.stores) add_up(result, store);
  return result;
}

}  // namespace

bool Survey::has_limit() const {
  return std::ranges::any_of(
      operators, [](const auto& each) { return kind_of(each.op, each.schema).has_one_key; });
}

// Running a batch again gives exactly the same results, but needs the state from before it.
Survey survey(const Checkpoint& checkpoint, const VerifyOptions& options,
              const SurveyScope& scope) {
  Survey rerunning = survey_with(BadLastCommit::rerun, checkpoint, options, scope);
  if (!rerunning.forecast.reruns_last_commit || !rerunning.needs_rewind()) return rerunning;
  return survey_with(BadLastCommit::rebuild, checkpoint, options, scope);
}

}  // namespace statekeep
