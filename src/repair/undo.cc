#include <fmt/format.h>

#include <map>

#include "checkpoint/paths.h"
#include "io/companions.h"
#include "repair/plan.h"
#include "repair/traces.h"

namespace statekeep {
namespace {

// The last command has nothing to take back, and the change before it is not what the user means.
Plan plan_clearing(const std::shared_ptr<Plan::Impl>& impl, const Trace& trace) {
  impl->disturbs_query = false;
  impl->run = [](ChangeSession& change) { change.write_undo_receipt(change.folder_name()); };
  Plan plan(impl);
  plan.steps = {{"clear", trace.path, trace.what}};
  plan.losses = {"No file of the query changes."};
  if (impl->last) {
    plan.losses.push_back(
        fmt::format("The earlier `{}` stays. One more undo takes that back.", impl->last->command));
  }
  return plan;
}

}  // namespace

Plan plan_undo(const Checkpoint& checkpoint, const VerifyOptions& options) {
  auto impl = std::make_shared<Plan::Impl>(checkpoint, "undo", options);
  impl->kind = ChangeSession::Kind::direct;
  const std::optional<Journal>& journal = impl->last;
  if (journal && journal->is_past_undoing()) {
    throw request_error(condition::unfinished_change, "an erasure cannot be undone",
                        journal->ways_on(checkpoint), journal->path(checkpoint));
  }
  if (const auto trace = find_trace(checkpoint, journal)) {
    // The trace may be that of a change that is alive.
    refuse_if_leased(*checkpoint.file_system(), checkpoint.path());
    return plan_clearing(impl, *trace);
  }
  Plan plan(impl);
  if (!journal) return plan;
  if (const auto entry = journal->foreign_entry(impl->fingerprint.logs())) {
    throw request_error(
        condition::moved_on,
        fmt::format("the query has run since `{}`, so that cannot be undone", journal->command),
        "the files that it kept are in " + journal->folder_path(checkpoint),
        join_path(checkpoint.path(), *entry));
  }
  require_files_untouched(checkpoint, *journal);

  std::map<std::string, bool> comes_back;
  for (const Journal::Step& step : journal->steps) comes_back[step.path] |= step.had_old;
  for (const auto& [path, had_old] : comes_back) {
    const auto owner = owner_of(last_name(path));
    if (owner && comes_back.contains(join_path(parent_path(path), owner->name))) continue;
    plan.steps.push_back({had_old ? "restore" : "remove", journal->place_of(checkpoint, path),
                          fmt::format("as before `{}`", journal->command)});
  }
  impl->run = [journal](ChangeSession& change) {
    const Checkpoint& held = change.checkpoint();
    if (journal->status != Journal::Status::done) clear_temporary_files(held, *journal);
    roll_back(held, *journal);
    change.write_undo_receipt(std::string(last_name(journal->folder)));
    held.file_system()->remove(journal->path(held));
    held.file_system()->sync_folder(Paths(held).kept());
  };
  return plan;
}

}  // namespace statekeep
