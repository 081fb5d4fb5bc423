#include "rewrite/source_account.h"

#include <fmt/format.h>

#include <algorithm>

#include "checkpoint/accounting.h"
#include "checkpoint/paths.h"

namespace statekeep::rewriting {

void account_for_source(const Checkpoint& source, const RewritePlan& rewrite, BatchId last,
                        bool goes_back, std::vector<std::string>& notes) {
  using Kind = Unaccounted::Kind;
  const Checkpoint view = viewed(source);
  const std::vector<Operator> operators = operators_of(view, rewrite.batch);
  std::vector<Unaccounted> found = find_unaccounted(view, operators, last);
  // The user has given up all that such an operator had.
  std::erase_if(found, [&](const Unaccounted& each) {
    return std::ranges::any_of(rewrite.operators, [&](const OperatorPlan& plan) {
      return !plan.is_new && plan.op.id() == each.operator_id &&
             std::ranges::none_of(plan.tables, &Table::is_kept);
    });
  });
  for (const Unaccounted& each : found) {
    if (each.kind == Kind::left_behind || each.kind == Kind::stray_state) throw each.error;
  }
  if (const auto lost = lost_operator(view, rewrite.batch, operators)) throw Error(*lost);

  const auto note = [&](Kind kind, std::string_view what) {
    const auto first = std::ranges::find(found, kind, &Unaccounted::kind);
    if (first == found.end()) return;
    const auto others = std::ranges::count(found, kind, &Unaccounted::kind) - 1;
    notes.push_back(fmt::format("Not copied, being {}: {}{}.", what, first->error.file(),
                                others > 0 ? fmt::format(" and {} more", others) : ""));
  };
  note(Kind::foreign, "no file of Spark's");
  if (!goes_back) note(Kind::later_state, "state of a batch that the target's logs do not have");
  if (operators.empty() && rewrite.operators.empty()) {
    notes.push_back(fmt::format(
        "No operator has state in {}. Unless the query is stateless, that folder was lost.",
        Paths(source).state()));
  }
}

}  // namespace statekeep::rewriting
