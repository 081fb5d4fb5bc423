#pragma once

#include <functional>

#include "rewrite/rewrite_plan.h"
#include "rows/row_encoder.h"

namespace statekeep::rewriting {

/// What a table's counts and indexes say about one of its keys.
struct KeySummary {
  std::string key;  ///< Bare, and without a join row's index.
  std::int64_t count = 0;
  std::int64_t first_expiry = 0;

  /// Counts a bare value or list item. Throws Malformed.
  void add(const Table& table, ByteView value, bool has_ttl);
};

/// Whether the table's values end in the time at which they expire.
bool has_ttl(const OperatorPlan& plan, const Table& table);

/// A join row's key, in `row`, from a bare one without its index.
ByteView key_with_index(const Table& table, ByteView key, std::uint64_t index, std::string& row);

/// Turns bare rows into stored ones. The items of a list come one after another, and then
/// end_row(). Throws Malformed.
class TableWriter {
 public:
  using Emit = std::function<void(const Table&, const Record&)>;

  TableWriter(const OperatorPlan& plan, const Table& own, Emit emit);

  void start_row(ByteView key);
  void add_value(ByteView value);
  void end_row() { emit_(table, {key_, value_}); }
  void put(ByteView key, ByteView value, std::int64_t times = 1);

  /// For a table that counts or indexes the rows of `of`.
  void derive(const Table& of, const KeySummary& summary);

  const Table& table;

 private:
  RowEncoder encoder_;
  RowChecksums checksums_;
  Emit emit_;
  std::string key_;
  std::string value_;
  std::string item_;
  std::string buffer_;
};

}  // namespace statekeep::rewriting
