#pragma once

#include <map>

#include "repair/plan.h"

// What edits of the offsets and of the watermark share.
namespace statekeep {

/// What becomes of the uncommitted batch when an edit would change its result.
enum class Pending : std::uint8_t {
  none,
  dropped,  ///< No sink has it, so Spark plans it anew.
  skipped,  ///< The sink has it, so Spark goes on from its state.
  kept,     ///< It is edited too, and Spark skips it or runs it, as the sink decides.
};

Pending fate_of_pending(const Survey& survey);

/// Adds the steps for that fate, but for the edit of a batch that stays.
void add_pending_steps(PlanBuilder& plan, const Survey& survey, Pending fate);

/// An entry as Spark writes it.
std::string read_entry(const Checkpoint& checkpoint, BatchId id, LogKind kind);

/// Adds a step that writes these entries of the offset log.
void add_offset_entries(PlanBuilder& plan, const Checkpoint& checkpoint,
                        std::map<BatchId, std::string> entries, const std::string& detail);

}  // namespace statekeep
