#include <fmt/format.h>

#include <ranges>

#include "base/moments.h"
#include "base/text.h"
#include "base/time_text.h"
#include "query/progress.h"
#include "repair/log_edit.h"
#include "repair/repair.h"

namespace statekeep {
namespace {

std::int64_t millis_in(const std::string& time) {
  constexpr std::int64_t nanos_per_milli = 1'000'000;
  constexpr std::int64_t year_10000_ms = 253'402'300'800'000;
  const auto nanos = parse_timestamp_in_nanos(trim(time), true);
  if (nanos && *nanos >= 0 && *nanos / nanos_per_milli < year_10000_ms)
    return static_cast<std::int64_t>(*nanos / nanos_per_milli);
  throw request_error(condition::option_invalid, worded("<set> cannot be {}", excerpt(time)),
                      "give a time from 1970 on, year first, such as 2024-01-02T00:00:00Z");
}

void add_losses_of_lowering(PlanBuilder& plan, const Survey& survey, std::int64_t millis) {
  const Forecast& forecast = survey.forecast;
  BatchId first = forecast.committed->last + 1;
  while (forecast.offsets.contains(first - 1) &&
         forecast.offsets.at(first - 1).watermark_ms > millis)
    --first;
  if (first <= forecast.committed->last) {
    plan.losses.push_back(fmt::format(
        "The rows that {}{} dropped as late do not come back, nor does the state that was evicted.",
        describe_batches({{first, forecast.committed->last}}),
        first > 0 && !forecast.offsets.contains(first - 1) ? " and perhaps earlier ones" : ""));
    plan.losses.emplace_back(
        "An evicted window starts again from nothing and is output a second time, a duplicate of "
        "an evicted row passes, and an evicted join row finds no match.");
  }
  plan.losses.emplace_back(
      "The event that moved the watermark stays in the state, and another like it would move the "
      "watermark again. Have the query filter them out.");
  for (const BatchId id : survey.startable | std::views::reverse) {
    if (first > forecast.committed->last || next_watermark_of(forecast.batches.at(id)) > millis)
      continue;
    plan.losses.push_back(
        "If the sources still have their input, this brings all of it back instead: " +
        remedy_text(survey.checkpoint.path(), rewind_to(id)));
    break;
  }
}

}  // namespace

Plan plan_watermark(const Checkpoint& checkpoint, const std::string& time,
                    const VerifyOptions& options) {
  const std::int64_t millis = millis_in(time);
  const std::string text = instant_text(millis);
  PlanBuilder plan(checkpoint, command_words("watermark", with_checks({{"set", text}}, options)),
                   options);
  if (auto resumed = plan.resumed()) return *std::move(resumed);
  const Survey& survey = plan.look();
  const Forecast& forecast = survey.forecast;
  const Batch& batch = last_committed(checkpoint, forecast);
  const std::int64_t present = forecast.pending
                                   ? forecast.offsets.at(*forecast.pending).watermark_ms.value_or(0)
                                   : next_watermark_of(batch);
  if (present == millis && next_watermark_of(batch) == millis) return plan.finish();

  plan.losses.push_back(
      fmt::format("The watermark goes from {} to {}.", instant_text(present), text));
  if (millis < present) add_losses_of_lowering(plan, survey, millis);
  if (millis > present) {
    plan.losses.emplace_back(
        "The next batches evict all state up to that time, and drop earlier events as late.");
  }
  const Pending fate = fate_of_pending(survey);
  add_pending_steps(plan, survey, fate);

  // Spark takes the later of the last batch's own watermark and the one in its commit.
  std::map<BatchId, std::string> entries;
  const auto edit = [&](BatchId id) {
    entries[id] = with_watermark(read_entry(checkpoint, id, LogKind::offsets), millis);
  };
  if (batch.offsets.watermark_ms > millis) edit(batch.id);
  if (fate == Pending::kept || fate == Pending::skipped) {
    edit(*forecast.pending);
    plan.losses.push_back(fmt::format(
        "Batch {} is not committed. If the sink has it, Spark skips it, and what it evicted and "
        "dropped stays so. Otherwise it runs again, with the new watermark.",
        *forecast.pending));
  }
  add_offset_entries(plan, checkpoint, std::move(entries), "to have that watermark");

  CommitEntry commit = batch.commit;
  commit.next_watermark_ms = millis;
  const std::string path = join_path(Paths(checkpoint).commits(), batch.id);
  plan.add({"rewrite", path, "to give the next batch that watermark"},
           [path, commit](Staging& staging) { staging.put(path, format_commit_entry(commit)); });
  return plan.finish();
}

}  // namespace statekeep
