#include "statekeep/stats.h"

#include <fmt/format.h>

#include <algorithm>

#include "base/text.h"
#include "commands.h"
#include "export/output.h"
#include "findings.h"
#include "stats/growth_text.h"
#include "verify/verdict.h"

namespace statekeep::cli {
namespace {

constexpr std::size_t rows_shown_max = 10;

std::string number(std::optional<std::int64_t> value) {
  return value ? fmt::to_string(fmt::group_digits(*value)) : "?";
}

std::string partitions_text(const StoreStats& store) {
  const auto line = [](const std::string& name, const PartitionStats& part) {
    return fmt::format("  {:>9} {:>14} {:>10} {:>10} {:>7} {:>8} {:>8}\n", name, number(part.rows),
                       part.bytes ? size_text(*part.bytes) : "?", size_text(part.disk_bytes),
                       number(part.replay_depth), number(part.files), number(part.empty_files));
  };
  std::vector<PartitionStats> shown = store.partitions;
  if (shown.size() > rows_shown_max)
    std::ranges::stable_sort(shown, std::greater(), &PartitionStats::rows);
  shown.resize(std::min(shown.size(), rows_shown_max));
  std::string text = fmt::format("  {:>9} {:>14} {:>10} {:>10} {:>7} {:>8} {:>8}\n", "partition",
                                 "rows", "bytes", "on disk", "replay", "files", "empty");
  for (const PartitionStats& part : shown) text += line(std::to_string(part.partition), part);
  if (shown.size() < store.partitions.size())
    text += fmt::format("  {:>9}  (the fullest of {})\n", "...", store.partitions.size());
  return text + line("all", store.total) +
         fmt::format("  Skew: the fullest partition has {:.2f} times the mean of rows.\n",
                     store.skew);
}

std::string batches_text(const StoreStats& store) {
  if (store.growth.empty()) return {};
  std::string text = fmt::format("\n  {:>9} {:>14} {:>10} {:>10} {:>10}\n", "batch", "rows",
                                 "updates", "removals", "written");
  for (std::size_t i = 0; i < store.growth.size(); ++i) {
    const BatchStats& batch = store.growth[i];
    if (i == 0 || i + rows_shown_max > store.growth.size()) {
      text += fmt::format("  {:>9} {:>14} {:>10} {:>10} {:>10}\n", batch.batch_id,
                          number(batch.rows), number(batch.updates), number(batch.removals),
                          size_text(batch.bytes_written));
    } else if (i == 1) {
      text += fmt::format("  {:>9}\n", "...");
    }
  }
  return text;
}

std::string keys_text(const std::string& title, const std::vector<LargeKey>& keys) {
  if (keys.empty()) return {};
  const auto line = [](const auto&... cells) {
    return fmt::format("  {:>9} {:>14} {:>10} {:>10}  {}\n", cells...);
  };
  std::string text = "\n  " + title + ":\n" + line("size", "rows", "growth", "partition", "key");
  for (const LargeKey& large : keys) {
    text +=
        line(size_text(large.bytes), number(large.rows), growth_text(large), large.partition,
             printable((large.family.empty() ? "" : large.family + " ") + shortened(large.key)));
  }
  return text;
}

std::string stats_text(const Stats& stats) {
  std::string text = verdict_text(stats.health) + "\n" + loading_verdict(stats.health) + "\n";
  for (const NotEvicted& each : stats.not_evicted)
    text += fmt::format("Operator {} is not being evicted. {}\n", each.operator_id, each.text);
  for (const StoreStats& store : stats.stores) {
    text += fmt::format("\nOperator {}: {}, store {}\n\n", store.operator_id,
                        printable(store.operator_name), printable(store.store_name));
    text +=
        partitions_text(store) + batches_text(store) +
        keys_text("Largest keys", store.largest_keys) +
        keys_text(fmt::format("Keys that grew most since batch {}", store.growth_since.value_or(0)),
                  store.growing_keys);
  }
  return text;
}

}  // namespace

int run_stats(const ReportArguments& arguments, Console& console) {
  const Checkpoint checkpoint = arguments.checkpoint.open();
  std::optional<Output> page;
  if (arguments.html) {
    check_output_path(checkpoint, *arguments.html);
    page.emplace(*arguments.html, checkpoint);
  }
  const Stats found =
      stats(checkpoint, with_progress(arguments.options, console), arguments.memory_bytes);
  if (page) {
    page->write(to_html(found));
    page->finish();
  }
  print_result(arguments.json ? to_json(found) + '\n' : stats_text(found));
  if (found.health.has_damage())
    console.warn("the checkpoint is damaged; `statekeep verify` says where, and what to do");
  // Damage that leaves every figure known is no reason to fail.
  return found.is_complete ? 0 : static_cast<int>(ErrorKind::damaged);
}

}  // namespace statekeep::cli
