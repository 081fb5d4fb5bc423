#include "checkpoint/journal.h"

#include <fmt/format.h>

#include <algorithm>
#include <utility>

#include "base/errors.h"
#include "base/json.h"
#include "base/text.h"
#include "base/wording.h"
#include "checkpoint/paths.h"
#include "format/file_names.h"
#include "format/versioned_text.h"
#include "io/remote_view.h"

namespace statekeep {
namespace {

constexpr std::string_view extension = ".journal";
constexpr std::uint64_t size_max = 2048 * mib;

Journal::Step parse_step(const Json& json) {
  Journal::Step step{inside_path(json.at("path").string()),
                     static_cast<int>(json.at("phase").integer()), json.at("hadOld").boolean()};
  if (const Json* size = json.find("size")) {
    step.written = {static_cast<std::uint64_t>(size->integer()),
                    static_cast<std::uint32_t>(json.at("crc32c").integer())};
  }
  return step;
}

}  // namespace

std::string inside_path(const std::string& path) {
  for (std::size_t start = 0; start <= path.size();) {
    const std::size_t end = std::min(path.find('/', start), path.size());
    const std::string_view name = std::string_view(path).substr(start, end - start);
    if (name.empty() || name == "." || name == ".." || name.find('\0') != std::string_view::npos) {
      throw Malformed("the path " + excerpt(path) + " points outside the checkpoint");
    }
    start = end + 1;
  }
  return path;
}

// A version line, a header, then one line for each log entry and each step.
Journal parse_journal(std::string_view text) {
  const std::vector<std::string_view> lines = split_lines(text);
  if (lines.size() < 2) throw Malformed("the journal is cut short");
  const int version = parse_version(lines[0], 2, "journal");
  const Json header = Json::parse(lines[1]);
  if (header.at("lines").integer() != std::ssize(lines) - 2)
    throw Malformed("the journal is cut short");
  Journal journal{.command = header.at("command").string(),
                  .folder = inside_path(header.at("folder").string())};
  if (version == 2) {
    journal.sink = header.at("sink").string();
    journal.checkpoint_uri = header.at("checkpoint").string();
  }
  for (std::size_t i = 2; i < lines.size(); ++i) {
    const Json json = Json::parse(lines[i]);
    if (const Json* log = json.find("log")) {
      journal.logs_before[log->string()] = static_cast<std::uint32_t>(json.at("crc32c").integer());
    } else {
      journal.steps.push_back(parse_step(json));
    }
  }
  return journal;
}

LogPrint log_print(const Checkpoint& checkpoint) {
  const auto view = view_of(checkpoint.file_system());
  std::vector<std::string> paths;
  for (const std::string& log : {Paths(checkpoint).offsets(), Paths(checkpoint).commits()}) {
    for (const BatchId id : numbered_files(*view, log)) paths.push_back(join_path(log, id));
  }
  prefetch(*view, paths);
  LogPrint print;
  for (const std::string& path : paths) {
    if (auto file = view->open(path)) {
      print[join_path(last_name(parent_path(path)), last_name(path))] =
          checksum_of(std::move(file)).crc32c;
    }
  }
  return print;
}

std::string Journal::path(const Checkpoint& checkpoint) const {
  return join_path(Paths(checkpoint).kept(), number).append(extension);
}

std::string Journal::place_of(const Checkpoint& checkpoint, const std::string& step_path) const {
  if (sink.empty() || !step_path.starts_with(sink_prefix))
    return join_path(checkpoint.path(), step_path);
  if (is_same_place(checkpoint_uri, checkpoint.path()))
    return join_path(sink, std::string_view(step_path).substr(sink_prefix.size()));
  throw request_error(
      condition::moved_on,
      fmt::format("`{}` changed the sink too, and the checkpoint was moved or copied since",
                  command),
      "run this on the checkpoint at " + checkpoint_uri, path(checkpoint));
}

std::string Journal::folder_path(const Checkpoint& checkpoint) const {
  return join_path(Paths(checkpoint).kept(), folder);
}

std::string Journal::kept_path(const Checkpoint& checkpoint, std::string_view side,
                               const std::string& step_path) const {
  return join_path(join_path(folder_path(checkpoint), side), step_path);
}

std::string Journal::marker_path(const Checkpoint& checkpoint, Status marked) const {
  return join_path(folder_path(checkpoint), marked == Status::done ? "done" : "undoing");
}

std::optional<std::string> Journal::foreign_entry(const LogPrint& logs) const {
  LogPrint after = logs_before;
  for (const Step& step : steps) {
    after.erase(step.path);
    if (step.written) after[step.path] = step.written->crc32c;
  }
  for (const auto& [name, sum] : logs) {
    const auto has_it = [&](const LogPrint& print) {
      return print.contains(name) && print.at(name) == sum;
    };
    if (!has_it(after) && (status == Status::done || !has_it(logs_before))) return name;
  }
  return std::nullopt;
}

std::string Journal::finishing_command(const Checkpoint& checkpoint) const {
  if (status == Status::undoing) return wording().call("undo", checkpoint.path(), {});
  if (command.starts_with("restore "))
    return fmt::format("statekeep {} {} --apply", command, shell_word(checkpoint.path()));
  const std::size_t verb = std::min(command.find(' '), command.size());
  return fmt::format("statekeep {} {}{} --apply", command.substr(0, verb),
                     shell_word(checkpoint.path()), command.substr(verb));
}

std::string Journal::ways_on(const Checkpoint& checkpoint) const {
  std::string finishing = "finish it with " + finishing_command(checkpoint);
  if (status != Status::unfinished) return finishing;
  return finishing + "; or take it back with " + wording().call("undo", checkpoint.path(), {});
}

std::int64_t last_journal_number(FileSystem& file_system, const std::string& root) {
  std::int64_t last = 0;
  for (const FolderEntry& entry : file_system.list(Paths(root).kept())) {
    if (!entry.name.ends_with(extension)) continue;
    last = std::max(
        last,
        parse_index(std::string_view(entry.name).substr(0, entry.name.size() - extension.size()))
            .value_or(0));
  }
  return last;
}

std::optional<Journal> last_journal(const Checkpoint& checkpoint) {
  return read_journal(checkpoint,
                      last_journal_number(*checkpoint.file_system(), checkpoint.path()));
}

std::optional<Journal> read_journal(const Checkpoint& checkpoint, std::int64_t number) {
  FileSystem& file_system = *checkpoint.file_system();
  const std::string path = Journal{.number = number}.path(checkpoint);
  const auto file = number == 0 ? nullptr : file_system.open(path);
  if (!file) return std::nullopt;
  Journal journal = parse_file(
      {.file = path, .next_step = "restore it from a backup, or delete it to give up that undo"},
      [&] {
        if (file->size() > size_max) throw Malformed("the journal is over 2 GiB");
        return parse_journal(read_all(*file));
      });
  journal.number = number;
  for (const auto marked : {Journal::Status::done, Journal::Status::undoing}) {
    if (file_system.exists(journal.marker_path(checkpoint, marked))) journal.status = marked;
  }
  return journal;
}

std::optional<Journal> pending_journal(const Checkpoint& checkpoint) {
  auto journal = last_journal(checkpoint);
  if (!journal || journal->is_finished() || !journal->is_pending(log_print(checkpoint)))
    return std::nullopt;
  return journal;
}

ChangeStatus change_status(const Checkpoint& checkpoint) {
  const LeaseFiles lease(*checkpoint.file_system(), checkpoint.path());
  ChangeStatus status{pending_journal(checkpoint)};
  // A change may end between the look at its journal and the look at its lease.
  constexpr int looks_max = 5;
  for (int looks = 0; looks < looks_max; ++looks) {
    status.holder = lease.live_holder();
    if (status.holder || !status.pending) break;
    const Journal before = *std::exchange(status.pending, pending_journal(checkpoint));
    if (status.pending && status.pending->folder == before.folder &&
        status.pending->status == before.status)
      break;
  }
  return status;
}

bool write_journal(const Checkpoint& checkpoint, const Journal& journal) {
  Json header = Json::object({{"command", journal.command},
                              {"folder", journal.folder},
                              {"lines", journal.logs_before.size() + journal.steps.size()}});
  if (!journal.sink.empty()) {
    header.set("sink", journal.sink);
    header.set("checkpoint", journal.checkpoint_uri);
  }
  std::string text = (journal.sink.empty() ? "v1\n" : "v2\n") + header.dump();
  for (const auto& [path, sum] : journal.logs_before)
    text += "\n" + Json::object({{"log", path}, {"crc32c", sum}}).dump();
  for (const Journal::Step& step : journal.steps) {
    Json json =
        Json::object({{"path", step.path}, {"phase", step.phase}, {"hadOld", step.had_old}});
    if (step.written) {
      json.set("size", step.written->size);
      json.set("crc32c", step.written->crc32c);
    }
    text += "\n" + json.dump();
  }
  return write_metadata_file(*checkpoint.file_system(), journal.path(checkpoint), text, false);
}

}  // namespace statekeep
