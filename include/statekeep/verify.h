#pragma once

#include <cstdint>
#include <functional>
#include <optional>
#include <stop_token>
#include <string>
#include <utility>
#include <variant>
#include <vector>

#include "statekeep/checkpoint.h"
#include "statekeep/storage.h"

namespace statekeep {

enum class Depth : std::uint8_t {
  quick,  ///< Listings, sizes and metadata.
  files,  ///< Every byte, against every check that the files carry.
  deep,   ///< The rows too.
};

/// Called on any thread, one call at a time. If it throws, the work stops with that exception.
using ProgressHandler = std::function<void(int done, int total)>;

struct VerifyOptions {
  Depth depth = Depth::files;
  int threads = 0;  ///< 0 is one for each core.
  ProgressHandler on_progress;
  std::stop_token stop;  ///< Ends the work between two files, with STATEKEEP_STOPPED.
  /// The folder of the query's file sink or Delta table. Without it, the sink is not checked.
  std::optional<Location> sink;
};

/// What a restart of the query would do.
enum class Restart : std::uint8_t {
  yes,
  unsafely,  ///< Spark may start, on files that fail a check or with something lost.
  no,
};

/// The call to make about a finding.
struct Remedy {
  enum class Command : std::uint8_t { verify, read, repair, rewind, rewrite, offsets, watermark };
  using Value = std::variant<bool, std::int64_t, std::string>;

  Command command = Command::repair;
  std::vector<std::pair<std::string, Value>> options;  ///< Named in snake case.
};

/// What a verdict of `yes` rests on, and the files cannot show.
struct RestartCondition {
  std::string kind;  ///< Such as "sink" or "stateless". The manual lists them.
  std::string text;
};

struct Finding {
  bool is_damage = true;  ///< Otherwise a warning.
  Restart restart = Restart::yes;
  std::string kind;       ///< Such as "missing" or "stale_checksum". The manual lists them.
  std::string condition;  ///< As in Error; may be empty.
  std::string file;
  std::string cause;
  std::vector<BatchRange> batches;  ///< The retained batches that it affects.
  std::string fix;                  ///< The advice, and then the remedy as a command line.
  std::string advice;
  std::optional<Remedy> remedy;
};

struct VerifyReport {
  std::string checkpoint;  ///< Its path.
  Depth depth = Depth::files;
  Restart restart = Restart::yes;
  std::vector<RestartCondition> conditions;
  std::optional<BatchRange> committed_batches;
  /// Those that load in every store, from files that pass all of their checks.
  std::vector<BatchRange> loadable_batches;
  std::vector<Finding> findings;  ///< The worst first.

  std::int64_t files_checked = 0;
  std::uint64_t bytes_checked = 0;
  /// Files that carry no checksum, where damage shows only if it breaks their structure.
  std::vector<std::string> unprotected_files;

  bool has_damage() const;
  std::optional<BatchId> newest_loadable_batch() const;
};

/// Checks every retained batch of every store, and writes nothing. Damage is a result; being unable
/// to look, or a format that is too new, throws.
VerifyReport verify(const Checkpoint& checkpoint, const VerifyOptions& options = {});

/// One of several shares of that work, for machines that each do one. The result means nothing but
/// to merge_parts() of the same release, which takes them all.
std::string verify_part(const Checkpoint& checkpoint, int part, int parts,
                        const VerifyOptions& options = {});
VerifyReport merge_parts(const Checkpoint& checkpoint, const std::vector<std::string>& parts);

/// The document that `statekeep verify --json` prints.
std::string to_json(const VerifyReport& report);

}  // namespace statekeep
