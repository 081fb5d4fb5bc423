#pragma once

#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "statekeep/verify.h"

// Changes to a stopped query's checkpoint. Making a plan writes nothing. Applying it keeps all that
// it replaces under `_statekeep/`. If that is interrupted, the same plan_ call gives a plan that
// finishes it, and the others but plan_undo() throw. While another change is halfway through the
// checkpoint's files, they all throw STATEKEEP_LEASE_HELD.

namespace statekeep {

struct PlannedStep {
  std::string action;  ///< Such as "rebuild" or "set aside".
  std::string file;
  std::string detail;
};

/// What an erasure finds in one operator, over all versions.
struct ErasedOperator {
  std::int64_t id = 0;
  std::string name;
  std::vector<std::string> columns;  ///< Those that it was matched by.
  std::int64_t records = 0;
  std::int64_t files = 0;
};

struct ApplyOptions {
  bool force = false;  ///< Even if the query seems to be running.
  bool accept_sink_effects = false;
};

class Plan {
 public:
  class Impl;
  explicit Plan(std::shared_ptr<const Impl> impl);
  const Impl& impl() const;

  std::string checkpoint;           ///< Its path.
  std::vector<PlannedStep> steps;   ///< Empty if there is nothing to do.
  std::vector<std::string> losses;  ///< What is given up, and what else follows, in words.
  std::vector<Finding> unresolved;  ///< The damage that it leaves.
  /// Spark SQL to run before the query restarts, so that a Delta table has each row once.
  std::vector<std::string> statements;
  std::vector<ErasedOperator> erased;
  bool has_sink_effects = false;  ///< apply() then needs `accept_sink_effects`.
  /// Who held the lease while the plan was made, if anyone did. The plan is then likely to go
  /// stale.
  std::optional<std::string> running_change;

  /// Takes the checkpoint's lease, carries the plan out, and verifies the checkpoint. Throws if the
  /// lease is held, or if anything has changed the checkpoint since the plan was made. The members
  /// above only describe the plan; changing them has no effect.
  VerifyReport apply(const ApplyOptions& options = {}) const;

 private:
  std::shared_ptr<const Impl> impl_;
};

struct RepairOptions {
  VerifyOptions verify;                 ///< Its depth cannot be `quick`, here or below.
  std::optional<std::string> query_id;  ///< For a `metadata` file that is lost.
  bool relocate = false;                ///< Point the schema paths at where the checkpoint is now.
  std::optional<int> zip_version;       ///< Give every zip this version line.
};

/// Repairs what it can from files that are shown to be sound.
Plan plan_repair(const Checkpoint& checkpoint, const RepairOptions& options = {});

/// Takes the state and the sources back to `batch`, and repairs what that needs. A file sink in
/// `options` goes back too.
Plan plan_rewind(const Checkpoint& checkpoint, BatchId batch, const VerifyOptions& options = {},
                 BatchIds ids = BatchIds::move_forward);

/// Gives each store a snapshot of the last batch.
Plan plan_compact(const Checkpoint& checkpoint, const VerifyOptions& options = {});

struct GcOptions {
  VerifyOptions verify;
  std::optional<std::int64_t> retain_batches;  ///< First retire all but this many.
  /// Instead, delete what earlier changes have kept. This alone cannot be undone.
  bool free_kept = false;
};

/// Sets aside what no retained batch needs. Throws while there is damage.
Plan plan_gc(const Checkpoint& checkpoint, const GcOptions& options = {});

/// Names the matching provider class of that vendor throughout the offset log. No state changes.
Plan plan_switch_provider(const Checkpoint& checkpoint, Vendor to,
                          const VerifyOptions& options = {});

/// Takes back the last change that has not been undone. Throws once the query has run since.
/// After a change or an undo that was interrupted with nothing left to take back, the plan only
/// clears that command's trace.
Plan plan_undo(const Checkpoint& checkpoint, const VerifyOptions& options = {});

/// Who is changing this checkpoint or rewrite target, and since when, in words.
std::optional<std::string> lease_holder(
    const std::string& path, const std::shared_ptr<FileSystem>& file_system = local_file_system());

/// Takes the lease away from that holder, who stops at its next step, and says who that was.
std::optional<std::string> break_lease(
    const std::string& path, const std::shared_ptr<FileSystem>& file_system = local_file_system());

/// The document that these commands print for --json; `result` is that of apply(), if it was
/// called.
std::string to_json(const Plan& plan, const std::optional<VerifyReport>& result = std::nullopt);

}  // namespace statekeep
