// The options of `rewrite`.
#pragma once

#include "format/codec.h"
#include "options.h"

namespace statekeep::cli {

inline void add_conversions(CLI::App& app, RewriteOptions& options) {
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

inline void add_edits(CLI::App& app, RewriteArguments& arguments) {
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

inline void add_rewrite(CLI::App& app, RewriteArguments& arguments) {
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

}  // namespace statekeep::cli
