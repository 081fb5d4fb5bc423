#include "query/going_back.h"

#include <fmt/format.h>

#include <algorithm>

#include "base/text.h"
#include "base/wording.h"

namespace statekeep {
namespace {

std::vector<std::string> effects_on_delta(BatchId batch, const Sink& sink) {
  const BatchId newest = sink.last_batch().value();
  const std::string later = describe_batches({{batch + 1, newest}});
  if (!sink.restore_statement(batch)) {
    return {
        fmt::format("The table keeps the output of {}, and gets it again. Its log no longer "
                    "reaches back to batch {}, so it cannot be restored to that.",
                    later, batch)};
  }
  std::vector<std::string> effects = {fmt::format(
      "The table gets the output of {} again, unless it is restored before the query starts.",
      later)};
  const auto first = sink.versions.upper_bound(batch);
  const std::int64_t others =
      sink.newest_version - first->second + 1 - std::distance(first, sink.versions.end());
  if (others > 0) {
    effects.push_back(fmt::format("Restoring it also takes back {} that this query did not make.",
                                  counted(others, "commit")));
  }
  return effects;
}

}  // namespace

Numbering progress_of(const QueryFiles& files, Version newest_state) {
  const BatchId last_begun =
      std::max({files.offsets.newest(), files.commits.newest(), newest_state - 1});
  if (files.commits.entries.contains(last_begun)) return {last_begun};
  return {last_begun - 1, true};
}

Numbering progress_of(const Checkpoint& checkpoint) {
  const QueryFiles files = read_query_files(viewed(checkpoint), std::nullopt);
  return progress_of(files, files.state().newest);
}

Numbering number_after(BatchId batch, const Numbering& progress, const std::optional<Sink>& sink,
                       BatchIds ids) {
  const auto in_sink = sink ? sink->last_batch() : std::nullopt;
  if (ids == BatchIds::reuse && in_sink > batch) {
    throw request_error(
        condition::sink_differs,
        fmt::format("the sink has batch {} on record, and would skip the ids up to it{}", *in_sink,
                    sink->kind == Sink::Kind::delta ? ". A RESTORE does not change that" : ""),
        "let the batch ids move forward", sink->record_path());
  }
  if (in_sink) return {std::max(batch, *in_sink)};
  return ids == BatchIds::reuse || progress.last < batch ? Numbering{batch} : progress;
}

Error limit_without_input(BatchId pending, std::string next_step) {
  return request_error(
      condition::unfinished_change,
      fmt::format(
          "batch {} is not committed, and Spark cannot run a query with a limit on no input",
          pending),
      std::move(next_step));
}

void require_no_empty_pending(BatchId batch, const Numbering& numbering, bool is_restore) {
  if (!numbering.has_pending || numbering.last_begun() <= batch) return;
  throw limit_without_input(
      numbering.last_begun(),
      worded("give a file sink or Delta table as <sink>; or, for any other sink, {}",
             is_restore ? "restore to an empty folder" : worded("add <reuse_batch_ids=true>")));
}

BatchId batch_repeated_by(const QueryFiles& files, BatchId batch) {
  const auto& offsets = files.offsets.entries;
  while (offsets.contains(batch) && offsets.contains(batch - 1) &&
         files.commits.entries.contains(batch - 1) && offsets.at(batch).timestamp_ms > 0 &&
         format_offset_entry(offsets.at(batch)) == format_offset_entry(offsets.at(batch - 1)))
    --batch;
  return batch;
}

std::vector<std::string> effects_on_input(const QueryFiles& files, const Batch& batch,
                                          const Numbering& progress) {
  std::vector<std::string> effects;
  if (progress.last_begun() > batch.id) {
    effects.push_back(
        fmt::format("The state goes back to batch {}. What {} added comes back only if the sources "
                    "still have that input.",
                    batch.id, describe_batches({{batch.id + 1, progress.last_begun()}})));
  }
  const auto& entries = files.offsets.entries;
  const OffsetEntry& reached = entries.empty() ? batch.offsets : entries.rbegin()->second;
  for (const SourceOffset& source : batch.offsets.sources) {
    std::string& effect = effects.emplace_back(fmt::format(
        "Source {} is read again after {}", source.source, source.offset.value_or("its start")));
    for (const SourceOffset& end : reached.sources) {
      if (end.source == source.source && end.offset && end.offset != source.offset)
        effect += "; it had reached " + *end.offset;
    }
    effect += ".";
  }
  if (reached.sources.size() != batch.offsets.sources.size()) {
    effects.push_back(fmt::format("The query must have {} again, as it had at batch {}.",
                                  counted(std::ssize(batch.offsets.sources), "source"), batch.id));
  }
  return effects;
}

std::vector<std::string> effects_on_output(const Batch& batch, const Numbering& progress,
                                           const Numbering& numbering,
                                           const std::optional<Sink>& sink) {
  const bool is_known = sink && sink->last_batch();
  if (numbering.last_begun() == batch.id) {
    if (is_known || progress.last_begun() <= batch.id) return {};
    return {fmt::format(
        "Batch ids are used again from {} on. A file or Delta sink that still has those batches "
        "skips them, and their input is lost; any other sink gets the output again.",
        batch.id + 1)};
  }
  std::vector<std::string> effects = {fmt::format(
      "New input starts at batch {}, so that no sink skips it.", numbering.last_begun() + 1)};
  if (is_known && sink->kind == Sink::Kind::delta) {
    std::ranges::move(effects_on_delta(batch.id, *sink), std::back_inserter(effects));
    return effects;
  }
  if (is_known && !sink->can_go_back_to(batch.id)) {
    effects.push_back(
        fmt::format("The sink's log no longer tells which files it had at batch {}.", batch.id));
  }
  effects.emplace_back(
      "The sink keeps the output for the input that is read again, and gets it twice.");
  if (numbering.has_pending && batch.commit.checkpoint_format == 2)
    effects.push_back(warning_for_format_2(numbering.last_begun()));
  return effects;
}

}  // namespace statekeep
