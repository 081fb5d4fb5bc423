#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <vector>

#include "statekeep/monitor.h"
#include "statekeep/repair.h"
#include "statekeep/rewrite.h"

// A destination is a folder, on any store, with the backups of one query. Each backup is all that
// the query needs to go on from one batch, and they share the files that are the same.

namespace statekeep {

struct BackupInfo {
  std::int64_t id = 0;  ///< Counted from 1.
  std::int64_t created_ms = 0;
  std::string checkpoint;  ///< Where it was taken from.
  BatchId batch_id = 0;
  std::optional<std::int64_t> batch_timestamp_ms;
  std::int64_t files = 0;
  std::uint64_t bytes = 0;
};

struct BackupOptions {
  std::optional<std::int64_t> keep;  ///< Then delete all but this many, the newest.
  int threads = 0;                   ///< 0 is one for each core, or more on remote storage.
  ProgressHandler on_progress;
  std::stop_token stop;
};

struct BackupReport {
  BackupInfo backup;
  bool is_new = true;  ///< False if the newest backup had just these files.
  std::int64_t files_sent = 0;
  std::uint64_t bytes_sent = 0;
  std::vector<std::int64_t> pruned;
  std::vector<std::string> notes;
};

/// Copies the last committed batch of a checkpoint, which it only reads and whose query may be
/// running, and verifies the copy. Wherever it is stopped, the earlier backups are whole.
BackupReport backup(const Checkpoint& checkpoint, const Location& destination,
                    const BackupOptions& options = {});

bool holds_backups(const Location& place);

/// Oldest first. One whose list of files is damaged is left out, with a warning.
std::vector<BackupInfo> list_backups(const Location& destination,
                                     const WarningHandler& on_warning = {});

/// Each backup as a checkpoint, the worst first, and among equals the newest.
std::vector<CheckpointHealth> verify_backups(const Location& destination,
                                             const MonitorOptions& options = {});

struct RestoreOptions {
  std::optional<std::int64_t> backup_id;  ///< The newest by default.
  /// Or the newest whose batch began at or before this time, given as people type it.
  std::optional<std::string> at;
  /// Needed if neither `verify.sink` nor the replaced checkpoint tells how far the sink is.
  bool accept_sink_effects = false;
  VerifyOptions verify;
};

/// Whether a restore would replace a checkpoint there, and so takes plan_restore().
bool holds_checkpoint(const Location& place);

/// Writes a checkpoint to a new or empty folder, as rewrite() does.
RewriteReport restore(const Location& destination, const Location& target,
                      const RestoreOptions& options = {});

/// Replaces a stopped query's checkpoint, whose batch numbers it goes on from.
Plan plan_restore(const Location& destination, const Checkpoint& checkpoint,
                  const RestoreOptions& options = {});

/// As plan_repair(), which first takes each lost file that a backup is shown to have.
Plan plan_repair_from_backup(const Checkpoint& checkpoint, const Location& destination,
                             const RepairOptions& options = {});

/// The documents that `statekeep backup --json` prints, without and with `--list`.
std::string to_json(const BackupReport& report);
std::string to_json(const std::vector<BackupInfo>& backups);

}  // namespace statekeep
