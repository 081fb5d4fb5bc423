#pragma once

#include <cstdint>
#include <deque>
#include <map>
#include <string>
#include <vector>

#include "base/bytes.h"
#include "rows/schema.h"

// How a provider stores rows. The HDFS provider keeps them bare; RocksDB's encoders wrap them.
namespace statekeep {

/// What goes before the row in a plain key or a single value.
constexpr char encoding_version = 0;

/// The row in a plain key or a single value. Throws Malformed.
ByteView unwrap_row(ByteView stored);

enum class KeyForm : std::uint8_t {
  plain,
  prefix_scan,      ///< Two rows: the first columns, then the rest.
  range_scan,       ///< The columns that order it, each as sortable bytes, then the rest.
  timestamp_last,   ///< The other columns, then the last one, a time, as sortable bytes.
  timestamp_first,  ///< The same two parts the other way round.
};

struct RowEncoding {
  DataType key;
  DataType value;
  bool is_wrapped = false;
  KeyForm key_form = KeyForm::plain;
  std::size_t prefix_columns = 0;
  bool is_list = false;  ///< A value is items with the merge delimiter between them.
  std::string merge_delimiter = ",";
  bool is_avro = false;
  std::map<int, DataType> avro_value_schemas;  ///< By the id in each value.

  /// The fields before and after the cut that the key's form makes.
  std::pair<DataType, DataType> key_parts() const;
};

/// Gives bare UnsafeRows, which last until release() and as long as what they came from.
/// Throws Malformed.
class RowDecoder {
 public:
  explicit RowDecoder(const RowEncoding& encoding);

  /// `stored` is without its column family's prefix.
  ByteView key(ByteView stored);
  /// For an encoding that is not a list.
  ByteView value(ByteView stored) {
    if (!encoding_.is_wrapped) return stored;
    return encoding_.is_avro ? avro_value(stored) : unwrap_row(stored);
  }
  /// Takes the first item off a list.
  ByteView next_item(ByteView& list);
  void release() { rebuilt_.clear(); }

 private:
  ByteView avro_value(ByteView stored);
  ByteView key_part(const DataType& type, ByteView stored, bool has_schema_id);
  ByteView joined_key(ByteView first, ByteView second);
  ByteView key_with_timestamp(ByteView stored);
  ByteView ordering_column(ByteView stored);
  ByteView from_avro(const DataType& written, const DataType& wanted, ByteView record);

  const RowEncoding& encoding_;
  DataType key_start_;
  DataType key_rest_;
  std::deque<std::string> rebuilt_;
};

}  // namespace statekeep
