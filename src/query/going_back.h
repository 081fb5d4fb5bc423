#pragma once

#include <optional>
#include <string>
#include <vector>

#include "query/query_files.h"

// A query that goes back to an earlier batch reads input again. If it used the same batch ids for
// that, a sink that knows them would skip the batches. So the ids that it had reached are filled
// with empty batches, each with the earlier one's offsets and state.
namespace statekeep {

/// A rewind writes a file in every store for each empty batch. A rewrite has no such limit.
constexpr BatchId empty_batches_max = 1000;

/// The batch ids of a query that has gone back.
struct Numbering {
  BatchId last = 0;  ///< The last committed one.
  /// The next one has begun too. The sink may or may not have it, so Spark skips it or runs it
  /// empty; either way, a file sink's log gets no hole.
  bool has_pending = false;

  BatchId last_begun() const { return has_pending ? last + 1 : last; }
  bool operator==(const Numbering&) const = default;
};

/// How far the query has got, by all traces. `files` has no horizon.
Numbering progress_of(const QueryFiles& files, Version newest_state);
Numbering progress_of(const Checkpoint& checkpoint);

/// `sink` is one that stays as it is, if that is known.
Numbering number_after(BatchId batch, const Numbering& progress, const std::optional<Sink>& sink,
                       BatchIds ids);

/// Spark's optimizer takes a limit out of a batch with no input, and then misses its state.
Error limit_without_input(BatchId pending, std::string next_step);
/// For a query with a limit: throws if going back to `batch` leaves Spark an empty batch to run.
void require_no_empty_pending(BatchId batch, const Numbering& numbering, bool is_restore = false);

/// The batch whose offsets an empty batch repeats; for any other batch, itself.
BatchId batch_repeated_by(const QueryFiles& files, BatchId batch);

/// What becomes of the state and the sources.
std::vector<std::string> effects_on_input(const QueryFiles& files, const Batch& batch,
                                          const Numbering& progress);

/// What a sink that stays as it is will get.
std::vector<std::string> effects_on_output(const Batch& batch, const Numbering& progress,
                                           const Numbering& numbering,
                                           const std::optional<Sink>& sink);

}  // namespace statekeep
