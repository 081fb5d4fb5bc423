#include "rows/unsafe_row.h"

#include "base/errors.h"
#include "rows/decimal.h"

namespace statekeep {
namespace {

constexpr std::size_t reserved_area = 16;
constexpr std::size_t calendar_interval_size = 16;

std::size_t map_keys_size(ByteView bytes) {
  if (bytes.size() < 8 || load_le<std::uint64_t>(bytes.data()) > bytes.size() - 8) {
    throw_bad_row("a map's keys run past its end");
  }
  return load_le<std::uint64_t>(bytes.data());
}

}  // namespace

void throw_bad_row(const char* fault) { throw Malformed(fault); }

std::size_t element_width(const DataType& type) {
  switch (type.kind) {
    case TypeKind::boolean:
    case TypeKind::int8:
      return 1;
    case TypeKind::int16:
      return 2;
    case TypeKind::int32:
    case TypeKind::float32:
    case TypeKind::date:
    case TypeKind::year_month_interval:
      return 4;
    default:
      return 8;
  }
}

ArrayView::ArrayView(ByteView bytes, std::size_t element_width)
    : bytes_(bytes), width_(element_width) {
  if (bytes.size() < 8) throw_bad_row("an array is too short for its length");
  size_ = load_le<std::uint64_t>(bytes.data());
  slots_offset_ = 8 + null_bits_size(size_);
  heap_offset_ = slots_offset_ + size_ * width_;
  if (size_ > bytes.size() || heap_offset_ > bytes.size()) {
    throw_bad_row("an array is too short for its elements");
  }
}

MapView::MapView(ByteView bytes, const DataType& map_type)
    : keys(bytes.substr(std::min<std::size_t>(8, bytes.size()), map_keys_size(bytes)),
           element_width(map_type.children[0].type)),
      values(bytes.substr(8 + map_keys_size(bytes)), element_width(map_type.children[1].type)) {
  if (keys.size() != values.size()) throw_bad_row("a map has unequal numbers of keys and values");
}

std::int64_t signed_integer(const DataType& type, const Cell& cell) {
  const std::size_t width = element_width(type);
  if (width == 1) return cell.as<std::int8_t>();
  if (width == 2) return cell.as<std::int16_t>();
  return width == 4 ? cell.as<std::int32_t>() : cell.as<std::int64_t>();
}

__int128 unscaled_decimal(const DataType& type, const Cell& cell) {
  return type.is_wide_decimal() ? from_decimal_bytes(cell.payload()) : cell.as<std::int64_t>();
}

std::int64_t time_of_day(const Cell& cell) {
  if (cell.as<std::uint64_t>() >= 86'400'000'000'000) throw_bad_row("a time is not within a day");
  return cell.as<std::int64_t>();
}

std::int64_t nanos_since_epoch(const Cell& cell) {
  const ByteView payload = cell.payload();
  if (payload.size() != reserved_area || load_le<std::uint64_t>(&payload[8]) > 999) {
    throw_bad_row("a timestamp is not microseconds and up to 999 nanoseconds");
  }
  const __int128 nanos =
      __int128{load_le<std::int64_t>(payload.data())} * 1000 + load_le<std::int64_t>(&payload[8]);
  if (static_cast<std::int64_t>(nanos) != nanos) {
    throw Unsupported(
        "a nanosecond timestamp outside the years 1677 to 2262, which Arrow cannot hold");
  }
  return static_cast<std::int64_t>(nanos);
}

void append_parts(const DataType& type, ByteView payload, std::string& row) {
  const std::vector<Field>& parts = parts_of(type).children;
  RowWriter writer(row, parts.size());
  if (type.kind == TypeKind::calendar_interval) {
    if (payload.size() != calendar_interval_size)
      throw_bad_row("an interval does not have 16 bytes");
    writer.add_fixed(load_le<std::uint32_t>(payload.data()));
    writer.add_fixed(load_le<std::uint32_t>(&payload[4]));
    writer.add_fixed(load_le<std::uint64_t>(&payload[8]));
    return;
  }
  if (payload.size() < 4 || load_le<std::uint32_t>(payload.data()) > payload.size() - 4) {
    throw_bad_row("a variant's value runs past its end");
  }
  const std::size_t value_size = load_le<std::uint32_t>(payload.data());
  writer.add_payload(parts[0].type, payload.substr(4, value_size));
  writer.add_payload(parts[1].type, payload.substr(4 + value_size));
}

std::string payload_from_parts(const DataType& type, ByteView row) {
  const std::size_t count = parts_of(type).children.size();
  const RowView parts(row, count);
  for (std::size_t i = 0; i < count; ++i) {
    if (parts[i].is_null()) throw_bad_row("a part of it is null");
  }
  std::string payload;
  if (type.kind == TypeKind::calendar_interval) {
    return payload.append(parts[0].slot, 4).append(parts[1].slot, 4).append(parts[2].slot, 8);
  }
  append_le(payload, static_cast<std::uint32_t>(parts[0].payload().size()));
  return payload.append(parts[0].payload()).append(parts[1].payload());
}

RowWriter::RowWriter(std::string& out, std::size_t field_count)
    : out_(out), start_(out.size()), slots_offset_(null_bits_size(field_count)) {
  out_.append(slots_offset_ + 8 * field_count, '\0');
}

void RowWriter::add_null(const DataType& type) {
  set_bit(&out_[start_], added_);
  if (type.is_wide_decimal()) {
    add_payload(type, {});
  } else if (type.has_reserved_area()) {
    add_payload(type, std::string(reserved_area, '\0'));
  } else {
    add_fixed(0);
  }
}

void RowWriter::add_fixed(std::uint64_t bits) {
  store_le(&out_[start_ + slots_offset_ + 8 * added_++], bits);
}

void RowWriter::add_payload(const DataType& type, ByteView payload) {
  add_fixed((out_.size() - start_) << 32U | payload.size());
  const std::size_t area =
      std::max(round_up(payload.size(), 8), type.has_reserved_area() ? reserved_area : 0);
  out_.append(payload).append(area - payload.size(), '\0');
  // Spark cannot hold a larger one either; this stops fields that overlap from multiplying.
  if (out_.size() - start_ > 2047 * mib) throw_bad_row("a row has 2 GiB or more");
}

ByteView copy_fields(const RowView& from, std::size_t first, const DataType& type,
                     std::string& row) {
  row.clear();
  RowWriter writer(row, type.children.size());
  for (const Field& field : type.children) writer.add_copy(field.type, from[first++]);
  return row;
}

void RowWriter::add_copy(const DataType& type, const Cell& cell) {
  if (cell.is_null()) {
    add_null(type);
  } else if (type.is_variable_size()) {
    add_payload(type, cell.payload());
  } else {
    add_fixed(cell.as<std::uint64_t>());
  }
}

}  // namespace statekeep
