#pragma once

#include "engine/context.h"
#include "store/record_cursor.h"

namespace statekeep::provider {

/// One column family's changes, for Spark's state reader. One thread at a time.
class Feed {
 public:
  Feed(const engine::Context& context, Version first, const VersionId& last,
       const std::string& family);

  /// Empty at the end. In little-endian: the version (64 bits), the RecordType and the key's size
  /// (32 each), the key, and the value. It lasts until the next call.
  ByteView next();

 private:
  std::string folder_;
  std::size_t prefix_size_;
  RowChecksums checksums_;
  std::unique_ptr<RecordCursor> records_;
  RecordBlock block_;
  std::size_t position_ = 0;
  std::exception_ptr failure_;
  std::string value_;
  std::string change_;
};

}  // namespace statekeep::provider
