// Finds an operator's tables, and how they depend on each other.
#include <algorithm>
#include <ranges>

#include "checkpoint/inference.h"
#include "checkpoint/paths.h"
#include "operators/join.h"
#include "query/diagnosis.h"
#include "rewrite/rewrite_plan.h"
#include "versions/open_version.h"
#include "versions/rocksdb/snapshot_files.h"

namespace statekeep::rewriting {
namespace {

// Spark does not count these families' keys as state.
bool is_internal(const Operator& op, const std::string& name) {
  const auto says_so = kind_of(op, std::nullopt).is_internal;
  return name.starts_with('$') || (says_so != nullptr && says_so(name));
}

Role role_of(const Operator& op, const std::string& name, const RowEncoding& encoding) {
  for (const StateVariable& variable : state_variables(op)) {
    if (variable.name == name && variable.kind == VariableKind::map) return Role::map;
    if (variable.name == name && variable.kind == VariableKind::timers) return Role::timers;
  }
  if (encoding.is_list) return Role::list;
  return op.is_join() && stream_join::holds_indexed_rows(name) ? Role::join_rows : Role::plain;
}

Table table_of(const Operator& op, const Layout& layout) {
  Table table;
  table.name = layout.family.value_or(layout.store);
  table.role = role_of(op, table.name, layout.encoding);
  table.is_index = is_internal(op, table.name) && table.role != Role::timers;
  table.to = table.from = {layout.encoding, placement_of(op, layout)};
  return table;
}

Table opaque_table(const Operator& op, const std::string& name) {
  Table table;
  table.name = name;
  table.has_schema = false;
  table.is_index = is_internal(op, name);
  table.to.encoding.is_wrapped = table.from.encoding.is_wrapped =
      op.provider() == Provider::rocksdb;
  return table;
}

// A variable that the query no longer declares keeps its rows, and an earlier run has its schema.
Table orphan_table(const Operator& op, const std::string& name) {
  FileSystem& file_system = *op.checkpoint().file_system();
  std::vector<BatchId> runs =
      numbered_files(file_system, Paths(op.checkpoint()).operator_metadata_v2(op.id()));
  std::erase_if(runs, [&](BatchId first) { return first > op.batch().id; });
  std::optional<Table> found;
  for (; !found && !runs.empty(); runs.pop_back()) {
    damage_in([&] {
      Batch then = op.batch();
      then.id = runs.back();
      const Operator earlier(op.checkpoint(), then, op.id());
      for (const Layout& layout : layouts_of(earlier)) {
        if (layout.family == name) found = table_of(earlier, layout);
      }
    });
  }
  return found ? *std::move(found) : opaque_table(op, name);
}

void learn_from_zip(OperatorPlan& plan) {
  const std::string& store = plan.op.store_names().front();
  const OpenVersion opened =
      open_version(plan.op.folder(store, 0), plan.op.committed_version(store, 0));
  if (opened.snapshot) plan.families = opened.snapshot->rocksdb_files()->metadata.families;
}

// One release wrote the newest zips of all partitions, so any sound one will do.
std::optional<int> zip_version_of(const Operator& op) {
  for (const std::int64_t partition : op.partition_folders()) {
    const StoreFolder folder = op.folder(op.store_names().front(), static_cast<int>(partition));
    const Listing listing = folder.list();
    for (const StateFile& file : listing | std::views::reverse) {
      int version = 0;
      if (file.kind == FileKind::zip &&
          !damage_in([&] { version = read_zip_metadata(folder.open(file)).version; })) {
        return version;
      }
    }
  }
  return std::nullopt;
}

void add_families(OperatorPlan& plan) {
  const Operator& op = plan.op;
  FamilyMap& families = plan.families;
  const auto declare = [&](const std::string& name) {
    if (families.by_name.contains(name)) return;
    families.by_name[name] = {++families.id_max, is_internal(op, name)};
  };
  declare(std::string(default_store));
  for (const Layout& layout : layouts_of_families(op)) {
    if (!transform_with_state::is_item_counter(*layout.family)) declare(*layout.family);
    plan.tables.push_back(table_of(op, layout));
  }
  for (const StateVariable& variable : state_variables(op)) {
    const std::string counter = transform_with_state::item_counter_of(variable.name);
    if (plan.table_named(counter) != nullptr &&
        plan.table_named(transform_with_state::expiry_index_of(variable.name)) == nullptr)
      declare(counter);
  }
  std::erase_if(plan.tables,
                [&](const Table& table) { return !families.by_name.contains(table.name); });
  for (const auto& [name, family] : families.by_name) {
    if (plan.table_named(name) != nullptr || name == default_store) continue;
    plan.tables.push_back(orphan_table(op, name));
  }
  for (Table& table : plan.tables) append_le(table.prefix, families.by_name.at(table.name).id);
}

void add_stores(OperatorPlan& plan) {
  const Operator& op = plan.op;
  for (const std::string& store : op.store_names()) {
    const auto schema = actual_schema(op, store);
    if (!schema && op.no_schema(store).kind() == ErrorKind::damaged)
      throw with_next_step(op.no_schema(store), "restore the file from a backup");
    plan.tables.push_back(schema ? table_of(op, layout_of_store(op, store, *schema))
                                 : opaque_table(op, store));
    plan.tables.back().store = plan.tables.size() - 1;
  }
}

}  // namespace

OperatorPlan plan_operator(const Operator& op, bool is_reset) {
  const auto schema =
      has_column_families(op) ? std::nullopt : actual_schema(op, op.store_names().front());
  OperatorPlan plan{op, name_of(op, schema)};
  if (plan.op.batch().commit.checkpoint_format == 2) plan.zip_version = zip_version_of(plan.op);
  if (has_column_families(plan.op)) {
    // Damage may be the very reason for a reset or an import. A kept row's read reports it.
    damage_in([&] { learn_from_zip(plan); });
    add_families(plan);
  } else {
    add_stores(plan);
  }
  plan.is_reset = is_reset;
  for (Table& table : plan.tables) table.is_kept = !is_reset;
  return plan;
}

void add_other_families(OperatorPlan& plan, std::set<std::string> names, BatchId last) {
  Batch batch = plan.op.batch();
  batch.id = last;
  const Operator newest(plan.op.checkpoint(), batch, plan.op.id());
  for (const Layout& layout : layouts_of_families(newest)) names.insert(*layout.family);
  for (const std::string& name : names) {
    if (name != default_store && plan.table_named(name) == nullptr)
      plan.tables.push_back(orphan_table(newest, name));
  }
}

const Table* OperatorPlan::table_named(std::string_view table) const {
  const auto found = std::ranges::find(tables, table, &Table::name);
  return found == tables.end() ? nullptr : &*found;
}

bool OperatorPlan::has_comparable_imports() const {
  return !is_reset && std::ranges::any_of(tables, &Table::import) &&
         std::ranges::none_of(tables,
                              [](const Table& each) { return each.new_schema.has_value(); });
}

std::vector<const Table*> OperatorPlan::derived_from(const Table& table) const {
  std::vector<const Table*> derived;
  if (kind().derived_tables == nullptr) return derived;
  for (const std::string& wanted : kind().derived_tables(table.name)) {
    const Table* found = table_named(wanted);
    if (found != nullptr && found->import == nullptr) derived.push_back(found);
  }
  return derived;
}

}  // namespace statekeep::rewriting
