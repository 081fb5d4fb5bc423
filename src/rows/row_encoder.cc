#include "rows/row_encoder.h"

#include "base/errors.h"
#include "rows/avro.h"
#include "rows/unsafe_row.h"

namespace statekeep {
namespace {

constexpr int key_schema_id = 0;

template <class Write>
void add_sized(std::string& out, const Write& write) {
  const std::size_t start = out.size();
  out.append(4, '\0');
  write();
  store_le(&out[start], static_cast<std::uint32_t>(out.size() - start - 4));
}

std::int64_t time_in(const Cell& cell) {
  if (cell.is_null()) throw_bad_row("the time that orders a key is null");
  return cell.as<std::int64_t>();
}

}  // namespace

RowEncoder::RowEncoder(const RowEncoding& encoding) : encoding_(encoding) {
  std::tie(key_start_, key_rest_) = encoding.key_parts();
}

void RowEncoder::add_key(ByteView row, std::string& out) {
  const KeyForm form = encoding_.key_form;
  if (!encoding_.is_wrapped || form == KeyForm::plain) {
    add_part(encoding_.key, row, key_schema_id, out);
    return;
  }
  const RowView key(row, encoding_.key.children.size());
  const std::size_t cut = key_start_.children.size();
  const auto add_start = [&](std::optional<int> schema_id) {
    add_part(key_start_, copy_fields(key, 0, key_start_, part_), schema_id, out);
  };
  if (form >= KeyForm::timestamp_last) {
    if (key_rest_.children.empty()) throw_bad_row("a key lacks its timestamp");
    const auto sortable = static_cast<std::uint64_t>(time_in(key[cut])) ^ (std::uint64_t{1} << 63U);
    if (form == KeyForm::timestamp_first) append_be(out, sortable);
    add_start(key_schema_id);
    if (form == KeyForm::timestamp_last) append_be(out, sortable);
    return;
  }
  add_sized(out, [&] {
    if (form == KeyForm::prefix_scan) {
      add_start(std::nullopt);
    } else {
      add_ordering_column(time_in(key[0]), out);
    }
  });
  add_part(key_rest_, copy_fields(key, cut, key_rest_, part_), key_schema_id, out);
}

void RowEncoder::add_value(ByteView row, std::string& out) const {
  const auto& schemas = encoding_.avro_value_schemas;
  const auto add = [&] {
    add_part(encoding_.value, row, schemas.empty() ? 0 : schemas.rbegin()->first, out);
  };
  if (encoding_.is_list) {
    add_sized(out, add);
  } else {
    add();
  }
}

void RowEncoder::add_part(const DataType& type, ByteView row, std::optional<int> schema_id,
                          std::string& out) const {
  if (encoding_.is_wrapped) out += encoding_version;
  if (!encoding_.is_avro) {
    out += row;
    return;
  }
  if (schema_id) append_le(out, static_cast<std::int16_t>(*schema_id));
  encode_avro(type, row, out);
}

void RowEncoder::add_ordering_column(std::int64_t time, std::string& out) const {
  static const DataType binary = simple_type("binary");
  std::string sortable(1, time < 0 ? '\0' : '\1');
  // In Avro, the sign and the number are two fields of bytes, each with its branch and its length.
  if (encoding_.is_avro) sortable = "\x02\x02" + sortable + "\x02\x10";
  append_be(sortable, time);
  out += encoding_version;
  if (encoding_.is_avro) {
    out += sortable;
  } else {
    RowWriter(out, 1).add_payload(binary, sortable);
  }
}

}  // namespace statekeep
