#pragma once

#include <optional>
#include <string>

#include "rows/row_decoder.h"

namespace statekeep {

/// The reverse of RowDecoder: appends bare UnsafeRows as Spark's provider would store them.
/// Throws Malformed.
class RowEncoder {
 public:
  explicit RowEncoder(const RowEncoding& encoding);

  void add_key(ByteView row, std::string& out);
  /// The value, or for a list one item, without the delimiter.
  void add_value(ByteView row, std::string& out) const;

 private:
  void add_part(const DataType& type, ByteView row, std::optional<int> schema_id,
                std::string& out) const;
  void add_ordering_column(std::int64_t time, std::string& out) const;

  const RowEncoding& encoding_;
  DataType key_start_;
  DataType key_rest_;
  std::string part_;
};

}  // namespace statekeep
