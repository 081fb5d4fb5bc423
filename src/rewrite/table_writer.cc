#include "rewrite/table_writer.h"

#include <algorithm>

#include "rewrite/spreading.h"
#include "rows/unsafe_row.h"

namespace statekeep::rewriting {
namespace {

std::string row_of_long(std::int64_t number) {
  std::string row;
  RowWriter(row, 1).add_fixed(static_cast<std::uint64_t>(number));
  return row;
}

std::string row_of_nulls(const DataType& type) {
  std::string row;
  RowWriter writer(row, type.children.size());
  for (const Field& field : type.children) writer.add_null(field.type);
  return row;
}

}  // namespace

void KeySummary::add(const Table& table, ByteView value, bool has_ttl) {
  ++count;
  if (!has_ttl) return;
  const std::size_t fields = table.to.encoding.value.children.size();
  const Cell expiry = RowView(value, fields)[fields - 1];
  if (expiry.is_null()) throw Malformed("ttlExpirationMs cannot be null");
  const auto time = expiry.as<std::int64_t>();
  first_expiry = count == 1 ? time : std::min(first_expiry, time);
}

bool has_ttl(const OperatorPlan& plan, const Table& table) {
  return std::ranges::any_of(plan.derived_from(table), transform_with_state::is_expiry_index,
                             &Table::name);
}

ByteView key_with_index(const Table& table, ByteView key, std::uint64_t index, std::string& row) {
  const std::vector<Field>& fields = table.to.encoding.key.children;
  const RowView view(key, fields.size() - 1);
  row.clear();
  RowWriter writer(row, fields.size());
  for (std::size_t i = 0; i + 1 < fields.size(); ++i) writer.add_copy(fields[i].type, view[i]);
  writer.add_fixed(index);
  return row;
}

TableWriter::TableWriter(const OperatorPlan& plan, const Table& own, Emit emit)
    : table(own),
      encoder_(own.to.encoding),
      checksums_(target_checksums(plan)),
      emit_(std::move(emit)) {}

void TableWriter::start_row(ByteView key) {
  key_ = table.prefix;
  encoder_.add_key(key, key_);
  value_.clear();
}

void TableWriter::add_value(ByteView value) {
  if (!value_.empty()) value_ += table.to.encoding.merge_delimiter;
  item_.clear();
  encoder_.add_value(value, item_);
  value_ +=
      checksums_.are_present() ? checksums_.protect_value(key_, item_, buffer_) : ByteView(item_);
  if (std::max(key_.size(), value_.size()) > key_or_value_size_max)
    throw Malformed("a key, value or list cannot be larger than 256 MiB");
}

void TableWriter::put(ByteView key, ByteView value, std::int64_t times) {
  start_row(key);
  for (std::int64_t i = 0; i < times; ++i) add_value(value);
  end_row();
}

void TableWriter::derive(const Table& of, const KeySummary& summary) {
  const RowEncoding& encoding = table.to.encoding;
  const ByteView key = summary.key;
  if (encoding.key_form == KeyForm::range_scan) {
    const bool is_timer = of.role == Role::timers;
    const std::int64_t time =
        is_timer ? RowView(key, 2)[1].as<std::int64_t>() : summary.first_expiry;
    std::string row;
    RowWriter writer(row, 2);
    writer.add_fixed(static_cast<std::uint64_t>(time));
    writer.add_payload(encoding.key.children.back().type,
                       is_timer ? RowView(key, 2)[0].payload() : key);
    put(row, row_of_nulls(encoding.value));
  } else if (encoding.key_form == KeyForm::timestamp_first) {
    // Spark writes this index only for a side that has an event time to evict by.
    if (std::ranges::any_of(of.to.encoding.value.children, &Field::is_event_time))
      put(key, row_of_nulls(encoding.value), summary.count);
  } else {
    put(key, row_of_long(transform_with_state::holds_first_expiry(table.name) ? summary.first_expiry
                                                                              : summary.count));
  }
}

}  // namespace statekeep::rewriting
