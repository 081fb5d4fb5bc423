// The operators of a migration's target, and what becomes of each table.
#include <fmt/format.h>

#include <algorithm>

#include "rewrite/schemas.h"

namespace statekeep::rewriting {
namespace {

void migrate_table(OperatorPlan& plan, const Operator& planned, const TableMigration& migration) {
  const auto found = std::ranges::find(plan.tables, migration.name, &Table::name);
  if (found == plan.tables.end() || !found->has_schema)
    throw Malformed("it has no schema for " + migration.name);
  Table& table = *found;
  take_schema_from(planned, plan, table);
  refit(plan, table);
  table.migration = &migration;
  table.combine = migration.combine;
  if (table.combine && (table.role != Role::plain ||
                        table.combine->size() != table.to.encoding.value.children.size()))
    throw Malformed("the rows of " + migration.name + " cannot be combined in that way");
}

}  // namespace

Blame migration_blame(const OperatorPlan& plan) {
  return {"", condition::cannot_rewrite,
          fmt::format("mend the rows of operator {} with a transform, or change the new query",
                      plan.id),
          ErrorKind::request};
}

std::vector<OperatorPlan> migrated_operators(const Checkpoint& source, const Batch& batch,
                                             const Migration& migration) {
  std::vector<OperatorPlan> plans;
  for (const OperatorMigration& wanted : migration.operators) {
    const Operator planned(migration.planned, batch, wanted.id);
    const Operator op = wanted.from ? Operator(source, batch, *wanted.from) : planned;
    if (wanted.id != std::ssize(plans) || !planned.metadata() || (wanted.from && !op.exists())) {
      throw refusal(fmt::format("the migration of operator {} fits neither checkpoint", wanted.id),
                    "work it out again; the source may have changed", source.path());
    }
    OperatorPlan& plan = plans.emplace_back(plan_operator(op, !wanted.from));
    plan.id = wanted.id;
    plan.is_new = !wanted.from;
    // Spark 4 expects metadata for all operators or for none.
    if (!plan.metadata) plan.metadata = planned.metadata();
    parse_file(migration_blame(plan), [&] {
      for (const TableMigration& table : wanted.tables) migrate_table(plan, planned, table);
    });
  }
  return plans;
}

void add_projections(OperatorPlan& plan) {
  for (Table& table : plan.tables) {
    if (table.migration == nullptr || !table.is_kept) continue;
    parse_file(migration_blame(plan), [&] {
      table.new_key.emplace(table.from.encoding, table.to.encoding.key, table.migration->key);
      table.new_value.emplace(table.from.encoding, table.to.encoding.value, table.migration->value);
    });
  }
}

}  // namespace statekeep::rewriting
