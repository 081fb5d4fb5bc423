#pragma once

#include <cstdint>

#include "checkpoint/journal.h"

// Carries out a journal's steps, or takes them back.

namespace statekeep {

/// The order in which a change reaches the checkpoint. Wherever it stops, no checksum file is stale
/// and no zip lacks its SSTs. Spark cannot start from a rewound batch while later state or output
/// is there, nor load an empty batch's state before all later offsets are replaced.
enum class Phase : std::uint8_t {
  old_checksums,
  new_ssts,
  new_files,
  new_checksums,
  retired_logs,
  snapshots,
  other_files,
  sink_entries,
  sink_files,
  later_commits,
  later_offsets,
  empty_batch_logs,
  empty_batch_state,
  newest_offsets,  ///< First, so that Spark refuses a list of sources that is halfway changed.
  source_logs,
  older_offsets,
  // A restore has removed all old state by now, so Spark cannot start until the end.
  restored_logs,
  replaced_logs,
  restored_state,
};

/// Both can be run again after an interruption. roll_back() leaves the journal.
void roll_forward(const Checkpoint& checkpoint, const Journal& journal);
void roll_back(const Checkpoint& checkpoint, const Journal& journal);

/// Throws if something else has written to a file that the change replaced or removed.
void require_files_untouched(const Checkpoint& checkpoint, const Journal& journal);

/// Removes what an interrupted roll left of the files that it was writing.
void clear_temporary_files(const Checkpoint& checkpoint, const Journal& journal);

}  // namespace statekeep
