// The kinds of option that several commands have. CLI11 is slow to compile, so all options are in
// headers that only arguments.cc includes.
#pragma once

#include <CLI/CLI.hpp>
#include <charconv>

#include "base/errors.h"
#include "base/text.h"
#include "commands.h"

namespace statekeep::cli {

using Id = std::int64_t;

// CLI11 would read "010" as octal, and an empty value as no value.
template <class Number>
Number number_in(const std::string& name, const std::string& text) {
  Number value = 0;
  const char* end = text.data() + text.size();
  const auto parsed = std::from_chars(text.data(), end, value);
  if (parsed.ec == std::errc() && parsed.ptr == end) return value;
  throw request_error(condition::option_invalid, name + " cannot be " + excerpt(text),
                      "give it a whole number");
}

inline std::pair<std::string, std::string> pair_in(const std::string& name, const std::string& text,
                                                   const std::string& example) {
  const std::size_t equals = text.find('=');
  if (equals != std::string::npos)
    return {std::string(trim(std::string_view(text).substr(0, equals))), text.substr(equals + 1)};
  throw request_error(condition::option_invalid, name + " lacks an equals sign",
                      "write it as " + name + " " + example);
}

using Take = std::function<void(const std::string&)>;

inline CLI::Option* add_value(CLI::App& command, const std::string& name, const char* type,
                              const Take& take, const std::string& help) {
  return command.add_option_function<std::string>(name, take, help)->type_name(type);
}

template <class Number, class Target>
CLI::Option* add_number(CLI::App& command, const std::string& name, Target& target,
                        const std::string& help) {
  const auto take = [&target, name](const std::string& text) {
    target = number_in<Number>(name, text);
  };
  return add_value(command, name, "N", take, help);
}

template <class Target>
CLI::Option* add_text(CLI::App& command, const std::string& name, const char* type, Target& target,
                      const std::string& help) {
  return add_value(
      command, name, type, [&target](const std::string& text) { target = text; }, help);
}

inline void add_checkpoint(CLI::App& command, Place& place, const char* name = "CHECKPOINT") {
  add_text(command, name, "", place.location,
           "The query's checkpointLocation: a path, or a URI of S3, GCS, Azure or HDFS")
      ->required();
  add_text(command, "--endpoint", "URL", place.storage.endpoint,
           "In place of the storage's usual server")
      ->group("Remote storage");
  add_number<int>(command, "--max-requests", place.storage.max_requests,
                  "Requests in flight at once [32]")
      ->group("Remote storage");
}

inline void add_encryption(CLI::App& command, Place& place) {
  add_text(command, "--encryption", "KEY", place.storage.encryption,
           "The KMS key or Azure scope for all that is written, or default [that of the old files]")
      ->group("Remote storage");
}

inline void add_sink(CLI::App& command, Place& place, const char* help) {
  add_text(command, "--sink", "PATH", place.sink, help);
}

inline void add_batch_id_reuse(CLI::App& command, BatchIds& ids) {
  command.add_flag_callback(
      "--reuse-batch-ids", [&ids] { ids = BatchIds::reuse; },
      "Go on with the very next id, for a sink that you have rolled back");
}

inline void add_report_options(CLI::App& app, ReportArguments& arguments) {
  add_checkpoint(app, arguments.checkpoint);
  app.add_flag("--json", arguments.json, "Print JSON");
}

inline CLI::Option* add_depth(CLI::App& app, const char* name, VerifyOptions& options, Depth depth,
                              const char* help) {
  return app.add_flag_callback(name, [&options, depth] { options.depth = depth; }, help);
}

inline CLI::Option* add_checking_options(CLI::App& app, ReportArguments& arguments) {
  add_report_options(app, arguments);
  add_number<int>(app, "--threads", arguments.options.threads,
                  "Files read at once [one for each core]");
  return add_depth(app, "--deep", arguments.options, Depth::deep, "Check the rows too");
}

template <class Target>
void add_memory(CLI::App& command, Target& target, const char* help) {
  const auto take = [&target](const std::string& text) {
    target = parse_size(text);
    if (target) return;
    throw request_error(condition::option_invalid, "--memory cannot be " + excerpt(text),
                        "give it a size such as 512m or 4g");
  };
  add_value(command, "--memory", "SIZE", take, help);
}

/// Anything but a whole number is a time, for choose_batches().
inline CLI::Option* add_batch(CLI::App& command, const std::string& name, Place& place,
                              std::optional<Id>& target, const std::string& help,
                              bool or_oldest = false) {
  const auto take = [&place, &target, name, or_oldest](const std::string& text) {
    const std::size_t digits = text.starts_with('-') ? 1 : 0;
    if (name != "--at" && text.find_first_not_of("0123456789", digits) == std::string::npos) {
      target = number_in<Id>(name, text);
    } else {
      place.times.push_back({text, or_oldest, [&target](BatchId id) { target = id; }});
    }
  };
  return add_value(command, name, name == "--at" ? "TIME" : "N|TIME", take, help);
}

/// The same, with `--at` as another way to give it.
inline void add_batch_or_time(CLI::App& command, const std::string& name, Place& place,
                              std::optional<Id>& target, const std::string& help) {
  CLI::Option* by_id = add_batch(command, name, place, target, help);
  add_batch(command, "--at", place, target,
            "Or the last batch begun by then: 03:10, '2024-06-01 03:10 UTC', '2 hours ago'")
      ->excludes(by_id);
}

}  // namespace statekeep::cli
