#include <fmt/format.h>

#include <algorithm>
#include <array>
#include <ranges>
#include <utility>

#include "base/moments.h"
#include "base/text.h"
#include "checkpoint/batches.h"
#include "statekeep/stats.h"
#include "stats/growth_text.h"
#include "verify/verdict.h"

namespace statekeep {
namespace {

constexpr std::string_view style = R"css(
:root{color-scheme:light dark;--ink:#1c2430;--dim:#5d6878;--line:#d9dee6;--page:#f5f6f8;--card:#fff;--bar:#3b6fb6}
@media(prefers-color-scheme:dark){:root{--ink:#e4e8ee;--dim:#9aa5b4;--line:#343c48;--page:#12161c;--card:#1b212a;--bar:#6f9fe0}}
body{margin:0 auto;max-width:1100px;padding:24px;font:15px/1.45 system-ui,sans-serif;color:var(--ink);background:var(--page)}
h1{font-size:22px;margin:0;overflow-wrap:anywhere}h2{font-size:18px;margin:0 0 12px}h3{font-size:14px;margin:0 0 4px}
section{background:var(--card);border:1px solid var(--line);border-radius:8px;padding:20px;margin-top:20px}
dl{display:flex;flex-wrap:wrap;gap:8px 32px;margin:0 0 20px}dt{color:var(--dim);font-size:13px}dd{margin:0;font-size:20px}
.plots{display:grid;grid-template-columns:repeat(auto-fit,minmax(min(400px,100%),1fr));gap:20px 28px}
svg{width:100%;height:auto;display:block}text{fill:var(--dim);font-size:12px}line{stroke:var(--line)}rect{fill:var(--bar)}
.s{fill:#8fc7b0;background:#8fc7b0}.f{fill:#e9c44a;background:#e9c44a}.r{fill:#e5813b;background:#e5813b}.x{fill:#a3202f;background:#a3202f}
i{display:inline-block;width:10px;height:10px;margin:0 4px 0 12px}small{color:var(--dim)}
table{border-collapse:collapse;width:100%;font-size:13px}th{color:var(--dim);font-weight:400}
td,th{text-align:left;padding:3px 12px 3px 0;border-bottom:1px solid var(--line);vertical-align:top;white-space:nowrap}
.scroll{max-height:340px;overflow:auto}.scroll th{position:sticky;top:0;background:var(--card)}
td.long{white-space:normal;overflow-wrap:anywhere}
)css";

// The area inside a plot's axes.
constexpr double left = 64;
constexpr double top = 8;
constexpr double width = 430;
constexpr double height = 150;

std::string escaped(std::string_view text) {
  std::string out;
  for (const char c : printable(text)) {
    out += std::string_view("<>&\"'").find(c) == std::string_view::npos
               ? std::string(1, c)
               : fmt::format("&#{};", int{c});
  }
  return out;
}

std::string number(std::optional<std::int64_t> value) {
  return value ? fmt::to_string(fmt::group_digits(*value)) : "unknown";
}

std::string label(double x, double y, const char* anchor, std::string_view text) {
  return fmt::format(R"(<text x="{}" y="{}" text-anchor="{}">{}</text>)", x, y, anchor, text);
}

std::string plot(std::string_view title, const std::string& shapes, const std::string& first,
                 const std::string& last) {
  return fmt::format(
      R"(<div><h3>{0}</h3><svg role="img" aria-label="{0}" viewBox="0 0 500 180">{1}{2}{3}</svg>)",
      title, shapes, label(left, 175, "start", first),
      first == last ? "" : label(left + width, 175, "end", last));
}

struct Bar {
  std::string name;
  std::optional<std::int64_t> value;
};

template <class Items, class Describe>
std::string bar_plot(std::string_view title, const Items& items, const Describe& describe,
                     bool are_bytes = false) {
  if (items.empty()) return {};
  std::vector<Bar> bars;
  std::int64_t highest = 1;
  for (const auto& item : items)
    highest = std::max(highest, bars.emplace_back(describe(item)).value.value_or(0));
  const auto spelled = [&](std::optional<std::int64_t> value) {
    return are_bytes && value ? size_text(static_cast<std::uint64_t>(*value)) : number(value);
  };

  std::string shapes = label(left - 6, top + 4, "end", spelled(highest)) +
                       label(left - 6, top + height + 4, "end", "0");
  for (const double y : {top, top + height})
    shapes += fmt::format(R"(<line x1="{0}" x2="{1}" y1="{2}" y2="{2}"/>)", left, left + width, y);
  const double step = width / static_cast<double>(bars.size());
  for (std::size_t i = 0; i < bars.size(); ++i) {
    const auto& [name, value] = bars[i];
    const double length =
        value ? height * static_cast<double>(*value) / static_cast<double>(highest) : 4;
    const double gap = step > 4 ? 0.1 * step : 0;
    shapes += fmt::format(
        R"(<rect {}x="{:.2f}" y="{:.2f}" width="{:.2f}" height="{:.2f}"><title>{}: {}</title></rect>)",
        value ? "" : R"(class="x" )", left + step * static_cast<double>(i) + gap,
        top + height - length, step - 2 * gap, length, name, spelled(value));
  }
  return plot(title, shapes, bars.front().name, bars.back().name) + "</div>";
}

// A run of equal cells is one rectangle. The worst are drawn last, and thick enough to see among
// thousands of partitions.
std::string health_map(const Stats& stats, const StoreStats& store) {
  if (stats.batches.empty() || store.partitions.empty()) return {};
  static constexpr auto states = std::to_array<std::pair<char, const char*>>(
      {{'s', "sound"}, {'f', "loads, with a bad file"}, {'r', "needs a repair"}, {'x', "lost"}});
  const double across = width / static_cast<double>(stats.batches.size());
  const double down = height / static_cast<double>(store.partitions.size());
  std::string shapes = label(left - 6, top + 10, "end", "part. 0");
  if (store.partitions.size() > 1) {
    shapes += label(left - 6, top + height, "end",
                    fmt::format("part. {}", store.partitions.back().partition));
  }
  std::string legend;
  for (const auto& [letter, name] : states) {
    legend += fmt::format(R"(<i class="{}"></i>{})", letter, name);
    for (std::size_t row = 0; row < store.partitions.size(); ++row) {
      const std::string& health = store.partitions[row].health;
      for (std::size_t first = 0, end = 0;
           (first = health.find(letter, end)) != std::string::npos;) {
        end = std::min(health.find_first_not_of(letter, first), health.size());
        shapes += fmt::format(
            R"(<rect class="{}" x="{:.2f}" y="{:.2f}" width="{:.2f}" height="{:.2f}"><title>partition {}, {}: {}</title></rect>)",
            letter, left + across * static_cast<double>(first),
            top + down * static_cast<double>(row), across * static_cast<double>(end - first),
            down > 6 ? down - 1 : std::max(down + 0.3, letter == 's' ? 0.0 : 2.5),
            store.partitions[row].partition,
            describe_batches({{stats.batches[first], stats.batches[end - 1]}}), name);
      }
    }
  }
  return plot("Health by partition and batch", shapes,
              fmt::format("batch {}", stats.batches.front()),
              fmt::format("batch {}", stats.batches.back())) +
         "<small>" + legend + "</small></div>";
}

std::string keys_table(const std::string& title, const std::vector<LargeKey>& keys) {
  if (keys.empty()) return {};
  std::string rows;
  for (const LargeKey& large : keys) {
    rows += fmt::format(R"(<tr><td>{}<td>{}<td>{}<td>{}<td class="long">{} <code>{}</code>)",
                        size_text(large.bytes), number(large.rows), growth_text(large),
                        large.partition, escaped(large.family), escaped(shortened(large.key)));
  }
  return fmt::format(
      "<div><h3>{}</h3><table><tr><th>Size<th>Rows<th>Growth<th>Part.<th>Key{}</table></div>",
      title, rows);
}

std::string timeline_section(const Stats& stats) {
  if (stats.timeline.empty()) return {};
  const auto cell = [](std::optional<std::int64_t> value, const auto& spell) {
    return "<td>" + (value ? spell(*value) : "");
  };
  const auto to_the_second = [](std::int64_t millis) { return instant_text(millis / 1000 * 1000); };
  const auto digits = [](std::int64_t count) { return number(count); };
  const auto duration = [](std::int64_t millis) { return number(millis) + " ms"; };
  std::string rows;
  for (const TimelineEntry& entry : stats.timeline | std::views::reverse) {
    std::vector<std::string> moved;
    moved.reserve(entry.moved.size());
    for (const auto& distance : entry.moved) moved.push_back(distance ? number(distance) : "?");
    rows += fmt::format(R"(<tr><td>{}{}{}<td>{}{}{}{}{}<td>{}<td class="long">{})", entry.batch_id,
                        cell(entry.time_ms, to_the_second), cell(entry.duration_ms, duration),
                        join(moved, " / "), cell(entry.watermark_ms, to_the_second),
                        cell(entry.rows, digits), cell(entry.rows_added, digits),
                        cell(entry.rows_removed, digits), size_text(entry.bytes_written),
                        escaped(join(entry.changes, "; ")));
  }
  std::string reasons;
  for (const NotEvicted& each : stats.not_evicted) {
    reasons += fmt::format("<p><b>Operator {} is not being evicted.</b> {}</p>", each.operator_id,
                           escaped(each.text));
  }
  return fmt::format(
      R"(<section><h2>Timeline</h2>{}<div class="scroll"><table><tr><th>Batch<th>Began<th>Took)"
      "<th>Sources moved<th>Watermark<th>Rows<th>Added<th>Removed<th>Written<th>Changes{}</table>"
      "</div></section>\n",
      reasons, rows);
}

std::string store_section(const Stats& stats, const StoreStats& store) {
  const PartitionStats& total = store.total;
  const auto figure = [](const char* name, const std::string& value) {
    return fmt::format("<div><dt>{}<dd>{}</div>", name, value);
  };
  const auto by_partition = [&](std::string_view title, const auto& pick, bool are_bytes = false) {
    return bar_plot(
        title, store.partitions,
        [&](const PartitionStats& part) {
          return Bar{fmt::format("partition {}", part.partition), std::invoke(pick, part)};
        },
        are_bytes);
  };
  const auto by_batch = [&](std::string_view title, const auto& pick, bool are_bytes = false) {
    return bar_plot(
        title, store.growth,
        [&](const BatchStats& batch) {
          return Bar{fmt::format("batch {}", batch.batch_id), std::invoke(pick, batch)};
        },
        are_bytes);
  };
  return fmt::format("<section><h2>Operator {}: {} <small>{}</small></h2><dl>", store.operator_id,
                     escaped(store.operator_name), escaped(store.store_name)) +
         figure("Rows", number(total.rows)) +
         figure("Keys and values", total.bytes ? size_text(*total.bytes) : "unknown") +
         figure("On disk", size_text(total.disk_bytes)) +
         figure("Skew", fmt::format("{:.2f}&times;", store.skew)) +
         figure("Deepest replay", counted(total.replay_depth, "file")) +
         figure("Empty files", number(total.empty_files) + " of " + number(total.files)) +
         R"(</dl><div class="plots">)" + keys_table("Largest keys", store.largest_keys) +
         keys_table(
             fmt::format("Keys that grew most since batch {}", store.growth_since.value_or(0)),
             store.growing_keys) +
         health_map(stats, store) + by_batch("Rows after each batch", &BatchStats::rows) +
         by_partition("Rows by partition", &PartitionStats::rows) +
         by_partition("Bytes by partition", &PartitionStats::bytes, true) +
         by_batch("Bytes written by each batch", &BatchStats::bytes_written, true) +
         by_partition("Change files that a restart replays", &PartitionStats::replay_depth) +
         by_partition("Empty change files", &PartitionStats::empty_files) + "</div></section>\n";
}

std::string findings_table(const VerifyReport& report) {
  constexpr std::size_t shown_max = 50;
  std::string rows;
  for (std::size_t i = 0; i < std::min(shown_max, report.findings.size()); ++i) {
    const Finding& found = report.findings[i];
    rows +=
        fmt::format(R"(<tr><td>{}<td class="long"><code>{}</code><br>{}<br><small>Fix: {}</small>)",
                    found.is_damage ? "Damage" : "Warning", escaped(found.file),
                    escaped(found.cause), escaped(found.fix));
  }
  if (report.findings.size() > shown_max)
    rows += fmt::format("<tr><td><td>and {} more", report.findings.size() - shown_max);
  return rows.empty() ? "" : "<table>" + rows + "</table>";
}

}  // namespace

std::string to_html(const Stats& stats) {
  std::vector<std::string> verdict = restart_verdict(stats.health);
  const std::string headline = std::exchange(verdict.front(), loading_verdict(stats.health));
  std::string page = fmt::format(
      R"(<!doctype html><html lang="en"><meta charset="utf-8"><meta name="viewport" content="width=device-width,initial-scale=1">)"
      R"(<meta http-equiv="Content-Security-Policy" content="default-src 'none';style-src 'unsafe-inline'">)"
      "<title>statekeep: "
      "{0}</title><style>{1}</style>\n<h1>{0}</h1><section><h2>{2}</h2><p>{3}</p>{4}</section>\n",
      escaped(stats.checkpoint), style, escaped(headline), escaped(join(verdict, " ")),
      findings_table(stats.health));
  page += timeline_section(stats);
  for (const StoreStats& store : stats.stores) page += store_section(stats, store);
  return page + "</html>\n";
}

}  // namespace statekeep
