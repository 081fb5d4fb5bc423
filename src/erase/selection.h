// Which of an operator's rows are to be erased.
#pragma once

#include <deque>
#include <unordered_set>

#include "rewrite/rewrite_plan.h"
#include "statekeep/erase.h"

namespace statekeep::erasing {

using rewriting::OperatorPlan;
using rewriting::Table;

/// A column of a table's key or value, or a field of a struct in one.
struct Leaf {
  bool is_of_key = true;
  std::vector<std::size_t> path;
  std::string name;  ///< "value.address.city"
  DataType type;
};

/// The wanted values, as rows of some types.
struct ValueSet {
  DataType types;
  std::unordered_set<std::string> rows;
};

/// One leaf for each of the user's columns.
struct Probe {
  std::vector<Leaf> leaves;
  const ValueSet* values = nullptr;

  bool needs_value() const;
  /// Of bare rows. Throws Malformed.
  bool matches(const DataType& key_type, ByteView key, const DataType& value_type,
               ByteView value) const;
};

struct OperatorSelection {
  const OperatorPlan* plan = nullptr;
  DataType group_type;  ///< The columns that all of its tables have in their keys.
  /// These match a group, whose rows then go from every table.
  std::vector<Probe> of_groups;
  std::vector<std::vector<Probe>> of_rows;  ///< By table.
  /// Where it lacks the columns, the keys without a name that may be them. These erase nothing.
  std::vector<Probe> of_unnamed;
  /// A side of a join that lacks the columns, where too few rows tell if they are the join key.
  std::string unmatched_side;

  std::vector<std::string> column_names() const;
};

/// The user's values, held in memory. Thread-safe.
class Selection {
 public:
  /// Throws if no operator has the columns, or if a value fits none of their types.
  Selection(const std::deque<OperatorPlan>& plans, const EraseOptions& options);

  std::vector<OperatorSelection> operators;

  /// Whether one of the values may be among these bytes.
  bool may_be_in(ByteView bytes) const;
  /// Whether one of the values is text that is among them. False if there are too many to look for.
  bool has_text_in(ByteView bytes) const;

 private:
  class Loader;

  std::deque<ValueSet> sets_;
  std::unordered_set<std::string> texts_;
  std::unordered_set<std::string> numbers_;  ///< As rows store them.
};

}  // namespace statekeep::erasing
