#pragma once

#include <mutex>
#include <set>

#include "backup/destination.h"
#include "checkpoint/operators.h"

namespace statekeep::backups {

/// Sends all that a query needs to go on from one batch. It may be used for one batch after
/// another, and sends no contents twice.
class BatchCopier {
 public:
  BatchCopier(Checkpoint source, Destination destination, const BackupOptions& options);

  /// Throws damage also for a file that Spark has retired or replaced meanwhile.
  Files copy(const Batch& batch);

  std::int64_t files_sent() const { return files_sent_; }
  std::uint64_t bytes_sent() const { return bytes_sent_; }

 private:
  /// False if there is no such file.
  bool send(const std::string& path, Files& files);
  bool send_with_checksums(FileSystem& view, const std::string& path, Files& files);
  void store(const Object& object, const std::shared_ptr<const ReadableFile>& file);

  Checkpoint source_;
  Destination destination_;
  const BackupOptions& options_;
  std::set<std::string> stored_;  ///< The names that were in `objects/` at the start.

  std::mutex mutex_;
  std::set<std::string> taken_;  ///< The objects that are sound, or that a thread is sending.
  std::int64_t files_sent_ = 0;
  std::uint64_t bytes_sent_ = 0;
};

}  // namespace statekeep::backups
