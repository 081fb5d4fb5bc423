// The first half of a rewrite: rows go from the source and from imports into the sort.
#pragma once

#include "import/input.h"
#include "rewrite/key_set.h"
#include "rewrite/outcome.h"
#include "rewrite/shuffle.h"

namespace statekeep::rewriting {

/// Which rows of a partition a bucket has. All but the first serve the uncommitted batch.
enum class Rows : std::uint8_t {
  target,                ///< The kept and the imported ones, which make the snapshots.
  kept_uncommitted,      ///< The kept tables after that batch.
  replaced,              ///< The source's rows of the tables that imports replace.
  replaced_uncommitted,  ///< And those after that batch.
};

inline Bucket bucket_of(const OperatorPlan& plan, int partition, Rows rows = Rows::target) {
  static_assert(partitions_max < 1U << 24U);
  return static_cast<Bucket>(plan.id) << 32U | static_cast<Bucket>(rows) << 24U |
         static_cast<Bucket>(partition);
}

/// In the sort, a key starts with its table's position, big-endian. A kept row is then as the
/// target stores it. An imported one is bare, and its value starts with its order among those of
/// its key and its origin, eight bytes each.
constexpr std::size_t table_tag_size = 2;
constexpr std::size_t import_header_size = 16;

/// Which row of which of an import's files.
struct Origin {
  std::uint64_t row : 40;
  std::uint64_t file : 24;
};

/// One thread's work on one operator.
struct Spreader {
  const OperatorPlan& plan;
  const KeySet* deletions;  ///< May be null.
  Sorter& sorter;
  Outcome::OfOperator& outcome;
  std::stop_token stop;

  /// What is kept of one of the source's partitions. Change files beyond `index_bytes` are gone
  /// through more than once.
  void spread_partition(int partition, std::uint64_t index_bytes) const;
  /// The same partition's other Rows. `may_guess` is as for uncommitted_version().
  void spread_uncommitted(int partition, std::uint64_t index_bytes, bool may_guess) const;
  void spread_import(const Table& table, const InputSource& source, std::size_t file_number) const;
};

/// Throws unless the columns are those of the table.
void check_columns(const OperatorPlan& plan, const Table& table, const InputSource& source);

/// How the target's provider protects rows.
RowChecksums target_checksums(const OperatorPlan& plan);

}  // namespace statekeep::rewriting
