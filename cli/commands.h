#pragma once

#include <cstdint>
#include <optional>
#include <string>

#include "console.h"
#include "statekeep/backup.h"
#include "statekeep/erase.h"
#include "statekeep/progress.h"
#include "statekeep/read.h"
#include "statekeep/repair.h"
#include "statekeep/rewrite.h"
#include "statekeep/storage.h"

namespace statekeep::cli {

/// An option that gave a time in place of a batch id.
struct TimedBatch {
  std::string time;
  bool or_oldest = false;
  std::function<void(BatchId)> take;
};

/// What every command takes.
struct Place {
  std::string location;

  StorageOptions storage;

  std::optional<std::string> sink;  ///< Not every command has this option.
  std::vector<TimedBatch> times;

  Checkpoint open() const { return open_checkpoint(location, storage); }
  std::optional<Location> locate_sink() const {
    return sink ? std::optional(locate(*sink, storage)) : std::nullopt;
  }
};

/// What `read`, `get`, `history`, `diff` and `log` take.
struct RowArguments {
  enum class Command : std::uint8_t { read, get, history, diff, log };

  Command command = Command::read;
  Place checkpoint;
  ReadRequest request;
  std::optional<BatchId> from;
  std::optional<BatchId> to;
  std::optional<std::string> format;
  std::optional<std::string> output;
  bool quick = false;
};

/// What `inspect`, `verify` and `stats` take.
struct ReportArguments {
  Place checkpoint;
  VerifyOptions options;
  bool json = false;
  std::optional<std::string> html;
  std::optional<std::uint64_t> memory_bytes;
};

struct VerifyArguments : ReportArguments {
  bool recursive = false;
  std::optional<std::int64_t> max_age_ms;
  std::string format;
};

struct BackupArguments {
  Place checkpoint;
  std::optional<std::string> destination;
  BackupOptions options;
  bool list = false;
  bool json = false;
};

/// What the commands that have a plan take.
struct ChangeArguments : ReportArguments {
  enum class Command : std::uint8_t {
    repair,
    rewind,
    compact,
    gc,
    switch_provider,
    offsets,
    watermark,
    erase,
    restore,
    undo
  };

  Command command = Command::repair;
  RepairOptions repair;
  GcOptions gc;
  std::optional<BatchId> to_batch;
  BatchIds batch_ids = BatchIds::move_forward;
  Vendor to_vendor = Vendor::spark;
  OffsetsEdit offsets;
  std::optional<std::string> watermark;
  EraseOptions erase;
  std::optional<std::string> backups;  ///< Their destination.
  RestoreOptions restore;
  bool apply = false;
  ApplyOptions applying;
};

struct BreakLeaseArguments {
  Place place;
  bool apply = false;
  bool json = false;
};

struct RewriteArguments {
  Place source;
  std::string target;
  RewriteOptions options;
  std::optional<std::int64_t> operator_id;
  std::vector<std::string> key_files;
  std::vector<std::string> import_files;
  std::vector<Import> destinations;
  std::optional<std::string> key_schema;
  std::optional<std::string> value_schema;
  std::optional<std::string> schema_from;
  std::map<std::string, std::string> mapping;
  bool json = false;
};

/// Replaces "@FILE" by that file's text.
void read_schema_if_file(std::optional<std::string>& schema);

/// Gives each option that was a time its batch, and says which that is.
void choose_batches(const Place& place, Console& console);

std::string rewrite_text(const RewriteReport& report);

// Each returns the exit code, or throws Error.
int run_rewrite(RewriteArguments arguments, Console& console);
int run_rows(RowArguments arguments, Console& console);
int run_inspect(const ReportArguments& arguments, Console& console);
int run_backup(BackupArguments arguments, Console& console);
int run_restore(ChangeArguments arguments, Console& console);
int run_verify(const VerifyArguments& arguments, Console& console);
int run_stats(const ReportArguments& arguments, Console& console);
int run_break_lease(const BreakLeaseArguments& arguments);
/// `offsets` and `watermark` without an edit.
int run_progress(const ChangeArguments& arguments);
int run_change(ChangeArguments arguments, Console& console);

}  // namespace statekeep::cli
