#include "erase/selection.h"

#include <fmt/format.h>

#include <algorithm>
#include <set>

#include "base/text.h"
#include "base/wording.h"
#include "erase/columns.h"
#include "import/input.h"
#include "rows/ddl.h"
#include "rows/json_values.h"
#include "rows/values.h"

namespace statekeep::erasing {
namespace {

// Looking for more values than this in every record would take longer than the erasure.
constexpr std::size_t searched_max = 64;

bool has_any(const std::unordered_set<std::string>& needles, ByteView bytes) {
  return std::ranges::any_of(
      needles, [&](const std::string& needle) { return bytes.find(needle) != ByteView::npos; });
}

// An export has the value and the partition beside the key, and they change.
std::vector<std::size_t> columns_to_match(const std::vector<std::string>& columns) {
  const bool is_export = std::ranges::any_of(
      columns, [](const std::string& name) { return to_lower(name).starts_with("key."); });
  std::vector<std::size_t> used;
  for (std::size_t i = 0; i < columns.size(); ++i) {
    if (!is_export || to_lower(columns[i]).starts_with("key.")) used.push_back(i);
  }
  return used;
}

}  // namespace

bool Probe::needs_value() const { return !std::ranges::all_of(leaves, &Leaf::is_of_key); }

bool Probe::matches(const DataType& key_type, ByteView key, const DataType& value_type,
                    ByteView value) const {
  thread_local std::string bytes;
  bytes.clear();
  RowWriter writer(bytes, leaves.size());
  for (const Leaf& leaf : leaves) {
    writer.add_copy(leaf.type, leaf.is_of_key ? cell_at(key_type, key, leaf.path)
                                              : cell_at(value_type, value, leaf.path));
  }
  return values->rows.contains(bytes);
}

std::vector<std::string> OperatorSelection::column_names() const {
  std::set<std::string> names;
  const auto add = [&](const std::vector<Probe>& probes) {
    for (const Probe& probe : probes) {
      for (const Leaf& leaf : probe.leaves) {
        names.insert(plan->op.is_join() && leaf.is_of_key ? "the join key" : leaf.name);
      }
    }
  };
  add(of_groups);
  for (std::size_t i = 0; i < of_rows.size(); ++i) {
    if (!plan->tables[i].is_index) add(of_rows[i]);
  }
  return {names.begin(), names.end()};
}

// No message here may quote a value.
class Selection::Loader {
 public:
  Loader(Selection& selection, const std::deque<OperatorPlan>& plans)
      : selection_(selection), plans_(plans) {}

  void take(const std::vector<std::pair<std::string, std::string>>& conditions) {
    std::vector<std::string> names;
    for (const auto& [name, text] : conditions) {
      if (name.empty() || text.empty()) {
        throw request_error(condition::option_empty, worded("<where> lacks a column or a value"),
                            "give both, as in user=alice");
      }
      if (std::ranges::count(names, name) > 0) {
        throw request_error(condition::option_conflict,
                            "no row has two values in the column " + excerpt(name),
                            worded("put several values in a file, and give that to <keys>"));
      }
      names.push_back(name);
    }
    bind(names);
    const bool fits = add_row([&](std::size_t column, const DataType& type) {
      return value_from_text(type, conditions[column].second);
    });
    if (fits) return;
    throw request_error(condition::option_invalid, misfit(), "spell it as a read does");
  }

  void take(const InputSource& source) {
    Blame blame = source.blame();
    blame.next_step = "give a file with a header of column names, and a value of each in every row";
    const std::unique_ptr<Input> input = source.open();
    const std::vector<std::size_t> used = columns_to_match(input->columns());
    std::vector<std::string> names;
    names.reserve(used.size());
    for (const std::size_t column : used) names.push_back(input->columns()[column]);
    parse_file(blame, [&] {
      if (names.empty()) throw Malformed("the file has no column");
      if (names_.empty()) bind(names);
      if (names != names_) throw Malformed("the file has other columns than the one before");
      while (input->next()) {
        const bool fits = add_row([&](std::size_t column, const DataType& type) {
          return input->value(used[column], type);
        });
        if (!fits) throw Malformed(fmt::format("row {}: {}", input->position(), misfit()));
      }
    });
  }

 private:
  void bind(const std::vector<std::string>& names) {
    names_ = names;
    std::vector<std::string> known;
    for (const OperatorPlan& plan : plans_) {
      OperatorSelection& op = selection_.operators.emplace_back(select_columns(plan, names));
      for (Probe& probe : op.of_groups) probe.values = &set_for(probe);
      for (std::vector<Probe>& probes : op.of_rows) {
        for (Probe& probe : probes) probe.values = &set_for(probe);
      }
      known.push_back(
          fmt::format("operator {} has {}", plan.op.id(), join(known_columns(plan), ", ")));
    }
    if (!selection_.sets_.empty()) {
      for (OperatorSelection& op : selection_.operators) {
        for (Probe& probe : op.of_unnamed) probe.values = &set_for(probe);
      }
      return;
    }
    if (std::ranges::any_of(selection_.operators, [](auto& op) { return !op.of_unnamed.empty(); }))
      known.push_back(fmt::format("{} is Spark's name for a computed or nested key", unnamed_key));
    throw request_error(
        condition::nothing_matches,
        names.size() == 1 ? "the state has no column of that name"
                          : "no row of the state has all of those columns",
        known.empty() ? "check the path: this query has no state" : join(known, "; "));
  }

  const ValueSet& set_for(const Probe& probe) {
    DataType types;
    for (const Leaf& leaf : probe.leaves) types.children.push_back({"column", leaf.type});
    for (const ValueSet& set : selection_.sets_) {
      if (same_layout(set.types, types) && to_ddl(set.types) == to_ddl(types)) return set;
    }
    return selection_.sets_.emplace_back(std::move(types));
  }

  std::string misfit() const {
    std::vector<std::string> types;
    for (const Field& field : selection_.sets_.front().types.children)
      types.push_back(type_ddl(field.type));
    return fmt::format("a value is missing, or is no {}", join(types, " or "));
  }

  // Columns of one name may have several types, and a value need only fit one.
  template <class ValueOf>
  bool add_row(const ValueOf& value_of) {
    bool fits = false;
    for (ValueSet& set : selection_.sets_) {
      try {
        Values values;
        for (const Field& field : set.types.children)
          values.push_back(value_of(values.size(), field.type));
        if (std::ranges::any_of(values, &Value::is_null)) continue;
        std::string row;
        encode_row(set.types, values, row);
        note_bytes(set.types, row);
        set.rows.insert(std::move(row));
        fits = true;
      } catch (const Malformed&) {  // NOLINT(bugprone-empty-catch): `fits` says so.
      }
    }
    return fits;
  }

  void note_bytes(const DataType& types, ByteView row) {
    if (selection_.texts_.size() + selection_.numbers_.size() > searched_max) return;
    for (std::size_t i = 0; i < types.children.size(); ++i) {
      const Cell cell = RowView(row, types.children.size())[i];
      if (types.children[i].type.is_variable_size()) {
        selection_.texts_.emplace(cell.payload());
      } else {
        selection_.numbers_.emplace(cell.slot, element_width(types.children[i].type));
      }
    }
  }

  Selection& selection_;
  const std::deque<OperatorPlan>& plans_;
  std::vector<std::string> names_;
};

Selection::Selection(const std::deque<OperatorPlan>& plans, const EraseOptions& options) {
  Loader loader(*this, plans);
  if (!options.where.empty()) loader.take(options.where);
  for (const InputSource& source : sources_of(options.keys, options.storage)) loader.take(source);
}

// Avro stores a number in other bytes than a row does.
bool Selection::may_be_in(ByteView bytes) const {
  const bool has_avro = std::ranges::any_of(operators, [](const OperatorSelection& op) {
    return op.plan->tables.front().from.encoding.is_avro;
  });
  return texts_.size() + numbers_.size() > searched_max || (has_avro && !numbers_.empty()) ||
         has_any(texts_, bytes) || has_any(numbers_, bytes);
}

bool Selection::has_text_in(ByteView bytes) const {
  return texts_.size() + numbers_.size() <= searched_max && has_any(texts_, bytes);
}

}  // namespace statekeep::erasing
