#include "arguments.h"

#include "base/moments.h"
#include "change_options.h"
#include "completions.h"
#include "examples.h"
#include "options.h"
#include "rewrite_options.h"
#include "row_options.h"

namespace statekeep::cli {
namespace {

using Command = RowArguments::Command;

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
