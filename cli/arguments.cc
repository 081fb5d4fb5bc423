#include "arguments.h"

#include "base/moments.h"
#include "completions.h"
#include "examples.h"
#include "format/codec.h"
#include "options.h"

namespace statekeep::cli {
namespace {

using Command = RowArguments::Command;

void add_question(CLI::App& app, RowArguments& arguments, Command command) {
  ReadOptions& options = arguments.request.options;
  app.option_defaults()->group("What to read");
  add_text(app, "--key", "JSON", options.key,
           R"(Only rows whose key has these fields: '{"id": 7}')")
      ->required(command == Command::get || command == Command::history);
  if (command == Command::read || command == Command::get) {
    add_batch_or_time(app, "--batch-id", arguments.checkpoint, options.batch_id,
                      "The state after this batch [the last committed]");
    return;
  }
  const bool is_diff = command == Command::diff;
  add_batch(app, "--from", arguments.checkpoint, arguments.from,
            is_diff ? "The batch to compare with" : "The first batch [the oldest retained]",
            !is_diff)
      ->required(is_diff);
  add_batch(app, "--to", arguments.checkpoint, arguments.to, "The last batch [the last committed]");
}

void add_selection(CLI::App& app, ReadOptions& options) {
  add_number<Id>(app, "--operator-id", options.operator_id, "The stateful operator [0]");
  add_text(app, "--join-side", "left|right", options.join_side,
           "The rows that one side of a join holds");
  add_text(app, "--store-name", "NAME", options.store_name, "One of the operator's stores");
  add_number<Id>(app, "--partition", options.partition, "Only this partition");
  add_number<Id>(app, "--limit", options.limit, "At most this many rows");

  app.option_defaults()->group("transformWithState");
  add_text(app, "--state-var-name", "NAME", options.state_var_name, "One state variable");
  app.add_flag("--read-registered-timers", options.read_registered_timers, "The timers instead");
  app.add_flag("--flatten-collection-types", options.flatten_collection_types,
               "A row for each item or entry; =false gives whole lists and maps [true]");

  app.option_defaults()->group("Without a schema file");
  add_text(app, "--key-schema", "SCHEMA", options.key_schema, "DDL, Spark's JSON, or @FILE");
  add_text(app, "--value-schema", "SCHEMA", options.value_schema, "The same, for values");
  app.add_flag("--raw", options.raw, "Keys and values as the bytes that are stored");
}

void add_feed_and_replay(CLI::App& app, Place& place, ReadRequest& request) {
  app.option_defaults()->group("Changes instead of state");
  app.add_flag("--read-change-feed", request.read_change_feed, "Every update and delete");
  add_batch(app, "--change-start-batch-id", place, request.change_start_batch_id,
            "From this batch");
  add_batch(app, "--change-end-batch-id", place, request.change_end_batch_id,
            "Up to and including this one [the last committed]");

  app.option_defaults()->group("Getting around damage");
  add_batch(app, "--snapshot-start-batch-id", place, request.snapshot_start_batch_id,
            "Replay from exactly this batch's snapshot...");
  add_number<Id>(app, "--snapshot-partition-id", request.snapshot_partition_id,
                 "...of this partition");
}

void add_output(CLI::App& app, RowArguments& arguments) {
  app.option_defaults()->group("Output");
  add_text(app, "-o,--output", "FILE", arguments.output,
           "Write a file, which appears only when whole");
  add_text(app, "--format", "NAME", arguments.format,
           "table, jsonl, csv, parquet or arrow [by the file's extension, else table]");
}

void add_log(CLI::App& app, RowArguments& arguments) {
  Place& place = arguments.checkpoint;
  add_checkpoint(app, place);
  CLI::Option* from = add_batch(app, "--from", place, arguments.from,
                                "The first batch [the oldest retained]", true);
  CLI::Option* to =
      add_batch(app, "--to", place, arguments.to, "The last batch [the last committed]");
  add_batch(app, "--at", place, arguments.request.options.batch_id,
            "Only the last batch begun by then")
      ->excludes(from, to);
  app.add_flag("--quick", arguments.quick, "Read no state, and so count no rows");
  add_output(app, arguments);
  add_number<int>(app, "--threads", arguments.request.options.threads,
                  "Partitions read at once [one for each core]");
}

void add_row_command(CLI::App& app, RowArguments& arguments, Command command) {
  ReadOptions& options = arguments.request.options;
  add_checkpoint(app, arguments.checkpoint);
  add_question(app, arguments, command);
  add_selection(app, options);
  if (command == Command::read) add_feed_and_replay(app, arguments.checkpoint, arguments.request);

  app.option_defaults()->group("Getting around damage");
  app.add_flag("--skip-damaged-snapshots", options.skip_damaged_snapshots,
               "Use an older snapshot and change files where one is damaged");
  app.add_flag("--verify-checksums,!--no-verify-checksums", options.verify_checksums,
               "Check files and rows against Spark's checksums [on]");

  add_output(app, arguments);
  add_number<int>(app, "--threads", options.threads, "Partitions read at once [one for each core]");
  add_number<int>(app, "--file-checksum-thread-pool-size", options.file_checksum_threads,
                  "Threads that fetch a file and its checksum file at once [none]");
}

constexpr const char* has_pending_help =
    "Learn from this file sink or Delta table whether it has the uncommitted batch";

void add_offsets_options(CLI::App& app, ChangeArguments& arguments) {
  OffsetsEdit& edit = arguments.offsets;
  add_text(app, "--source", "N", edit.source, "The source to move, by its number or name");
  add_text(app, "--set", "JSON", edit.set, R"(Where it goes on: '{"orders": {"0": 1200}}')");
  app.add_flag("--reset", edit.reset, "Instead, have it start as in a new query");
  add_number<Id>(app, "--add-source", edit.add_source,
                 "Make room for a new source at this place in the query");
  add_text(app, "--remove-source", "N", edit.remove_source, "Drop this source");
  add_sink(app, arguments.checkpoint, has_pending_help);
}

void add_erase_options(CLI::App& app, EraseOptions& options) {
  const auto take_condition = [&options](const std::string& text) {
    options.where.push_back(pair_in("--where", text, "user=alice"));
  };
  add_value(app, "--where", "COLUMN=VALUE", take_condition,
            "The rows with this value; if repeated, with all of them")
      ->trigger_on_parse();
  add_text(app, "--keys", "FILE", options.keys.file,
           "Or those that match a row of this Parquet, Arrow, JSON Lines or CSV file");
}

void add_changes(CLI::App& app, ChangeArguments& arguments, const std::function<void()>& run) {
  using Change = ChangeArguments::Command;
  const auto add = [&](const char* name, Change command, const char* help) -> CLI::App& {
    CLI::App& change =
        *app.add_subcommand(name, help)->group("Changing a stopped query's checkpoint");
    change.callback([&arguments, command, run] {
      arguments.command = command;
      run();
    });
    add_checking_options(change, arguments);
    add_encryption(change, arguments.checkpoint);
    change.add_flag("--apply", arguments.apply, "Carry the plan out, instead of only printing it");
    change.add_flag("--force", arguments.applying.force, "Even if the query seems to be running");
    return change;
  };
  CLI::App& repair =
      add("repair", Change::repair, "Mend what verify finds, from the files that are sound");
  add_sink(repair, arguments.checkpoint, "Also check this file sink or Delta table");
  add_text(repair, "--query-id", "UUID", arguments.repair.query_id,
           "Write a lost `metadata` file with this id");
  add_text(repair, "--from-backup", "DESTINATION", arguments.backups,
           "Take lost files from these backups");
  repair.add_flag("--relocate", arguments.repair.relocate,
                  "Point schema paths at where the checkpoint is now");
  add_number<int>(repair, "--zip-version", arguments.repair.zip_version,
                  "Give every zip this version line");

  CLI::App& rewind = add("rewind", Change::rewind, "Go back to an earlier batch");
  add_batch_or_time(rewind, "--to-batch", arguments.checkpoint, arguments.to_batch,
                    "The batch whose state and offsets come back");
  rewind.add_flag("--accept-sink-effects", arguments.applying.accept_sink_effects,
                  "Although the sink will get some output twice");
  add_sink(rewind, arguments.checkpoint,
           "Roll this file sink back too, or say how to restore this Delta table");
  add_batch_id_reuse(rewind, arguments.batch_ids);

  add("compact", Change::compact, "Snapshot the last batch, so that a restart replays nothing");

  CLI::App& gc = add("gc", Change::gc, "Set aside what no retained batch needs");
  add_number<Id>(gc, "--retain-batches", arguments.gc.retain_batches,
                 "First retire all but this many");
  gc.add_flag("--free-kept", arguments.gc.free_kept, "Instead, delete what was kept for an undo");

  CLI::App& switching = add("switch-provider", Change::switch_provider,
                            "Move a query onto statekeep's provider, or back to Spark's");
  const auto take_vendor = [&arguments](const std::string& name) {
    arguments.to_vendor = name == "spark" ? Vendor::spark : Vendor::statekeep;
  };
  add_value(switching, "--to", "", take_vendor, "Whose provider the query is to run on")
      ->required()
      ->check(CLI::IsMember({"statekeep", "spark"}));

  add_offsets_options(
      add("offsets", Change::offsets, "Show or set where each source goes on; add or remove one"),
      arguments);
  CLI::App& watermark = add("watermark", Change::watermark, "Show or set the watermark");
  add_text(watermark, "--set", "TIME", arguments.watermark,
           "Such as 2024-01-02T00:00:00Z; without an offset, in UTC");
  add_sink(watermark, arguments.checkpoint, has_pending_help);
  add_erase_options(add("erase", Change::erase, "Remove rows from every version, for good"),
                    arguments.erase);

  add("undo", Change::undo, "Take back the last of these changes");
}

void add_conversions(CLI::App& app, RewriteOptions& options) {
  app.option_defaults()->group("Converting");
  add_number<int>(app, "--partitions", options.partitions, "The new number of shuffle partitions");
  const auto take_provider = [&options](const std::string& name) {
    options.provider = name == "hdfs" ? Backend::memory : Backend::rocksdb;
  };
  add_value(app, "--provider", "", take_provider, "The provider whose files to write")
      ->transform(CLI::IsMember({"hdfs", "rocksdb"}, CLI::ignore_case));
  const auto take_codec = [&options](const std::string& name) {
    options.codec = codec_named(name);
  };
  add_value(app, "--codec", "", take_codec, "Of snapshots and change files")
      ->transform(CLI::IsMember({"lz4", "zstd", "snappy", "lzf"}, CLI::ignore_case));
  add_number<int>(app, "--checkpoint-format", options.checkpoint_format, "1, or 2 on RocksDB");
  add_number<int>(app, "--zip-version", options.zip_version,
                  "2 for Spark 4.0 in checkpoint format 2");
}

void add_edits(CLI::App& app, RewriteArguments& arguments) {
  const auto add_repeated = [&](const char* name, const char* type, const Take& take,
                                const char* help) {
    add_value(app, name, type, take, help)->trigger_on_parse();
  };
  app.option_defaults()->group("Editing (the first three can be repeated)");
  add_repeated(
      "--delete-keys", "FILE",
      [&](const std::string& file) { arguments.key_files.push_back(file); },
      "Leave out the rows of these keys");
  add_repeated(
      "--reset-operator", "ID",
      [&](const std::string& id) {
        arguments.options.reset_operators.push_back(number_in<Id>("--reset-operator", id));
      },
      "Leave out all of an operator's rows");
  add_repeated(
      "--import", "FILE", [&](const std::string& file) { arguments.import_files.push_back(file); },
      "Replace rows from Parquet, Arrow, JSON Lines or CSV");
  add_number<Id>(app, "--operator-id", arguments.operator_id,
                 "The one to import into or delete from, if there are several");
  app.option_defaults()->group("Where each import goes, in their order");
  add_repeated(
      "--store-name", "NAME",
      [&](const std::string& name) { arguments.destinations.push_back({.store_name = name}); },
      "One of a join's stores");
  add_repeated(
      "--state-var-name", "NAME",
      [&](const std::string& name) { arguments.destinations.push_back({.state_var_name = name}); },
      "One state variable");
  app.add_flag_callback(
         "--read-registered-timers",
         [&] { arguments.destinations.push_back({.registered_timers = true}); }, "The timers")
      ->trigger_on_parse();
  app.option_defaults()->group("A new schema for what is imported");
  add_text(app, "--key-schema", "SCHEMA", arguments.key_schema, "DDL, Spark's JSON, or @FILE");
  add_text(app, "--value-schema", "SCHEMA", arguments.value_schema, "The same, for values");
  add_text(app, "--schema-from", "CHECKPOINT", arguments.schema_from,
           "Both, from a trial run of the changed query");
  add_repeated(
      "--mapping", "FIELD=COLUMN",
      [&](const std::string& text) {
        arguments.mapping.insert(pair_in("--mapping", text, "sum_2=total"));
      },
      "The column that holds a field whose name is repeated");
}

void add_rewrite(CLI::App& app, RewriteArguments& arguments) {
  RewriteOptions& options = arguments.options;
  add_checkpoint(app, arguments.source, "SOURCE");
  add_encryption(app, arguments.source);
  add_text(app, "TARGET", "", arguments.target, "A new or empty folder, on any store")->required();
  add_batch_or_time(app, "--batch-id", arguments.source, options.batch_id,
                    "The batch to keep [the last committed]");
  app.add_flag("--accept-sink-effects", options.accept_sink_effects,
               "An older batch, although the sink will get some output twice");
  add_sink(app, arguments.source, "Go on after the batches that this file sink or Delta table has");
  add_batch_id_reuse(app, options.batch_ids);
  add_memory(app, options.memory_bytes,
             "Beyond this, rows go through $TMPDIR [half of the machine's]");
  add_number<int>(app, "--threads", options.threads, "Partitions at once [one for each core]");
  app.add_flag("--json", arguments.json, "Print JSON");
  add_conversions(app, options);
  add_edits(app, arguments);
}

void add_verify(CLI::App& app, VerifyArguments& arguments) {
  CLI::Option* deep = add_checking_options(app, arguments);
  add_sink(app, arguments.checkpoint, "Also check this file sink or Delta table");
  add_depth(app, "--quick", arguments.options, Depth::quick, "Use only listings and metadata")
      ->excludes(deep);
  app.option_defaults()->group("Monitoring");
  app.add_flag("-r,--recursive", arguments.recursive,
               "Every checkpoint under that folder, the worst first");
  const auto take_age = [&arguments](const std::string& text) {
    arguments.max_age_ms = parse_file({.condition = condition::option_invalid,
                                       .next_step = "give --max-age a number and a unit",
                                       .kind = ErrorKind::request},
                                      [&] { return parse_span(text); });
  };
  add_value(app, "--max-age", "SPAN", take_age, "Flag a query whose last batch is older: 15m");
  add_text(app, "--format", "", arguments.format, "How to print the results [text]")
      ->transform(CLI::IsMember({"text", "json", "prometheus"}, CLI::ignore_case))
      ->excludes("--json");
}

void add_backup(CLI::App& app, BackupArguments& arguments) {
  add_checkpoint(app, arguments.checkpoint);
  add_encryption(app, arguments.checkpoint);
  add_text(app, "DESTINATION", "", arguments.destination,
           "The folder of this query's backups, on any store");
  CLI::Option* keep = add_number<Id>(app, "--keep", arguments.options.keep,
                                     "Then delete all but this many, the newest");
  app.add_flag("--list", arguments.list, "Instead, list the backups; CHECKPOINT may be left out")
      ->excludes(keep);
  add_number<int>(app, "--threads", arguments.options.threads,
                  "Files copied at once [one for each core]");
  app.add_flag("--json", arguments.json, "Print JSON");
}

void add_restore(CLI::App& app, ChangeArguments& arguments) {
  add_text(app, "DESTINATION", "", arguments.backups, "The folder of the query's backups")
      ->required();
  add_checkpoint(app, arguments.checkpoint, "TARGET");
  add_encryption(app, arguments.checkpoint);
  add_number<Id>(app, "--backup-id", arguments.restore.backup_id, "This backup [the newest]");
  add_text(app, "--at", "TIME", arguments.restore.at,
           "Or the newest whose batch had begun by then");
  add_sink(app, arguments.checkpoint,
           "Go on after the batches that this file sink or Delta table has");
  app.add_flag("--accept-sink-effects", arguments.applying.accept_sink_effects,
               "Although nothing tells how far the sink is");
  add_number<int>(app, "--threads", arguments.options.threads,
                  "Partitions at once [one for each core]");
  app.add_flag("--json", arguments.json, "Print JSON");
  app.option_defaults()->group("Over a checkpoint");
  app.add_flag("--apply", arguments.apply, "Carry the plan out, instead of only printing it");
  app.add_flag("--force", arguments.applying.force, "Even if the query seems to be running");
}

// CLI11 takes the next word as the value of "--name=", so the empty value is spelled out.
std::vector<std::string> words_for_parser(int argc, char** argv) {
  std::vector<std::string> reversed;
  for (int i = argc - 1; i > 0; --i) {
    std::string word = argv[i];
    if (word.starts_with("--") && word.find('=') == word.size() - 1) {
      word.pop_back();
      reversed.emplace_back();
    }
    reversed.push_back(std::move(word));
  }
  return reversed;
}

}  // namespace

int run_command(int argc, char** argv, Console& console) {
  CLI::App app("Reads, verifies, repairs and reshapes Spark Structured Streaming checkpoints.",
               "statekeep");
  app.set_version_flag("--version", "statekeep " STATEKEEP_VERSION);
  app.footer(
      "Exit codes: 0 done, 1 the checkpoint is damaged, 2 the request is wrong,\n3 anything else.");
  app.require_subcommand(0, 1);
  app.get_formatter()->column_width(38);

  // A command's callback runs once all arguments have been parsed.
  int code = 0;
  RowArguments rows;
  const auto add_rows = [&](const char* name, Command command, const char* help) {
    CLI::App& added = *app.add_subcommand(name, help)->group("Reading state");
    if (command == Command::log) add_log(*added.group("Reports"), rows);
    if (command != Command::log) add_row_command(added, rows, command);
    added.callback([&, command] {
      rows.command = command;
      choose_batches(rows.checkpoint, console);
      code = run_rows(rows, console);
    });
  };
  add_rows("read", Command::read, "Print or export a query's state");
  add_rows("get", Command::get, "Print one key's state");
  add_rows("history", Command::history, "Print one key's state batch by batch");
  add_rows("diff", Command::diff, "Print what was added, changed and removed between two batches");

  VerifyArguments report;
  const auto add_report = [&](const char* name, auto run, const char* help) -> CLI::App& {
    return *app.add_subcommand(name, help)->group("Reports")->callback([&, run] {
      code = run(report, console);
    });
  };
  add_report_options(add_report("inspect", run_inspect,
                                "Describe a checkpoint's batches, operators and snapshots"),
                     report);
  add_rows("log", Command::log, "Print what each batch did, and when");
  add_verify(add_report("verify", run_verify,
                        "Check every retained batch, and say if the query will restart"),
             report);
  CLI::App& stats = add_report("stats", run_stats, "Sizes, skew, growth and the largest keys");
  add_checking_options(stats, report);
  add_text(stats, "--html", "FILE", report.html,
           "Also write a page with plots and a map of health");
  add_memory(stats, report.memory_bytes,
             "Keys beyond this take more passes [half of the machine's]");

  ChangeArguments change;
  add_changes(app, change, [&] {
    choose_batches(change.checkpoint, console);
    code = run_change(change, console);
  });

  BreakLeaseArguments breaking;
  CLI::App& breaker =
      *app.add_subcommand("break-lease", "Take the lease from a change or rewrite that hangs")
           ->group("Changing a stopped query's checkpoint")
           ->callback([&] { code = run_break_lease(breaking); });
  add_checkpoint(breaker, breaking.place);
  breaker.add_flag("--apply", breaking.apply, "Break it, instead of only saying who holds it");
  breaker.add_flag("--json", breaking.json, "Print JSON");

  RewriteArguments rewriting;
  add_rewrite(*app.add_subcommand("rewrite", "Copy, convert, repartition or edit state")
                   ->group("Writing a new checkpoint")
                   ->callback([&] {
                     choose_batches(rewriting.source, console);
                     code = run_rewrite(rewriting, console);
                   }),
              rewriting);

  BackupArguments backing_up;
  add_backup(*app.add_subcommand("backup", "Copy a query's last batch, also while it runs")
                  ->group("Backups")
                  ->callback([&] { code = run_backup(backing_up, console); }),
             backing_up);
  add_restore(
      *app.add_subcommand("restore", "Write a backup to an empty folder, or over a checkpoint")
           ->group("Backups")
           ->callback([&] {
             change.command = ChangeArguments::Command::restore;
             code = run_restore(change, console);
           }),
      change);

  std::string shell;
  CLI::App& completing =
      *app.add_subcommand("completions", "Print completions for a shell")->group("Other");
  add_text(completing, "SHELL", "", shell, "")
      ->required()
      ->check(CLI::IsMember({"bash", "zsh", "fish"}));
  completing.callback([&] { print_result(completions(app, shell)); });
  for (CLI::App* each : app.get_subcommands({})) each->footer(example_of(each->get_name()));
  app.get_formatter()->enable_footer_formatting(false);

  try {
    app.parse(words_for_parser(argc, argv));
  } catch (const CLI::Success& request) {
    return app.exit(request);
  } catch (const CLI::ParseError& error) {
    const auto chosen = app.get_subcommands();
    const bool is_bad_value = dynamic_cast<const CLI::ConversionError*>(&error) != nullptr;
    throw request_error(
        is_bad_value ? condition::option_invalid : condition::usage, error.what(),
        "see `statekeep " + (chosen.empty() ? "" : chosen[0]->get_name() + " ") + "--help`");
  }
  if (!app.get_subcommands().empty()) return code;
  std::fputs(app.help().c_str(), stderr);
  return static_cast<int>(ErrorKind::request);
}

}  // namespace statekeep::cli
