#include <fmt/format.h>

#include "base/errors.h"
#include "base/text.h"
#include "commands.h"
#include "signals.h"

namespace statekeep::cli {
namespace {

// The n-th import goes to the n-th store or variable that is named.
std::vector<Import> imports_of(RewriteArguments& arguments) {
  std::vector<Import> imports = arguments.destinations;
  if (imports.empty() && arguments.import_files.size() == 1) imports.emplace_back();
  if (imports.size() != arguments.import_files.size()) {
    throw request_error(
        condition::usage,
        fmt::format("there are {} and {}", counted(std::ssize(arguments.import_files), "import"),
                    counted(std::ssize(imports), "destination")),
        "follow each --import with its --store-name, --state-var-name or --read-registered-timers");
  }
  if (imports.empty() && (arguments.key_schema || arguments.value_schema || arguments.schema_from ||
                          !arguments.mapping.empty())) {
    throw request_error(condition::usage, "a new schema or a mapping goes with --import",
                        "export the state, change it to the new schema, and import that");
  }
  // The sides of a join share a key, so only that can be given for several.
  if (imports.size() > 1 && arguments.value_schema) {
    throw request_error(condition::usage, "--value-schema goes with one --import",
                        "for several imports, take their schemas with --schema-from");
  }
  read_schema_if_file(arguments.key_schema);
  read_schema_if_file(arguments.value_schema);
  for (std::size_t i = 0; i < imports.size(); ++i) {
    Import& import = imports[i];
    import.rows.file = arguments.import_files[i];
    import.operator_id = arguments.operator_id;
    import.mapping = arguments.mapping;
    import.key_schema = arguments.key_schema;
    import.value_schema = arguments.value_schema;
    if (arguments.schema_from)
      import.schema_from = open_checkpoint(*arguments.schema_from, arguments.source.storage);
  }
  return imports;
}

}  // namespace

std::string rewrite_text(const RewriteReport& report) {
  std::string text = fmt::format("Wrote batch {} to {}, and verified it.\n", report.batch_id,
                                 printable(report.target));
  for (const RewrittenOperator& op : report.operators) {
    text += fmt::format("  operator {} ({}), {}: {} kept", op.id, printable(op.name),
                        counted(op.partitions, "partition"), counted(op.rows_kept, "row"));
    if (op.rows_imported > 0)
      text += fmt::format(", {} imported", counted(op.rows_imported, "row"));
    if (op.rows_deleted > 0) text += fmt::format(", {} deleted", counted(op.rows_deleted, "row"));
    if (op.keys_not_found > 0)
      text += fmt::format(", {} to delete not found", counted(op.keys_not_found, "key"));
    text += '\n';
  }
  for (const std::string& note : report.notes) text += printable(note) + '\n';
  return text + "Make it the query's checkpointLocation. Never run the query from both.\n";
}

int run_rewrite(RewriteArguments arguments, Console& console) {
  RewriteOptions& options = arguments.options;
  options.storage = arguments.source.storage;
  options.sink = arguments.source.locate_sink();
  options.imports = imports_of(arguments);
  for (const std::string& file : arguments.key_files)
    options.deletions.push_back({{file}, arguments.operator_id});
  if (arguments.operator_id && options.imports.empty() && options.deletions.empty()) {
    throw request_error(condition::usage, "--operator-id only goes with --import or --delete-keys",
                        "leave it out: a rewrite keeps every operator");
  }
  options.on_progress = [&console](int done, int total) { console.progress(done, total); };
  options.stop = stop_on_signals();
  const RewriteReport report =
      rewrite(arguments.source.open(), locate(arguments.target, options.storage), options);
  print_result(arguments.json ? to_json(report) + '\n' : rewrite_text(report));
  return 0;
}

}  // namespace statekeep::cli
