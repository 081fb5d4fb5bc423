#include "rows/row_decoder.h"

#include "base/errors.h"
#include "base/taking.h"
#include "rows/avro.h"
#include "rows/values.h"

namespace statekeep {
namespace {

[[noreturn]] void throw_cut_short() { throw_bad_row("a stored row is cut short"); }
constexpr auto take = take_front<throw_cut_short>;
constexpr auto take_sized = take_sized_front<throw_cut_short>;

void take_version(ByteView& bytes) {
  if (take(bytes, 1)[0] != encoding_version) throw_bad_row("a row is not in RocksDB's encoding");
}

void add_fields(RowWriter& writer, const DataType& type, ByteView row) {
  const RowView view(row, type.children.size());
  for (std::size_t i = 0; i < type.children.size(); ++i)
    writer.add_copy(type.children[i].type, view[i]);
}

}  // namespace

ByteView unwrap_row(ByteView stored) {
  if (!stored.starts_with(encoding_version) || stored.size() % 8 != 1) {
    throw_bad_row("a row is not in RocksDB's plain encoding");
  }
  return stored.substr(1);
}

std::pair<DataType, DataType> RowEncoding::key_parts() const {
  const std::vector<Field>& fields = key.children;
  auto cut = fields.begin() + static_cast<std::ptrdiff_t>(std::min(prefix_columns, fields.size()));
  if (key_form >= KeyForm::timestamp_last && !fields.empty()) cut = fields.end() - 1;
  return {struct_of({fields.begin(), cut}), struct_of({cut, fields.end()})};
}

RowDecoder::RowDecoder(const RowEncoding& encoding) : encoding_(encoding) {
  std::tie(key_start_, key_rest_) = encoding.key_parts();
}

ByteView RowDecoder::key(ByteView stored) {
  if (!encoding_.is_wrapped) return stored;
  if (encoding_.key_form == KeyForm::plain) return key_part(encoding_.key, stored, true);
  if (encoding_.key_form >= KeyForm::timestamp_last) return key_with_timestamp(stored);
  const ByteView first = take_sized(stored);
  const ByteView start = encoding_.key_form == KeyForm::range_scan
                             ? ordering_column(first)
                             : key_part(key_start_, first, false);
  return joined_key(start, key_part(key_rest_, stored, true));
}

ByteView RowDecoder::key_part(const DataType& type, ByteView stored, bool has_schema_id) {
  if (!encoding_.is_avro) return unwrap_row(stored);
  take_version(stored);
  if (has_schema_id) take(stored, 2);  // A key's schema never changes.
  return from_avro(type, type, stored);
}

ByteView RowDecoder::joined_key(ByteView first, ByteView second) {
  std::string& row = rebuilt_.emplace_back();
  RowWriter writer(row, encoding_.key.children.size());
  add_fields(writer, key_start_, first);
  add_fields(writer, key_rest_, second);
  return row;
}

ByteView RowDecoder::key_with_timestamp(ByteView stored) {
  if (stored.size() < 8 || key_rest_.children.size() != 1 ||
      key_rest_.children[0].type.is_variable_size()) {
    throw_bad_row("a key lacks its timestamp");
  }
  const bool is_first = encoding_.key_form == KeyForm::timestamp_first;
  const char* sortable = is_first ? stored.data() : &stored[stored.size() - 8];
  const ByteView others = stored.substr(is_first ? 8 : 0, stored.size() - 8);
  std::string time;
  RowWriter(time, 1).add_fixed(load_be<std::uint64_t>(sortable) ^ (std::uint64_t{1} << 63U));
  return joined_key(key_part(key_start_, others, true), time);
}

// Spark's operators order by one time, which is never null: a sign marker, then big-endian bytes.
ByteView RowDecoder::ordering_column(ByteView stored) {
  if (key_start_.children.size() != 1 || key_start_.children[0].type.kind != TypeKind::int64) {
    throw Unsupported("keys that are ordered by anything but one long");
  }
  if (!encoding_.is_avro) {
    const Cell cell = RowView(unwrap_row(stored), 1)[0];
    stored = cell.is_null() ? ByteView() : cell.payload();
  }
  if (stored.size() != (encoding_.is_avro ? 14U : 9U))
    throw_bad_row("a key lacks the time that orders it");
  std::string& row = rebuilt_.emplace_back();
  RowWriter(row, 1).add_fixed(load_be<std::uint64_t>(&stored[stored.size() - 8]));
  return row;
}

ByteView RowDecoder::avro_value(ByteView stored) {
  take_version(stored);
  const auto id = load_le<std::int16_t>(take(stored, 2).data());
  const auto written = encoding_.avro_value_schemas.find(id);
  if (written == encoding_.avro_value_schemas.end()) {
    throw Malformed("a value has the schema id " + std::to_string(id) +
                    ", which no schema file gives");
  }
  return from_avro(written->second, encoding_.value, stored);
}

ByteView RowDecoder::from_avro(const DataType& written, const DataType& wanted, ByteView record) {
  std::string& row = rebuilt_.emplace_back();
  encode_row(wanted, decode_avro(written, wanted, record), row, Nulls::anywhere);
  return row;
}

// Items are binary, so they are walked by their sizes and never split at the delimiter.
ByteView RowDecoder::next_item(ByteView& list) {
  const ByteView item = value(take_sized(list));
  if (!list.empty() && take(list, encoding_.merge_delimiter.size()) != encoding_.merge_delimiter) {
    throw_bad_row("a list's items are not joined by the delimiter that the offset log gives");
  }
  return item;
}

}  // namespace statekeep
