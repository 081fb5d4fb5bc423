// A migration crosses as JSON, which Spark can send to its tasks.
#include "statekeep/migration.h"

#include <algorithm>

#include "base/errors.h"
#include "base/json.h"
#include "binding.h"
#include "format/schema_file.h"
#include "query/source_offsets.h"
#include "rewrite/schemas.h"

namespace statekeep::python {
namespace {

template <class Enum>
Enum named(const Json& name, std::initializer_list<std::string_view> names) {
  const auto* found = std::ranges::find(names, name.string());
  if (found == names.end()) throw Malformed("a name in the migration is unknown");
  return static_cast<Enum>(found - names.begin());
}

std::optional<std::string> text_in(const Json& json, std::string_view name) {
  const Json* text = json.find(name);
  return text == nullptr ? std::nullopt : std::optional(text->string());
}

std::vector<FieldOrigin> origins_in(const Json& list) {
  std::vector<FieldOrigin> origins;
  for (const Json& json : list.items()) {
    origins.push_back(
        {named<FieldOrigin::Kind>(json.at("kind"), {"copy", "copy_or_zero", "is_null", "constant"}),
         json.at("is_of_key").boolean(), static_cast<std::size_t>(json.at("field").integer()),
         static_cast<int>(json.at("power_of_ten").integer()), origins_in(json.at("fields")),
         json.at("constant").string()});
  }
  return origins;
}

TableMigration table_in(const Json& json) {
  TableMigration table{json.at("name").string(), origins_in(json.at("key")),
                       origins_in(json.at("value"))};
  if (const Json* ways = json.find("combine")) {
    table.combine.emplace();
    for (const Json& way : ways->items())
      table.combine->push_back(named<Combine>(way, {"either", "sum", "min", "max"}));
  }
  return table;
}

}  // namespace

Migration parse_migration(const std::string& planned, const std::string& text) {
  return parse_file({.condition = condition::internal, .kind = ErrorKind::failure}, [&] {
    const Json json = Json::parse(text);
    Migration migration{Checkpoint(planned)};
    for (const Json& each : json.at("operators").items()) {
      OperatorMigration& op = migration.operators.emplace_back(each.at("id").integer());
      if (const Json* from = each.find("old_id")) op.from = from->integer();
      for (const Json& table : each.at("tables").items()) op.tables.push_back(table_in(table));
    }
    for (const Json& each : json.at("sources").items()) {
      migration.sources.push_back(
          {each.at("name").string(), text_in(each, "old_name"), text_in(each, "offset")});
    }
    const Json& folders = json.at("source_folders");
    for (const std::string& name : folders.names())
      migration.source_folders[name] = folders.at(name).string();
    return migration;
  });
}

void bind_migration(nb::module_& module) {
  module.def("describe_schemas", [](const Checkpoint& checkpoint) {
    return interruptible(
        [&](const std::stop_token&) { return rewriting::describe_schemas(checkpoint); });
  });
  module.def("schema_file", [](const std::string& key_json, const std::string& value_json) {
    const std::string bytes = format_schema_file({key_json, value_json});
    return nb::bytes(bytes.data(), bytes.size());
  });
  module.def("checked_offset", [](const std::string& kind, const std::string& offset) {
    const auto own = named<SourceKind>(kind, {"unknown", "kafka", "files", "delta", "other"});
    return checked_start(own, offset);
  });
}

}  // namespace statekeep::python
