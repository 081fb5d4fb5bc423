// The options of the commands that print rows.
#pragma once

#include "options.h"

namespace statekeep::cli {

inline void add_question(CLI::App& app, RowArguments& arguments, RowArguments::Command command) {
  using Command = RowArguments::Command;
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

inline void add_selection(CLI::App& app, ReadOptions& options) {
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

inline void add_feed_and_replay(CLI::App& app, Place& place, ReadRequest& request) {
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

inline void add_output(CLI::App& app, RowArguments& arguments) {
  app.option_defaults()->group("Output");
  add_text(app, "-o,--output", "FILE", arguments.output,
           "Write a file, which appears only when whole");
  add_text(app, "--format", "NAME", arguments.format,
           "table, jsonl, csv, parquet or arrow [by the file's extension, else table]");
}

inline void add_log(CLI::App& app, RowArguments& arguments) {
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

inline void add_row_command(CLI::App& app, RowArguments& arguments, RowArguments::Command command) {
  using Command = RowArguments::Command;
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

}  // namespace statekeep::cli
