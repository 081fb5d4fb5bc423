// The schemas of an operator's tables, as its files declare them, and new ones in their place.
#pragma once

#include "rewrite/rewrite_plan.h"

namespace statekeep::rewriting {

SchemaFile declared_json(const Operator& op, const std::string& table);

/// Of two operators, by their names.
bool stores_same_rows(const std::string& one, const std::string& other);

/// Gives the table the schema that it has in `other`, which must be an operator of the same kind.
void take_schema_from(const Operator& other, const OperatorPlan& plan, Table& table);

/// After its key or value has changed.
void refit(const OperatorPlan& plan, Table& table);

/// As JSON: the settings that the query would start with, and its operators with their declared
/// schemas. A migration is worked out from this.
std::string describe_schemas(const Checkpoint& checkpoint);

}  // namespace statekeep::rewriting
