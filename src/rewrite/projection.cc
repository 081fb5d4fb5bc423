#include "rewrite/projection.h"

#include <algorithm>
#include <cmath>
#include <ranges>

#include "base/errors.h"
#include "base/text.h"
#include "rows/ddl.h"
#include "rows/decimal.h"
#include "rows/json_values.h"
#include "rows/values.h"

namespace statekeep::rewriting {
namespace {

constexpr int digits_max = 38;

bool is_integer(const DataType& type) {
  return type.kind >= TypeKind::int8 && type.kind <= TypeKind::int64;
}

bool is_real(const DataType& type) {
  return type.kind == TypeKind::float32 || type.kind == TypeKind::float64;
}

bool is_number(const DataType& type) {
  return type.kind >= TypeKind::int8 && type.kind <= TypeKind::decimal;
}

bool can_convert(const DataType& from, const DataType& to) {
  if (is_number(from) && is_number(to)) return true;
  if (from.children.empty()) return same_layout(from, to);
  return from.kind == to.kind &&
         std::ranges::equal(from.children, to.children, can_convert, &Field::type, &Field::type);
}

// The exact digits of a number, times a power of ten.
std::string digits_of(const DataType& type, const Value& value, int power_of_ten) {
  __int128 unscaled = 0;
  if (type.kind == TypeKind::decimal) {
    unscaled = parse_decimal(value.text(), type);
  } else if (is_integer(type)) {
    unscaled = value.integer();
  } else if (std::abs(value.real()) <= 0x1p53 && std::trunc(value.real()) == value.real()) {
    unscaled = static_cast<std::int64_t>(value.real());
  } else {
    throw Malformed("a number cannot be converted without loss");
  }
  const int scale = type.scale - power_of_ten;
  std::string text;
  append_decimal(text, unscaled, std::max(scale, 0));
  return text.append(static_cast<std::size_t>(unscaled == 0 ? 0 : std::max(-scale, 0)), '0');
}

Value converted(const DataType& from, const DataType& to, const Value& value, int power_of_ten) {
  if (value.is_null()) return value;
  if (is_number(to)) {
    if (is_real(from) && is_real(to) && power_of_ten == 0) return value;
    return value_from_text(to, digits_of(from, value, power_of_ten));
  }
  if (from.children.empty()) return value;
  Values parts;
  for (const Value& part : value.list()) {
    if (from.kind == TypeKind::map) {
      parts.push_back(converted(struct_of(from.children), struct_of(to.children), part, 0));
      continue;
    }
    const std::size_t child = from.kind == TypeKind::array ? 0 : parts.size();
    parts.push_back(converted(from.children[child].type, to.children[child].type, part, 0));
  }
  return parts;
}

// Spark orders NaN after every other number.
bool is_less(const DataType& type, const Value& one, const Value& other) {
  if (is_real(type))
    return !std::isnan(one.real()) && (std::isnan(other.real()) || one.real() < other.real());
  if (type.kind == TypeKind::decimal)
    return parse_decimal(one.text(), type) < parse_decimal(other.text(), type);
  if (type.kind == TypeKind::boolean) return !one.boolean() && other.boolean();
  if (type.kind == TypeKind::string || type.kind == TypeKind::binary)
    return one.text() < other.text();
  return one.integer() < other.integer();
}

// A null decimal sum has overflowed, and any other has had no input.
Value sum_of(const DataType& type, const Value& one, const Value& other) {
  if (one.is_null() || other.is_null()) {
    if (type.kind == TypeKind::decimal) return {};
    return one.is_null() ? other : one;
  }
  if (is_real(type)) return one.real() + other.real();
  if (type.kind == TypeKind::decimal) {
    __int128 unscaled = 0;
    std::string text;
    if (__builtin_add_overflow(parse_decimal(one.text(), type), parse_decimal(other.text(), type),
                               &unscaled))
      throw Malformed("a sum overflows");
    append_decimal(text, unscaled, type.scale);
    return text;
  }
  std::int64_t sum = 0;
  if (__builtin_add_overflow(one.integer(), other.integer(), &sum))
    throw Malformed("a sum overflows");
  return sum;
}

}  // namespace

Projection::Projection(const RowEncoding& from, const DataType& to,
                       const std::vector<FieldOrigin>& origins)
    : key_fields_(from.key.children.size()),
      value_fields_(from.value.children.size()),
      steps_(steps_for(from.key, from.value, to, origins)),
      keeps_key_(steps_.size() == key_fields_) {
  for (std::size_t i = 0; i < steps_.size(); ++i) {
    const Step& step = steps_[i];
    keeps_key_ =
        keeps_key_ && step.way == Way::copy && step.origin.is_of_key && step.origin.field == i;
  }
}

std::vector<Projection::Step> Projection::steps_for(const DataType& key, const DataType& value,
                                                    const DataType& to,
                                                    const std::vector<FieldOrigin>& origins) {
  using Kind = FieldOrigin::Kind;
  if (origins.size() != to.children.size()) throw Malformed("not every new field has an origin");
  std::vector<Step> steps;
  for (const FieldOrigin& origin : origins) {
    const Field& field = to.children[steps.size()];
    Step& step = steps.emplace_back(Way::constant, origin, DataType(), field);
    if (origin.kind == Kind::constant) {
      encode_row(struct_of({field}), {value_from_json(field.type, Json::parse(origin.constant))},
                 step.constant);
      continue;
    }
    const std::vector<Field>& fields = (origin.is_of_key ? key : value).children;
    if (origin.field >= fields.size() || std::abs(origin.power_of_ten) > digits_max)
      throw Malformed("the origin of " + excerpt(field.name) + " is out of range");
    step.from = fields[origin.field].type;
    const bool is_plain = origin.kind == Kind::copy && origin.power_of_ten == 0;
    if (origin.kind == Kind::is_null && field.type.kind == TypeKind::boolean) {
      step.way = Way::is_null;
    } else if (!origin.fields.empty() && step.from.kind == TypeKind::structure) {
      step.way = Way::fields;
      step.fields = steps_for(step.from, step.from, field.type, origin.fields);
    } else if (is_plain && same_layout(step.from, field.type)) {
      step.way = Way::copy;
    } else if (is_plain && is_integer(step.from) && field.type.kind == TypeKind::int64) {
      step.way = Way::integer;
    } else if (can_convert(step.from, field.type)) {
      step.way = Way::convert;
    } else {
      throw Malformed(excerpt(field.name) + " cannot be made from a " + type_ddl(step.from));
    }
  }
  return steps;
}

void Projection::write_field(const Step& step, const Cell& cell, RowWriter& writer) {
  const DataType& type = step.to.type;
  if (step.way == Way::constant) {
    writer.add_copy(type, RowView(step.constant, 1)[0]);
  } else if (step.way == Way::is_null) {
    writer.add_fixed(cell.is_null() ? 1 : 0);
  } else if (cell.is_null() && step.origin.kind != FieldOrigin::Kind::copy_or_zero) {
    if (!step.to.nullable)
      throw Malformed(excerpt(step.to.name) + " is null in a row, and cannot be in the new query");
    writer.add_null(type);
  } else if (step.way == Way::copy) {
    writer.add_copy(type, cell);
  } else if (step.way == Way::integer) {
    writer.add_fixed(static_cast<std::uint64_t>(signed_integer(step.from, cell)));
  } else if (step.way == Way::fields) {
    const RowView inner(cell.payload(), step.from.children.size());
    std::string row;
    write(step.fields, inner, inner, row);
    writer.add_payload(type, row);
  } else {
    std::string row;
    RowWriter(row, 1).add_copy(step.from, cell);
    const Value value = cell.is_null() ? value_from_text(type, "0")
                                       : converted(step.from, type,
                                                   decode_row(struct_of({{"", step.from}}), row)[0],
                                                   step.origin.power_of_ten);
    row.clear();
    encode_row(struct_of({step.to}), {value}, row);
    writer.add_copy(type, RowView(row, 1)[0]);
  }
}

void Projection::write(const std::vector<Step>& steps, const RowView& key, const RowView& value,
                       std::string& out) {
  RowWriter writer(out, steps.size());
  for (const Step& step : steps) {
    const RowView& row = step.origin.is_of_key ? key : value;
    write_field(step, step.way == Way::constant ? Cell() : row[step.origin.field], writer);
  }
}

ByteView Projection::apply(ByteView key, ByteView value, std::string& out) const {
  out.clear();
  write(steps_, RowView(key, key_fields_), RowView(value, value_fields_), out);
  return out;
}

std::string combined(const DataType& type, std::span<const Combine> ways, ByteView one,
                     ByteView other) {
  Values fields = decode_row(type, one);
  const Values others = decode_row(type, other);
  for (std::size_t i = 0; i < fields.size(); ++i) {
    const DataType& own = type.children[i].type;
    if (ways[i] == Combine::sum) {
      fields[i] = sum_of(own, fields[i], others[i]);
    } else if (fields[i].is_null() ||
               (ways[i] != Combine::either && !others[i].is_null() &&
                is_less(own, others[i], fields[i]) == (ways[i] == Combine::min))) {
      fields[i] = others[i];
    }
  }
  std::string row;
  encode_row(type, fields, row, Nulls::anywhere);
  return row;
}

}  // namespace statekeep::rewriting
