#pragma once

#include <cstdint>
#include <string>

#include "format/records.h"

namespace statekeep {

/// The CRC32C that Spark 4.2 can keep with each row. Only the offset log says if it is there.
/// Whatever reads throws Malformed.
struct RowChecksums {
  enum class Form : std::uint8_t {
    none,
    before_value,  ///< The HDFS provider: the checksum, then the value.
    sized_units,   ///< RocksDB: checksum, size and value, for each item of a list too.
  };

  Form form = Form::none;
  bool verifies = true;
  std::string merge_delimiter;

  bool are_present() const { return form != Form::none; }

  /// Verifies a record as it is read from a file, and takes the checksum off what it removes.
  /// A value keeps its own, as it does inside RocksDB.
  void accept(Record& record) const;
  /// A stored value without its checksums. It may be built in `buffer`.
  ByteView plain(ByteView stored, std::string& buffer) const;

  /// The stored form of one value or list item, in `buffer`.
  ByteView protect_value(ByteView key, ByteView value, std::string& buffer) const;
  /// The same value or list for another key, in `buffer`.
  ByteView protect_anew(ByteView key, ByteView stored, std::string& buffer) const;
  /// The key of a remove as a change file has it, in `buffer`.
  static ByteView protect_key(ByteView key, std::string& buffer);
};

}  // namespace statekeep
