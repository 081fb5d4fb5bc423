#include "statekeep/backup.h"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include "base/errors.h"
#include "base/moments.h"
#include "base/text.h"
#include "commands.h"
#include "findings.h"
#include "signals.h"

namespace statekeep::cli {
namespace {

std::string list_text(const std::vector<BackupInfo>& backups) {
  const auto line = [](const auto&... cells) {
    return fmt::format("{:>6}  {:<20} {:>9}  {:<20} {:>8} {:>9}\n", cells...);
  };
  const auto time = [](std::int64_t millis) { return instant_text(millis / 1000 * 1000); };
  std::string text = line("backup", "taken", "batch", "batch began", "files", "size");
  for (const BackupInfo& each : backups) {
    text += line(each.id, time(each.created_ms), each.batch_id,
                 each.batch_timestamp_ms ? time(*each.batch_timestamp_ms) : "-", each.files,
                 size_text(each.bytes));
  }
  return text;
}

std::string report_text(const BackupReport& report) {
  const BackupInfo& made = report.backup;
  std::string text = fmt::format("Backup {} {} batch {}, and is verified: {}, {}. Sent {}, {}.\n",
                                 made.id, report.is_new ? "has" : "already has", made.batch_id,
                                 counted(made.files, "file"), size_text(made.bytes),
                                 counted(report.files_sent, "file"), size_text(report.bytes_sent));
  if (!report.pruned.empty()) {
    text += fmt::format("Deleted backup{} {}.\n", report.pruned.size() == 1 ? "" : "s",
                        fmt::join(report.pruned, ", "));
  }
  for (const std::string& note : report.notes) text += printable(note) + '\n';
  return text;
}

}  // namespace

int run_backup(BackupArguments arguments, Console& console) {
  const Place& source = arguments.checkpoint;
  if (arguments.list) {
    const auto backups =
        list_backups(locate(arguments.destination.value_or(source.location), source.storage),
                     [&](const std::string& message) { console.warn(message); });
    print_result(arguments.json ? to_json(backups) + '\n' : list_text(backups));
    return 0;
  }
  if (!arguments.destination) {
    throw request_error(condition::usage, "DESTINATION is required",
                        "see `statekeep backup --help`");
  }
  arguments.options.on_progress = [&console](int done, int total) {
    console.progress(done, total);
  };
  arguments.options.stop = stop_on_signals();
  const BackupReport report =
      backup(source.open(), locate(*arguments.destination, source.storage), arguments.options);
  print_result(arguments.json ? to_json(report) + '\n' : report_text(report));
  return 0;
}

int run_restore(ChangeArguments arguments, Console& console) {
  const StorageOptions& storage = arguments.checkpoint.storage;
  const Location target = locate(arguments.checkpoint.location, storage);
  arguments.restore.accept_sink_effects = arguments.applying.accept_sink_effects;
  if (holds_checkpoint(target)) return run_change(std::move(arguments), console);
  RestoreOptions& options = arguments.restore;
  options.verify = with_progress(arguments.options, console);
  options.verify.sink = arguments.checkpoint.locate_sink();
  options.verify.stop = stop_on_signals();
  const RewriteReport report = restore(locate(arguments.backups.value(), storage), target, options);
  print_result(arguments.json ? to_json(report) + '\n' : rewrite_text(report));
  return 0;
}

}  // namespace statekeep::cli
