// What each batch did to one store of one partition.
#pragma once

#include <map>

#include "statekeep/stats.h"
#include "stats/slices.h"
#include "verify/survey.h"

namespace statekeep {

/// All but `stored` leave out the rows that only count or index others.
struct RowCounts {
  std::optional<std::int64_t> stored;
  std::optional<std::int64_t> rows;
  std::optional<std::int64_t> added;
  std::optional<std::int64_t> removed;

  static RowCounts zero() { return {0, 0, 0, 0}; }
  void add(const RowCounts& other);
};

/// A sum with an unknown part is unknown.
template <class T>
void add_known(std::optional<T>& sum, const std::optional<T>& part) {
  sum = sum && part ? std::optional(*sum + *part) : std::nullopt;
}

struct CountOptions {
  BatchRange batches;
  /// For a batch without a change file, compare the states before and after it.
  bool compares_snapshots = false;
  std::vector<Slice> slices = {Slice()};
};

/// For each of the survey's batches in that range. Damage leaves counts unknown.
std::map<BatchId, RowCounts> count_rows(const Survey& survey, const StoreSurvey& store,
                                        const CountOptions& options);

/// Whether a store's or a column family's rows only count or index others.
bool is_internal(const OperatorSurvey& op, std::string_view table);

/// Fills in all that the sizes and headers of files tell.
void measure_files(const StoreSurvey& store, PartitionStats& partition,
                   std::map<BatchId, BatchStats>& growth);

}  // namespace statekeep
