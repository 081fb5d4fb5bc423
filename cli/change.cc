#include <fmt/format.h>

#include <algorithm>
#include <array>

#include "base/text.h"
#include "commands.h"
#include "findings.h"
#include "query/diagnosis.h"
#include "repair/change_session.h"
#include "signals.h"

namespace statekeep::cli {
namespace {

using Command = ChangeArguments::Command;

Plan make_plan(const Checkpoint& checkpoint, ChangeArguments& arguments) {
  arguments.repair.verify = arguments.gc.verify = arguments.erase.verify =
      arguments.restore.verify = arguments.options;
  const auto backups = [&] {
    return locate(arguments.backups.value(), arguments.checkpoint.storage);
  };
  switch (arguments.command) {
    case Command::repair:
      return arguments.backups ? plan_repair_from_backup(checkpoint, backups(), arguments.repair)
                               : plan_repair(checkpoint, arguments.repair);
    case Command::rewind:
      return plan_rewind(checkpoint, arguments.to_batch.value(), arguments.options,
                         arguments.batch_ids);
    case Command::compact:
      return plan_compact(checkpoint, arguments.options);
    case Command::gc:
      return plan_gc(checkpoint, arguments.gc);
    case Command::switch_provider:
      return plan_switch_provider(checkpoint, arguments.to_vendor, arguments.options);
    case Command::offsets:
      return plan_offsets(checkpoint, arguments.offsets, arguments.options);
    case Command::watermark:
      return plan_watermark(checkpoint, arguments.watermark.value(), arguments.options);
    case Command::erase:
      arguments.erase.storage = arguments.checkpoint.storage;
      return plan_erase(checkpoint, arguments.erase);
    case Command::restore:
      return plan_restore(backups(), checkpoint, arguments.restore);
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

std::string statements_text(const Plan& plan) {
  if (plan.statements.empty()) return "";
  return list_text("\nTo have each row once, run this in Spark SQL before the query starts:",
                   plan.statements, std::identity());
}

// An undo that brings damage back has done its job. Many copies are saved without `sources/`, and
// only a repair is asked to fix that.
bool has_failed(Command command, const std::vector<Finding>& findings) {
  return command != Command::undo && std::ranges::any_of(findings, [&](const Finding& found) {
           return found.is_damage &&
                  (command == Command::repair || found.kind != name_of(FindingKind::no_source_log));
         });
}

std::string name_of(const ChangeArguments& arguments) {
  constexpr std::array names = {"repair",  "rewind",    "compact", "gc",      "switch-provider",
                                "offsets", "watermark", "erase",   "restore", "undo"};
  return arguments.gc.free_kept ? "gc --free-kept"
                                : names.at(static_cast<std::size_t>(arguments.command));
}

// Without a change, it only prints.
int plan_and_apply(const Checkpoint& checkpoint, ChangeArguments& arguments, ChangeSession* change,
                   Console& console) {
  const Plan plan = make_plan(checkpoint, arguments);
  if (plan.running_change)
    console.warn("a change is running, so this plan may not last: " + *plan.running_change);
  if (!arguments.json) print_result(plan_text(plan, arguments.command));

  if (change != nullptr && !plan.steps.empty()) {
    const VerifyReport report = change->apply(plan, arguments.applying);
    print_result(arguments.json ? to_json(plan, report) + '\n'
                                : "\nDone.\n" + report_text(report) + statements_text(plan));
    return has_failed(arguments.command, report.findings) ? static_cast<int>(ErrorKind::damaged)
                                                          : 0;
  }
  if (arguments.json) {
    print_result(to_json(plan) + '\n');
  } else {
    print_result(statements_text(plan));
    if (!plan.unresolved.empty())
      print_result("\nThis damage remains:\n" + findings_text(plan.unresolved));
    if (!plan.steps.empty()) {
      print_result(fmt::format("\nNothing was changed. Add --apply{} to do this.\n",
                               plan.has_sink_effects ? " --accept-sink-effects" : ""));
    }
  }
  return has_failed(arguments.command, plan.unresolved) ? static_cast<int>(ErrorKind::damaged) : 0;
}

}  // namespace

int run_change(ChangeArguments arguments, Console& console) {
  if ((arguments.command == Command::offsets && arguments.offsets.is_empty()) ||
      (arguments.command == Command::watermark && !arguments.watermark))
    return run_progress(arguments);
  if (arguments.command == Command::rewind && !arguments.to_batch) {
    throw request_error(condition::usage, "--to-batch or --at is required",
                        "see `statekeep rewind --help`");
  }
  arguments.options = with_progress(arguments.options, console);
  arguments.options.sink = arguments.checkpoint.locate_sink();
  const Checkpoint checkpoint = arguments.checkpoint.open();
  if (!arguments.apply) return plan_and_apply(checkpoint, arguments, nullptr, console);

  const bool is_direct = arguments.command == Command::undo || arguments.gc.free_kept;
  arguments.options.stop = stop_on_signals();
  int code = 0;
  ChangeSession::run(checkpoint, name_of(arguments),
                     is_direct ? ChangeSession::Kind::direct : ChangeSession::Kind::undoable,
                     arguments.options.stop, [&](ChangeSession& change) {
                       code = plan_and_apply(change.checkpoint(), arguments, &change, console);
                     });
  return code;
}

}  // namespace statekeep::cli
