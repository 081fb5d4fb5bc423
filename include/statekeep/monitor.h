#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <vector>

#include "statekeep/verify.h"

namespace statekeep {

/// From the best to the worst.
enum class Verdict : std::uint8_t {
  ok,
  warnings,
  stalled,
  damaged,  ///< The query restarts all the same.
  cannot_restart,
  check_failed,
};

/// As reports spell it: the names above.
std::string name_of(Verdict verdict);

struct CheckpointHealth {
  std::string path;
  Verdict verdict = Verdict::ok;
  std::optional<VerifyReport> report;
  std::optional<Error> error;  ///< Why there is no report.

  std::optional<std::int64_t> last_batch_age_ms;  ///< Since the last committed batch began.
  std::optional<std::int64_t> watermark_lag_ms;   ///< Behind the time at which it began.
  std::optional<std::uint64_t> state_bytes;       ///< Of the files that a restart loads.
  std::optional<std::int64_t> replay_depth;       ///< The most change files in any store.

  /// What `statekeep verify` exits with. A stalled query counts as 1.
  int exit_code() const;
};

struct MonitorOptions {
  VerifyOptions verify;
  /// A query whose last batch is older gets the finding "stalled".
  std::optional<std::int64_t> max_age_ms;
};

/// As verify(), with the figures to watch.
CheckpointHealth check_health(const Checkpoint& checkpoint, const MonitorOptions& options = {});

/// Every checkpoint at or under `root`, the worst first. One that cannot be checked, or a folder
/// that cannot be listed, is a result. Throws if there is none at all.
std::vector<CheckpointHealth> verify_all(const Location& root, const MonitorOptions& options = {});

/// The document that `statekeep verify --recursive --json` prints.
std::string to_json(const std::vector<CheckpointHealth>& checkpoints);

/// In Prometheus's text format.
std::string to_prometheus(const std::vector<CheckpointHealth>& checkpoints);

}  // namespace statekeep
