#include <fmt/format.h>
#include <unistd.h>

#include <filesystem>

#include "base/errors.h"
#include "base/text.h"
#include "commands.h"
#include "io/files.h"
#include "statekeep/export.h"
#include "statekeep/timeline.h"

namespace statekeep::cli {
namespace {

ExportFormat choose_format(const RowArguments& arguments) {
  std::string name = "table";
  if (arguments.format) {
    name = *arguments.format;
  } else if (arguments.output) {
    name = std::filesystem::path(*arguments.output).extension().string().erase(0, 1);
  }
  if (const auto format = export_format_named(name)) return *format;
  throw request_error(condition::option_invalid,
                      arguments.format ? "there is no format " + excerpt(name)
                                       : "the extension of --output does not name a format",
                      "give --format one of table, jsonl, csv, parquet, arrow");
}

RowStream open_rows(const RowArguments& arguments) {
  const Checkpoint checkpoint = arguments.checkpoint.open();
  const ReadOptions& options = arguments.request.options;
  if (arguments.command == RowArguments::Command::log) {
    const VerifyOptions checks{arguments.quick ? Depth::quick : Depth::files, options.threads};
    return timeline_rows(checkpoint,
                         {checks, options.batch_id ? options.batch_id : arguments.from,
                          options.batch_id ? options.batch_id : arguments.to, options.on_warning});
  }
  if (arguments.command == RowArguments::Command::diff)
    return diff(checkpoint, *arguments.from, arguments.to, options);
  if (arguments.command == RowArguments::Command::history)
    return history(checkpoint, arguments.from, arguments.to, options);
  return read(checkpoint, arguments.request);
}

}  // namespace

void choose_batches(const Place& place, Console& console) {
  for (const TimedBatch& each : place.times) {
    const BatchAtTime found = batch_at(place.open(), each.time, each.or_oldest);
    console.note(found.explanation);
    each.take(found.batch_id);
  }
}

void read_schema_if_file(std::optional<std::string>& schema) {
  if (!schema || !schema->starts_with('@')) return;
  const std::string path = schema->substr(1);
  schema = read_metadata_file(*local_file_system(), path);
  if (!schema) {
    throw request_error(condition::option_invalid, "there is no such file",
                        "check the path after the @", path);
  }
}

int run_rows(RowArguments arguments, Console& console) {
  if (arguments.output == "-") arguments.output.reset();
  const ExportFormat format = choose_format(arguments);
  ReadOptions& options = arguments.request.options;
  options.any_order = format == ExportFormat::parquet || format == ExportFormat::arrow;
  options.on_warning = [&](const std::string& message) { console.warn(message); };
  // A bar would garble rows that go to the same screen, directly or through a pager.
  if (arguments.output) {
    options.on_progress = [&](int done, int total) { console.progress(done, total); };
  }
  read_schema_if_file(options.key_schema);
  read_schema_if_file(options.value_schema);
  RowStream rows = open_rows(arguments);

  if (arguments.output) {
    const ExportResult result = export_to_file(std::move(rows), format, *arguments.output);
    if (console.is_terminal()) {
      console.note(fmt::format("wrote {} to {}", counted(result.rows, "row"), *arguments.output));
    }
    return 0;
  }
  const ExportResult result = export_to_descriptor(std::move(rows), format, STDOUT_FILENO);
  if (result.rows_left_out > 0) {
    console.note(fmt::format("{} not shown, of {}; use --output FILE or a pipe to get them all",
                             counted(result.rows_left_out, "more row"),
                             fmt::group_digits(result.rows)));
  } else if (result.rows == 0 && options.key && options.limit != 0 &&
             arguments.command != RowArguments::Command::diff) {
    console.note("no row has that key");
  } else if (format == ExportFormat::table && isatty(STDOUT_FILENO) != 0) {
    console.note(counted(result.rows, "row"));
  }
  return 0;
}

}  // namespace statekeep::cli
