#include "rewrite/sorted_rows.h"

#include <algorithm>

#include "rewrite/spreading.h"
#include "rows/row_encoder.h"

namespace statekeep::rewriting {

SortedRows::SortedRows(const OperatorPlan& plan, const std::vector<Run>& runs, Bucket bucket,
                       std::uint64_t buffer_bytes)
    : plan_(plan),
      rows_(runs, bucket, buffer_bytes),
      combines_(std::ranges::any_of(plan.tables,
                                    [](const Table& table) { return table.combine.has_value(); })) {
  if (combines_) ahead_ = rows_.next();
}

void SortedRows::add(const Table& table, ByteView value) {
  const RowEncoding& encoding = table.to.encoding;
  if (table.import != nullptr) {
    value_ = value_.substr(0, import_header_size) +
             combined(encoding.value, *table.combine, ByteView(value_).substr(import_header_size),
                      value.substr(import_header_size));
    return;
  }
  const RowChecksums checksums = target_checksums(plan_);
  RowDecoder decoder(encoding);
  std::string buffer;
  const std::string row =
      combined(encoding.value, *table.combine, decoder.value(checksums.plain(value_, buffer)),
               decoder.value(checksums.plain(value, buffer)));
  value_.clear();
  RowEncoder(encoding).add_value(row, value_);
  if (checksums.are_present())
    value_ = checksums.protect_value(ByteView(key_).substr(table_tag_size), value_, buffer);
}

const Record* SortedRows::next_combined() {
  if (ahead_ == nullptr) return nullptr;
  key_ = ahead_->key;
  value_ = ahead_->value;
  const Table& table = plan_.tables.at(load_be<std::uint16_t>(key_.data()));
  for (ahead_ = rows_.next(); table.combine && ahead_ != nullptr && ahead_->key == key_;
       ahead_ = rows_.next())
    parse_file(migration_blame(plan_), [&] { add(table, ahead_->value); });
  row_ = {key_, value_};
  return &row_;
}

}  // namespace statekeep::rewriting
