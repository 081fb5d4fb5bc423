// The commands that change a checkpoint in place, and their options.
#pragma once

#include "options.h"

namespace statekeep::cli {

inline constexpr const char* has_pending_help =
    "Learn from this file sink or Delta table whether it has the uncommitted batch";

inline void add_offsets_options(CLI::App& app, ChangeArguments& arguments) {
  OffsetsEdit& edit = arguments.offsets;
  add_text(app, "--source", "N", edit.source, "The source to move, by its number or name");
  add_text(app, "--set", "JSON", edit.set, R"(Where it goes on: '{"orders": {"0": 1200}}')");
  app.add_flag("--reset", edit.reset, "Instead, have it start as in a new query");
  add_number<Id>(app, "--add-source", edit.add_source,
                 "Make room for a new source at this place in the query");
  add_text(app, "--remove-source", "N", edit.remove_source, "Drop this source");
  add_sink(app, arguments.checkpoint, has_pending_help);
}

inline void add_erase_options(CLI::App& app, EraseOptions& options) {
  const auto take_condition = [&options](const std::string& text) {
    options.where.push_back(pair_in("--where", text, "user=alice"));
  };
  add_value(app, "--where", "COLUMN=VALUE", take_condition,
            "The rows with this value; if repeated, with all of them")
      ->trigger_on_parse();
  add_text(app, "--keys", "FILE", options.keys.file,
           "Or those that match a row of this Parquet, Arrow, JSON Lines or CSV file");
}

inline void add_changes(CLI::App& app, ChangeArguments& arguments,
                        const std::function<void()>& run) {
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

}  // namespace statekeep::cli
