#pragma once

#include "rewrite/rewrite_plan.h"
#include "rewrite/shuffle.h"

namespace statekeep::rewriting {

/// One bucket's records in order. Those that a migration has given one key come as one.
class SortedRows {
 public:
  SortedRows(const OperatorPlan& plan, const std::vector<Run>& runs, Bucket bucket,
             std::uint64_t buffer_bytes);

  /// Null at the end. The record lasts until the next call.
  const Record* next() { return combines_ ? next_combined() : rows_.next(); }

 private:
  const Record* next_combined();
  void add(const Table& table, ByteView value);

  const OperatorPlan& plan_;
  Merge rows_;
  bool combines_;
  const Record* ahead_ = nullptr;
  std::string key_;
  std::string value_;
  Record row_;
};

}  // namespace statekeep::rewriting
