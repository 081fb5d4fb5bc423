// The health of checkpoints, for programs.
#include <fmt/format.h>

#include <algorithm>
#include <map>

#include "base/moments.h"
#include "base/text.h"
#include "query/diagnosis.h"
#include "statekeep/monitor.h"

namespace statekeep {
namespace {

Json health_json(const CheckpointHealth& each) {
  Json error;
  if (each.error) {
    error = Json::object({{"condition", each.error->condition()},
                          {"file", each.error->file()},
                          {"cause", each.error->cause()},
                          {"nextStep", each.error->next_step()}});
  }
  return Json::object({{"path", each.path},
                       {"verdict", name_of(each.verdict)},
                       {"exitCode", each.exit_code()},
                       {"lastBatchAgeMs", each.last_batch_age_ms},
                       {"watermarkLagMs", each.watermark_lag_ms},
                       {"stateBytes", each.state_bytes},
                       {"replayDepth", each.replay_depth},
                       {"verify", each.report ? report_json(*each.report) : Json()},
                       {"error", std::move(error)}});
}

// The format allows only UTF-8, and has escapes of its own.
std::string label(std::string_view name, const std::string& value) {
  std::string text = fmt::format("{}=\"", name);
  for (const char c : printable(value)) {
    if (c == '\\' || c == '"') text += '\\';
    text += c;
  }
  return text + '"';
}

std::string heading(std::string_view name, std::string_view help) {
  return fmt::format("# HELP statekeep_{0} {1}\n# TYPE statekeep_{0} gauge\n", name, help);
}

template <class Number>
std::string sample(std::string_view name, const CheckpointHealth& each, Number value,
                   const std::string& labels = {}) {
  return fmt::format("statekeep_{}{{{}{}}} {}\n", name, label("path", each.path), labels, value);
}

std::optional<double> in_seconds(std::optional<std::int64_t> millis) {
  return millis ? std::optional(static_cast<double>(*millis) / 1000) : std::nullopt;
}

std::string verdicts(const std::vector<CheckpointHealth>& checkpoints) {
  std::string text =
      heading("verdict", "1 for the checkpoint's verdict, and 0 for each other one.");
  for (const CheckpointHealth& each : checkpoints) {
    for (int i = 0; i <= static_cast<int>(Verdict::check_failed); ++i) {
      const auto verdict = static_cast<Verdict>(i);
      text += sample("verdict", each, verdict == each.verdict ? 1 : 0,
                     "," + label("verdict", name_of(verdict)));
    }
  }
  return text;
}

std::string findings(const std::vector<CheckpointHealth>& checkpoints) {
  std::string text = heading("findings", "The number of findings of one kind.");
  for (const CheckpointHealth& each : checkpoints) {
    if (!each.report) continue;
    std::map<std::string, int> counts;
    for (const Finding& found : each.report->findings) {
      ++counts[fmt::format(",{},{}", label("severity", found.is_damage ? "damage" : "warning"),
                           label("kind", found.kind))];
    }
    for (const auto& [labels, count] : counts) text += sample("findings", each, count, labels);
  }
  return text;
}

}  // namespace

std::string to_json(const std::vector<CheckpointHealth>& checkpoints) {
  return Json::object({{"checkpoints", Json::array(checkpoints, health_json)}}).dump_indented();
}

std::string to_prometheus(const std::vector<CheckpointHealth>& checkpoints) {
  std::string text = verdicts(checkpoints) + findings(checkpoints);
  const auto add = [&](std::string_view name, std::string_view help, const auto& pick) {
    text += heading(name, help);
    for (const CheckpointHealth& each : checkpoints) {
      if (const auto value = std::invoke(pick, each)) text += sample(name, each, *value);
    }
  };
  add("last_batch_age_seconds", "The time since the last committed batch began.",
      [](const CheckpointHealth& each) { return in_seconds(each.last_batch_age_ms); });
  add("watermark_lag_seconds", "How far the watermark is behind the last committed batch.",
      [](const CheckpointHealth& each) { return in_seconds(each.watermark_lag_ms); });
  add("state_bytes", "The size of the files that a restart loads.", &CheckpointHealth::state_bytes);
  add("replay_depth", "The most change files that a restart applies to one store.",
      &CheckpointHealth::replay_depth);
  return text + heading("check_timestamp_seconds", "When this check ended.") +
         fmt::format("statekeep_check_timestamp_seconds {}\n", now_ms() / 1000);
}

}  // namespace statekeep
