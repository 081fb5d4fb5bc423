#include "erase/columns.h"

#include <algorithm>
#include <map>
#include <ranges>
#include <set>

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

// The keys and values of some rows of one side of a join, from all that it ever stored.
std::vector<std::pair<Values, Values>> sample_of(const OperatorPlan& plan, const Table& table) {
  constexpr std::size_t rows_max = 1000;
  std::vector<std::pair<Values, Values>> rows;
  const RowEncoding& encoding = table.from.encoding;
  RowDecoder decoder(encoding);
  std::string buffer;
  const auto take = [&](const StoreFolder& folder, const StateFile& file) {
    const auto prefix =
        table.prefix.empty() ? "" : FamilyFilter(folder, table.name, file.version).prefix();
    const auto snapshot = is_snapshot(file.kind) ? open_snapshot(folder, file) : nullptr;
    const auto records = snapshot ? snapshot->scan({}) : folder.open(file).records();
    for (RecordBlock block; prefix && rows.size() < rows_max && records->next(block);) {
      for (const Record& record : block) {
        if (record.value.empty() || record.type == RecordType::remove_range ||
            !record.key.starts_with(*prefix))
          continue;
        ByteView value = folder.row_checksums.plain(record.value, buffer);
        rows.emplace_back(decode_row(encoding.key, decoder.key(record.key.substr(prefix->size()))),
                          decode_row(encoding.value, encoding.is_list ? decoder.next_item(value)
                                                                      : decoder.value(value)));
      }
    }
  };
  for (const std::int64_t partition : plan.op.partition_folders()) {
    const StoreFolder folder =
        plan.op.folder(plan.op.store_names()[table.store], static_cast<int>(partition));
    const Listing listing = folder.list();
    for (const StateFile& file : listing | std::views::reverse) {
      if (rows.size() >= rows_max) return rows;
      damage_in([&] { parse_file({folder.path_of(file)}, [&] { take(folder, file); }); });
    }
  }
  return rows;
}

// Spark calls the fields of a join key field0 and so on. One that always equals a column of the
// rows is that column, on both sides. A few numbers may be equal by chance.
class JoinKeyNames {
 public:
  explicit JoinKeyNames(const OperatorPlan& plan) : plan_(plan) {}

  void add_fields_equal_to(const Table& table, const Leaf& column, const Leaves& key_fields,
                           Leaves& found) {
    constexpr std::size_t numbers_min = 3;
    if (!samples_.contains(&table)) samples_[&table] = sample_of(plan_, table);
    const auto& rows = samples_.at(&table);
    is_in_doubt = is_in_doubt || rows.empty();
    for (const Leaf& field : key_fields) {
      Values seen;
      const bool is_equal = std::ranges::all_of(rows, [&](const auto& row) {
        const Value value = value_at(row.second, column.path);
        if (seen.size() < numbers_min && !value.is_null() && std::ranges::count(seen, value) == 0)
          seen.push_back(value);
        return value == value_at(row.first, field.path);
      });
      if (!is_equal || seen.empty() || std::ranges::count(found, field.name, &Leaf::name) > 0)
        continue;
      const bool is_sure = column.type.kind == TypeKind::string || seen.size() == numbers_min;
      if (is_sure) found.push_back(field);
      is_in_doubt = is_in_doubt || !is_sure;
    }
  }

  bool is_in_doubt = false;

 private:
  const OperatorPlan& plan_;
  std::map<const Table*, std::vector<std::pair<Values, Values>>> samples_;
};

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

  JoinKeyNames key_names(plan);
  const auto holds_join_rows = [&](const Table& table) {
    return plan.op.is_join() && !table.is_index && is_in_use(plan, table);
  };
  for (const Table& table : plan.tables | std::views::filter(holds_join_rows)) {
    for (std::size_t i = 0; i < names.size(); ++i) {
      for (const Leaf& column : named(leaves_of(table.from.encoding.value, false), names[i]))
        key_names.add_fields_equal_to(table, column, group_leaves, of_groups[i]);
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
    if (holds_join_rows(table) && selection.of_rows.back().empty() && key_names.is_in_doubt)
      selection.unmatched_side = table.name.substr(0, table.name.find('-'));
  }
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
