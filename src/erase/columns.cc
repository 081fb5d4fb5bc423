#include "erase/columns.h"

#include <algorithm>
#include <ranges>
#include <set>
#include <utility>

#include "base/text.h"
#include "base/wording.h"
#include "query/diagnosis.h"
#include "rows/values.h"
#include "versions/families.h"
#include "versions/scans.h"

namespace statekeep::erasing {
namespace {

using Leaves = std::vector<Leaf>;

void add_leaves(const Leaf& parent, Leaves& leaves) {
  const std::vector<std::string> names = distinct_names(parent.type);
  for (std::size_t i = 0; i < names.size(); ++i) {
    Leaf leaf{parent.is_of_key, parent.path, parent.name + "." + names[i],
              parent.type.children[i].type};
    leaf.path.push_back(i);
    if (leaf.type.kind == TypeKind::structure) {
      add_leaves(leaf, leaves);
    } else if (leaf.type.kind != TypeKind::null && leaf.type.kind < TypeKind::variant) {
      leaves.push_back(std::move(leaf));
    }
  }
}

Leaves leaves_of(const DataType& row, bool is_key) {
  Leaves leaves;
  add_leaves({is_key, {}, is_key ? "key" : "value", row}, leaves);
  return leaves;
}

// The value of a count or an index is not the user's.
Leaves leaves_of(const Table& table) {
  Leaves leaves = leaves_of(table.from.encoding.key, true);
  if (!table.is_index)
    std::ranges::move(leaves_of(table.from.encoding.value, false), std::back_inserter(leaves));
  return leaves;
}

// A name that is spelled exactly wins, since columns may differ only by case.
Leaves named(const Leaves& leaves, const std::string& name) {
  Leaves exact;
  Leaves alike;
  for (const Leaf& leaf : leaves) {
    if (("." + leaf.name).ends_with("." + name)) exact.push_back(leaf);
    if (to_lower("." + leaf.name).ends_with(to_lower("." + name))) alike.push_back(leaf);
  }
  return exact.empty() ? alike : exact;
}

std::vector<Probe> all_combinations(const std::vector<Leaves>& choices) {
  constexpr std::size_t probes_max = 256;
  std::vector<Probe> probes(1);
  for (const Leaves& leaves : choices) {
    if (probes.size() * leaves.size() > probes_max) {
      throw request_error(condition::option_invalid, "too many columns have those names",
                          "spell them in full, as in value.address.city");
    }
    std::vector<Probe> longer;
    for (const Probe& probe : probes) {
      for (const Leaf& leaf : leaves) longer.emplace_back(probe).leaves.push_back(leaf);
    }
    probes = std::move(longer);
  }
  return probes;
}

bool is_in_use(const OperatorPlan& plan, const Table& table) {
  return plan.tables.size() == 1 || table.name != default_store;
}

DataType group_type_of(const OperatorPlan& plan) {
  const auto used =
      std::ranges::find_if(plan.tables, [&](const Table& table) { return is_in_use(plan, table); });
  const Table::Side& side = used->from;
  DataType type = side.placement.grouping_type(side.encoding.key);
  type.children.resize(side.placement.columns);
  return type;
}

Value value_at(const Values& row, const std::vector<std::size_t>& path) {
  Value value = row[path.front()];
  for (const std::size_t field : path | std::views::drop(1)) {
    if (!value.is_null()) value = Value(value.list()[field]);
  }
  return value;
}

// Gives `take` the key and value of every row that one side of a join ever stored, until it
// returns false.
template <class Take>
void for_each_row(const OperatorPlan& plan, const Table& table, const Take& take) {
  const RowEncoding& encoding = table.from.encoding;
  RowDecoder decoder(encoding);
  std::string buffer;
  bool goes_on = true;
  const auto read = [&](const StoreFolder& folder, const StateFile& file) {
    const auto prefix =
        table.prefix.empty() ? "" : FamilyFilter(folder, table.name, file.version).prefix();
    const auto snapshot = is_snapshot(file.kind) ? open_snapshot(folder, file) : nullptr;
    const auto records = snapshot ? snapshot->scan({}) : folder.open(file).records();
    for (RecordBlock block; prefix && goes_on && records->next(block); decoder.release()) {
      for (const Record& record : block) {
        if (record.value.empty() || record.type == RecordType::remove_range ||
            !record.key.starts_with(*prefix))
          continue;
        const Values key = decode_row(encoding.key, decoder.key(record.key.substr(prefix->size())));
        for (ByteView rest = folder.row_checksums.plain(record.value, buffer);
             goes_on && !rest.empty();) {
          const ByteView value =
              encoding.is_list ? decoder.next_item(rest) : decoder.value(std::exchange(rest, {}));
          goes_on = take(key, decode_row(encoding.value, value));
        }
      }
    }
  };
  for (const std::int64_t partition : plan.op.partition_folders()) {
    const StoreFolder folder =
        plan.op.folder(plan.op.store_names()[table.store], static_cast<int>(partition));
    for (const StateFile& file : folder.list()) {
      if (!goes_on) return;
      damage_in([&] { parse_file({folder.path_of(file)}, [&] { read(folder, file); }); });
    }
  }
}

// Spark calls the fields of a join key field0 and so on. One that equals a column in every row is
// that column, on both sides. A few numbers may be equal by chance. Returns whether it could tell.
bool add_join_key_fields(const OperatorPlan& plan, const Table& table, const Leaf& column,
                         Leaves fields, Leaves& found) {
  constexpr std::size_t numbers_min = 3;
  Values seen;
  bool has_nulls = false;
  for_each_row(plan, table, [&](const Values& key, const Values& row) {
    const Value value = value_at(row, column.path);
    if (seen.size() < numbers_min && !value.is_null() && std::ranges::count(seen, value) == 0)
      seen.push_back(value);
    std::erase_if(fields, [&](const Leaf& field) {
      const Value own = value_at(key, field.path);
      // A null-safe join stores a null as an empty text or a zero, which may be a user's value too.
      has_nulls = has_nulls || (value.is_null() && !own.is_null());
      return !value.is_null() && own != value;
    });
    return !fields.empty();
  });
  if (fields.empty()) return true;
  if (column.type.kind == TypeKind::string ? seen.empty() : seen.size() < numbers_min || has_nulls)
    return false;
  for (Leaf& field : fields) {
    if (std::ranges::count(found, field.name, &Leaf::name) == 0) found.push_back(std::move(field));
  }
  return true;
}

// A name that is spelled in full shows that the user has looked at the stored columns.
std::vector<Probe> probes_of_unnamed(const Leaves& group_leaves, std::vector<Leaves> of_groups,
                                     const std::vector<std::string>& names) {
  for (std::size_t i = 0; i < names.size(); ++i) {
    const std::string name = to_lower(names[i]);
    if (!of_groups[i].empty() || name.starts_with("key.") || name.starts_with("value.")) continue;
    for (const Leaf& leaf : group_leaves) {
      if (leaf.path.size() == 1 && leaf.name.starts_with(unnamed_key)) of_groups[i].push_back(leaf);
    }
  }
  return all_combinations(of_groups);
}

}  // namespace

Cell cell_at(const DataType& type, ByteView row, const std::vector<std::size_t>& path) {
  const DataType* parent = &type;
  Cell cell = RowView(row, parent->children.size())[path.front()];
  for (std::size_t depth = 1; depth < path.size() && !cell.is_null(); ++depth) {
    parent = &parent->children[path[depth - 1]].type;
    cell = RowView(cell.payload(), parent->children.size())[path[depth]];
  }
  return cell;
}

OperatorSelection select_columns(const OperatorPlan& plan, const std::vector<std::string>& names) {
  OperatorSelection selection{&plan, group_type_of(plan)};
  const Leaves group_leaves = leaves_of(selection.group_type, true);
  std::vector<Leaves> of_groups;
  of_groups.reserve(names.size());
  for (const std::string& name : names) of_groups.push_back(named(group_leaves, name));

  bool is_in_doubt = false;
  const auto holds_join_rows = [&](const Table& table) {
    return plan.op.is_join() && !table.is_index && is_in_use(plan, table);
  };
  for (const Table& table : plan.tables | std::views::filter(holds_join_rows)) {
    for (std::size_t i = 0; i < names.size(); ++i) {
      for (const Leaf& column : named(leaves_of(table.from.encoding.value, false), names[i]))
        is_in_doubt |= !add_join_key_fields(plan, table, column, group_leaves, of_groups[i]);
    }
  }
  selection.of_groups = all_combinations(of_groups);

  for (const Table& table : plan.tables) {
    std::vector<Leaves> choices;
    for (std::size_t i = 0; i < names.size(); ++i) {
      choices.push_back(is_in_use(plan, table) ? named(leaves_of(table), names[i]) : Leaves());
      if (choices.back().empty() && holds_join_rows(table)) choices.back() = of_groups[i];
    }
    selection.of_rows.push_back(all_combinations(choices));
    if (holds_join_rows(table) && selection.of_rows.back().empty() && is_in_doubt)
      selection.unmatched_side = table.name.substr(0, table.name.find('-'));
  }
  if (selection.column_names().empty())
    selection.of_unnamed = probes_of_unnamed(group_leaves, of_groups, names);
  return selection;
}

std::vector<std::string> known_columns(const OperatorPlan& plan) {
  std::set<std::string> names;
  for (const Table& table : plan.tables) {
    if (table.is_index || !is_in_use(plan, table)) continue;
    for (const Leaf& leaf : leaves_of(table)) {
      if (!plan.op.is_join() || !leaf.is_of_key) names.insert(shortened(leaf.name));
    }
  }
  return {names.begin(), names.end()};
}

}  // namespace statekeep::erasing
