// A file source's offset is the number of an entry in its own log. At its start the source loads
// that log up to the newest entry, and then reads the entries of the last batch and all later ones.

#include <fmt/format.h>

#include <algorithm>
#include <ranges>

#include "base/text.h"
#include "base/wording.h"
#include "query/restart_rules.h"

namespace statekeep {
namespace {

// A source as the newest offsets have it.
struct Source {
  std::string name;          ///< In the offset log.
  std::string folder;        ///< Under `sources/`.
  std::int64_t offset = -1;  ///< Negative unless it is a file source.
};

std::int64_t offset_of(const OffsetEntry& entry, const std::string& source) {
  const auto found = std::ranges::find(entry.sources, source, &SourceOffset::source);
  return found == entry.sources.end() ? -1 : file_log_offset(*found).value_or(-1);
}

class SourceJudge {
 public:
  SourceJudge(const QueryFiles& files, Forecast& forecast) : files_(files), forecast_(forecast) {}

  void run() {
    if (forecast_.logs_are_lost) return;
    std::vector<std::string> lost;
    std::set<std::string> judged;
    for (const Source& source : find_sources()) {
      forecast_.source_folders[source.name] = source.folder;
      if (source.offset < 0) continue;
      const FileLog* log = log_in(source.folder);
      if (log == nullptr) lost.push_back(join_path(files_.paths.sources(), source.folder));
      if (log != nullptr && judged.insert(source.folder).second) judge_log(source, *log);
    }
    if (!lost.empty()) report_lost(lost);
    for (const auto& [folder, log] : files_.source_logs) {
      if (!judged.contains(folder)) judge_unused_log(folder, log);
    }
    for (const MetadataFault& fault : files_.start_faults) report_start(fault);
    const auto count = std::ssize(forecast_.newest().offsets.sources);
    forecast_.conditions.push_back(
        {"sources", (count > 1 ? "the " + counted(count, "source") : "the source") +
                        ", which must still have all unread input"});
  }

 private:
  Diagnosis& add(Diagnosis found) { return forecast_.diagnoses.emplace_back(std::move(found)); }

  const FileLog* log_in(const std::string& folder) const {
    const auto found = files_.source_logs.find(folder);
    return found == files_.source_logs.end() || found->second.entries.empty() ? nullptr
                                                                              : &found->second;
  }

  bool always_agree(const std::string& one, const std::string& other) const {
    return std::ranges::all_of(
        std::views::values(forecast_.offsets), [&](const OffsetEntry& entry) {
          const auto first = std::ranges::find(entry.sources, one, &SourceOffset::source);
          const auto second = std::ranges::find(entry.sources, other, &SourceOffset::source);
          return first == entry.sources.end() || second == entry.sources.end() ||
                 first->offset == second->offset;
        });
  }

  // A source that the query reads twice, as in a self-join, has two lines and one folder. So lines
  // that always agree are taken for one source wherever that fits the folders better.
  std::vector<Source> find_sources() {
    if (forecast_.offsets.empty()) return {};
    std::vector<SourceOffset> lines = forecast_.offsets.rbegin()->second.sources;
    std::ranges::stable_sort(lines, {},
                             [](const SourceOffset& line) { return parse_index(line.source); });
    constexpr std::size_t twins_max = 10;
    std::map<std::size_t, std::size_t> twins;
    for (std::size_t line = 1; line < lines.size() && twins.size() < twins_max; ++line) {
      for (std::size_t earlier = 0; earlier < line && !twins.contains(line); ++earlier) {
        if (lines[line].offset == lines[earlier].offset && parse_index(lines[line].source) &&
            always_agree(lines[line].source, lines[earlier].source))
          twins[line] = earlier;
      }
    }
    std::vector<Source> best = with_folders(lines, twins, 0);
    unsigned best_choice = 0;
    for (unsigned choice = 1; choice < 1U << twins.size(); ++choice) {
      std::vector<Source> sources = with_folders(lines, twins, choice);
      if (misfits(sources) >= misfits(best)) continue;
      best = std::move(sources);
      best_choice = choice;
    }
    if (best_choice != 0 && misfits(best) == 0) {
      forecast_.conditions.push_back(
          {"shared_source",
           "only if it reads one source twice, as a self-join does: it has more offsets than "
           "folders in sources/"});
    }
    return best;
  }

  // Each bit of `choice` makes one of the twins share its folder.
  static std::vector<Source> with_folders(const std::vector<SourceOffset>& lines,
                                          const std::map<std::size_t, std::size_t>& twins,
                                          unsigned choice) {
    std::vector<std::string> folders;
    std::vector<Source> sources;
    int next = 0;
    for (std::size_t line = 0; line < lines.size(); ++line) {
      std::string folder = lines[line].source;
      const auto twin = twins.find(line);
      if (twin != twins.end() && (choice >> std::distance(twins.begin(), twin) & 1U) != 0) {
        folder = folders[twin->second];
      } else if (parse_index(folder)) {
        folder = std::to_string(next++);
      }
      folders.push_back(folder);
      sources.push_back({lines[line].source, folder, file_log_offset(lines[line]).value_or(-1)});
    }
    return sources;
  }

  // A folder that is there has to be some source's, so one that is left over counts too.
  std::ptrdiff_t misfits(const std::vector<Source>& sources) const {
    const auto lacks_entries = [&](const Source& source) {
      const FileLog* log = log_in(source.folder);
      return source.offset >= 0 && (log == nullptr || log->newest() < source.offset);
    };
    const auto is_left_over = [&](const auto& log) {
      return std::ranges::none_of(sources, [&](const Source& source) {
        return source.offset >= 0 && source.folder == log.first;
      });
    };
    return std::ranges::count_if(sources, lacks_entries) +
           std::ranges::count_if(files_.source_logs, is_left_over);
  }

  void report_lost(const std::vector<std::string>& folders) {
    const Error error = damage_error(
        condition::source_log_damaged, folders.front(),
        fmt::format(
            "the log of {} is gone, and the offsets point into it. The state is not affected",
            folders.size() == 1 ? "a file source" : counted(std::ssize(folders), "file source")),
        worded(
            "restore the folder from a backup, or from where the checkpoint was copied. A rewind "
            "is no cure, since only that log tells which files were read. Without a backup, "
            "move those files out of the input, and use <offsets()> with <reset>"));
    add(damage(FindingKind::no_source_log, error, Restart::no, RepairAction::by_hand));
  }

  void judge_log(const Source& source, const FileLog& log) {
    const std::int64_t sound = log.sound_through();
    std::erase_if(forecast_.startable, [&](BatchId id) {
      return offset_of(forecast_.offsets.at(id), source.name) > sound;
    });
    const auto before = forecast_.offsets.find(forecast_.offsets.rbegin()->first - 1);
    const std::int64_t start =
        before == forecast_.offsets.end() ? -1 : offset_of(before->second, source.name);
    judge_entries_up_to(log, sound, start);
    if (sound >= source.offset) {
      judge_entries_ahead(log, sound);
      return;
    }
    Diagnosis& found = add(log.first_fault(log.newest()).diagnosis(true, RepairAction::lost));
    found.cause +=
        fmt::format("; the offsets of source {} go up to entry {}", source.name, source.offset);
    // Spark then lists the files anew under a number that it takes for done, and skips new ones.
    if (log.newest() == sound && sound + 1 == source.offset && start == source.offset)
      found.restart = Restart::unsafely;
    if (forecast_.committed) return;
    found.action = RepairAction::by_hand;
    found.advice =
        "restore it from a backup. No state is committed, so you can also start anew, after "
        "removing any output of batch 0 from the sink";
  }

  // The newest compact entry stands in for an absent older entry, but not for an unreadable one.
  void judge_entries_up_to(const FileLog& log, std::int64_t sound, std::int64_t start) {
    const std::int64_t base = log.base(sound);
    const bool misleads = log.misleads_on_interval();
    const bool loses_a_compact = std::ranges::any_of(log.entries, [&](const auto& each) {
      return each.first < base && each.second.is_compact && !each.second.is_usable();
    });
    for (const auto& [id, entry] : log.entries) {
      if (id > sound) break;
      if (entry.fault) {
        Diagnosis& found =
            add(entry.fault->diagnosis(id > start || id >= base, RepairAction::set_aside));
        found.is_damage = found.restart != Restart::yes;
        if (!found.is_damage) found.cause += "; a later entry lists the same files";
      }
      if (!entry.is_compact || id == base || !entry.is_usable() || !(misleads || loses_a_compact))
        continue;
      const Error error = damage_error(
          condition::source_log_damaged, entry.path,
          "a later compact entry is lost, so this one misleads Spark on how often the log compacts",
          "");
      Diagnosis& found =
          add(damage(FindingKind::stray_file, error, misleads ? Restart::no : Restart::yes,
                     RepairAction::set_aside));
      found.is_damage = misleads;
      found.alike = 1;
    }
  }

  // No batch has taken these entries yet, so Spark can list their files again.
  void judge_entries_ahead(const FileLog& log, std::int64_t sound) {
    for (const auto& [id, path] : log.orphan_checksums) {
      if (id > sound) add(orphan_checksum(path, fmt::format("entry {}", id)));
    }
    if (sound == log.newest()) return;
    const MetadataFault fault = log.first_fault(log.newest());
    Diagnosis& found = add(fault.diagnosis(true, RepairAction::set_aside));
    found.cause += "; it is ahead of the offsets, so Spark can list its files again";
    for (const auto& [id, entry] : log.entries | std::views::reverse) {
      if (id > sound) forecast_.entries_ahead.push_back(entry.path);
    }
  }

  // It is of a file source that has no offset yet, of another kind of source, or of a dropped one.
  void judge_unused_log(const std::string& folder, const FileLog& log) {
    const std::vector<SourceOffset>& lines =
        forecast_.offsets.empty() ? no_lines_ : forecast_.offsets.rbegin()->second.sources;
    const auto line = std::ranges::find(lines, folder, &SourceOffset::source);
    if (line == lines.end() && !lines.empty()) return;
    if (line == lines.end() || !line->offset) {
      judge_entries_up_to(log, log.sound_through(), -1);
      judge_entries_ahead(log, log.sound_through());
    } else if (log.newest() == 0 && log.entries.at(0).fault && !file_log_offset(*line)) {
      report_start(*log.entries.at(0).fault);
    }
  }

  void report_start(const MetadataFault& fault) {
    const bool is_needed = !forecast_.committed && forecast_.pending;
    Diagnosis& found =
        add(damage(fault.kind, fault.error, is_needed ? Restart::no : Restart::unsafely,
                   is_needed ? RepairAction::by_hand : RepairAction::set_aside));
    found.cause +=
        "; it holds the offsets that the source began with, which Kafka's reads again under the "
        "availableNow trigger";
  }

  const QueryFiles& files_;
  Forecast& forecast_;
  const std::vector<SourceOffset> no_lines_;
};

}  // namespace

void judge_sources(const QueryFiles& files, Forecast& forecast) {
  SourceJudge(files, forecast).run();
}

}  // namespace statekeep
