#include <fmt/format.h>

#include <algorithm>

#include "base/text.h"
#include "commands.h"
#include "findings.h"

namespace statekeep::cli {
namespace {

using Command = ChangeArguments::Command;

Plan make_plan(ChangeArguments& arguments) {
  const Checkpoint checkpoint = arguments.checkpoint.open();
  arguments.repair.verify = arguments.gc.verify = arguments.options;
  switch (arguments.command) {
    case Command::repair:
      return plan_repair(checkpoint, arguments.repair);
    case Command::rewind:
      return plan_rewind(checkpoint, arguments.to_batch, arguments.options);
    case Command::compact:
      return plan_compact(checkpoint, arguments.options);
    case Command::gc:
      return plan_gc(checkpoint, arguments.gc);
    case Command::switch_provider:
      return plan_switch_provider(checkpoint, arguments.to_vendor, arguments.options);
    case Command::undo:
      break;
  }
  return plan_undo(checkpoint, arguments.options);
}

template <class Items, class Line>
std::string list_text(std::string_view heading, const Items& items, const Line& line) {
  constexpr std::size_t shown_max = 40;
  std::string text = fmt::format("{}\n", heading);
  for (std::size_t i = 0; i < std::min(shown_max, items.size()); ++i)
    text += "  " + printable(line(items[i])) + "\n";
  if (items.size() > shown_max)
    text += fmt::format("  ... and {} more, which --json lists\n", items.size() - shown_max);
  return text;
}

std::string plan_text(const Plan& plan, Command command) {
  if (plan.steps.empty()) {
    return plan.unresolved.empty() ? "There is nothing to do.\n"
                                   : "Nothing can be mended from the files that are here.\n";
  }
  std::string text = list_text("Plan:", plan.steps, [](const PlannedStep& step) {
    return fmt::format("{} {} ({})", step.action, step.file, step.detail);
  });
  if (!plan.losses.empty()) {
    return text + list_text("\nWhat follows:", plan.losses,
                            [](const std::string& loss) { return "- " + loss; });
  }
  return command == Command::undo ? text : text + "\nNothing is lost.\n";
}

}  // namespace

int run_change(ChangeArguments arguments, Console& console) {
  arguments.options = with_progress(arguments.options, console);
  const Plan plan = make_plan(arguments);
  if (!arguments.json) print_result(plan_text(plan, arguments.command));

  if (arguments.apply && !plan.steps.empty()) {
    const VerifyReport report = plan.apply(arguments.applying);
    print_result(arguments.json ? to_json(plan, report) + '\n' : "\nDone.\n" + report_text(report));
    // An undo that brings the damage back has done its job.
    return arguments.command == Command::undo ? 0 : exit_code(report);
  }
  if (arguments.json) {
    print_result(to_json(plan) + '\n');
  } else {
    if (!plan.unresolved.empty())
      print_result("\nThis damage remains:\n" + findings_text(plan.unresolved));
    if (!plan.steps.empty()) {
      print_result(fmt::format("\nNothing was changed. Add --apply{} to do this.\n",
                               plan.has_sink_effects ? " --accept-sink-effects" : ""));
    }
  }
  return plan.unresolved.empty() ? 0 : static_cast<int>(ErrorKind::damaged);
}

}  // namespace statekeep::cli
