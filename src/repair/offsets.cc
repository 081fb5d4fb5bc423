// Every retained entry is edited, so that a later rewind finds offsets that fit the sources.

#include <fmt/format.h>

#include <algorithm>
#include <ranges>
#include <set>

#include "base/text.h"
#include "io/companions.h"
#include "query/going_back.h"
#include "query/progress.h"
#include "repair/log_edit.h"
#include "repair/repair.h"

namespace statekeep {
namespace {

using Lines = std::vector<SourceOffset>;

void require_one_edit(const OffsetsEdit& edit) {
  const bool is_valid =
      edit.source ? !edit.add_source && !edit.remove_source && edit.set.has_value() != edit.reset
                  : edit.add_source.has_value() != edit.remove_source.has_value() && !edit.reset &&
                        !(edit.remove_source && edit.set);
  if (is_valid) return;
  throw request_error(condition::option_conflict, "these options do not make one edit",
                      worded("give <source> with <set> or <reset>; or <add_source>; or "
                             "<remove_source>"));
}

NamedOptions words_of(const OffsetsEdit& edit) {
  NamedOptions named;
  if (edit.source) named.emplace_back("source", *edit.source);
  if (edit.add_source) named.emplace_back("add_source", *edit.add_source);
  if (edit.remove_source) named.emplace_back("remove_source", *edit.remove_source);
  if (edit.set) named.emplace_back("set", *edit.set);
  if (edit.reset) named.emplace_back("reset", true);
  return named;
}

// Unnamed sources are known by their positions, in the offset log and under `sources/`.
std::string shifted(const std::string& name, std::int64_t from, std::int64_t by) {
  const auto number = parse_index(name);
  return number >= from ? std::to_string(*number + by) : name;
}

class OffsetsEditor {
 public:
  OffsetsEditor(PlanBuilder& plan, const Survey& survey)
      : plan_(plan),
        survey_(survey),
        forecast_(survey.forecast),
        checkpoint_(survey.checkpoint),
        batch_(last_committed(checkpoint_, forecast_)),
        lines_(fewest_of_last_two()) {}

  void move(const std::string& source, const std::optional<std::string>& given) {
    const SourceOffset& line = existing(source);
    const SourceKind kind = kind_of_source(forecast_, source);
    const auto offset =
        given ? std::optional(checked_offset(kind, *given, line.offset)) : std::nullopt;
    if (offset && kind_of_offset(*offset) == SourceKind::files) require_entry(source, *offset);
    const std::set<std::string> twins = lines_of_folder(folder_of(source));
    if (!offset) {
      move_folders(
          [&](const std::string& folder) { return folder == folder_of(source) ? "" : folder; });
    }
    if (offset == line.offset && offset == pending_end(source).value_or(line).offset) return;

    const Pending fate = fate_of_pending(survey_);
    const auto reached = fate == Pending::skipped ? pending_end(source).value_or(line) : line;
    if (offset) plan_.losses = effects_of_moving(source, reached.offset, *offset);
    if (!offset) {
      plan_.losses.push_back(fmt::format(
          "Source {} starts as in a new query: Kafka at its startingOffsets, a Delta table at its "
          "startingVersion or else as a whole, and a folder with all of its files. Input that it "
          "has read before counts twice.",
          source));
    }
    settle(source, fate);
    edit_entries(fate, "for source " + source, [&](BatchId id, Lines& lines) {
      for (SourceOffset& each : lines) {
        if (!twins.contains(each.source)) continue;
        if (id >= batch_.id || !offset) {
          each.offset = offset;
        } else if (each.offset) {
          // Spark hands some sources the last batch's range again, so that must not run backwards.
          each.offset = not_past(*each.offset, *offset)
                            .value_or(id + 1 == batch_.id ? *offset : *each.offset);
        }
      }
    });
  }

  void add(std::int64_t position, const std::optional<std::string>& given) {
    if (!std::ranges::all_of(
            lines_, [](const auto& line) { return parse_index(line.source).has_value(); })) {
      throw request_error(condition::option_invalid, "the query's sources have names",
                          "start the query with the new one: Spark adds a named source itself");
    }
    if (position < 0 || position > std::ssize(lines_)) {
      throw request_error(condition::option_invalid, worded("<add_source> cannot be {}", position),
                          fmt::format("give its place in the query, from 0 to {}", lines_.size()));
    }
    const std::string name = std::to_string(position);
    SourceOffset added{name};
    if (given) added.offset = checked_start(SourceKind::unknown, *given);
    std::set<std::string> before;
    for (const SourceOffset& line : lines_) {
      if (parse_index(line.source) < position) before.insert(folder_of(line.source));
    }
    move_folders([&](const std::string& folder) {
      if (is_in_use(folder)) return shifted(folder, std::ssize(before), 1);
      return parse_index(folder) ? std::string() : folder;
    });
    edit_entries(Pending::kept, "with a line for source " + name, [&](BatchId, Lines& lines) {
      if (lines.size() > lines_.size() && batch_.offsets.version == 1) return;
      for (SourceOffset& line : lines) line.source = shifted(line.source, position, 1);
      lines.insert(lines.begin() + std::min(position, std::ssize(lines)), added);
    });
    if (added.offset) plan_.losses = effects_of_moving(name, std::nullopt, *added.offset);
    plan_.losses.push_back(
        fmt::format("The query must now have {}, with the new one as number {}, counted from 0.{}",
                    counted(std::ssize(lines_) + 1, "source"), name,
                    added.offset ? "" : " It starts as in a new query."));
  }

  void remove(const std::string& source) {
    const SourceOffset& line = existing(source);
    if (lines_.size() == 1) {
      throw request_error(condition::option_invalid, "that is the query's only source",
                          worded("to put another in its place, give <source> and <reset>"));
    }
    const std::string own = folder_of(source);
    // Spark numbers the folders in the order in which the query first uses each source.
    std::vector<std::string> used;
    for (const SourceOffset& each : lines_) {
      if (each.source != source && std::ranges::count(used, folder_of(each.source)) == 0)
        used.push_back(folder_of(each.source));
    }
    move_folders([&](const std::string& folder) {
      const auto place = std::ranges::find(used, folder);
      if (place == used.end()) return folder == own || parse_index(folder) ? std::string() : folder;
      return parse_index(own) ? std::to_string(place - used.begin()) : folder;
    });
    plan_.losses.push_back(fmt::format(
        "The query must now have {}. What source {} has after {} is never read, and what it has "
        "added to the state stays.",
        counted(std::ssize(lines_) - 1, "source"), source,
        shortened(line.offset.value_or("its start"))));
    const Pending fate = fate_of_pending(survey_);
    settle(source, fate);
    edit_entries(fate, "without source " + source, [&](BatchId, Lines& lines) {
      std::erase_if(lines, [&](const SourceOffset& each) { return each.source == source; });
      if (!parse_index(source)) return;
      for (SourceOffset& each : lines) each.source = shifted(each.source, *parse_index(source), -1);
    });
  }

 private:
  // A line that was added by hand to the newest entry alone is not yet a source of the query.
  Lines fewest_of_last_two() const {
    const OffsetEntry& newest = forecast_.offsets.at(forecast_.last_begun);
    const auto before = forecast_.offsets.find(forecast_.last_begun - 1);
    return newest.version == 1 && before != forecast_.offsets.end() &&
                   before->second.sources.size() < newest.sources.size()
               ? before->second.sources
               : newest.sources;
  }

  const SourceOffset& existing(const std::string& source) const {
    if (std::ranges::count(lines_, source, &SourceOffset::source) > 0) {
      if (const SourceOffset* line = line_of(batch_.offsets, source)) return *line;
    }
    std::vector<std::string> names;
    names.reserve(batch_.offsets.sources.size());
    for (const SourceOffset& line : batch_.offsets.sources) names.push_back(shortened(line.source));
    throw request_error(condition::option_invalid, "the query has no source " + excerpt(source),
                        "choose from " + join(names, ", "));
  }

  std::optional<SourceOffset> pending_end(const std::string& source) const {
    const SourceOffset* line =
        forecast_.pending ? line_of(forecast_.offsets.at(*forecast_.pending), source) : nullptr;
    return line == nullptr ? std::nullopt : std::optional(*line);
  }

  std::string folder_of(const std::string& source) const {
    return forecast_.source_folders.at(source);
  }

  std::set<std::string> lines_of_folder(const std::string& folder) const {
    std::set<std::string> sources;
    for (const auto& [source, own] : forecast_.source_folders) {
      if (own == folder) sources.insert(source);
    }
    return sources;
  }

  // Any other numbered folder is left from a source that was dropped by hand.
  bool is_in_use(const std::string& folder) const {
    return std::ranges::any_of(lines_,
                               [&](const auto& line) { return folder_of(line.source) == folder; });
  }

  void require_entry(const std::string& source, const std::string& offset) const {
    Tally tally;
    const std::int64_t wanted = file_log_offset({source, offset}).value();
    const FileLog log = read_file_log(*checkpoint_.file_system(),
                                      join_path(Paths(checkpoint_).sources(), folder_of(source)),
                                      FileLog::Owner::source, wanted, tally);
    if (wanted <= log.sound_through()) return;
    throw request_error(condition::option_invalid,
                        fmt::format("the source's log has no sound entry {}", wanted),
                        worded("give an earlier one, or <reset>. To skip files that the source has "
                               "not listed yet, move them out of its folder"),
                        log.folder);
  }

  void settle(const std::string& source, Pending fate) {
    add_pending_steps(plan_, survey_, fate);
    if (fate != Pending::kept && fate != Pending::skipped) return;
    if (survey_.has_limit()) {
      throw limit_without_input(*forecast_.pending,
                                worded("let the query commit that batch; or, if a file or Delta "
                                       "sink lacks it, give <sink>"));
    }
    const std::string end =
        shortened(pending_end(source).value_or(SourceOffset()).offset.value_or("its start"));
    plan_.losses.push_back(
        fate == Pending::skipped
            ? fmt::format("The sink has the uncommitted batch {}, so Spark skips it and keeps its "
                          "state. It read source {} up to {}.",
                          *forecast_.pending, source, end)
            : worded("Batch {} is not committed, and read source {} up to {}. A file or Delta sink "
                     "that has it makes Spark skip it, and that input then counts as well. "
                     "Otherwise it runs again without this source. <sink> tells which.",
                     *forecast_.pending, source, end));
  }

  // Entries from before a source was added or dropped by hand number the sources otherwise.
  template <class Edit>
  void edit_entries(Pending fate, const std::string& detail, const Edit& edit) {
    std::map<BatchId, std::string> entries;
    for (const auto& [id, entry] : forecast_.offsets | std::views::reverse) {
      if (id > batch_.id && fate == Pending::dropped) continue;
      if (id < batch_.id && entry.version == 1 && entry.sources.size() != lines_.size()) break;
      Lines lines = entry.sources;
      edit(id, lines);
      const std::string text = read_entry(checkpoint_, id, LogKind::offsets);
      if (std::string now = with_sources(text, lines); now != text) entries[id] = std::move(now);
    }
    add_offset_entries(plan_, checkpoint_, std::move(entries), detail);
  }

  // `place_of` gives a folder's new name, or none to set it aside.
  template <class Place>
  void move_folders(const Place& place_of) {
    FileSystem& file_system = *checkpoint_.file_system();
    const std::string root = Paths(checkpoint_).sources();
    std::map<std::string, std::string> copies;
    std::vector<std::string> old_files;
    std::vector<std::string> moves;
    for (const FolderEntry& folder : file_system.list(root)) {
      const std::string name = folder.is_folder ? place_of(folder.name) : folder.name;
      if (name == folder.name) continue;
      const std::string from = join_path(root, folder.name);
      moves.push_back(folder.name + (name.empty() ? " is set aside" : " becomes " + name));
      for (const std::string& path : files_under(file_system, from)) {
        old_files.push_back(path);
        const bool is_hadoops = last_name(path).starts_with('.') && owner_of(last_name(path));
        if (!name.empty() && !is_hadoops)
          copies[join_path(root, name) + path.substr(from.size())] = path;
      }
    }
    if (old_files.empty()) return;
    plan_.add({"rearrange", root, join(moves, ", ")}, [copies, old_files](Staging& staging) {
      for (const auto& [to, from] : copies) {
        staging.renew(to, false, from);
        staging.defer(to, Phase::source_logs);
      }
      for (const std::string& path : old_files) {
        if (!copies.contains(path)) staging.remove(path, Phase::source_logs);
      }
    });
  }

  PlanBuilder& plan_;
  const Survey& survey_;
  const Forecast& forecast_;
  const Checkpoint& checkpoint_;
  const Batch& batch_;
  Lines lines_;
};

}  // namespace

Plan plan_offsets(const Checkpoint& checkpoint, const OffsetsEdit& edit,
                  const VerifyOptions& options) {
  require_one_edit(edit);
  PlanBuilder plan(checkpoint, command_words("offsets", with_checks(words_of(edit), options)),
                   options);
  if (auto resumed = plan.resumed()) return *std::move(resumed);
  OffsetsEditor editor(plan, plan.look());
  if (edit.source) editor.move(*edit.source, edit.set);
  if (edit.add_source) editor.add(*edit.add_source, edit.set);
  if (edit.remove_source) editor.remove(*edit.remove_source);
  return plan.finish();
}

}  // namespace statekeep
