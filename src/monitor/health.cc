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

void flag_stalled(std::string file, std::string cause, CheckpointHealth& health) {
  std::vector<Finding>& findings = health.report->findings;
  const std::string advice =
      "see whether the query is running; one that has no input runs no batch either";
  findings.insert(std::ranges::find(findings, false, &Finding::is_damage),
                  {.is_damage = false,
                   .kind = "stalled",
                   .file = std::move(file),
                   .cause = std::move(cause),
                   .fix = advice,
                   .advice = advice});
  health.verdict = std::max(health.verdict, Verdict::stalled);
}

// Without a batch, only its first file tells for how long the query has had none.
void judge_unbegun(const Checkpoint& checkpoint, std::int64_t max_age_ms,
                   CheckpointHealth& health) {
  const std::string file = Paths(checkpoint).query_metadata();
  const auto written = checkpoint.file_system()->modified_at(file);
  if (!written) return;
  const std::int64_t age =
      std::chrono::floor<std::chrono::milliseconds>(std::chrono::system_clock::now() - *written)
          .count();
  if (age <= max_age_ms) return;
  flag_stalled(file, fmt::format("the query began {} ago, and has no batch", span_text(age)),
               health);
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
  if (options.max_age_ms && found.forecast.offsets.empty())
    judge_unbegun(checkpoint, *options.max_age_ms, health);
  if (began <= 0) return health;
  health.last_batch_age_ms = std::max<std::int64_t>(now - began, 0);
  if (const std::int64_t watermark = next_watermark_of(batch); watermark > 0)
    health.watermark_lag_ms = began - watermark;
  if (options.max_age_ms && health.last_batch_age_ms > options.max_age_ms) {
    flag_stalled(join_path(Paths(checkpoint).offsets(), batch.id),
                 fmt::format("batch {} began {} ago, and no later one is committed", batch.id,
                             span_text(*health.last_batch_age_ms)),
                 health);
  }
  return health;
}

}  // namespace statekeep
