#include "query/restart.h"

#include <fmt/format.h>

#include <algorithm>
#include <chrono>
#include <ranges>

#include "base/moments.h"
#include "base/text.h"
#include "query/progress.h"
#include "query/restart_rules.h"

namespace statekeep {
namespace {

void judge_query_id(const QueryFiles& files, Forecast& forecast) {
  if (!files.query_id_fault) return;
  Diagnosis& found =
      forecast.diagnoses.emplace_back(files.query_id_fault->diagnosis(true, RepairAction::by_hand));
  found.advice = "restore it from a backup, or put the query's id from Spark's logs in place of ID";
  found.remedy = {Remedy::Command::repair, {{"query_id", std::string("ID")}}};
  if (found.kind != FindingKind::missing) return;
  found.restart = Restart::unsafely;
  found.cause +=
      ". Spark 4.2 refuses to start; earlier releases make up a new query id, and sinks that "
      "deduplicate by it take old batches again";
}

// Spark takes the class from its newest offsets, whatever the query is started with.
void judge_provider(const QueryFiles& files, Forecast& forecast) {
  if (forecast.offsets.empty()) return;
  const Batch batch{forecast.offsets.rbegin()->first, forecast.offsets.rbegin()->second};
  const std::string name = batch.offsets.conf_or(conf::provider, {});
  if (name.empty() || (batch.provider() && batch.vendor() == Vendor::spark)) return;
  const std::string only_if = fmt::format(
      "its Spark has the provider class {}, which open-source Spark lacks", shortened(name));
  if (batch.provider()) {
    forecast.conditions.push_back({name_of(FindingKind::provider_class), "only if " + only_if});
    return;
  }
  const bool is_rocksdb = to_lower(name).find("rocksdb") != std::string::npos;
  Diagnosis& found = forecast.diagnoses.emplace_back(
      warning(FindingKind::provider_class, join_path(files.paths.offsets(), batch.id),
              fmt::format("the query runs on {}, and open-source Spark fails on that class",
                          shortened(name)),
              "none needed where it ran; to move it to open-source Spark",
              rewrite_with(files.paths.root,
                           {{"provider", std::string(is_rocksdb ? "rocksdb" : "hdfs")}})));
  found.only_if = only_if;
}

// A wrong time zone puts events hours ahead, and never a day.
bool has_future_watermark(const Batch& batch) {
  constexpr std::int64_t day_ms = 86'400'000;
  const std::int64_t time = batch.offsets.timestamp_ms.value_or(0);
  return time > 0 && next_watermark_of(batch) > day_ms && next_watermark_of(batch) - day_ms > time;
}

void judge_watermark(const QueryFiles& files, Forecast& forecast) {
  if (forecast.batches.empty() || !has_future_watermark(forecast.newest())) return;
  const Batch last = forecast.newest();
  Diagnosis found = warning(
      FindingKind::future_watermark, join_path(files.paths.commits(), last.id),
      fmt::format("the watermark is at {}, and the batch ran at {}. The query will restart, and "
                  "drop every event from before that watermark as late",
                  instant_text(next_watermark_of(last)),
                  instant_text(last.offsets.timestamp_ms.value_or(0))),
      "none needed if events are meant to be in the future. Otherwise have the query filter them "
      "out, and let the next events set the watermark, since no retained batch is from before them",
      Remedy{Remedy::Command::watermark, {{"set", instant_text(0)}}});
  for (const BatchId id : forecast.startable | std::views::reverse) {
    if (has_future_watermark(forecast.batches.at(id))) continue;
    found.batches = {{id + 1, last.id}};
    found.advice = "have the query filter out events from the future, and go back to before them";
    found.remedy = rewind_to(id);
    break;
  }
  forecast.diagnoses.push_back(std::move(found));
}

}  // namespace

Batch Forecast::newest() const {
  if (!batches.empty()) return batches.rbegin()->second;
  return offsets.empty() ? Batch() : Batch{offsets.rbegin()->first, offsets.rbegin()->second};
}

Forecast forecast_restart(const QueryFiles& files, const ForecastOptions& options) {
  Forecast forecast{.has_horizon = files.horizon.has_value()};
  forecast.last_begun = std::max(files.offsets.newest(), files.commits.newest());
  forecast.sink = files.sink;
  forecast.tally = files.tally;
  judge_query_id(files, forecast);
  judge_batch_logs(files, options, forecast);
  judge_sources(files, forecast);
  judge_sink(files, forecast);
  judge_provider(files, forecast);
  judge_watermark(files, forecast);
  return forecast;
}

}  // namespace statekeep
