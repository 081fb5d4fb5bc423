#pragma once

#include <cstdint>
#include <span>
#include <string>

#include "base/bytes.h"
#include "io/descriptor.h"
#include "statekeep/file_system.h"

namespace statekeep {

/// Bytes on their way to or from remote storage: in memory while they are few, and then in a
/// temporary file with no name. Once it is large, threads may use parts that do not overlap.
class Spool {
 public:
  /// `folder` is by default the system's temporary one.
  explicit Spool(std::uint64_t expected_size = 0, std::string folder = {});

  void write_at(std::uint64_t offset, ByteView bytes);

  /// Of bytes that were written.
  void read_at(std::uint64_t offset, std::span<char> into) const;

 private:
  void move_to_disk();

  std::string folder_;

  std::string memory_;
  Descriptor file_;
};

/// Bytes that were written there, as a file.
std::unique_ptr<ReadableFile> part_of(std::shared_ptr<const Spool> spool, std::uint64_t start,
                                      std::uint64_t size);

}  // namespace statekeep
