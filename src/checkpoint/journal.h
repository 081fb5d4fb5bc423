#pragma once

#include <cstdint>
#include <map>
#include <optional>
#include <string>
#include <vector>

#include "checkpoint/lease_files.h"
#include "io/checksums.h"
#include "statekeep/checkpoint.h"

namespace statekeep {

/// The CRC32C of each entry of the offset and commit logs, by its path from the root.
using LogPrint = std::map<std::string, std::uint32_t>;

LogPrint log_print(const Checkpoint& checkpoint);

/// The record of one change to a checkpoint: `_statekeep/<number>.journal`. It is written when all
/// that the change needs, to go forward or back, is in its folder beside it.
struct Journal {
  enum class Status : std::uint8_t { unfinished, done, undoing };

  struct Step {
    std::string path;  ///< From the root; after `sink_prefix`, from the sink's.
    int phase = 0;     ///< A phase is on stable storage before the next begins.
    bool had_old = false;
    std::optional<FileChecksum> written;  ///< Nothing for a removal.
  };

  std::int64_t number = 0;
  Status status = Status::unfinished;  ///< Kept in marker files.
  std::string command;                 ///< Its name and options.
  std::string folder;                  ///< Holds `old/` and `new/`.
  LogPrint logs_before;
  std::vector<Step> steps;

  // For a change that touches a file sink too, which makes the journal version 2.
  static constexpr std::string_view sink_prefix = "_sink/";
  std::string sink;            ///< Its absolute path, on the checkpoint's storage.
  std::string checkpoint_uri;  ///< A copy of the checkpoint must leave that sink alone.

  /// Where the file of a step's path is. Throws for a sink's if the checkpoint has moved.
  std::string place_of(const Checkpoint& checkpoint, const std::string& step_path) const;
  std::string path(const Checkpoint& checkpoint) const;
  std::string marker_path(const Checkpoint& checkpoint, Status marked) const;
  std::string folder_path(const Checkpoint& checkpoint) const;
  /// Where a step's file is kept; `side` is "old" or "new".
  std::string kept_path(const Checkpoint& checkpoint, std::string_view side,
                        const std::string& step_path) const;

  /// A log entry that neither this change nor the query before it wrote, if there is one.
  std::optional<std::string> foreign_entry(const LogPrint& logs) const;

  /// The command line that finishes it.
  std::string finishing_command(const Checkpoint& checkpoint) const;
  /// Advice that names that, and the undo.
  std::string ways_on(const Checkpoint& checkpoint) const;

  static constexpr std::string_view erase_command = "erase";
  /// An erasure that is done still has to delete the kept files, and its journal last.
  bool is_past_undoing() const { return status == Status::done && command == erase_command; }
  bool is_finished() const { return status == Status::done && !is_past_undoing(); }

  /// Whether it is under way or was interrupted, and the query has not run since.
  bool is_pending(const LogPrint& logs) const { return !is_finished() && !foreign_entry(logs); }
};

/// 0 if there is none.
std::int64_t last_journal_number(FileSystem& file_system, const std::string& root);

/// Nothing if there is none with that number.
std::optional<Journal> read_journal(const Checkpoint& checkpoint, std::int64_t number);
std::optional<Journal> last_journal(const Checkpoint& checkpoint);

/// Throws Malformed.
Journal parse_journal(std::string_view text);

/// Throws Malformed for a path that could lead out of the folder that it is joined to.
std::string inside_path(const std::string& path);

/// The last one if it is pending. Only the holder of the lease knows that it was interrupted.
std::optional<Journal> pending_journal(const Checkpoint& checkpoint);

/// A pending journal with a holder is a running change, and without one an interrupted change.
struct ChangeStatus {
  std::optional<Journal> pending;
  std::optional<LeaseHolder> holder;
};

ChangeStatus change_status(const Checkpoint& checkpoint);

/// False if its number is taken.
bool write_journal(const Checkpoint& checkpoint, const Journal& journal);

}  // namespace statekeep
