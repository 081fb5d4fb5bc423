#include "rows/schema.h"

#include <algorithm>
#include <array>
#include <map>
#include <set>

#include "base/errors.h"
#include "base/json.h"
#include "base/text.h"

namespace statekeep {
namespace {

constexpr int depth_max = 64;
constexpr int types_max = 100'000;
constexpr int precision_max = 38;

constexpr auto named_types = std::to_array<std::pair<std::string_view, TypeKind>>({
    {"void", TypeKind::null},
    {"null", TypeKind::null},  // Before Spark 3.2.
    {"boolean", TypeKind::boolean},
    {"byte", TypeKind::int8},
    {"short", TypeKind::int16},
    {"integer", TypeKind::int32},
    {"long", TypeKind::int64},
    {"float", TypeKind::float32},
    {"double", TypeKind::float64},
    {"date", TypeKind::date},
    {"timestamp", TypeKind::timestamp},
    {"timestamp_ntz", TypeKind::timestamp_ntz},
    {"string", TypeKind::string},
    {"binary", TypeKind::binary},
    {"variant", TypeKind::variant},
    {"interval", TypeKind::calendar_interval},
});

DataType decimal_type(std::string_view name) {
  const std::string_view inside = name.substr(8, name.size() - 9);
  const std::size_t comma = std::min(inside.find(','), inside.size());
  const std::string_view scale_text = trim(inside.substr(std::min(comma + 1, inside.size())));
  // A legacy setting of Spark's allows it; Parquet does not.
  if (scale_text.starts_with('-')) throw Unsupported("the type " + excerpt(name));
  const auto precision = parse_index(trim(inside.substr(0, comma)));
  const auto scale = parse_index(scale_text);
  if (!precision || !scale || *precision < 1 || *precision > precision_max || *scale > *precision) {
    throw Malformed("the type " + excerpt(name) + " is invalid");
  }
  return {.kind = TypeKind::decimal,
          .name = std::string(name),
          .precision = static_cast<int>(*precision),
          .scale = static_cast<int>(*scale)};
}

class SchemaParser {
 public:
  DataType parse(const Json& json, int depth) {
    if (depth > depth_max || ++types_ > types_max) {
      throw Unsupported("a schema that is over 64 levels deep or has over 100,000 fields");
    }
    if (json.is_string()) return simple_type(json.string());
    const std::string& kind = json.at("type").string();
    const auto child = [&](const char* name, const char* type, const char* nullable) {
      const Json* flag = json.find(nullable);
      return Field{name, parse(json.at(type), depth + 1), flag != nullptr && flag->boolean()};
    };
    if (kind == "array") {
      return {.kind = TypeKind::array,
              .children = {child("element", "elementType", "containsNull")}};
    }
    if (kind == "map") {
      return {.kind = TypeKind::map,
              .children = {child("key", "keyType", ""),
                           child("value", "valueType", "valueContainsNull")}};
    }
    if (kind == "udt") return parse(json.at("sqlType"), depth + 1);
    if (kind != "struct") throw Unsupported("the type " + excerpt(kind));
    DataType type;
    for (const Json& field : json.at("fields").items()) {
      type.children.push_back(parse_field(field, depth + 1));
    }
    return type;
  }

 private:
  Field parse_field(const Json& json, int depth) {
    Field field{json.at("name").string(), parse(json.at("type"), depth)};
    if (const Json* nullable = json.find("nullable")) field.nullable = nullable->boolean();
    if (const Json* metadata = json.find("metadata")) {
      field.is_session_window = metadata->find("spark.sessionWindow") != nullptr;
      field.is_event_time = metadata->find("spark.watermarkDelayMs") != nullptr;
    }
    return field;
  }

  int types_ = 0;
};

Json type_json(const DataType& type) {
  const std::vector<Field>& children = type.children;
  if (type.kind == TypeKind::array) {
    return Json::object({{"type", "array"},
                         {"elementType", type_json(children[0].type)},
                         {"containsNull", children[0].nullable}});
  }
  if (type.kind == TypeKind::map) {
    return Json::object({{"type", "map"},
                         {"keyType", type_json(children[0].type)},
                         {"valueType", type_json(children[1].type)},
                         {"valueContainsNull", children[1].nullable}});
  }
  if (type.kind != TypeKind::structure) return type.name;
  const auto field_json = [](const Field& field) {
    return Json::object(
        {{"name", field.name},
         {"type", type_json(field.type)},
         {"nullable", field.nullable},
         {"metadata", field.is_session_window ? Json::object({{"spark.sessionWindow", true}})
                                              : Json::object()}});
  };
  return Json::object({{"type", "struct"}, {"fields", Json::array(children, field_json)}});
}

}  // namespace

DataType simple_type(std::string_view name) {
  const auto of_kind = [&](TypeKind kind) {
    return DataType{.kind = kind, .name = std::string(name)};
  };
  for (const auto& [known, kind] : named_types) {
    if (name == known) return of_kind(kind);
  }
  if (name.starts_with("decimal(") && name.ends_with(')')) return decimal_type(name);
  if (name.starts_with("char(") || name.starts_with("varchar(") ||
      name.starts_with("string collate ")) {
    return of_kind(TypeKind::string);
  }
  if (name.starts_with("geometry(") || name.starts_with("geography(")) {
    // Where the reference system varies by row, its id is part of what is shown.
    return of_kind(to_lower(name).find("any") == std::string::npos ? TypeKind::spatial
                                                                   : TypeKind::binary);
  }
  if (name.size() == 16 &&
      (name.starts_with("timestamp_ntz(") || name.starts_with("timestamp_ltz(")) &&
      name[14] >= '7' && name[14] <= '9') {
    return of_kind(TypeKind::timestamp_nanos);
  }
  if (name == "time") return simple_type("time(6)");
  if (name.size() == 7 && name.starts_with("time(") && name[5] >= '0' && name[5] <= '9' &&
      name[6] == ')') {
    return {.kind = TypeKind::time, .name = std::string(name), .precision = name[5] - '0'};
  }
  if (name.starts_with("interval year") || name.starts_with("interval month")) {
    return of_kind(TypeKind::year_month_interval);
  }
  if (name.starts_with("interval ")) return of_kind(TypeKind::day_time_interval);
  throw Unsupported("the type " + excerpt(name));
}

DataType struct_of(std::vector<Field> fields) { return {.children = std::move(fields)}; }

DataType parse_schema_json(std::string_view json) {
  DataType schema = SchemaParser().parse(Json::parse(json), 0);
  if (schema.kind != TypeKind::structure) throw Malformed("the schema is not a struct");
  return schema;
}

std::string format_schema_json(const DataType& schema) { return type_json(schema).dump(); }

const DataType& parts_of(const DataType& type) {
  static const DataType variant =
      struct_of({{"value", simple_type("binary")}, {"metadata", simple_type("binary")}});
  static const DataType interval = struct_of({{"months", simple_type("integer")},
                                              {"days", simple_type("integer")},
                                              {"microseconds", simple_type("long")}});
  return type.kind == TypeKind::variant ? variant : interval;
}

std::vector<std::string> distinct_names(const DataType& type) {
  std::set<std::string> taken;
  for (const Field& field : type.children) taken.insert(field.name);
  std::map<std::string, int> seen;
  std::vector<std::string> names;
  for (const Field& field : type.children) {
    std::string& name = names.emplace_back(field.name);
    int& number = seen[field.name];
    if (++number == 1) continue;
    while (!taken.insert(name = field.name + "_" + std::to_string(number)).second) ++number;
  }
  return names;
}

bool same_layout(const DataType& left, const DataType& right) {
  return left.kind == right.kind && left.precision == right.precision &&
         left.scale == right.scale &&
         std::ranges::equal(left.children, right.children, same_layout, &Field::type, &Field::type);
}

}  // namespace statekeep
