#include <arrow/array/util.h>
#include <arrow/record_batch.h>

#include <algorithm>

#include "base/text.h"
#include "read/arrow_types.h"
#include "read/columns.h"
#include "read/row_stream.h"
#include "rows/ddl.h"
#include "rows/values.h"
#include "statekeep/timeline.h"

namespace statekeep {
namespace {

constexpr std::string_view columns =
    "batch_id BIGINT, time TIMESTAMP, duration_ms BIGINT, moved ARRAY<BIGINT>, watermark "
    "TIMESTAMP, "
    "rows BIGINT, rows_added BIGINT, rows_removed BIGINT, bytes_written BIGINT, changes STRING, "
    "offsets ARRAY<STRING>";

template <class T>
Value value_of(const std::optional<T>& known) {
  return known ? Value(*known) : Value();
}

Value timestamp_of(std::optional<std::int64_t> millis) {
  constexpr std::int64_t millis_max = std::numeric_limits<std::int64_t>::max() / 1000;
  return millis ? Value(std::min(*millis, millis_max) * 1000) : Value();
}

Values values_of(const TimelineEntry& entry) {
  Values moved;
  Values offsets;
  for (const auto& distance : entry.moved) moved.push_back(value_of(distance));
  for (const SourceOffset& source : entry.offsets)
    offsets.push_back(source.offset ? Value(printable(*source.offset)) : Value());
  return {entry.batch_id,
          timestamp_of(entry.time_ms),
          value_of(entry.duration_ms),
          moved,
          timestamp_of(entry.watermark_ms),
          value_of(entry.rows),
          value_of(entry.rows_added),
          value_of(entry.rows_removed),
          static_cast<std::int64_t>(entry.bytes_written),
          entry.changes.empty() ? Value() : Value(printable(join(entry.changes, "; "))),
          offsets};
}

class OneBatch final : public BatchSource {
 public:
  explicit OneBatch(std::shared_ptr<arrow::RecordBatch> rows) : rows_(std::move(rows)) {}
  SizedBatch next(const std::atomic<bool>& /*cancelled*/) override { return {std::move(rows_)}; }

 private:
  std::shared_ptr<arrow::RecordBatch> rows_;
};

}  // namespace

RowStream timeline_rows(const Checkpoint& checkpoint, const TimelineOptions& options) {
  const std::vector<TimelineEntry> entries = timeline(checkpoint, options);
  const DataType type = parse_ddl(columns);
  RowColumnBuilder builder(type);
  std::vector<std::string> rows(entries.size());
  for (std::size_t i = 0; i < entries.size(); ++i) encode_row(type, values_of(entries[i]), rows[i]);
  builder.append(std::vector<ByteView>(rows.begin(), rows.end()));
  const auto batch =
      arrow::RecordBatch::FromStructArray(arrow::MakeArray(builder.finish())).ValueOrDie();
  const auto open = [batch](int /*partition*/) {
    return std::make_unique<OneBatch>(batch->num_rows() == 0 ? nullptr : batch);
  };
  return RowStream(
      std::make_unique<RowStream::Impl>(checkpoint, entries.empty() ? -1 : entries.back().batch_id,
                                        batch->schema(), std::vector{0}, open, ReadOptions()));
}

}  // namespace statekeep
