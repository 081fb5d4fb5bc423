#include "rewrite/schemas.h"

#include <fmt/format.h>

#include "base/text.h"
#include "base/wording.h"
#include "checkpoint/inference.h"
#include "checkpoint/paths.h"
#include "query/progress.h"

namespace statekeep::rewriting {
namespace {

void require_same_kind(const OperatorPlan& plan, const Operator& other, const Layout& layout) {
  const std::string name = name_of(other, StoreSchema{layout.encoding.key, layout.encoding.value});
  const std::string_view setting = operator_kind_named(name).format_setting;
  if (!stores_same_rows(name, plan.name)) {
    throw refusal(fmt::format("its operator {} is {}, not {}", other.id(), name, plan.name),
                  worded("give <schema_from> a checkpoint of the changed query"),
                  other.checkpoint().path());
  }
  const std::string own = plan.op.batch().offsets.conf_or(setting, "1");
  if (own == other.batch().offsets.conf_or(setting, "1")) return;
  throw refusal("its state has another format than the source's",
                fmt::format("run the changed query afresh with {}={}", setting, own),
                other.checkpoint().path());
}

Json operator_json(const Operator& op) {
  const std::vector<Layout> layouts = layouts_of(op);
  const auto table_json = [&](const Layout& layout) {
    const std::string name = layout.family.value_or(layout.store);
    const SchemaFile schema = declared_json(op, name);
    return Json::object({{"name", name},
                         {"key", Json::parse(schema.key_json)},
                         {"value", Json::parse(schema.value_json)}});
  };
  if (layouts.empty()) throw op.no_schema(op.store_names().front());
  const RowEncoding& first = layouts.front().encoding;
  return Json::object({{"id", op.id()},
                       {"name", name_of(op, StoreSchema{first.key, first.value})},
                       {"tables", Json::array(layouts, table_json)},
                       {"properties", op.metadata() ? op.metadata()->properties : std::nullopt}});
}

}  // namespace

SchemaFile declared_json(const Operator& op, const std::string& table) {
  const Paths paths(op.checkpoint());
  const std::string path =
      has_column_families(op)
          ? join_path(paths.family_schemas(op.id(), default_store),
                      last_name(op.metadata()->stores.front().schema_paths.back()))
          : paths.schema(op.id(), table);
  const std::string bytes = read_metadata_file(*op.checkpoint().file_system(), path).value_or("");
  return parse_file({path, condition::schema_unreadable}, [&]() -> SchemaFile {
    if (!has_column_families(op)) return parse_schema_file(bytes);
    for (const FamilySchema& family : parse_family_schemas(bytes)) {
      if (family.name == table) return {family.key_json, family.value_json};
    }
    throw Malformed("the schema file lacks the column family " + excerpt(table));
  });
}

// Operators that share a format setting do.
bool stores_same_rows(const std::string& one, const std::string& other) {
  const std::string_view setting = operator_kind_named(one).format_setting;
  return one == other || (!setting.empty() && setting == operator_kind_named(other).format_setting);
}

void take_schema_from(const Operator& other, const OperatorPlan& plan, Table& table) {
  for (const Layout& layout :
       other.metadata() || other.exists() ? layouts_of(other) : std::vector<Layout>()) {
    if (layout.family.value_or(layout.store) != table.name) continue;
    require_same_kind(plan, other, layout);
    table.new_schema = declared_json(other, table.name);
    table.to.encoding.key = layout.encoding.key;
    table.to.encoding.value = layout.encoding.value;
    return;
  }
  throw refusal(fmt::format("it has no schema for {} of operator {}", table.name, other.id()),
                "run the changed query there for one batch", other.checkpoint().path());
}

void refit(const OperatorPlan& plan, Table& table) {
  RowEncoding& to = table.to.encoding;
  if (plan.kind().scans_by_prefix) to.prefix_columns = to.key.children.size() - 1;
  for (auto& [id, schema] : to.avro_value_schemas) schema = to.value;
  table.to.placement = placement_of(plan.op, {table.name, table.name, to});
}

std::string describe_schemas(const Checkpoint& checkpoint) {
  const Checkpoint view = viewed(checkpoint);
  const Batch batch = read_batch(view, std::nullopt);
  const auto pending = read_offset_entry(view, batch.id + 1);
  const OffsetEntry& newest = pending ? *pending : batch.offsets;
  const BatchId id = batch.id + (pending ? 1 : 0);
  const OffsetEntry before =
      id == 0 ? OffsetEntry() : read_offset_entry(view, id - 1).value_or(newest);
  Json moved = Json::array();
  for (const SourceOffset& line : newest.sources) {
    const SourceOffset* start = line_of(before, line.source);
    if (line.offset && (start == nullptr || start->offset != line.offset)) moved.push(line.source);
  }
  Json settings = Json::object();
  for (const auto& [name, value] : newest.confs) settings.set(name, value);
  return Json::object({{"settings", settings},
                       {"sources_of_last_batch", moved},
                       {"offset_log_version", newest.version},
                       {"checkpoint_format", batch.commit.checkpoint_format},
                       {"operators", Json::array(operators_of(view, batch), operator_json)}})
      .dump();
}

}  // namespace statekeep::rewriting
