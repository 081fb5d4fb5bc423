#include <arrow/array.h>
#include <arrow/buffer.h>
#include <arrow/c/bridge.h>
#include <arrow/io/interfaces.h>
#include <arrow/ipc/reader.h>
#include <arrow/record_batch.h>
#include <parquet/arrow/reader.h>

#include <functional>

#include "base/bytes.h"
#include "base/text.h"
#include "import/arrow_values.h"
#include "import/input.h"

namespace statekeep {
namespace {

using Batch = std::shared_ptr<arrow::RecordBatch>;

void check(const arrow::Status& status) {
  if (status.IsOutOfMemory()) throw std::bad_alloc();
  if (!status.ok()) throw Malformed("the rows cannot be read: " + shortened(status.message()));
}

template <class T>
T checked(arrow::Result<T> result) {
  check(result.status());
  return std::move(result).ValueUnsafe();
}

class ArrowFile final : public arrow::io::RandomAccessFile {
 public:
  explicit ArrowFile(std::shared_ptr<const ReadableFile> file) : file_(std::move(file)) {}

  arrow::Status Close() override { return arrow::Status::OK(); }
  bool closed() const override { return false; }
  arrow::Result<std::int64_t> GetSize() override { return size(); }
  arrow::Result<std::int64_t> Tell() const override { return position_; }
  arrow::Status Seek(std::int64_t position) override {
    position_ = position;
    return arrow::Status::OK();
  }

  arrow::Result<std::int64_t> Read(std::int64_t count, void* out) override {
    try {
      const std::size_t got = file_->read_at(static_cast<std::uint64_t>(position_),
                                             {static_cast<char*>(out), bounded(count)});
      position_ += static_cast<std::int64_t>(got);
      return static_cast<std::int64_t>(got);
    } catch (const Error& error) {
      return arrow::Status::IOError(error.cause());
    }
  }

  arrow::Result<std::shared_ptr<arrow::Buffer>> Read(std::int64_t count) override {
    std::string bytes(bounded(count), '\0');
    ARROW_ASSIGN_OR_RAISE(const std::int64_t got, Read(count, bytes.data()));
    bytes.resize(static_cast<std::size_t>(got));
    return arrow::Buffer::FromString(std::move(bytes));
  }

 private:
  std::int64_t size() const { return static_cast<std::int64_t>(file_->size()); }
  std::size_t bounded(std::int64_t count) const {
    if (position_ < 0 || position_ > size() || count < 0) return 0;
    return static_cast<std::size_t>(std::min(count, size() - position_));
  }

  std::shared_ptr<const ReadableFile> file_;
  std::int64_t position_ = 0;
};

bool is_opened(const arrow::Field& field) {
  return field.type()->id() == arrow::Type::STRUCT && is_opened_column(field.name());
}

class BatchInput final : public Input {
 public:
  /// `next_batch` gives null at the end.
  BatchInput(std::shared_ptr<arrow::Schema> schema, std::function<Batch()> next_batch)
      : schema_(std::move(schema)), next_batch_(std::move(next_batch)) {
    for (const auto& field : schema_->fields()) {
      if (!is_opened(*field)) columns_.push_back(field->name());
      for (int i = 0; is_opened(*field) && i < field->type()->num_fields(); ++i)
        columns_.push_back(field->name() + "." + field->type()->field(i)->name());
    }
  }

  bool next() override {
    ++position_;
    for (++row_; row_ >= rows_; row_ = 0) {
      const Batch batch = next_batch_();
      if (!batch) return false;
      take(*batch);
    }
    return true;
  }

  Value value(std::size_t column, const DataType& type) override {
    return value_from_arrow(type, *arrays_[column], row_);
  }

 private:
  void take(const arrow::RecordBatch& batch) {
    if (!batch.schema()->Equals(*schema_)) throw Malformed("the batches differ in their schemas");
    // Offsets and indexes from a file are checked before they are followed.
    check(batch.ValidateFull());
    rows_ = batch.num_rows();
    arrays_.clear();
    for (int i = 0; i < batch.num_columns(); ++i) {
      const auto column = batch.column(i);
      const arrow::ArrayVector arrays =
          is_opened(*schema_->field(i))
              ? checked(static_cast<const arrow::StructArray&>(*column).Flatten())
              : arrow::ArrayVector{column};
      arrays_.insert(arrays_.end(), arrays.begin(), arrays.end());
    }
  }

  std::shared_ptr<arrow::Schema> schema_;
  std::function<Batch()> next_batch_;
  arrow::ArrayVector arrays_;
  std::int64_t rows_ = 0;
  std::int64_t row_ = 0;
};

std::unique_ptr<Input> input_of(const std::shared_ptr<arrow::RecordBatchReader>& reader,
                                const std::shared_ptr<void>& owner = nullptr) {
  // A pair's second goes first, and the reader must not outlive its owner.
  return std::make_unique<BatchInput>(
      reader->schema(), [both = std::pair(owner, reader)] { return checked(both.second->Next()); });
}

}  // namespace

std::unique_ptr<Input> open_parquet(std::shared_ptr<const ReadableFile> file) {
  parquet::ReaderProperties stored;
  stored.enable_buffered_stream();
  stored.set_buffer_size(256 * kib);
  stored.set_page_checksum_verification(true);
  parquet::ArrowReaderProperties shown;
  shown.set_pre_buffer(false);
  shown.set_batch_size(8 * kib);
  shown.set_coerce_int96_timestamp_unit(arrow::TimeUnit::MICRO);  // Spark's default timestamps.
  parquet::arrow::FileReaderBuilder builder;
  check(builder.Open(std::make_shared<ArrowFile>(std::move(file)), stored));
  const std::shared_ptr reader = checked(builder.properties(shown)->Build());
  return input_of(checked(reader->GetRecordBatchReader()), reader);
}

std::unique_ptr<Input> open_arrow(std::shared_ptr<const ReadableFile> file, bool is_stream) {
  auto options = arrow::ipc::IpcReadOptions::Defaults();
  options.max_recursion_depth = 256;
  options.use_threads = false;
  const auto content = std::make_shared<ArrowFile>(std::move(file));
  if (is_stream)
    return input_of(checked(arrow::ipc::RecordBatchStreamReader::Open(content, options)));
  const auto reader = checked(arrow::ipc::RecordBatchFileReader::Open(content, options));
  return std::make_unique<BatchInput>(reader->schema(), [reader, next = 0]() mutable {
    return next < reader->num_record_batches() ? checked(reader->ReadRecordBatch(next++)) : nullptr;
  });
}

std::unique_ptr<Input> open_stream(ArrowArrayStream* stream) {
  return input_of(checked(arrow::ImportRecordBatchReader(stream)));
}

}  // namespace statekeep
