#pragma once

#include <functional>
#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "repair/change_session.h"
#include "repair/fingerprint.h"
#include "repair/staging.h"
#include "statekeep/repair.h"
#include "verify/survey.h"

namespace statekeep {

class Plan::Impl {
 public:
  /// Takes the fingerprint, so it comes before all else that the plan reads. Throws if another
  /// change is halfway through the checkpoint's files.
  Impl(Checkpoint planned_for, std::string command_words, VerifyOptions verify_options,
       Fingerprint::Scope scope = Fingerprint::Scope::everything);

  Checkpoint checkpoint;
  std::string command;  ///< The command's name and the options that shape the plan.
  VerifyOptions options;
  std::optional<Journal> last;
  Fingerprint fingerprint;
  std::optional<std::string> running_change;
  std::vector<std::string> unfinished_files;
  ChangeSession::Kind kind = ChangeSession::Kind::undoable;
  bool has_sink_effects = false;
  bool disturbs_query = true;
  std::function<void(ChangeSession&)> run;  ///< Null if there is nothing to do.
};

/// Collects the steps of a change that goes through a journal.
class PlanBuilder {
 public:
  using Stage = std::function<void(Staging&)>;

  /// `command` is the command's name and the options that shape the plan.
  PlanBuilder(const Checkpoint& checkpoint, std::string command, const VerifyOptions& options);

  /// The plan that finishes this very command, if it was interrupted. Throws if another one was.
  std::optional<Plan> resumed() const;

  /// Surveys the checkpoint. The result lasts as long as the plan.
  const Survey& look(const SurveyScope& scope = {});

  /// The same for a view that has the files `added`, which earlier steps put in place.
  const Survey& look_through(const Checkpoint& view, const std::set<std::string>& added,
                             const SurveyScope& scope = {});

  /// Lets later steps change the survey's file sink. Throws if that is on other storage.
  void include_sink();

  void add(PlannedStep step, Stage stage);
  /// For more work of a step that was added.
  void add_stage(Stage stage) { stages_.push_back(std::move(stage)); }

  /// For work that only writes to Staging::folder_for(). It runs on all threads.
  void add_building(PlannedStep step, std::function<void(const Staging&)> build);
  /// The same in `count` parts, as one step.
  void add_building(PlannedStep step, std::size_t count,
                    std::function<void(const Staging&, std::size_t part)> build);

  /// Each of the files, with its checksum files, as one step.
  void set_aside(std::vector<std::string> paths, Phase phase, std::string detail);

  /// The log entries up to that batch. Its offsets stay if they are sound, since Spark may want
  /// them.
  void retire_through(BatchId batch);

  std::vector<std::string> losses;
  std::vector<std::string> statements;
  std::vector<Diagnosis> unresolved;
  bool has_sink_effects = false;

  Plan finish();

 private:
  Plan::Impl impl_;
  std::shared_ptr<const Survey> survey_;
  std::string sink_;
  std::vector<PlannedStep> steps_;
  std::vector<Stage> stages_;
  std::vector<std::function<void(const Staging&)>> builds_;
};

/// Deletes all that changes have kept, with their journals.
void free_kept(const Checkpoint& checkpoint);

/// The plan of `gc --free-kept`.
Plan plan_freeing(const Checkpoint& checkpoint, const VerifyOptions& options);

/// Throws if the survey found damage, but for a lost `sources/`, as many copies are saved.
/// `refusal` completes "the checkpoint is damaged, and ...". Damage under `ignored` does not count.
void require_no_damage(const Survey& survey, std::string_view refusal,
                       std::string_view ignored = {});

}  // namespace statekeep
