#pragma once

#include "rewrite/shuffle.h"

// One bucket's records in a run. They are in blocks, each after its stored and its plain size;
// where the two differ, it is LZ4. A record is its two sizes, its key and its value.
namespace statekeep::rewriting {

Error damaged_run(const std::string& path);

class SegmentWriter {
 public:
  /// Of so many segments, with records of so many bytes in all.
  static std::uint64_t size_max(std::uint64_t record_bytes, std::size_t segments);

  SegmentWriter(RunStore::Append append, bool compresses)
      : append_(std::move(append)), compresses_(compresses) {}

  void add(const Record& record);
  /// What is added next starts another.
  FileChecksum end_segment();

 private:
  void end_block();
  void drain();

  RunStore::Append append_;
  bool compresses_;
  Buffer block_;
  Buffer blocks_;
  FileChecksum checksum_;
};

class SegmentReader {
 public:
  SegmentReader(const Run& run, const Run::Segment& segment, std::size_t fetch_size)
      : run_(run), segment_(segment), fetch_size_(fetch_size) {}

  /// False at the end, once the checksum has been found to match.
  bool advance();

  Record record;

 private:
  void read_block();
  ByteView take_stored(std::size_t count);
  ByteView take_plain(std::size_t count);

  const Run& run_;
  const Run::Segment& segment_;
  std::size_t fetch_size_;
  Buffer buffer_;
  std::size_t position_ = 0;
  FileChecksum fetched_;
  Buffer unpacked_;
  ByteView rest_of_block_;
};

}  // namespace statekeep::rewriting
