#include "monitor/health.h"

#include <fmt/format.h>

#include <algorithm>
#include <array>

#include "base/moments.h"
#include "query/progress.h"
#include "verify/survey.h"

namespace statekeep {
namespace {

void add_state_size(const Survey& survey, CheckpointHealth& health) {
  if (!survey.committed || !std::ranges::binary_search(survey.loadable, survey.committed->last))
    return;
  std::uint64_t bytes = 0;
  std::int64_t depth = 0;
  for (const StoreSurvey& store : survey.stores) {
    const auto target = store.targets.find(survey.committed->last);
    if (target == store.targets.end()) continue;
    LoadPlan route;
    if (damage_in([&] { route = store.route(target->second, store.usable_files()); }) ||
        route.missing)
      return;
    depth = std::max(depth, std::ssize(route.changes));
    for (const StateFile& change : route.changes) bytes += store.files.at(change).size;
    if (!route.snapshot) continue;
    const FileReport& snapshot = store.files.at(*route.snapshot);
    bytes += snapshot.size;
    if (!snapshot.zip) continue;
    for (const SstFile& sst : snapshot.zip->ssts) bytes += sst.size;
  }
  health.state_bytes = bytes;
  health.replay_depth = depth;
}

void flag_stalled(const Survey& survey, BatchId batch, CheckpointHealth& health) {
  std::vector<Finding>& findings = health.report->findings;
  const std::string advice =
      "see whether the query is running; one that has no input runs no batch either";
  findings.insert(std::ranges::find(findings, false, &Finding::is_damage),
                  {.is_damage = false,
                   .kind = "stalled",
                   .file = join_path(Paths(survey.checkpoint).offsets(), batch),
                   .cause = fmt::format("batch {} began {} ago, and no later one is committed",
                                        batch, span_text(health.last_batch_age_ms.value())),
                   .fix = advice,
                   .advice = advice});
  health.verdict = std::max(health.verdict, Verdict::stalled);
}

}  // namespace

std::string name_of(Verdict verdict) {
  return std::array{"ok", "warnings", "stalled", "damaged", "cannot_restart", "check_failed"}.at(
      static_cast<std::size_t>(verdict));
}

int CheckpointHealth::exit_code() const {
  if (error) return static_cast<int>(error->kind());
  return verdict >= Verdict::stalled ? static_cast<int>(ErrorKind::damaged) : 0;
}

CheckpointHealth health_of(VerifyReport report) {
  Verdict verdict = report.findings.empty() ? Verdict::ok : Verdict::warnings;
  if (report.has_damage())
    verdict = report.restart == Restart::yes ? Verdict::damaged : Verdict::cannot_restart;
  std::string path = report.checkpoint;
  return {std::move(path), verdict, std::move(report)};
}

CheckpointHealth health_of(std::string path, const Error& error) {
  return {std::move(path),
          error.kind() == ErrorKind::damaged ? Verdict::cannot_restart : Verdict::check_failed,
          std::nullopt, error};
}

void sort_worst_first(std::vector<CheckpointHealth>& checkpoints) {
  std::ranges::stable_sort(checkpoints, std::greater(), [](const CheckpointHealth& each) {
    return std::pair(each.verdict, each.exit_code());
  });
}

CheckpointHealth check_health(const Checkpoint& checkpoint, const MonitorOptions& options) {
  const std::int64_t now = now_ms();
  const Survey found = survey(checkpoint, options.verify);
  CheckpointHealth health = health_of(found.report());
  add_state_size(found, health);
  // A query may also hang in its very first batch.
  const Batch batch = found.forecast.newest();
  const std::int64_t began = batch.offsets.timestamp_ms.value_or(0);
  if (began <= 0) return health;
  health.last_batch_age_ms = std::max<std::int64_t>(now - began, 0);
  if (const std::int64_t watermark = next_watermark_of(batch); watermark > 0)
    health.watermark_lag_ms = began - watermark;
  if (options.max_age_ms && health.last_batch_age_ms > options.max_age_ms)
    flag_stalled(found, batch.id, health);
  return health;
}

}  // namespace statekeep
