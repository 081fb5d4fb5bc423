#pragma once

#include <map>
#include <optional>
#include <set>
#include <vector>

#include "query/query_files.h"

// What Spark 3.5 to 4.3 does at a query's next start. No I/O: it is a function of QueryFiles.
// Whether the state of a batch loads is the load plan's to say.
namespace statekeep {

struct Forecast {
  std::optional<BatchRange> committed;
  std::optional<BatchId> pending;   ///< Begun and not committed, with sound offsets.
  BatchId last_begun = -1;          ///< Spark writes a batch's offsets before any of its state.
  bool skips_pending = false;       ///< The sink has it, so the next batch loads its state.
  bool reruns_last_commit = false;  ///< That file is bad, so its batch counts as pending.
  bool has_horizon = false;
  bool logs_are_lost = false;  ///< There is state, and no offset log.

  std::map<BatchId, OffsetEntry> offsets;  ///< The sound entries.
  /// The committed batches whose two entries are sound, or whose commit can be rebuilt.
  std::map<BatchId, Batch> batches;
  std::vector<BatchId> rebuilt_commits;
  /// Of `batches`, those that the logs, the sources and the sink would let the query go on from.
  std::set<BatchId> startable;

  /// The entries of file sources from an unreadable one on, which no batch has taken yet.
  std::vector<std::string> entries_ahead;

  /// For each line of the newest offsets, its folder under `sources/`. Two lines may share one.
  std::map<std::string, std::string> source_folders;

  std::optional<Sink> sink;
  std::vector<Diagnosis> diagnoses;
  std::vector<RestartCondition> conditions;
  Tally tally;

  /// The settings and commit to go by: the newest there are.
  Batch newest() const;
};

struct ForecastOptions {
  /// What becomes of a last commit that is there and cannot be read.
  enum class BadLastCommit : std::uint8_t { rerun, rebuild };
  BadLastCommit bad_last_commit = BadLastCommit::rerun;

  /// Empty batches are going to follow the horizon, so Spark will not need the offsets before it.
  bool is_padded = false;
};

Forecast forecast_restart(const QueryFiles& files, const ForecastOptions& options = {});

/// The logs and the state are purged at different times, so their oldest batches may differ by
/// this.
constexpr BatchId purge_lag_max = 3;

}  // namespace statekeep
