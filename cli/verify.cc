#include <fmt/format.h>

#include <algorithm>

#include "base/moments.h"
#include "base/text.h"
#include "commands.h"
#include "findings.h"
#include "statekeep/backup.h"
#include "statekeep/monitor.h"

namespace statekeep::cli {
namespace {

std::string first_problem(const CheckpointHealth& each) {
  if (each.error) return fmt::format("{}; {}", each.error->cause(), each.error->next_step());
  if (each.report->findings.empty()) return {};
  const Finding& found = each.report->findings.front();
  const std::int64_t others = std::ssize(each.report->findings) - 1;
  const std::string_view file =
      std::string_view(found.file)
          .substr(found.file.starts_with(each.path + '/') ? each.path.size() + 1 : 0);
  return fmt::format("{}: {}{}", found.kind, found.kind == "stalled" ? found.cause : file,
                     others > 0 ? ", and " + counted(others, "more finding") : "");
}

std::string table_text(const std::vector<CheckpointHealth>& checkpoints, std::string_view noun) {
  const auto line = [](const auto&... cells) {
    return fmt::format("{:<14} {:>8} {:>8} {:>8} {:>9} {:>6}  {}\n", cells...);
  };
  const auto span = [](std::optional<std::int64_t> millis) {
    return millis ? span_text(*millis) : "-";
  };
  std::string text = line("verdict", "batch", "age", "lag", "state", "replay", noun);
  for (const CheckpointHealth& each : checkpoints) {
    const bool has_batch = each.report && each.report->committed_batches;
    const std::string problem = first_problem(each);
    text += line(name_of(each.verdict),
                 has_batch ? std::to_string(each.report->committed_batches->last) : "-",
                 span(each.last_batch_age_ms), span(each.watermark_lag_ms),
                 each.state_bytes ? size_text(*each.state_bytes) : "-",
                 each.replay_depth ? std::to_string(*each.replay_depth) : "-",
                 printable(each.path + (problem.empty() ? "" : "  (" + problem + ")")));
  }
  const auto failing = std::ranges::count_if(checkpoints, &CheckpointHealth::exit_code);
  return text + fmt::format("Checked {}: {} attention.\n", counted(std::ssize(checkpoints), noun),
                            failing == 0
                                ? "none needs"
                                : fmt::format("{} need{}", failing, failing == 1 ? "s" : ""));
}

}  // namespace

int run_verify(const VerifyArguments& arguments, Console& console) {
  MonitorOptions options{with_progress(arguments.options, console), arguments.max_age_ms};
  options.verify.sink = arguments.checkpoint.locate_sink();
  const Location place = locate(arguments.checkpoint.location, arguments.checkpoint.storage);
  const bool of_backups = !place.path.empty() && holds_backups(place);
  const bool is_one = !of_backups && !arguments.recursive;
  std::vector<CheckpointHealth> all;
  if (is_one) {
    all.push_back(check_health(Checkpoint(place.path, place.file_system), options));
  } else {
    all = of_backups ? verify_backups(place, options) : verify_all(place, options);
  }
  if (arguments.format == "prometheus") {
    print_result(to_prometheus(all));
  } else if (arguments.json || arguments.format == "json") {
    print_result((is_one ? to_json(*all.front().report) : to_json(all)) + '\n');
  } else {
    print_result(is_one ? report_text(*all.front().report)
                        : table_text(all, of_backups ? "backup" : "checkpoint"));
  }
  return all.front().exit_code();
}

}  // namespace statekeep::cli
