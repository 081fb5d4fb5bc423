#pragma once

#include <cstdint>
#include <optional>
#include <string>

#include "console.h"
#include "statekeep/erase.h"
#include "statekeep/progress.h"
#include "statekeep/read.h"
#include "statekeep/repair.h"
#include "statekeep/rewrite.h"
#include "statekeep/storage.h"

namespace statekeep::cli {

/// What every command takes.
struct Place {
  std::string location;

  StorageOptions storage;

  std::optional<std::string> sink;  ///< Not every command has this option.

  Checkpoint open() const { return open_checkpoint(location, storage); }
  std::optional<Location> locate_sink() const {
    return sink ? std::optional(locate(*sink, storage)) : std::nullopt;
  }
};

/// What `read`, `get`, `history` and `diff` take.
struct RowArguments {
  enum class Command : std::uint8_t { read, get, history, diff };

  Command command = Command::read;
  Place checkpoint;
  ReadRequest request;
  std::optional<BatchId> from;
  std::optional<BatchId> to;
  std::optional<std::string> format;
  std::optional<std::string> output;
};

/// What `inspect`, `verify` and `stats` take.
struct ReportArguments {
  Place checkpoint;
  VerifyOptions options;
  bool json = false;
  std::optional<std::string> html;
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
    undo
  };

  Command command = Command::repair;
  RepairOptions repair;
  GcOptions gc;
  BatchId to_batch = 0;
  BatchIds batch_ids = BatchIds::move_forward;
  Vendor to_vendor = Vendor::spark;
  OffsetsEdit offsets;
  std::optional<std::string> watermark;
  EraseOptions erase;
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

// Each returns the exit code, or throws Error.
int run_rewrite(RewriteArguments arguments, Console& console);
int run_rows(RowArguments arguments, Console& console);
int run_inspect(const ReportArguments& arguments, Console& console);
int run_verify(const ReportArguments& arguments, Console& console);
int run_stats(const ReportArguments& arguments, Console& console);
int run_break_lease(const BreakLeaseArguments& arguments);
/// `offsets` and `watermark` without an edit.
int run_progress(const ChangeArguments& arguments);
int run_change(ChangeArguments arguments, Console& console);

}  // namespace statekeep::cli
