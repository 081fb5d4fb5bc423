#include "repair/plan.h"

#include <fmt/format.h>

#include <algorithm>

#include "base/text.h"
#include "checkpoint/paths.h"
#include "verify/foreign_files.h"

namespace statekeep {
namespace {

// The holder, for a change that has not touched the checkpoint's files or is done with them.
std::optional<std::string> refuse_if_halfway(const Checkpoint& checkpoint) {
  const ChangeStatus status = change_status(checkpoint);
  if (!status.holder) return std::nullopt;
  if (status.pending) throw lease_held_error(checkpoint.path(), *status.holder);
  return status.holder->description();
}

}  // namespace

Plan::Impl::Impl(Checkpoint planned_for, std::string command_words, VerifyOptions verify_options,
                 Fingerprint::Scope scope)
    : checkpoint(std::move(planned_for)),
      command(std::move(command_words)),
      options(std::move(verify_options)),
      last(last_journal(checkpoint)),
      fingerprint(checkpoint, last, scope),
      running_change(refuse_if_halfway(checkpoint)) {}

Plan::Plan(std::shared_ptr<const Impl> impl)
    : checkpoint(impl->checkpoint.path()),
      running_change(impl->running_change),
      impl_(std::move(impl)) {}

const Plan::Impl& Plan::impl() const {
  if (!impl_) throw misuse_error("the plan was moved from");
  return *impl_;
}

VerifyReport Plan::apply(const ApplyOptions& options) const {
  VerifyReport report;
  ChangeSession::run(impl().checkpoint, impl().command, impl().kind, impl().options.stop,
                     [&](ChangeSession& change) { report = change.apply(*this, options); });
  return report;
}

PlanBuilder::PlanBuilder(const Checkpoint& checkpoint, std::string command,
                         const VerifyOptions& options)
    : impl_(checkpoint, std::move(command), options) {
  if (options.depth == Depth::quick)
    throw misuse_error("a change cannot be planned from a quick check");
}

std::optional<Plan> PlanBuilder::resumed() const {
  const Checkpoint& checkpoint = impl_.checkpoint;
  if (!impl_.last || !impl_.last->is_pending(impl_.fingerprint.logs())) return std::nullopt;
  const Journal& journal = *impl_.last;
  // It was running, and has ended since.
  if (const auto now = pending_journal(checkpoint); !now || now->folder != journal.folder)
    impl_.fingerprint.require_unchanged(checkpoint);
  const bool is_undoing = journal.status == Journal::Status::undoing;
  const std::string cause =
      fmt::format("`{}` was interrupted", is_undoing ? "undo" : journal.command);
  if (journal.command != impl_.command || is_undoing) {
    throw request_error(condition::unfinished_change, cause, journal.ways_on(checkpoint),
                        journal.path(checkpoint));
  }
  auto impl = std::make_shared<Plan::Impl>(impl_);
  impl->run = [journal](ChangeSession& change) {
    if (journal.status == Journal::Status::done) return;
    require_files_untouched(change.checkpoint(), journal);
    clear_temporary_files(change.checkpoint(), journal);
    roll_forward(change.checkpoint(), journal);
  };
  Plan plan(std::move(impl));
  plan.steps = {{"finish", journal.path(checkpoint), cause}};
  return plan;
}

const Survey& PlanBuilder::look(const SurveyScope& scope) {
  return look_through(impl_.checkpoint, {}, scope);
}

const Survey& PlanBuilder::look_through(const Checkpoint& view, const std::set<std::string>& added,
                                        const SurveyScope& scope) {
  survey_ = std::make_shared<Survey>(survey(view, impl_.options, scope));
  impl_.running_change = refuse_if_halfway(impl_.checkpoint);
  for (const StoreSurvey& store : survey_->stores) {
    std::ranges::move(unfinished_files_in(survey_->forecast, store),
                      std::back_inserter(impl_.unfinished_files));
    for (const std::string& entry : store.entries) {
      const std::string path = join_path(store.folder.path, entry);
      if (!added.contains(path)) impl_.fingerprint.note_seen(path);
    }
  }
  return *survey_;
}

void PlanBuilder::include_sink() {
  const std::string& path = survey_->forecast.sink.value().place.path;
  if (storage_root(path) != storage_root(impl_.checkpoint.path())) {
    throw request_error(condition::bad_sink,
                        "a file sink can be changed only on the checkpoint's own storage: both "
                        "local, or in one bucket under the same scheme",
                        "leave the sink out, and accept that some output is repeated", path);
  }
  sink_ = path;
}

void PlanBuilder::add(PlannedStep step, Stage stage) {
  steps_.push_back(std::move(step));
  stages_.push_back(std::move(stage));
}

void PlanBuilder::add_building(PlannedStep step, std::function<void(const Staging&)> build) {
  steps_.push_back(std::move(step));
  builds_.push_back(std::move(build));
}

void PlanBuilder::add_building(PlannedStep step, std::size_t count,
                               std::function<void(const Staging&, std::size_t part)> build) {
  steps_.push_back(std::move(step));
  const auto shared = std::make_shared<decltype(build)>(std::move(build));
  for (std::size_t part = 0; part < count; ++part)
    builds_.emplace_back([shared, part](const Staging& staging) { (*shared)(staging, part); });
}

void PlanBuilder::set_aside(std::vector<std::string> paths, Phase phase, std::string detail) {
  if (paths.empty()) return;
  if (paths.size() > 1)
    detail = fmt::format("and {}: {}", counted(std::ssize(paths) - 1, "more file"), detail);
  const PlannedStep step{"set aside", paths.front(), std::move(detail)};
  add(step, [paths = std::move(paths), phase](Staging& staging) {
    for (const std::string& path : paths) staging.remove(path, phase);
  });
}

void PlanBuilder::retire_through(BatchId batch) {
  const Paths paths(impl_.checkpoint);
  std::vector<std::string> entries;
  for (const std::string& log : {paths.offsets(), paths.commits()}) {
    for (const BatchId id : numbered_files(*impl_.checkpoint.file_system(), log)) {
      const bool may_be_wanted =
          id == batch && log == paths.offsets() && survey_->forecast.offsets.contains(id);
      if (id <= batch && !may_be_wanted) entries.push_back(join_path(log, id));
    }
  }
  const std::string batches = describe_batches({{survey_->forecast.committed->first, batch}});
  set_aside(std::move(entries), Phase::retired_logs, "the log entries of " + batches);
  losses.push_back(
      fmt::format("You can no longer read or rewind to {}. The state that the query restarts with "
                  "is not touched.",
                  batches));
}

Plan PlanBuilder::finish() {
  auto impl = std::make_shared<Plan::Impl>(impl_);
  impl->has_sink_effects = has_sink_effects;
  if (!steps_.empty()) {
    impl->run = [impl = impl_, survey = survey_, sink = sink_, stages = std::move(stages_),
                 builds = std::move(builds_)](ChangeSession& change) {
      Staging staging(change, impl.command, impl.last ? impl.last->number + 1 : 1);
      if (!sink.empty()) staging.include_sink(sink);
      const int threads = thread_count(impl.options.threads);
      TaskGroup tasks(Pool::cpu, threads == 1 ? 0 : threads);
      tasks.for_each_index(builds.size(), [&](std::size_t i) {
        change.check();
        builds[i](staging);
      });
      for (const Stage& stage : stages) {
        change.check();
        stage(staging);
      }
      roll_forward(change.checkpoint(), staging.seal(impl.fingerprint));
    };
  }
  Plan plan(std::move(impl));
  plan.steps = std::move(steps_);
  plan.losses = std::move(losses);
  plan.statements = std::move(statements);
  for (const Diagnosis& found : unresolved)
    plan.unresolved.push_back(found.as_finding(plan.checkpoint));
  plan.has_sink_effects = has_sink_effects;
  return plan;
}

void require_no_damage(const Survey& survey, std::string_view refusal, std::string_view ignored) {
  for (Diagnosis found : survey.diagnoses()) {
    if (!found.is_damage || found.kind == FindingKind::no_source_log) continue;
    if (!ignored.empty() && found.file.starts_with(ignored)) continue;
    found.condition = condition::damaged_checkpoint;
    found.cause += fmt::format("; the checkpoint is damaged, and {}", refusal);
    throw found.as_error(survey.checkpoint.path());
  }
}

std::string to_json(const Plan& plan, const std::optional<VerifyReport>& result) {
  const auto step_json = [](const PlannedStep& step) {
    return Json::object({{"action", step.action}, {"file", step.file}, {"detail", step.detail}});
  };
  const auto unresolved_json = [&](const Finding& found) {
    return finding_json(plan.checkpoint, found);
  };
  const auto erased_json = [](const ErasedOperator& op) {
    return Json::object({{"operatorId", op.id},
                         {"operatorName", op.name},
                         {"columns", Json::array(op.columns, std::identity())},
                         {"records", op.records},
                         {"files", op.files}});
  };
  Json json = Json::object({
      {"steps", Json::array(plan.steps, step_json)},
      {"losses", Json::array(plan.losses, std::identity())},
      {"statements", Json::array(plan.statements, std::identity())},
      {"unresolved", Json::array(plan.unresolved, unresolved_json)},
      {"hasSinkEffects", plan.has_sink_effects},
      {"runningChange", plan.running_change},
      {"applied", result.has_value()},
      {"verify", result ? report_json(*result) : Json()},
  });
  if (!plan.erased.empty()) json.set("erased", Json::array(plan.erased, erased_json));
  return json.dump_indented();
}

}  // namespace statekeep
