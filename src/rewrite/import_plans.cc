// Which table an import replaces, and with what schema.
#include <fmt/format.h>

#include <algorithm>

#include "base/json.h"
#include "base/text.h"
#include "base/wording.h"
#include "checkpoint/inference.h"
#include "checkpoint/paths.h"
#include "operators/deduplication.h"
#include "operators/join.h"
#include "rewrite/schemas.h"
#include "rows/ddl.h"
#include "tables/given_schemas.h"

namespace statekeep::rewriting {
namespace {

std::string selection_of(const OperatorPlan& plan, const Table& table) {
  if (table.role == Role::timers) return worded("<read_registered_timers=true>");
  if (is_transform_with_state(plan.op)) return wording().setting("state_var_name", table.name);
  return wording().setting("store_name", table.name);
}

std::string selection_of(const Import& import) {
  std::vector<std::string> flags;
  if (import.registered_timers) flags.push_back(worded("<read_registered_timers=true>"));
  if (import.state_var_name)
    flags.push_back(wording().setting("state_var_name", std::string(trim(*import.state_var_name))));
  if (flags.empty() || import.store_name != default_store)
    flags.push_back(wording().setting("store_name", std::string(trim(import.store_name))));
  return join(flags, " ");
}

Table& table_for(OperatorPlan& plan, const Import& import) {
  const std::vector<StateVariable> variables = state_variables(plan.op);
  std::vector<std::string> choices;
  for (Table& table : plan.tables) {
    const bool is_offered =
        is_transform_with_state(plan.op)
            ? std::ranges::count(variables, table.name, &StateVariable::name) > 0
            : !plan.op.is_join() || table.name != default_store;
    if (!is_offered) continue;
    if (selection_of(plan, table) == selection_of(import)) return table;
    choices.push_back(selection_of(plan, table));
  }
  throw request_error(condition::option_invalid,
                      fmt::format("operator {} ({}) has nothing to import into at {}", plan.op.id(),
                                  plan.name, selection_of(import)),
                      "give the import one of " + join(choices, ", "));
}

// DDL cannot say which field has the watermark, and few would think to repeat NOT NULL.
Json inherited(Json type, const Json& old) {
  if (!type.is_object() || !old.is_object() || type.find("fields") == nullptr ||
      old.find("fields") == nullptr)
    return type;
  const auto with_old_traits = [&](Json field) {
    for (const Json& before : old.at("fields").items()) {
      if (before.at("name").string() != field.at("name").string()) continue;
      const Json* nullable = before.find("nullable");
      if (nullable != nullptr && !nullable->boolean()) field.set("nullable", false);
      if (const Json* metadata = before.find("metadata")) field.set("metadata", *metadata);
      field.set("type", inherited(field.at("type"), before.at("type")));
      break;
    }
    return field;
  };
  type.set("fields", Json::array(type.at("fields").items(), with_old_traits));
  return type;
}

void take_given(const std::string& option, const std::optional<std::string>& given,
                std::string& json, DataType& type) {
  if (!given) return;
  type = parse_given_schema(option, *given);
  std::string_view text = *given;
  text = without_byte_order_mark(text);
  json = trim(text).starts_with('{')
             ? Json::parse(text).dump()
             : inherited(Json::parse(format_schema_json(type)), Json::parse(json)).dump();
  type = parse_schema_json(json);
}

std::vector<std::string> operator_names(const Checkpoint& checkpoint, const Batch& batch) {
  std::vector<std::string> names;
  for (const Operator& op : operators_of(checkpoint, batch)) {
    names.push_back(name_of(
        op, has_column_families(op) ? std::nullopt : actual_schema(op, op.store_names().front())));
  }
  return names;
}

// The target gets the source's operators, and the changed query would fail on those.
void take_from(const Checkpoint& other, const OperatorPlan& plan, Table& table) {
  const Batch batch = read_batch(other, std::nullopt);
  take_schema_from(Operator(other, batch, plan.op.id()), plan, table);
  const std::vector<std::string> theirs = operator_names(other, batch);
  const std::vector<std::string> own = operator_names(plan.op.checkpoint(), plan.op.batch());
  if (std::ranges::equal(own, theirs, stores_same_rows)) return;
  throw refusal(fmt::format("its stateful operators are {}, and the source's are {}",
                            join(theirs, ", "), join(own, ", ")),
                "use statekeep.spark.migrate(), which adds, removes and renumbers operators",
                other.path());
}

// An export numbers repeated names by their positions, so `sum_2` may be another sum in each
// schema.
void require_mapping(const std::string& row, const DataType& before, const DataType& after,
                     const Import& import) {
  const std::vector<std::string> names = distinct_names(after);
  std::set<std::string_view> repeated;
  for (const DataType* schema : {&before, &after}) {
    std::set<std::string_view> seen;
    for (const Field& field : schema->children) {
      if (!seen.insert(field.name).second) repeated.insert(field.name);
    }
  }
  std::vector<std::string> unmapped;
  for (std::size_t i = 0; i < names.size(); ++i) {
    if (repeated.contains(after.children[i].name) && !import.mapping.contains(names[i]) &&
        !import.mapping.contains(row + "." + names[i]))
      unmapped.push_back(names[i]);
  }
  if (unmapped.empty()) return;
  throw refusal(
      fmt::format("the {} has repeated names, so a match by name may put another aggregate's "
                  "numbers into {}",
                  row, join(unmapped, ", ")),
      worded("use statekeep.spark.migrate(), which goes by the query's code; or give <mapping> the "
             "column of your rows that holds each of those fields"));
}

void take_schemas(const OperatorPlan& plan, Table& table, const Import& import) {
  if (import.schema_from) {
    if (import.key_schema || import.value_schema) {
      throw request_error(condition::option_conflict,
                          worded("<schema_from> cannot go with <key_schema> or <value_schema>"),
                          "give one or the other");
    }
    take_from(*import.schema_from, plan, table);
    return;
  }
  SchemaFile json = declared_json(plan.op, table.name);
  if (!same_layout(parse_schema_json(json.value_json), table.from.encoding.value)) {
    if (&plan.kind() != &deduplication::kind) {
      throw refusal("this operator's schema file does not describe its rows exactly",
                    worded("take the new schema from the changed query, with <schema_from>"));
    }
    json.value_json = format_schema_json(table.from.encoding.value);
  }
  take_given(worded("<key_schema>"), import.key_schema, json.key_json, table.to.encoding.key);
  take_given(worded("<value_schema>"), import.value_schema, json.value_json,
             table.to.encoding.value);
  table.new_schema = std::move(json);
}

void require_last_field(const DataType& before, const DataType& after) {
  const Field& last = before.children.back();
  if (!after.children.empty() && same_layout(after.children.back().type, last.type)) return;
  throw refusal(fmt::format("the new schema does not end in the operator's own field, {} {}",
                            last.name, type_ddl(last.type)),
                worded("keep that field, as the last"));
}

void check_new_schema(const OperatorPlan& plan, const Table& table) {
  const RowEncoding& from = table.from.encoding;
  const RowEncoding& to = table.to.encoding;
  if (is_transform_with_state(plan.op) && !same_layout(from.key, to.key)) {
    throw refusal("the key of a state variable cannot change, since other variables share it",
                  "start the changed query afresh, and import into that checkpoint");
  }
  if (from.key_form != KeyForm::plain || table.role == Role::join_rows)
    require_last_field(from.key, to.key);
  const auto has_time = [](const DataType& row) {
    return std::ranges::any_of(row.children, &Field::is_event_time);
  };
  if (from.key_form == KeyForm::timestamp_last && has_time(from.value) && !has_time(to.value)) {
    throw refusal(
        "the new schema has no field with the join's watermark",
        "keep that field's name, or take the schema from the changed query with --schema-from");
  }
  const bool has_own_last =
      plan.table_named(transform_with_state::expiry_index_of(table.name)) != nullptr ||
      (plan.op.is_join() && stream_join::ends_in_matched(from.value));
  if (has_own_last) require_last_field(from.value, to.value);
}

void follow_key(const OperatorPlan& plan, const Table& rows, Table& derived) {
  Json key = Json::parse(rows.new_schema->key_json);
  std::vector<Json> fields = key.at("fields").items();
  if (rows.role == Role::join_rows) fields.pop_back();
  key.set("fields", Json::array(fields, std::identity()));
  derived.new_schema = {key.dump(), declared_json(plan.op, derived.name).value_json};
  derived.to.encoding.key = parse_schema_json(derived.new_schema->key_json);
  refit(plan, derived);
}

void require_one_join_key(const OperatorPlan& plan) {
  std::optional<DataType> shared;
  for (const Table& table : plan.tables) {
    if (!table.has_schema || table.name == default_store) continue;
    DataType key = table.to.encoding.key;
    key.children.resize(table.to.placement.columns);
    if (!shared) shared = key;
    if (same_layout(key, *shared)) continue;
    throw refusal("the stores of a join would have different keys",
                  "import the rows of both sides, with the same key");
  }
}

}  // namespace

void add_import(OperatorPlan& plan, const Import& import) {
  Table& table = table_for(plan, import);
  if (table.import != nullptr) {
    throw request_error(condition::option_conflict, "two imports replace " + table.name,
                        "put their files in one folder, and import that");
  }
  if (!table.has_schema) {
    throw refusal("there is no schema file, because Spark wrote none before 3.1",
                  "run one batch on a later Spark, which writes it",
                  Paths(plan.op.checkpoint()).schema(plan.op.id(), table.name));
  }
  table.import = &import;
  table.is_kept = false;
  if (!import.key_schema && !import.value_schema && !import.schema_from) return;
  take_schemas(plan, table, import);
  check_new_schema(plan, table);
  if (import.key_schema || import.schema_from)
    require_mapping("key", table.from.encoding.key, table.to.encoding.key, import);
  if (import.value_schema || import.schema_from)
    require_mapping("value", table.from.encoding.value, table.to.encoding.value, import);
  refit(plan, table);
}

void add_derived_tables(OperatorPlan& plan) {
  for (const Table& table : plan.tables) {
    if (table.import == nullptr) continue;
    for (const Table* each : plan.derived_from(table)) {
      Table& derived = plan.tables[static_cast<std::size_t>(each - plan.tables.data())];
      if (!derived.has_schema) {
        throw refusal("no schema file describes the column family " + excerpt(derived.name),
                      "run one batch on Spark 4.1 or later, which records it");
      }
      derived.is_kept = false;
      if (!derived.new_schema && !same_layout(table.from.encoding.key, table.to.encoding.key))
        follow_key(plan, table, derived);
    }
  }
  if (plan.op.is_join()) require_one_join_key(plan);
}

}  // namespace statekeep::rewriting
