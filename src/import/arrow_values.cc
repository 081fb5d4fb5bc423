#include "import/arrow_values.h"

#include <arrow/array.h>
#include <arrow/extension_type.h>
#include <fmt/format.h>

#include <cmath>

#include "base/bytes.h"
#include "base/errors.h"
#include "base/text.h"
#include "rows/ddl.h"
#include "rows/json_values.h"

namespace statekeep {
namespace {

using arrow::Type;

constexpr std::int64_t nanos_per_day = 86'400'000'000'000;

template <class Kind, class Base>
const Kind& as(const Base& base) {
  return static_cast<const Kind&>(base);
}

std::int64_t nanos_in(arrow::TimeUnit::type unit) {
  if (unit == arrow::TimeUnit::SECOND) return 1'000'000'000;
  if (unit == arrow::TimeUnit::MILLI) return 1'000'000;
  return unit == arrow::TimeUnit::MICRO ? 1000 : 1;
}

// One value that is not null, on its way to one type.
class Conversion {
 public:
  Conversion(const DataType& type, const arrow::Array& array, std::int64_t row)
      : type_(type), array_(array), row_(row) {}

  Value run() const {
    switch (array_.type_id()) {
      case Type::BOOL:
        require(type_.kind == TypeKind::boolean);
        return as<arrow::BooleanArray>(array_).Value(row_);
      case Type::INT8:
        return integer(raw<std::int8_t>());
      case Type::INT16:
        return integer(raw<std::int16_t>());
      case Type::INT32:
        return integer(raw<std::int32_t>());
      case Type::INT64:
        return integer(raw<std::int64_t>());
      case Type::UINT8:
        return integer(raw<std::uint8_t>());
      case Type::UINT16:
        return integer(raw<std::uint16_t>());
      case Type::UINT32:
        return integer(raw<std::uint32_t>());
      case Type::UINT64:
        return number(std::to_string(raw<std::uint64_t>()));
      case Type::FLOAT:
        return real(raw<float>());
      case Type::DOUBLE:
        return real(raw<double>());
      case Type::DECIMAL32:
        return decimal(as<arrow::Decimal32Array>(array_).FormatValue(row_));
      case Type::DECIMAL64:
        return decimal(as<arrow::Decimal64Array>(array_).FormatValue(row_));
      case Type::DECIMAL128:
        return decimal(as<arrow::Decimal128Array>(array_).FormatValue(row_));
      case Type::DECIMAL256:
        return decimal(as<arrow::Decimal256Array>(array_).FormatValue(row_));
      case Type::STRING:
      case Type::BINARY:
        return bytes(as<arrow::BinaryArray>(array_).GetView(row_));
      case Type::LARGE_STRING:
      case Type::LARGE_BINARY:
        return bytes(as<arrow::LargeBinaryArray>(array_).GetView(row_));
      case Type::STRING_VIEW:
      case Type::BINARY_VIEW:
        return bytes(as<arrow::BinaryViewArray>(array_).GetView(row_));
      case Type::FIXED_SIZE_BINARY:
        return bytes(as<arrow::FixedSizeBinaryArray>(array_).GetView(row_));
      case Type::STRUCT:
        require(type_.kind == TypeKind::structure || type_.kind == TypeKind::variant ||
                type_.kind == TypeKind::calendar_interval);
        return fields(type_.kind == TypeKind::structure ? type_ : parts_of(type_),
                      as<arrow::StructArray>(array_), row_);
      case Type::LIST:
      case Type::MAP:
        return items(as<arrow::ListArray>(array_));
      case Type::LARGE_LIST:
        return items(as<arrow::LargeListArray>(array_));
      case Type::FIXED_SIZE_LIST:
        return items(as<arrow::FixedSizeListArray>(array_));
      default:
        return time();
    }
  }

 private:
  template <class T>
  T raw() const {
    return array_.data()->GetValues<T>(1)[row_];
  }

  void require(bool holds) const {
    if (holds) return;
    throw Malformed(fmt::format("a value of the type {} cannot be a {}; cast the column first",
                                shortened(array_.type()->ToString()), type_ddl(type_)));
  }

  [[noreturn]] void throw_lossy(const std::string& value) const {
    throw Malformed(fmt::format("{} cannot be a {} without loss", value, type_ddl(type_)));
  }

  bool wants_integer() const {
    return type_.kind >= TypeKind::int8 && type_.kind <= TypeKind::int64;
  }

  Value number(const std::string& digits) const {
    require(type_.kind >= TypeKind::int8 && type_.kind <= TypeKind::decimal);
    return value_from_text(type_, digits);
  }

  // Parquet has no intervals but as integers.
  Value integer(std::int64_t value) const {
    if (wants_integer() || type_.kind == TypeKind::year_month_interval ||
        type_.kind == TypeKind::day_time_interval) {
      return value;
    }
    return type_.kind == TypeKind::string ? std::to_string(value) : number(std::to_string(value));
  }

  Value real(double value) const {
    if (type_.kind == TypeKind::float64) return value;
    if (type_.kind == TypeKind::float32 &&
        (std::isnan(value) || static_cast<float>(value) == value))
      return value;
    // Above this a double may be what is left of a larger integer.
    if (wants_integer() && std::abs(value) <= 0x1p53 && std::trunc(value) == value)
      return static_cast<std::int64_t>(value);
    require(type_.kind >= TypeKind::int8 && type_.kind <= TypeKind::decimal);
    if (type_.kind != TypeKind::decimal) throw_lossy(fmt::format("{}", value));
    return fmt::format("{}", value);
  }

  Value decimal(std::string digits) const {
    if (digits.find('.') != std::string::npos && digits.find('E') == std::string::npos) {
      digits.erase(digits.find_last_not_of('0') + 1);
      if (digits.ends_with('.')) digits.pop_back();
    }
    if (type_.kind == TypeKind::float64 && digits.size() > 17) throw_lossy(digits);
    return number(digits);
  }

  Value bytes(ByteView value) const {
    if (type_.kind == TypeKind::string || type_.kind == TypeKind::binary) return value;
    const Type::type id = array_.type_id();
    const bool is_text = id == Type::STRING || id == Type::LARGE_STRING || id == Type::STRING_VIEW;
    if (type_.kind == TypeKind::spatial && !is_text) return spatial_value(type_, value);
    require(is_text && type_.kind < TypeKind::variant);
    return value_from_text(type_, value);
  }

  Value time() const {
    const arrow::DataType& given = *array_.type();
    switch (given.id()) {
      case Type::DATE32:
        return instant(__int128{raw<std::int32_t>()} * nanos_per_day, false);
      case Type::DATE64:
        return instant(__int128{raw<std::int64_t>()} * 1'000'000, false);
      case Type::TIMESTAMP: {
        const auto& timestamp = as<arrow::TimestampType>(given);
        return instant(__int128{raw<std::int64_t>()} * nanos_in(timestamp.unit()),
                       !timestamp.timezone().empty());
      }
      case Type::TIME32:
      case Type::TIME64: {
        require(type_.kind == TypeKind::time);
        const __int128 count =
            given.id() == Type::TIME32 ? raw<std::int32_t>() : raw<std::int64_t>();
        return time_value(type_, count * nanos_in(as<arrow::TimeType>(given).unit()));
      }
      case Type::DURATION:
        require(type_.kind == TypeKind::day_time_interval);
        return time_value(
            type_, __int128{raw<std::int64_t>()} * nanos_in(as<arrow::DurationType>(given).unit()));
      default:
        require(given.id() == Type::INTERVAL_MONTH_DAY_NANO);
        return interval(as<arrow::MonthDayNanoIntervalArray>(array_).Value(row_));
    }
  }

  // One without a zone is taken as UTC, as in text. One with a zone has no wall clock to give.
  Value instant(__int128 nanos, bool has_zone) const {
    require(type_.has_zone() ||
            (!has_zone && (type_.kind == TypeKind::date || type_.kind == TypeKind::timestamp_ntz ||
                           type_.kind == TypeKind::timestamp_nanos)));
    return time_value(type_, nanos);
  }

  Value interval(arrow::MonthDayNanoIntervalType::MonthDayNanos parts) const {
    require(type_.kind == TypeKind::day_time_interval && parts.months == 0);
    return time_value(type_, __int128{parts.days} * nanos_per_day + parts.nanoseconds);
  }

  static Values fields(const DataType& type, const arrow::StructArray& given, std::int64_t row) {
    Values values;
    const arrow::FieldVector& given_fields = given.type()->fields();
    for (const std::string& name : distinct_names(type)) {
      auto found = std::ranges::find(given_fields, name, &arrow::Field::name);
      if (found == given_fields.end()) {
        found = std::ranges::find(given_fields, to_lower(name),
                                  [](const auto& field) { return to_lower(field->name()); });
      }
      if (found == given_fields.end())
        throw Malformed("the field " + excerpt(name) + " is missing");
      try {
        const auto& field = given.field(static_cast<int>(found - given_fields.begin()));
        values.push_back(value_from_arrow(type.children[values.size()].type, *field, row));
      } catch (const Malformed& fault) {
        throw Malformed(name + ": " + fault.what());
      }
    }
    if (given_fields.size() != values.size())
      throw Malformed("it has more fields than " + shortened(type_ddl(type)));
    return values;
  }

  template <class List>
  Value items(const List& list) const {
    const arrow::Array& elements = *list.values();
    const bool is_map = type_.kind == TypeKind::map;
    require(is_map ? elements.type_id() == Type::STRUCT && elements.num_fields() == 2
                   : type_.kind == TypeKind::array);
    Values values;
    const std::int64_t first = list.value_offset(row_);
    for (std::int64_t i = first; i < first + list.value_length(row_); ++i) {
      if (!is_map) {
        values.push_back(value_from_arrow(type_.children[0].type, elements, i));
        continue;
      }
      const auto& entries = as<arrow::StructArray>(elements);
      values.emplace_back(Values{value_from_arrow(type_.children[0].type, *entries.field(0), i),
                                 value_from_arrow(type_.children[1].type, *entries.field(1), i)});
    }
    if (is_map) require_distinct_keys(type_, values);
    return values;
  }

  const DataType& type_;
  const arrow::Array& array_;
  std::int64_t row_;
};

}  // namespace

Value value_from_arrow(const DataType& type, const arrow::Array& array, std::int64_t row) {
  // Parquet has a struct without fields only as nulls.
  if (array.type_id() == Type::NA && type.kind == TypeKind::structure && type.children.empty())
    return Values();
  if (array.IsNull(row)) return {};
  if (array.type_id() == Type::DICTIONARY) {
    const auto& coded = as<arrow::DictionaryArray>(array);
    return value_from_arrow(type, *coded.dictionary(), coded.GetValueIndex(row));
  }
  if (array.type_id() == Type::EXTENSION)
    return value_from_arrow(type, *as<arrow::ExtensionArray>(array).storage(), row);
  return Conversion(type, array, row).run();
}

}  // namespace statekeep
